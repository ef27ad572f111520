"""MaxProp: its tables against a plain implementation, and its order of sends and drops on explicit contacts."""

import numpy as np
import pytest
from scipy.sparse.csgraph import csgraph_from_dense, shortest_path

from mobinet_agents import make_policy
from mobinet_agents.routers.dtn.meeting_probabilities import get_path_cost
from mobinet_agents.routers.dtn.transfer_volume import compute_mean_volume
from mobinet_env import make_scenario, simulate
from mobinet_env.constants import Event
from support.networks import compute_link_matrix, draw_positions, list_outcomes, make_scripted_scenario
from support.routers import create_simulation, list_events, make_contact_scenario


def compute_known_vectors(positions, alpha, max_entries):
    """Return, for each node, {origin: (time, {peer: probability})}."""
    nodes = positions.shape[2]
    known, was_linked = [{} for _ in range(nodes)], np.zeros((nodes, nodes), bool)
    for time, linked in enumerate(compute_link_matrix(positions)):
        new_links, was_linked = np.argwhere(linked & ~was_linked).tolist(), linked
        for node, peer in new_links:
            old = known[node].get(node, (0, {}))[1]
            vector = {other: probability / (1 + alpha) for other, probability in old.items()}
            if peer not in vector and 0 < len(vector) == max_entries:
                del vector[min(vector, key=vector.get)]
            vector[peer] = vector.get(peer, 0) + alpha / (1 + alpha) if old else 1
            known[node][node] = (time, vector)
        sent = [dict(tables) for tables in known]
        for node, peer in new_links:
            for origin, entry in sent[peer].items():
                if entry[0] > known[node].get(origin, (-1,))[0]:
                    known[node][origin] = entry
    return known


@pytest.mark.parametrize(("alpha", "max_entries"), [(1, 0), (0.3, 4)])
def test_path_costs_match_reference(alpha, max_entries):
    nodes = 20
    positions = draw_positions(1, nodes, 900, 300)
    simulation, state = create_simulation(
        make_scripted_scenario(positions), f"maxprop,alpha={alpha},max_entries={max_entries}"
    )
    initial_threshold = state.probabilities.vectors.compaction_threshold
    simulation.run()
    assert state.probabilities.vectors.compaction_threshold > initial_threshold  # The log has been compacted.
    for node, tables in list(enumerate(compute_known_vectors(positions, alpha, max_entries)))[:4]:
        weights = np.full((nodes, nodes), np.inf)
        for origin, (_, vector) in tables.items():
            weights[origin, list(vector)] = 1 - np.array(list(vector.values()))
        expected = shortest_path(csgraph_from_dense(weights, null_value=np.inf))
        actual = [
            [get_path_cost(simulation.world, state.probabilities, node, a, b) for b in range(nodes)]
            for a in range(nodes)
        ]
        np.testing.assert_allclose(actual, expected, atol=1e-12)


def test_control_bytes():
    # 0-1: each sends one version and one entry. 1-2: node 1 sends 2 versions and 2 + 1 entries, node 2 sends 1 and 1.
    result = simulate(make_contact_scenario(3, [(0, 1, 0, 5), (1, 2, 10, 15)]), make_policy("maxprop,alpha=1"))
    assert result.control_bytes == 4 * (2 + 2 + 5 + 2)


def test_matches_oracle_delay_without_limits():
    scenario = make_scenario("rwp-mix2", nodes=25, steps=2000)
    maxprop, oracle = (simulate(scenario, make_policy(name)) for name in ("maxprop", "oracle"))
    assert list_outcomes(maxprop, "delivered") == list_outcomes(oracle, "delivered")


def test_sends_in_order_of_path_cost():
    # Node 1 has met node 2, then 3, then 3 again: probabilities 0.25 and 0.75. No path to node 4 is known.
    contacts = [(1, 2, 0, 1), (1, 3, 2, 3), (1, 3, 4, 5), (0, 1, 20, 30)]
    messages = [(10, 0, 4), (10, 0, 2), (10, 0, 3), (11, 0, 1)]
    scenario = make_contact_scenario(5, contacts, messages, send_limit=1)
    assert [packet for packet, *_ in list_events(scenario, "maxprop,alpha=1")] == [3, 2, 1, 0]


def test_drops_highest_path_cost():
    contacts = [(0, 1, 0, 1), (0, 2, 2, 3), (0, 2, 4, 5)]
    scenario = make_contact_scenario(4, contacts, [(10, 0, 2), (11, 0, 3), (12, 0, 1), (13, 0, 2)], buffer=2)
    assert list_events(scenario, "maxprop,alpha=1", Event.DROPPED, ["packet"]) == [(1,), (2,)]


@pytest.mark.parametrize(("buffer", "first_packet"), [(10, 1), (1, 0)])
def test_low_hop_count_precedes_path_cost(buffer, first_packet):
    # Node 0 has relayed packet 0, with a known path, and its own packet 1, with none. A contact has carried 1 packet,
    # so the threshold covers min(1, buffer - 1) packets. With buffer=1, packet 1 is dropped for its cost.
    contacts = [(1, 3, 0, 1), (0, 3, 1, 2), (0, 2, 5, 6), (0, 1, 20, 21)]
    scenario = make_contact_scenario(5, contacts, [(2, 2, 3), (10, 0, 4)], send_limit=1, buffer=buffer)
    assert list_events(scenario, "maxprop,alpha=1")[1] == (first_packet, 0, 1)


def test_mean_volume_includes_aborted_bytes_and_skips_empty_contacts():
    contacts = [(0, 1, 0, 2.5), (0, 2, 10, 10.25), (0, 3, 20, 21), (0, 3, 30, 31)]
    messages = [(0, 0, 4, 1000)] * 3
    scenario = make_contact_scenario(5, contacts, messages, link_rate=1000, free_control=True, ttl_seconds=15)
    simulation, state = create_simulation(scenario, "maxprop")
    simulation.run()
    assert compute_mean_volume(state.volumes, 0) == (2500 + 250) / 2


def test_does_not_resend_dropped_packet():
    # Node 1 drops its copy at 10 s, for its own packet to a node that it has met.
    scenario = make_contact_scenario(4, [(1, 2, 0, 1), (0, 1, 5, 6), (0, 1, 20, 21)], [(2, 0, 3), (10, 1, 2)], buffer=1)
    assert [event for event in list_events(scenario, "maxprop") if event[0] == 0] == [(0, 0, 1)]
