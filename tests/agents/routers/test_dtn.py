"""The rule of each DTN policy, on small scripted networks."""

import numpy as np
import pytest

from mobinet_agents import make_policy
from mobinet_env import Simulation, make_scenario, simulate
from support.networks import (
    draw_positions,
    get_cluster_coordinates,
    list_outcomes,
    make_line_scenario,
    make_scripted_scenario,
)


def get_token_counts(policy, steps, message):
    """Return {node: tokens} after `steps`, for one packet."""
    simulation = Simulation(make_line_scenario(steps, [message]), make_policy(policy))
    simulation.run()
    return dict(simulation.get_copies()[["holder", "tokens"]].tolist())


def make_contact_steps(nodes, *pairs):
    """Return positions that link one of `pairs` in each step. None is a step with no links."""
    return [get_cluster_coordinates(nodes, pair) if pair else get_cluster_coordinates(nodes) for pair in pairs]


def test_random_selects_candidates_uniformly():
    scenario = make_line_scenario([get_cluster_coordinates(4, (0, 1, 2))] * 3000, [(0, 0, 3)])
    choices = [batch.choices[0] for batch in Simulation(scenario, make_policy("random")).batches()]
    assert np.bincount(choices) == pytest.approx([1000] * 3, rel=0.1)


def test_first_contact_visits_each_node_once():
    result = simulate(
        make_line_scenario([get_cluster_coordinates(70, range(69))] * 100, [(0, 0, 69)]), make_policy("first-contact")
    )
    assert list_outcomes(result, "transmissions") == [(68,)]
    assert result.control_bytes == 4 * 69 * 100 + 9 * 68  # Beacons, and a bitmap of 70 bits in each transmission.


def test_epidemic_matches_oracle_delay():
    scenario = make_scenario("rwp-mix2", nodes=25, steps=2000)
    epidemic, oracle = (simulate(scenario, make_policy(name)) for name in ("epidemic", "oracle"))
    assert list_outcomes(epidemic, "delivered") == list_outcomes(oracle, "delivered")


def test_epidemic_requests_from_one_holder_and_counts_summary_bytes():
    result = simulate(
        make_line_scenario([get_cluster_coordinates(4, (0, 1)), get_cluster_coordinates(4, (0, 1, 2))], [(0, 0, 3)]),
        make_policy("epidemic"),
    )
    assert list_outcomes(result, "transmissions", "copies") == [(2, 3)]
    assert result.control_bytes == 4 * (2 + 2)  # Two requests, and two summaries of one packet.


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("copies=8", {0: 2, 1: 2, 2: 2, 3: 1, 4: 1}),
        ("copies=5", {0: 2, 1: 1, 2: 1, 3: 1}),
        ("copies=8,mode=source", {0: 6, 1: 1, 3: 1}),
        ("copies=1", {0: 1}),
    ],
)
def test_spray_wait_token_distribution(options, expected):
    steps = make_contact_steps(6, (0, 1), (0, 1), (1, 2), (0, 3), (3, 4))
    assert get_token_counts(f"spray-wait,{options}", steps, (0, 0, 5)) == expected


@pytest.mark.parametrize("policy", ["spray-wait", "spray-wait,mode=source", "spray-focus"])
def test_spraying_conserves_tokens(policy):
    positions = draw_positions(0, 20, 60, 150)
    positions[:, :, 19] = 9000
    simulation = Simulation(make_scripted_scenario(positions, [(0, 0, 19)]), make_policy(policy))
    tokens = [simulation.world.copies.records["tokens"].sum() for _ in simulation.batches()]
    assert set(tokens) == {8}
    assert simulation.step.queues.sum() == 8


def test_spray_focus_forwards_last_token_to_node_without_copy():
    steps = make_contact_steps(4, (2, 3), None, (0, 1), (1, 2), (0, 2))
    for x in steps[3:]:
        x[2] += 30  # A timer that is copied from a neighbour increases with the distance.
    assert get_token_counts("spray-focus,copies=2,threshold=0", steps[:3], (0, 0, 3)) == {0: 1, 1: 1}
    assert get_token_counts("spray-focus,copies=2,threshold=0", steps, (0, 0, 3)) == {0: 1, 2: 1}
    assert get_token_counts("spray-wait,copies=2", steps, (0, 0, 3)) == {0: 1, 1: 1}


def test_seek_focus_phase_transitions():
    policy = "seek-focus,speed=1,threshold=5,focus_timer=50,probability=1,focus_timeout=3,seek_timeout=99"
    steps = [[0, 1000, 2000, 2000], [0, 40, 2000, 3000], [0, 1000, 1040, 3000]] + [[0, 1000, 40, 3000]] * 9
    holders = [next(iter(get_token_counts(policy, steps[:count], (1, 0, 3)))) for count in range(2, 9)]
    assert holders == [1, 2, 2, 2, 2, 0, 2]
