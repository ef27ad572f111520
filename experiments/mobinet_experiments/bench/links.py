"""Links that carry bytes: their cost beside the ideal link, in long runs, with the event log, and on idle traces."""

from collections.abc import Iterator

import numpy as np

from mobinet_agents import make_policy
from mobinet_env import Scenario, Simulation, make_scenario
from mobinet_env.traces import trace_from_contacts
from mobinet_experiments.bench.cases import Case, Options, Timer, simulating

_SIZED_LINKS = {"link_rate": "250k", "message_bytes": ("500k", "1M"), "buffer_bytes": "5M", "ttl_seconds": 3000}
_MAX_GROWTH = 11  # Of the CPU time, for ten times the simulated time.


def _stream_events(scenario: Scenario, policy: str) -> Timer:
    return lambda: Simulation(scenario, make_policy(policy), on_events=lambda events: None).run().cpu_seconds


def _make_sparse_scenario(contact_count: int, seconds: int) -> Scenario:
    """Contacts of 20 to 200 s between random pairs of 60 nodes."""
    rng = np.random.default_rng(0)
    a, up = rng.integers(60, size=contact_count), rng.integers(seconds, size=contact_count)
    b, down = (a + rng.integers(1, 60, contact_count)) % 60, up + rng.integers(20, 201, contact_count)
    return make_scenario(trace=trace_from_contacts(a, b, up, down))


def cases(options: Options) -> Iterator[Case]:
    steps = options.size(20_000)
    ideal, short, long = (
        make_scenario("rwp-mix3", steps=count, cooldown=0, **settings)
        for count, settings in ((steps, {}), (steps, _SIZED_LINKS), (10 * steps, _SIZED_LINKS))
    )
    for policy in ("direct", "spray-wait", "epidemic"):
        ideal_name, timed_name = f"{policy}, ideal links", f"{policy}, timed links"
        yield Case(ideal_name, simulating(ideal, policy), steps, "steps")
        yield Case(timed_name, simulating(short, policy), steps, "steps", ideal_name)
        yield Case(f"{timed_name}, 10x", simulating(long, policy), 10 * steps, "steps", timed_name, 10 / _MAX_GROWTH)
    for name, scenario in (("epidemic, event log", short), ("epidemic, event log, 10x", long)):
        yield Case(name, _stream_events(scenario, "epidemic"), scenario.steps, "steps", "epidemic, timed links")
    sparse = _make_sparse_scenario(300, options.size(43_200))
    yield Case("epidemic, 300 contacts in half a day", simulating(sparse, "epidemic"), sparse.steps, "steps")
