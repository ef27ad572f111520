"""The kernels against the plain reference, on random networks with arbitrary choices."""

import random

import numpy as np
import pytest

from mobinet_agents import make_policy
from mobinet_env import Needs, Policy, Simulation, simulate
from mobinet_env.constants import Fate
from support.networks import draw_messages, draw_positions, list_outcomes, make_scripted_scenario
from support.reference import Reference


def draw_choice(time, packet, holder, tokens, has, multi_copy):
    """{node: tokens}, the same whatever the order of the neighbours. `has` says which have the packet."""
    rng = random.Random(hash((time, packet, holder, tokens, *sorted(has.items()))))
    if rng.random() < 0.003:
        return {}
    if not multi_copy or rng.random() < 0.5:
        return {rng.choice([holder, holder, *sorted(has)]): tokens}
    return {node: rng.choice([0, 0, 0, 1, 2]) for node in sorted(has)} | {holder: rng.randint(0, tokens)}


class Arbitrary(Policy):
    needs = None

    def __init__(self, copies=None, features=None):
        self.needs, self.rows, self.order = Needs(copies=copies, features=features), {}, {}

    def act(self, batch):
        give, candidate, start = np.zeros(batch.rows, int), batch.candidate.tolist(), batch.start
        has_copy, features = batch.has_copy.tolist(), batch.features if batch.columns else give
        for index, (packet, holder, tokens) in enumerate(batch.packets[["id", "holder", "tokens"]].tolist()):
            rows = range(start[index], start[index + 1])
            has = {candidate[row]: has_copy[row] for row in rows[1:]}
            choice = draw_choice(batch.time, packet, holder, tokens, has, self.needs.copies)
            self.order[batch.time, holder] = [holder, *has]
            for row in rows:
                give[row] = choice.get(candidate[row], 0)
                self.rows[batch.time, packet, holder, candidate[row]] = features[row]
        batch.give(give)

    def choose(self, reference, copy):
        """The same rule for the reference. Only the engine's random order of candidates is taken over."""
        neighbours = reference.neighbours[copy.holder]
        has = {node: bool(reference.copies) and reference.has(node, copy.packet) for node in neighbours}
        choice = draw_choice(reference.time, copy.packet.id, copy.holder, copy.tokens, has, reference.copies)
        return {node: choice.get(node, 0) for node in self.order[reference.time, copy.holder]}


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("limits", [{}, {"ttl": 6}, {"buffer": 3}], ids=str)
@pytest.mark.parametrize(("copies", "news"), [(None, True), (4, True), (4, False)])
def test_packet_records(seed, limits, copies, news):
    positions, messages = draw_positions(seed, 14, 150, 300, absences=True), draw_messages(seed, 14, 150, 90)
    settings = limits | {"delivery_news": news}
    result = simulate(make_scripted_scenario(positions, messages, **settings), policy := Arbitrary(copies))
    reference = Reference(positions, messages, copies=copies, **settings).run(policy.choose)

    assert list_outcomes(result) == [(p.delivered, p.forwards, p.transmissions) for p in reference.packets]
    fates = [Fate(fate).name for fate in result.packets["fate"]]
    assert fates == [reference.fate(packet) for packet in reference.packets]
    assert {"DELIVERED", "IN_FLIGHT", *map(str.upper, limits)} <= set(fates)
    assert result.peak_buffer == reference.peak_buffer


def test_copies_are_preserved_when_tables_grow():
    positions, messages = draw_positions(0, 10, 40, 250), draw_messages(0, 10, 25, 1400)
    result = simulate(make_scripted_scenario(positions, messages), policy := Arbitrary(3))
    reference = Reference(positions, messages, copies=3).run(policy.choose)
    assert list_outcomes(result) == [(p.delivered, p.forwards, p.transmissions) for p in reference.packets]


@pytest.mark.parametrize("ttl", [3000, 2])
def test_oracle(ttl):
    positions, messages = draw_positions(1, 25, 200, 450, absences=True), draw_messages(1, 25, 200, 150)
    result = simulate(make_scripted_scenario(positions, messages, ttl=ttl, buffer=1), make_policy("oracle"))
    reference = Reference(positions, messages, ttl=ttl)
    assert list_outcomes(result, "delivered", "forwards") == [reference.flood(*message) for message in messages]


@pytest.mark.parametrize(("nodes", "steps", "side", "copies"), [(13, 700, 420, None), (24, 30, 110, 3)])
def test_every_paper_feature(nodes, steps, side, copies):
    positions, messages = draw_positions(2, nodes, steps, side, absences=True), draw_messages(2, nodes, steps, 40)
    policy, expected = Arbitrary(copies, "paper"), {}
    simulation = Simulation(make_scripted_scenario(positions, messages, ttl=300, buffer=20), policy)
    simulation.run()
    columns = simulation.batch.columns

    def record_features(reference, copy):
        for node, row in reference.features(copy).items():
            expected[reference.time, copy.packet.id, copy.holder, node] = [row.pop(name) for name in columns]
            assert not row
        return policy.choose(reference, copy)

    Reference(positions, messages, ttl=300, buffer=20, copies=copies).run(record_features)
    assert policy.rows.keys() == expected.keys()
    actual_values, expected_values = np.array([policy.rows[key] for key in expected]), np.array(list(expected.values()))
    assert [
        name
        for name, gap in zip(columns, np.abs(actual_values - expected_values).max(axis=0), strict=True)
        if gap > 1e-6
    ] == []
    assert len(columns) == 63
    assert copies or expected_values.std(axis=0).min() > 0


@pytest.mark.parametrize(("speed", "threshold"), [(1, 10), (8, 0)])
def test_utility_takes_the_best_timer(speed, threshold):
    positions, messages = draw_positions(3, 15, 300, 400), draw_messages(3, 15, 300, 60)
    policy, chosen = make_policy(f"utility,speed={speed},threshold={threshold}"), {}
    for batch in Simulation(make_scripted_scenario(positions, messages), policy).batches():
        for packet, node in zip(batch.packets["id"], batch.candidate[batch.start[:-1] + batch.choices], strict=True):
            chosen[batch.time, packet] = node

    def check_choice(reference, copy):
        def timer(node):
            return reference.nodes[node].timers.get(copy.packet.destination, np.inf)

        node, best = chosen.pop((reference.time, copy.packet.id)), min(map(timer, reference.neighbours[copy.holder]))
        if best < timer(copy.holder) - threshold:
            assert timer(node) == pytest.approx(best)
        else:
            assert node == copy.holder
        return {node: 1}

    packets = Reference(positions, messages, speed=speed).run(check_choice).packets
    assert not chosen
    assert max(packet.transmissions for packet in packets) > 3
