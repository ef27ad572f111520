"""A tenth of workload W, as the peers would need many minutes for all of it."""

from collections.abc import Iterator

from mobinet_experiments.bench.cases import Case, Options, simulating
from mobinet_experiments.bench.peers import pons, the_one
from mobinet_experiments.bench.workload import STEPS, make_workload


def cases(options: Options) -> Iterator[Case]:
    scenario = make_workload(options.size(STEPS // 10))
    for name, router in (("epidemic", "Epidemic"), ("prophet", "Prophet")):
        yield from the_one(options, router, scenario.steps)
        yield Case(name, simulating(scenario, name), against=f"The ONE {router}", at_least=50)
    yield from pons(options, "DirectDelivery", scenario.steps)
    yield Case("direct", simulating(scenario, "direct"), against="PONS DirectDelivery")
