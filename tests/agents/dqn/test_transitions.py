"""Transition rewards, compared with explicit sums over the seconds."""

import numpy as np
import pytest

from mobinet_agents.dqn.policy import DrlCl
from mobinet_agents.dqn.transitions import TransitionRecorder, Transitions
from mobinet_env import Message, make_scenario
from mobinet_env.features.paper import PAPER, TRANSMIT
from support.networks import get_cluster_coordinates, make_line_scenario

GAMMA = 0.9
NO_LINKS = get_cluster_coordinates(4)
# One packet from 0 to 3. It has a choice at 0 s, 3 s and 4 s, and its last holder meets 3 at 7 s.
STEPS = [
    get_cluster_coordinates(4, (0, 1)),
    NO_LINKS,
    NO_LINKS,
    get_cluster_coordinates(4, (0, 1)),
    get_cluster_coordinates(4, (0, 1, 2)),
    NO_LINKS,
    NO_LINKS,
]
STEPS += [get_cluster_coordinates(4, (1, 3)), NO_LINKS]


def sum_discounted(*rewards):
    return sum(reward * GAMMA**second for second, reward in enumerate(rewards))


def record_transitions(choices, rounds, **settings):
    """`choices` has a list for each round, which ends before the step in `rounds`."""
    recorder = TransitionRecorder(make_line_scenario(STEPS, [(0, 0, 3)], **settings), DrlCl(), 0, GAMMA, PAPER.shared)
    chunks = [
        recorder.record_until(end_step, np.array(round_choices, int))[0]
        for round_choices, end_step in zip(choices, rounds, strict=True)
    ]
    return Transitions.concatenate(chunks)


@pytest.mark.parametrize(("choices", "rounds"), [([[0, 1, 0]], [9]), ([[0], [1], [0], []], [2, 4, 6, 9])])
def test_transition_sums_rewards_until_next_decision(choices, rounds):
    transitions = record_transitions(choices, rounds)
    assert transitions.reward == pytest.approx(
        [sum_discounted(-1, -1, -1), sum_discounted(-2), sum_discounted(-1, -1, -1, 0)]
    )
    assert transitions.discount == pytest.approx([GAMMA**3, GAMMA, 0])
    assert transitions.next_counts.tolist() == [2, 3, 0]
    assert transitions.chosen_rows[:, TRANSMIT].tolist() == [0, 1, 0]
    # The row taken in each next decision is among the candidates kept for it.
    for transition, row_index in ((0, 1), (1, 2)):
        assert [*transitions.next_shared[transition], *transitions.next_specific[row_index]] == transitions.chosen_rows[
            transition + 1
        ].tolist()


def test_packet_in_flight_has_no_terminal_transition():
    transitions = record_transitions([[0, 0, 0]], [9])
    assert transitions.reward == pytest.approx([sum_discounted(-1, -1, -1), -1])
    assert transitions.discount.min() > 0


def test_drop_reward_equals_infinite_sum_of_transmit_rewards():
    transitions = record_transitions([[0, 1]], [9], ttl=1)
    assert transitions.reward == pytest.approx([sum_discounted(-1, -1, -1), sum_discounted(*[-2] * 500)])
    assert transitions.discount.tolist()[-1] == 0


@pytest.mark.parametrize("recorded_choices", [[1], [1, 7, 0]])
def test_policy_takes_over_from_recorded_choices_that_do_not_fit(recorded_choices):
    recorder = TransitionRecorder(make_line_scenario(STEPS, [(0, 0, 3)]), DrlCl(), 0, GAMMA, PAPER.shared)
    _, choices = recorder.record_until(len(STEPS), np.array(recorded_choices))
    assert choices[0] == 1 and len(choices) == 3 and choices.max() <= 2


def record_timed_transitions(positions, choices, messages=((0, 0, 3),), **settings):
    """Every transfer takes 2.5 s. Nodes jump 1 km between steps, so a contact ends about 0.05 s after its last step."""
    scenario = make_scenario(
        make_line_scenario(positions),
        messages=tuple(Message(*message) for message in messages),
        message_bytes=250,
        link_rate=100,
        free_control=True,
        **settings,
    )
    recorder = TransitionRecorder(scenario, DrlCl(), 0, GAMMA, PAPER.shared)
    return recorder.record_until(len(positions), np.array(choices))[0]


RELAY_THEN_DELIVER = (
    [get_cluster_coordinates(4, (0, 1))] * 4 + [NO_LINKS] * 2 + [get_cluster_coordinates(4, (1, 3))] * 8
)


@pytest.mark.parametrize("keep_delivered", [False, True])
def test_transition_spans_whole_transfer(keep_delivered):
    """The relay has the packet at 2.5 s. Its contact with node 3 begins just before 6 s, so delivery is near 8.5 s."""
    transitions = record_timed_transitions(RELAY_THEN_DELIVER, [1] + [0] * 9, keep_delivered=keep_delivered)
    assert transitions.reward == pytest.approx([sum_discounted(-2, -1, -1), sum_discounted(*[-1] * 5, 0)])
    assert transitions.discount == pytest.approx([GAMMA**3, 0])


def test_aborted_transfer_costs_one_transmission_and_keeps_holder():
    """The transfer is aborted just after 1 s, and its holder decides again when node 2 arrives, just before 5 s."""
    positions = [get_cluster_coordinates(4, (0, 1))] * 2 + [NO_LINKS] * 3 + [get_cluster_coordinates(4, (0, 2))]
    transitions = record_timed_transitions(positions, [1, 0, 0, 0])
    assert transitions.reward[0] == pytest.approx(sum_discounted(-2, -1, -1, -1))
    assert transitions.discount[0] == pytest.approx(GAMMA**4)


def test_choice_that_does_not_start_costs_same_as_staying():
    """Both packets choose node 1 at 0 s. The second starts at 2.5 s, after choosing it again."""
    transitions = record_timed_transitions(
        [get_cluster_coordinates(4, (0, 1))] * 8, [1, 1, 1] + [0] * 9, messages=[(0, 0, 3)] * 2
    )
    transmit_rewards = transitions.reward[transitions.chosen_rows[:, TRANSMIT] == 1]
    assert transmit_rewards[1:] == pytest.approx([sum_discounted(-1, -1), sum_discounted(-2, -1, -1)])


def test_expiry_is_discounted_from_last_decision():
    transitions = record_timed_transitions([get_cluster_coordinates(4, (0, 1))] + [NO_LINKS] * 9, [0], ttl_seconds=6)
    assert transitions.reward == pytest.approx([sum_discounted(*[-1] * 5, *[-2] * 500)])
