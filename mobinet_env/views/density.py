"""The default K: enough candidate rows for the node degrees that a scenario has."""

import functools

import numpy as np

from mobinet_env.compiled.arrays import Longs
from mobinet_env.compiled.kernel import kernel
from mobinet_env.compiled.struct import Struct
from mobinet_env.engine.links import degree
from mobinet_env.engine.state import World
from mobinet_env.mobility import Group
from mobinet_env.policy import Compiled, Policy
from mobinet_env.scenario import Scenario
from mobinet_env.seeds import training_seed
from mobinet_env.simulation import Simulation

MIN_CANDIDATES, MIN_CLUSTERED_CANDIDATES = 8, 25  # The second is for group mobility and traces.
# A quarter of the documented 1%, because a policy may prefer densely connected nodes.
_MAX_OVERFLOW_SHARE = 0.0025
_SAMPLED_NODES, _SAMPLED_NODE_SECONDS, _MIN_SAMPLED_SECONDS = 400, 2_000_000, 500


def choose_candidate_count(scenario: Scenario) -> int:
    """Return the number of rows, the stay row included, at which under 1% of decisions omit a neighbour.

    The degrees are measured on the whole of a trace, or on fixed training seeds of a mobility model, so the result
    depends on `scenario` alone.
    """
    try:
        hash(scenario)
    except TypeError:  # A user's mobility model may hold arrays.
        return _measure_candidate_count.__wrapped__(scenario)
    return _measure_candidate_count(scenario)


@functools.lru_cache(maxsize=32)
def _measure_candidate_count(scenario: Scenario) -> int:
    is_clustered = scenario.trace or isinstance(scenario.movement, Group)
    minimum = MIN_CLUSTERED_CANDIDATES if is_clustered else MIN_CANDIDATES
    if scenario.node_count <= minimum:
        return minimum
    run_count = 1 if scenario.trace else max(1, _SAMPLED_NODES // scenario.node_count)
    seconds = max(_MIN_SAMPLED_SECONDS, _SAMPLED_NODE_SECONDS // (run_count * scenario.node_count))
    counter = _DegreeCounter(scenario.node_count)
    for run in range(run_count):
        simulation = Simulation(scenario, counter, training_seed(run), keep_packets=False)
        simulation.run(until=None if scenario.trace else seconds)
    # A packet that is forwarded at random visits each node in proportion to the node's degree.
    weights = np.cumsum(counter.histogram.counts * np.arange(scenario.node_count))
    return max(minimum, 1 + int(np.searchsorted(weights, (1 - _MAX_OVERFLOW_SHARE) * weights[-1])))


class _Histogram(Struct):
    counts: Longs  # [degree] node-seconds.


class _DegreeCounter(Policy):
    """Forwards nothing, and accumulates the degrees of all its runs."""

    def __init__(self, node_count: int) -> None:
        self.histogram = _Histogram(counts=np.zeros(node_count, np.int64))

    def compile(self, world: World) -> Compiled:
        return Compiled(self.histogram, step=_count_degrees)


@kernel
def _count_degrees(world: World, histogram: _Histogram) -> None:
    for index in range(world.links.linked_count):
        histogram.counts[degree(world.links, world.links.linked[index])] += 1
