"""Timed links against the plain Python reference, event by event, on seeded random networks."""

import itertools

import numpy as np
import pytest

from mobinet_agents import make_policy
from mobinet_env import Needs, Policy, simulate
from support.contact_tables import list_events, make_contact_scenario
from support.timed_reference import TimedReference

NODES, STEPS, RATE = 6, 60, 1024
SETTINGS = [
    {},
    {"buffer_bytes": 6000, "ttl_seconds": 20},
    {"buffer_bytes": 6000, "drop_policy": "oldest"},
    {"buffer_bytes": 6000, "make_room": "start"},
    {"buffer_bytes": 6000, "drop_policy": "oldest", "make_room": "start", "keep_delivered": True, "ttl_seconds": 30},
]


class Uphill(Policy):
    needs = Needs()

    def act(self, batch):
        return batch.best(batch.candidate)


class Spray(Policy):
    needs = Needs(copies=4)

    def act(self, batch):
        stay, held, tokens = batch.start[:-1], batch.packets["tokens"], np.zeros(batch.rows, int)
        row = stay + batch.best(np.where(batch.has_copy, -np.inf, -batch.candidate))
        tokens[row] = held // 2 * (row != stay)
        tokens[stay] = held - tokens[row]
        batch.give(tokens)


def draw_network(seed):
    """Times are multiples of 1 / 1024 s, so that both implementations compute them exactly."""
    rng = np.random.default_rng(seed)
    contacts = []
    for a, b in itertools.combinations(range(NODES), 2):
        times = np.sort(rng.choice(STEPS * 8, 2 * rng.integers(1, 7), replace=False)) / 8
        contacts += [(a, b, up, min(down, up + 9)) for up, down in times.reshape(-1, 2).tolist()]
    times = np.sort(rng.choice(40 * 4, 40, replace=False) / 4).tolist()
    messages = [(time, *rng.choice(NODES, 2, replace=False).tolist(), int(rng.integers(50, 3000))) for time in times]
    return contacts, messages


@pytest.mark.parametrize("settings", SETTINGS, ids=lambda settings: "+".join(settings))
@pytest.mark.parametrize(("rule", "policy"), [("direct", Policy), ("uphill", Uphill), ("spray", Spray)])
def test_events_match_the_reference(rule, policy, settings):
    kinds = set()
    for seed in range(8):
        contacts, messages = draw_network(seed)
        settings = settings | {"link_rate": RATE}
        scenario = make_contact_scenario(contacts, messages, STEPS, delivery_news=False, free_control=True, **settings)
        actual = list_events(simulate(scenario, policy(), events=True))
        expected = [
            (round(time, 6), event, packet, str(node), "" if peer < 0 else str(peer), cause)
            for time, event, packet, node, peer, cause in TimedReference(
                rule, NODES, contacts, messages, scenario.steps, **settings
            ).events
        ]
        assert sorted(actual, key=lambda row: row[1:]) == [
            (pytest.approx(time, abs=2e-6), *rest) for time, *rest in sorted(sorted(expected), key=lambda row: row[1:])
        ], seed
        kinds |= {row[1] for row in actual}
    assert kinds >= {"started", "sent", "aborted", "delivered"}


@pytest.mark.parametrize("seed", range(8))
def test_oracle_is_the_earliest_arrival_and_a_bound(seed):
    contacts, messages = draw_network(seed)
    scenario = make_contact_scenario(contacts, messages, STEPS, link_rate=RATE, free_control=True)
    bound = simulate(scenario, make_policy("oracle")).packets["delivered"]
    for policy in (Policy(), Uphill(), Spray(), make_policy("epidemic")):
        arrivals = simulate(scenario, policy).packets["delivered"]
        assert ((bound >= 0) & (bound <= arrivals))[arrivals >= 0].all()
    for (time, source, destination, size), actual in zip(messages, bound, strict=True):
        ready, arrival = {source: time}, np.inf
        for _, (a, b, up, down) in itertools.product(range(NODES), contacts):
            for sender, receiver in ((a, b), (b, a)):
                end = max(up, ready.get(sender, np.inf)) + size / RATE
                if end <= down:
                    ready[receiver] = min(ready.get(receiver, np.inf), np.ceil(end))
                    arrival = min(arrival, end) if receiver == destination else arrival
        assert actual == (arrival if arrival < np.inf else -1)
