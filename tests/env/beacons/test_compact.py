import numpy as np
import pytest

from mobinet_agents import make_policy
from mobinet_env import Message, Needs, NodeGroup, Policy, Radio, Simulation, make_scenario, simulate
from mobinet_env.beacons.compact import attach_motion_tables
from mobinet_env.beacons.position_reports import NEVER, TIME
from mobinet_env.features.motion import COLUMNS, NODE_COLUMNS
from mobinet_env.mobility import Static
from mobinet_env.seeds import validation_seed
from support.networks import (
    ABSENT,
    compute_link_matrix,
    draw_messages,
    draw_positions,
    get_chain_coordinates,
    get_cluster_coordinates,
    make_line_scenario,
    make_scripted_scenario,
)

COMPACT_POLICIES = ["geographic,beacons=compact", "drl-motion,beacons=compact", "drl-spray,beacons=compact"]


class TableKeeper(Policy):
    needs, waits_for_destination = Needs(positions=True), True

    def compile(self, world):
        self.motion = attach_motion_tables(world, compact=True)


class FeatureObserver(Policy):
    needs = Needs(features="compact-motion")


def exchange_with_dictionaries(positions):
    """Return each node's {origin: report time}, and the bytes sent: an independent implementation of the manual."""
    node_count, size = positions.shape[2], 0
    tables, changes, previous = [{} for _ in range(node_count)], {}, np.zeros((node_count, node_count), bool)
    for time, linked in enumerate(compute_link_matrix(positions)):
        updates = {node: {} for node in np.flatnonzero(linked.any(axis=1)).tolist()}
        for sender in updates:
            relayed = set()
            for receiver in np.flatnonzero(linked[sender]).tolist():
                updates[receiver][sender] = time
                for origin, report_time in tables[sender].items():
                    gain = report_time - tables[receiver].get(origin, -np.inf)
                    if origin != receiver and gain > 2 + (time - report_time) / 16:
                        relayed.add(origin)
                        updates[receiver][origin] = max(report_time, updates[receiver].get(origin, -1))
            digest = tables[sender] if (linked[sender] & ~previous[sender]).any() else changes[sender]
            size += 21 + 5 * bool(digest) + 4 * len(digest) + 5 * bool(relayed) + 18 * len(relayed)
        for node, update in updates.items():
            tables[node] |= update
        changes, previous = updates, linked
    return tables, size


@pytest.mark.parametrize(("node_count", "steps", "side"), [(12, 400, 250), (70, 60, 500), (140, 12, 300)])
def test_tables_and_bytes_match_reference(node_count, steps, side):
    positions, policy = draw_positions(1, node_count, steps, side, absences=steps > 50), TableKeeper()
    result = simulate(make_scripted_scenario(positions), policy)
    reports = policy.motion.reports
    tables = [
        {origin: reports.log[index, TIME] for origin, index in enumerate(row) if index != NEVER and origin != node}
        for node, row in enumerate(reports.latest)
    ]
    assert (tables, result.control_bytes) == exchange_with_dictionaries(positions)


@pytest.mark.parametrize(("age", "expected_bytes"), [(60_000, 9 + 23), (60_001, 9), (65_535, 9), (65_536, 0)])
def test_old_reports_are_not_relayed_and_then_not_listed(age, expected_bytes):
    steps = [
        get_cluster_coordinates(3, (0, 1)),
        *(age - 1) * [get_cluster_coordinates(3)],
        get_cluster_coordinates(3, (1, 2)),
    ]
    assert simulate(make_line_scenario(steps), TableKeeper()).control_bytes == 4 * 21 + expected_bytes


def test_queries_list_each_destination_once():
    # Nodes 0 and 2 ask node 1. Together they have packets for nodes 3 and 4, which are far away.
    scenario = make_line_scenario(
        [[*get_chain_coordinates(3), 5000, 9000]], [(0, 0, 3), (0, 0, 3), (0, 0, 4), (0, 2, 3)]
    )
    assert simulate(scenario, make_policy("geographic,beacons=compact")).control_bytes == 3 * 21 + (5 + 4) + (5 + 2) + (
        6 + 8
    )


@pytest.mark.parametrize("name", COMPACT_POLICIES)
def test_nodes_that_nobody_heard_of_change_nothing(name):
    """950 nodes appear in the last two seconds, out of range. Their indices lie between those of the other 50."""
    positions, messages = draw_positions(2, 50, 120, 450), draw_messages(2, 50, 100, 60)
    indices = np.sort(np.random.default_rng(0).choice(1000, 50, replace=False))
    padded = np.full((120, 2, 1000), ABSENT)
    padded[-2:] = 10_000 + 100 * np.arange(1000)
    padded[:, :, indices] = positions
    renumbered = [(time, int(indices[source]), int(indices[destination])) for time, source, destination in messages]
    small = simulate(make_scripted_scenario(positions, messages), make_policy(name))
    large = simulate(make_scripted_scenario(padded, renumbered), make_policy(name))
    fields = ["delivered", "forwards", "transmissions"]
    assert small.packets["transmissions"].sum() > 100
    assert large.packets[fields].tolist() == small.packets[fields].tolist()
    assert large.control_bytes == small.control_bytes


@pytest.mark.parametrize("name", COMPACT_POLICIES)
def test_control_bytes_fit_the_budget(name):
    result = simulate(make_scenario("rwp-mix3", steps=3000, cooldown=0), make_policy(name), validation_seed(0))
    assert result.metrics()["control_bytes_per_contact"] <= (4000 if name.startswith("drl-spray") else 3000)


def test_beacons_take_link_time():
    scenario = make_line_scenario(3 * [get_chain_coordinates(2)], [(0, 0, 1, 500)], link_rate=1000)
    assert simulate(scenario, TableKeeper()).delays.tolist() == pytest.approx([(2 * 21 + 500) / 1000])


def test_features_use_own_range_and_count_known_nodes():
    groups = (
        NodeGroup("linked", 2, mobility=Static(), radios=(Radio("radio", 5000),)),
        NodeGroup("isolated", 3, mobility=Static(), radios=(Radio("other", 0.001),)),
    )
    scenario = make_scenario("rwp-mix3", groups=groups, steps=9, cooldown=0, messages=(Message(8, 0, 4),))
    row = next(iter(Simulation(scenario, FeatureObserver()).batches())).features[0]
    for column, expected in (("range", 5000), ("nodes", 2)):
        assert row[COLUMNS.index(column)] == pytest.approx(expected / (expected + NODE_COLUMNS[column]))


@pytest.mark.parametrize(
    ("settings", "expected_transmissions"),
    [({}, 1), ({"buffer": 2}, 0), ({"link_loss": 1, "keep_failed": False}, 0)],
)
def test_geographic_avoids_full_buffers_and_lossy_links(settings, expected_transmissions):
    # Node 1 has just met node 2, and holds two packets for node 3. Node 0 is 49 m from it.
    steps = [[0, 60, 100, 5000], [0, 49, 100, 5000]]
    scenario = make_line_scenario(steps, [(1, 0, 2), (1, 1, 3), (1, 1, 3)], **settings)
    result = simulate(scenario, make_policy("geographic,beacons=compact"))
    assert result.packets["transmissions"][0] == expected_transmissions


@pytest.mark.parametrize(("send_limit", "expected_transmissions"), [(None, 0), (1, 1)])
def test_geographic_offloads_a_full_buffer_only_under_a_send_limit(send_limit, expected_transmissions):
    scenario = make_line_scenario([[0, 10, 5000]], 4 * [(0, 0, 2)], buffer=4, send_limit=send_limit)
    result = simulate(scenario, make_policy("geographic,beacons=compact"))
    assert result.packets["transmissions"].sum() == expected_transmissions
