"""A user's own policy: the batch API, the hooks, and the mistakes that it can make."""

import numpy as np
import pytest

from mobinet_agents import make_policy
from mobinet_agents.routers.dtn.utility import Utility
from mobinet_env import InputError, Needs, Policy, Simulation, make_scenario, simulate
from mobinet_env.constants import Fate
from support.networks import get_chain_coordinates, get_cluster_coordinates, list_outcomes, make_line_scenario

SMALL = make_scenario("rwp-mix2", nodes=25, steps=1500)


def make_acting_policy(act, **needs):
    return type("Mine", (Policy,), {"act": lambda self, batch: act(batch), "needs": Needs(**needs)})()


def test_score_act_and_the_batch_loop_are_one_interface():
    class LowestTimer(Policy):
        def score(self, batch):
            return -batch.column("candidate_timer")

    def choose(batch):
        return batch.best(-batch.features[:, batch.columns.index("candidate_timer")])

    caller_driven = Simulation(SMALL, make_acting_policy(lambda batch: batch.choices, features="paper"))
    for batch in caller_driven.batches():
        batch.choose(choose(batch))
    expected = list_outcomes(simulate(SMALL, LowestTimer()))
    assert (
        list_outcomes(caller_driven.result())
        == list_outcomes(simulate(SMALL, make_acting_policy(choose, features="paper")))
        == expected
    )
    assert expected != list_outcomes(simulate(SMALL))


def test_subclass_overrides_compiled_choices():
    class Passthrough(Utility):
        def act(self, batch):
            return super().act(batch)

    class OneRelay(Utility):
        def act(self, batch):
            return np.where(batch.packets["hops"] == 0, super().act(batch), 0)

    assert list_outcomes(simulate(SMALL, Passthrough())) == list_outcomes(simulate(SMALL, make_policy("utility")))
    assert simulate(SMALL, OneRelay()).packets["forwards"].max() == 2


def test_hooks_come_in_the_order_of_the_model():
    class HookRecorder(Policy):
        needs = Needs()

        def on_contact(self, step, pairs):
            events.append((step.time, "contact", pairs.tolist()))

        def on_step(self, step):
            events.append((step.time, "step", step.queues.tolist()))
            step.count_control(3)

        def act(self, batch):
            events.append((batch.time, "decide", batch.candidate.tolist()))
            return batch.best(batch.candidate)

        def on_sent(self, step, sends):
            events.append((step.time, "sent", sends[["sender", "receiver", "fate"]].tolist()))

    events = []
    result = simulate(
        make_line_scenario([get_cluster_coordinates(3, (0, 1)), get_cluster_coordinates(3, (1, 2))], [(0, 0, 2)]),
        HookRecorder(),
    )
    assert events == [
        (0, "contact", [[0, 1]]),
        (0, "step", [0, 0, 0]),
        (0, "decide", [0, 1]),
        (0, "sent", [(0, 1, Fate.IN_FLIGHT)]),
        (1, "contact", [[1, 2]]),
        (1, "step", [0, 1, 0]),
        (1, "sent", [(1, 2, Fate.DELIVERED)]),
    ]
    assert result.control_bytes == 6


@pytest.mark.parametrize("copies", [None, 1])
def test_header_starts_at_zero_and_travels_with_the_copy(copies):
    def act(batch):
        seen.append(batch.header[0].tolist())
        batch.header = batch.header + np.array([1, 10])
        return batch.best(batch.candidate)

    seen = []
    simulate(
        make_line_scenario([get_chain_coordinates(4)] * 8, [(0, 0, 3), (4, 0, 3)]),
        make_acting_policy(act, header=2, copies=copies),
    )
    assert seen == [[0, 0], [1, 10]] * 2


def test_policy_can_drop_a_packet():
    result = simulate(
        make_line_scenario([get_chain_coordinates(3)], [(0, 0, 2)]),
        make_acting_policy(lambda batch: batch.give([0, 0])),
    )
    assert list_outcomes(result, "fate") == [(Fate.POLICY,)]


@pytest.mark.parametrize(
    ("act", "cause"),
    [
        (lambda batch: [2], "choices are 0 to 1"),
        (lambda batch: [-1], "choices are 0 to 1"),
        (lambda batch: [0, 0], "must give 1 whole choices"),
        (lambda batch: [0.5], "must give 1 whole choices"),
        (lambda batch: batch.best([0, np.nan]), "NaN"),
        (lambda batch: batch.best([0]), "1 scores for 2 rows"),
        (lambda batch: batch.give([1, 1]), "without declaring"),
        (lambda batch: batch.give([1, -1]), "below 0"),
        (lambda batch: batch.column("speed"), "no column 'speed'"),
        (lambda batch: batch.features, "its Needs names none"),
        (lambda batch: None, "act returned None"),
    ],
)
def test_invalid_policy_output_is_refused(act, cause):
    with pytest.raises(InputError, match=cause):
        simulate(make_line_scenario([get_chain_coordinates(3)], [(0, 0, 2)]), make_acting_policy(act))


@pytest.mark.parametrize("give", [(1, 1, 0), (0, 1, 1)])
def test_engine_refuses_an_undeclared_copy_from_a_kernel_too(give):
    simulation = Simulation(make_line_scenario([get_cluster_coordinates(4, (0, 1, 2))], [(0, 0, 3)]))
    with pytest.raises(ValueError, match="without declaring"):
        for _ in simulation.batches():
            simulation.world.decisions.give[:3] = give


@pytest.mark.parametrize(
    ("base", "attributes", "cause"),
    [
        (Policy, {}, "overrides none of score, act, compile"),
        (Policy, {"forward": lambda self, batch: 0, "needs": Needs(features="paper")}, "overrides none of"),
        (Policy, {"scores": lambda self, batch: 0}, "defines scores, which is never called; did you mean score"),
        (Utility, {"acts": lambda self, batch: 0}, "did you mean act"),
        (Policy, {"score": lambda self, batch: batch.candidate, "needs": Needs(copies=2)}, "names no features"),
        (Policy, {"act": lambda self, batch: batch.choices, "needs": {"copies": 2}}, "must be a Needs"),
    ],
)
def test_policy_that_cannot_decide_is_refused(base, attributes, cause):
    with pytest.raises(InputError, match=cause):
        simulate(make_line_scenario([get_chain_coordinates(3)], [(0, 0, 2)]), type("Mine", (base,), attributes)())


@pytest.mark.parametrize("copies", [0, -1, 2**31, 1.5])
def test_copies_outside_the_token_type_are_refused(copies):
    with pytest.raises(InputError, match="copies should be"):
        Needs(copies=copies)
