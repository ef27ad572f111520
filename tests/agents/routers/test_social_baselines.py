"""BUBBLE Rap, SimBet, dLife and spray-focus on explicit contacts, and defaults that depend on the scenario."""

import itertools

import numpy as np
import pytest

from mobinet_agents import make_policy
from mobinet_agents.routers.dtn.simbet import get_betweenness
from mobinet_env import make_scenario, simulate
from mobinet_env.kernels import kernel
from support.routers import create_simulation, list_events, make_contact_scenario

compute_betweenness = kernel(get_betweenness)


def schedule_contacts(pairs, start=0, seconds=5):
    """Return one contact for each of `pairs`, one every 10 s."""
    return [(a, b, start + 10 * index, start + 10 * index + seconds) for index, (a, b) in enumerate(pairs)]


def run_to_end(scenario, spec):
    simulation, state = create_simulation(scenario, spec)
    return simulation.run(), state


@pytest.mark.parametrize("seed", range(3))
def test_simbet_matches_adjacency_matrix_formulas(seed):
    nodes, rng = 9, np.random.default_rng(seed)
    pairs = [rng.choice(nodes, 2, replace=False).tolist() for _ in range(40)]
    known = np.zeros((nodes, nodes, nodes), int)  # [node, other, the other's contacts as last received]
    for a, b in pairs:
        known[a, a, b] = known[b, b, a] = 1
        known[a, b], known[b, a] = known[b, b], known[a, a]
    _, state = run_to_end(make_contact_scenario(nodes, schedule_contacts(pairs), steps=400), "simbet,min_contact=1")
    for node in range(nodes):
        contacts = np.flatnonzero(known[node, node])
        ego = [node, *contacts]
        adjacency = np.maximum(known[node], known[node].T)[np.ix_(ego, ego)]
        path_counts = np.triu((adjacency @ adjacency) * (1 - adjacency), 1)
        assert compute_betweenness(state, node) == pytest.approx((1 / path_counts[path_counts > 0]).sum())
        assert state.similarity[node, :nodes].tolist() == known[node, contacts].sum(axis=0).tolist()


@pytest.mark.parametrize(("alpha", "sends"), [(0, []), (1, [(0, 0, 1)])])
def test_simbet_weighs_similarity_against_betweenness(alpha, sends):
    # Node 0 is the more central. Node 1 shares the contact 4 with the destination, 5.
    contacts = schedule_contacts([(0, 2), (0, 3), (4, 5), (1, 4), (0, 1)])
    scenario = make_contact_scenario(6, contacts, [(38, 0, 5)])
    assert list_events(scenario, f"simbet,alpha={alpha},min_contact=1") == sends


BUBBLE = "bubble-rap,familiar_seconds=5,k=3,window=100"


def test_bubble_rap_detects_k_clique_community():
    # Nodes 0 to 3 form two triangles that share an edge. 0 and 3 meet only briefly, as do 0 and 4.
    contacts = schedule_contacts([(0, 1), (0, 2), (1, 2), (1, 3), (2, 3), (1, 4)])
    contacts += schedule_contacts([(0, 3), (0, 4)], start=70, seconds=1)
    _, state = run_to_end(make_contact_scenario(5, contacts, steps=150), BUBBLE)
    assert np.flatnonzero(state.community[0]).tolist() == [0, 1, 2, 3]
    assert (state.global_rank[0], state.local_rank[0]) == (4, 3)


@pytest.mark.parametrize(("delete_on_entry", "holders"), [(False, {0, 1, 2, 3}), (True, {0, 2, 3})])
def test_bubble_rap_climbs_global_then_local_ranking(delete_on_entry, holders):
    # First window: 1 and 4 have many brief contacts. 2 and 3 are familiar with the destination, 5, and 3 with 6 too.
    contacts = schedule_contacts([(2, 5), (3, 5), (3, 6)])
    contacts += schedule_contacts([(1, 6), (1, 7), (4, 6), (4, 7), (4, 0)], start=30, seconds=1)
    contacts += schedule_contacts([(0, 1), (1, 2), (2, 4), (2, 3)], start=110, seconds=1)
    scenario = make_contact_scenario(8, contacts, [(105, 0, 5)])
    simulation, _ = create_simulation(scenario, f"{BUBBLE},delete_on_entry={delete_on_entry}")
    simulation.run()
    assert set(simulation.get_copies()["holder"]) == holders


DLIFE = "dlife,samples_per_day=2,damping=0.5"


def test_dlife_weight_and_importance():
    # The first daily sample has 432 s of contact on day 1 and 1296 s on day 2, and the second has 4320 s on day 1.
    contacts = [(0, 1, 0, 432), (0, 1, 50_000, 54_320), (0, 1, 90_000, 91_296)]
    _, state = run_to_end(make_contact_scenario(2, contacts, steps=130_000), DLIFE)
    weights = [2 / 3 * 0.01, 0.01 + 2 / 3 * 0.1, 0.1 + 2 / 3 * 0.02]  # After each sample, in units of 43,200 s.
    assert state.weight[0, 1] == pytest.approx(weights[-1])
    assert state.importance[0] == pytest.approx(
        list(itertools.accumulate(weights, lambda i, w: 0.5 + 0.5 * w * i, initial=0.5))[-1]
    )


@pytest.mark.parametrize(("fallback", "receivers"), [("unknown", [1]), ("always", [1, 2])])
def test_dlife_copies_by_weight_then_importance(fallback, receivers):
    # Node 1 spends more time with the destination, 3, than node 0. Node 2 never meets it, but is more important.
    contacts = [(0, 3, 0, 10), (1, 3, 20, 50), (2, 4, 60, 1000), (0, 1, 44_000, 44_001), (0, 2, 44_010, 44_011)]
    scenario = make_contact_scenario(5, contacts, [(43_500, 0, 3)], steps=45_000)
    assert [peer for *_, peer in list_events(scenario, f"{DLIFE},fallback={fallback}")] == receivers


@pytest.mark.parametrize(("hop_penalty", "sends"), [(3, [(0, 0, 1)]), (100, [])])
def test_spray_focus_uses_encounter_timers_on_contact_trace(hop_penalty, sends):
    # Node 0 met the destination at 0 s. Node 1 has, from node 2, a timer that is 10 s lower before the penalty.
    scenario = make_contact_scenario(4, [*schedule_contacts([(0, 3), (2, 3), (1, 2)]), (0, 1, 40, 41)], [(35, 0, 3)])
    spec = f"spray-focus,copies=1,threshold=1,hop_penalty={hop_penalty}"
    assert list_events(scenario, spec) == sends


@pytest.mark.parametrize(
    ("name", "expected"),
    [("simbet", 2 * (2 + 4 + 2 * 2)), ("dlife", 2 * 4), ("bubble-rap,familiar_seconds=9", 2 * (5 * 8 + 2 * 2))],
)
def test_control_bytes_of_first_contact(name, expected):
    spec = f"{name},min_contact=1" if name == "simbet" else name
    assert simulate(make_contact_scenario(2, [(0, 1, 0, 5)]), make_policy(spec)).control_bytes == expected


def test_tuned_default_applies_only_on_contact_trace():
    default = make_policy("maxprop").alpha
    on_trace, with_positions = make_contact_scenario(2, [(0, 1, 0, 1)]), make_scenario("rwp-slow", nodes=5, steps=10)
    cases = [(with_positions, "maxprop"), (on_trace, "maxprop"), (on_trace, "maxprop,alpha=1")]
    actual = [create_simulation(*case)[1].probabilities.alpha for case in cases]
    assert actual == [1, default.on_contact_trace, 1]
