"""A holder's features and choices are independent of the future, and of nodes with no chain of beacons to it.

Every registered feature set and every registered policy without `knows_more` is tested.
"""

import functools
from collections import defaultdict

import numpy as np
import pytest
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from mobinet_agents import POLICIES, make_policy
from mobinet_agents.catalog import load_builtin_policy
from mobinet_env import FEATURE_SETS, Needs, Policy, Simulation
from mobinet_env.contacts import find_contacts
from support.networks import compute_link_matrix, draw_messages, draw_positions, make_scripted_scenario

NODES, STEPS, SIDE = 36, 190, 520
PERTURBATION_TIMES = (30, 110, 160)
POSITIONS, OTHER_POSITIONS = draw_positions(0, NODES, STEPS, SIDE), draw_positions(1, NODES, STEPS, SIDE)
MESSAGES = draw_messages(0, NODES, STEPS, 300)
LOCAL_POLICIES = [name for name in POLICIES if not load_builtin_policy(name).knows_more]
LOCAL_POLICIES += [f"{name},beacons=compact" for name in ("drl-motion", "drl-spray", "geographic")]


def record_decisions(policy, scenario):
    """Return {(time, holder): its packets' candidates, choices and features}."""
    simulation, decisions = Simulation(scenario, policy, seed=5), defaultdict(list)
    for batch in simulation.batches():
        arrays = simulation.world.decisions
        rows = np.column_stack([batch.candidate, arrays.give[: batch.rows], arrays.features[: batch.rows]])
        start = batch.start.tolist()
        for index, (packet, holder) in enumerate(batch.packets[["id", "holder"]].tolist()):
            decisions[batch.time, holder].append((packet, rows[start[index] : start[index + 1]].tobytes()))
    return decisions


def compute_reachability(linked, perturbed, start_time, forwards_packets):
    """Return [time, node]: whether information from the perturbed nodes can have reached the node's decision."""
    is_reachable = np.zeros(linked.shape[:2], bool)
    for time in range(start_time, len(linked)):
        perturbed = perturbed | (linked[time] @ perturbed)  # The first beacon.
        is_reachable[time] = perturbed | (linked[time] @ perturbed)  # The second, which is not forwarded.
        if forwards_packets:  # A node's transmissions are overheard by its neighbours.
            perturbed = is_reachable[time] | (linked[time] @ is_reachable[time])
    return is_reachable


def find_leaks(create_policy, forwards_packets=True):
    """Return the (time, holder) pairs whose decisions changed although no information could have reached them."""
    baseline, leaks, compared_count = (
        record_decisions(create_policy(), make_scripted_scenario(POSITIONS, MESSAGES)),
        [],
        0,
    )
    for trial, start_time in enumerate(PERTURBATION_TIMES):
        # Nodes on one side of the area move elsewhere. In the last trial all do, and the traffic changes too.
        perturbed = (
            np.full(NODES, True) if start_time == PERTURBATION_TIMES[-1] else POSITIONS[start_time, trial] > 0.6 * SIDE
        )
        positions, messages = POSITIONS.copy(), MESSAGES
        positions[start_time:, :, perturbed] = OTHER_POSITIONS[start_time:, :, perturbed]
        positions[start_time:, trial % 2, perturbed] += 0.6 * SIDE
        if perturbed.all():
            messages = [message if message[0] < start_time else (message[0], 0, 1) for message in MESSAGES]
        is_reachable = compute_reachability(
            compute_link_matrix(POSITIONS) | compute_link_matrix(positions), perturbed, start_time, forwards_packets
        )
        changed = record_decisions(create_policy(), make_scripted_scenario(positions, messages))
        assert changed != baseline
        unreachable_keys = [key for key in baseline.keys() | changed.keys() if not is_reachable[key]]
        leaks += [key for key in unreachable_keys if baseline.get(key) != changed.get(key)]
        compared_count += sum(time > start_time for time, _ in unreachable_keys)
    assert compared_count > 100
    return sorted(leaks)


@pytest.mark.parametrize("name", FEATURE_SETS)
def test_feature_set_is_local(name):
    class FeatureObserver(Policy):
        needs = Needs(features=name)

    assert find_leaks(FeatureObserver, forwards_packets=False) == []


@pytest.mark.parametrize("name", LOCAL_POLICIES)
def test_policy_is_local(name):
    assert find_leaks(lambda: make_policy(name)) == []


@functools.cache
def create_timed_scenarios():
    """Return a scenario with link rates, its perturbed form, and [time, node]: whether the perturbation can arrive."""
    start_time = PERTURBATION_TIMES[1]
    perturbed, positions = POSITIONS[start_time, 0] > 0.7 * SIDE, POSITIONS.copy()
    positions[start_time + 1 :, :, perturbed] = OTHER_POSITIONS[start_time + 1 :, :, perturbed] + 2 * SIDE
    settings = {"link_rate": 100_000, "message_bytes": [20_000, 200_000], "buffer_bytes": 10**6}
    scenarios = [make_scripted_scenario(each, MESSAGES, **settings) for each in (POSITIONS, positions)]
    contacts = np.concatenate([find_contacts(scenario) for scenario in scenarios])
    is_reachable = np.zeros((STEPS, NODES), bool)
    for time in range(start_time, STEPS):  # Contention for links can cross a connected component within a step.
        active = contacts[(contacts["up"] < time + 1) & (contacts["down"] >= time)]
        graph = coo_array((np.ones(len(active)), (active["a"], active["b"])), (NODES, NODES))
        components = connected_components(graph, directed=False)[1]
        is_reachable[time] = perturbed = np.isin(components, components[perturbed])
    return scenarios, is_reachable


@pytest.mark.parametrize("name", LOCAL_POLICIES)
def test_policy_is_local_under_link_rate(name):
    scenarios, is_reachable = create_timed_scenarios()
    baseline, changed = (record_decisions(make_policy(name), scenario) for scenario in scenarios)
    unreachable_keys = [key for key in baseline.keys() | changed.keys() if not is_reachable[key]]
    assert changed != baseline
    assert sum(time > PERTURBATION_TIMES[1] for time, _ in unreachable_keys) > 50
    assert [key for key in unreachable_keys if baseline.get(key) != changed.get(key)] == []


def test_detects_policy_that_reads_true_positions():
    class GlobalPositionPolicy(Policy):
        needs = Needs()

        def on_step(self, step):
            self.positions = step.positions

        def act(self, batch):
            target = self.positions[batch.packets["destination"][batch.decision]]
            return batch.best(-np.linalg.norm(self.positions[batch.candidate] - target, axis=1))

    assert find_leaks(GlobalPositionPolicy)
