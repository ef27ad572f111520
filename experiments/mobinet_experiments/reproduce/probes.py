"""Measurements of a run's internal state. A change to this file makes their stored runs stale."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from mobinet_env import Batch, Simulation
from mobinet_env.compiled.arrays import Array
from mobinet_experiments.runs.job import Record

DEGREE_PERIOD = 100  # s between two samples, in which even slow nodes change their neighbours.
SAMPLED_ROWS = 400
WARM_UP_STEPS = 1000  # s, after which the tables are full.


def measure_degree(simulation: Simulation) -> Record:
    """Return the mean number of neighbours."""
    world = simulation.world
    links = [world.links.start[-1] for _ in _pause_periodically(simulation, 1, DEGREE_PERIOD)]
    return {"degree": float(np.mean(links)) / world.nodes}


def sample_chosen_rows(simulation: Simulation) -> Record:
    """Return the features of the candidates chosen in a uniform sample of the decisions."""
    rows = [
        batch.features[batch.start[:-1] + batch.choices]
        for step in _pause_periodically(simulation, WARM_UP_STEPS, 10)
        for batch in simulation.batches(step + 1)
    ]
    sample = np.random.default_rng(simulation.seed).permutation(np.concatenate(rows))[:SAMPLED_ROWS]
    return {"rows": sample.astype(float).round(6).tolist()}


def measure_fast_preference(simulation: Simulation) -> Record:
    mobility: Any = simulation.scenario.movement
    fast = mobility.is_fast(simulation.scenario.nodes)
    return _measure_preference(simulation, lambda batch: fast[batch.candidate])


def measure_group_preference(simulation: Simulation) -> Record:
    mobility: Any = simulation.scenario.movement
    group = mobility.group_of(simulation.scenario.nodes)
    return _measure_preference(
        simulation, lambda batch: group[batch.candidate] == group[batch.packets["destination"]][batch.decision]
    )


def _measure_preference(simulation: Simulation, is_preferred: Callable[[Batch], Array]) -> Record:
    """Return the share of forwards to a preferred node, among holders with both preferred and other neighbours."""
    steps = [(is_preferred(batch), np.diff(batch.start), batch.choices) for batch in simulation.batches()]
    preferred, counts, choices = map(np.concatenate, zip(*steps, strict=True))
    stay = np.cumsum(counts) - counts
    share = (np.add.reduceat(preferred, stay, dtype=int) - preferred[stay]) / (counts - 1)
    is_eligible = (choices > 0) & (share > 0) & (share < 1)
    chose_preferred = preferred[stay + choices][is_eligible]
    return {
        "preference": float(chose_preferred.mean()) if len(chose_preferred) else None,
        "counted": len(chose_preferred),
    }


def _pause_periodically(simulation: Simulation, first: int, period: int) -> Iterator[int]:
    for step in range(first, simulation.scenario.steps, period):
        for _ in simulation.events(0, step):
            pass
        yield step
