"""Networks unlike workload W. The baseline is `direct`, whose only costs are movement, links and queues."""

from collections.abc import Iterator

import numpy as np

from mobinet_agents import POLICIES
from mobinet_env import SCENARIOS, Scenario, make_scenario
from mobinet_env.traces import trace_from_positions
from mobinet_experiments.bench.cases import Case, Options, simulating


def _make_city_scenario(steps: int, nodes: int = 200) -> Scenario:
    """Return a trace of vehicles on a grid, each present for half of the time."""
    positions = SCENARIOS["grid-mix2"].walk(nodes, np.random.SeedSequence(0)).positions(0, steps).transpose(0, 2, 1)
    present = (np.arange(steps)[:, None] + np.linspace(0, steps, nodes)) % steps < steps / 2
    return make_scenario(trace=trace_from_positions(np.where(present[..., None], positions, np.nan)), range_m=100)


def cases(options: Options) -> Iterator[Case]:
    steps = options.size(1000)
    scenarios = {
        "sparse": make_scenario("rwp-slow", nodes=25, range_m=20, steps=20 * steps),
        "dense": make_scenario("rpgm-1", range_m=200, steps=steps),  # The mean degree is over 50.
        "busy": make_scenario("rwp-mix2", packet_rate=0.2, steps=steps),
        "city": _make_city_scenario(steps),
    }
    for kind, scenario in scenarios.items():
        for name in POLICIES:
            against = "" if name == "direct" else f"{kind}: direct"
            yield Case(f"{kind}: {name}", simulating(scenario, name), scenario.steps, "steps", against)
