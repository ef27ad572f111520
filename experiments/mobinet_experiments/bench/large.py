"""The largest supported run for a policy whose tables grow with the square of the nodes."""

from collections.abc import Iterator

from mobinet_env import make_scenario
from mobinet_experiments.bench.cases import Case, Options, simulating


def cases(options: Options) -> Iterator[Case]:
    size = options.size(5000)
    timer = simulating(make_scenario("rwp-mix3", nodes=size, steps=size), "drl-motion")
    yield Case(f"drl-motion, {size:,} nodes, {size:,} steps", timer, most_seconds=300, most_mb=4000)
