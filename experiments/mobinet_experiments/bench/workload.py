"""Workload W: `mobinet run rwp-mix3 --nodes 100 --range 50`, 50,000 steps and about 6,000 packets."""

from collections.abc import Iterator

import numpy as np

from mobinet_agents import POLICIES
from mobinet_env import Batch, Policy, Scenario, make_scenario
from mobinet_env.compiled.arrays import Array
from mobinet_experiments.bench.cases import Case, Options, simulating
from mobinet_experiments.bench.peers import the_one

STEPS = 50_000
# Times the speed of The ONE. Every other policy must at least match its DirectDelivery.
_TARGETS = {"direct": 40, "utility": 20, "oracle": 20, "spray-wait": 20, "drl-motion": 8, "drl-cl": 2.5}


def make_workload(steps: int) -> Scenario:
    return make_scenario("rwp-mix3", nodes=100, range_m=50, steps=steps)


class NumpyPolicy(Policy):
    """What a user might write first, on the paper's features."""

    def score(self, batch: Batch) -> Array:
        return np.subtract(-0.02 * batch.column("transmit"), batch.column("candidate_timer"))


def cases(options: Options) -> Iterator[Case]:
    scenario, direct = make_workload(options.size(STEPS)), "The ONE DirectDelivery"
    for router in ("DirectDelivery", "SprayAndWait"):
        yield from the_one(options, router, scenario.steps)
    for name in POLICIES:
        against = "The ONE SprayAndWait" if name == "spray-wait" else direct
        yield Case(name, simulating(scenario, name), against=against, at_least=_TARGETS.get(name, 1), most_mb=500)
    yield Case("a NumPy policy", simulating(scenario, NumpyPolicy()), against=direct, at_least=4, most_mb=500)
