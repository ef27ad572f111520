"""A job, which specifies one run, and its execution in a worker."""

import pickle
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from mobinet_env import InputError, Scenario, Simulation
from mobinet_experiments.runs.dependencies import get_dependencies, record_accesses
from mobinet_experiments.runs.identity import compute_code_digest

Record = dict[str, Any]
RowCallback = Callable[[Record], None]
Measure = Callable[[Simulation], Record]
DELAY_EDGES = np.unique(np.ceil(2 ** np.arange(0, 40, 0.25)))  # s. Shared by all runs, so their histograms add up.


def measure_metrics(simulation: Simulation) -> Record:
    """Run `simulation`. Return its metrics and `delay_counts`, a histogram with inclusive upper `DELAY_EDGES`."""
    result = simulation.run()
    return {**result.metrics(), "delay_counts": np.bincount(DELAY_EDGES.searchsorted(result.delays)).tolist()}


@dataclass(frozen=True)
class Job:
    """One run of a policy on a scenario."""

    scenario: Scenario
    policy: str  # NAME[,key=value...]
    seed: int
    labels: Mapping[str, Any] = field(default_factory=dict)  # Columns to add to its row, or to replace there.
    measure: Measure = measure_metrics  # Runs the simulation and returns values that JSON can hold.


def grid(
    scenarios: Iterable[Scenario],
    policies: Iterable[str] | Mapping[str, str | Sequence[str]],
    seeds: Iterable[int],
    measure: Measure = measure_metrics,
    **labels: Any,
) -> list[Job]:
    """Return a job for every combination of scenario, policy and seed.

    Args:
        scenarios: The scenarios.
        policies: Specs, or a mapping from display names to specs. A name may map to a list of specs, such as models
            from several training seeds; their rows are numbered from 0 in the column `replicate`.
        seeds: The simulation seeds.
        measure: Runs a simulation and returns the values to store.
        labels: Further columns for every row.
    """
    variants: list[tuple[str, Record]] = []
    for name, specs in (policies if isinstance(policies, Mapping) else {spec: spec for spec in policies}).items():
        if isinstance(specs, str):
            variants.append((specs, {"policy": name, **labels}))
        else:
            variants += [(spec, {"policy": name, "replicate": index, **labels}) for index, spec in enumerate(specs)]
    seeds = list(seeds)
    return [
        Job(scenario, spec, seed, columns, measure)
        for scenario in scenarios
        for spec, columns in variants
        for seed in seeds
    ]


def execute_job(
    scenario: bytes, policy: bytes, measure: bytes, seed: int, code: str, owner: str | None, uses_process_state: bool
) -> Record:
    """Simulate one run from the driver's pickled objects, so that a worker needs no file and no run shares a policy.

    Args:
        scenario: The pickled scenario.
        policy: The pickled policy.
        measure: The pickled `Measure`.
        seed: The simulation seed.
        code: The driver's digest of MobiNet's source.
        owner: Identifies the user's code in the run, or None if there is none. The record then lists the files that
            this code has loaded, under `dependencies`.
        uses_process_state: Also list the user's modules that this process has imported, with the files that they read.
    """
    if code != compute_code_digest():
        raise InputError("this worker's MobiNet source differs from the driver's; install the same one everywhere")

    def simulate() -> Record:
        return pickle.loads(measure)(Simulation(pickle.loads(scenario), pickle.loads(policy), seed))

    if owner is None:
        return simulate()
    with record_accesses(owner):
        record = simulate()
    return record | {"dependencies": get_dependencies(owner, include_modules=uses_process_state)}
