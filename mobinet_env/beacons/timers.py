"""Transitive timers (Spyropoulos, Psounis and Raghavendra, 2008): the time since a node was near another node."""

import numpy as np

from mobinet_env.beacons.tables import node_table
from mobinet_env.compiled.arrays import FloatTable
from mobinet_env.compiled.kernel import routine
from mobinet_env.compiled.struct import Struct
from mobinet_env.engine.gossip import spread
from mobinet_env.engine.state import World

TIMER_BYTES = 4


class Timers(Struct):
    """Every node's timer for every other node."""

    reset_time: FloatTable  # [node, other] the current time minus the timer, so that no entry needs ageing.
    scratch: FloatTable
    speed: float
    hop_penalty: float = 0.0


def new_timers(world: World, speed: float, hop_penalty: float = 0.0) -> Timers:
    """Return timers that are all infinite.

    Args:
        world: The run.
        speed: m/s. A timer copied from a neighbour increases by the distance to that neighbour divided by `speed`.
            With `math.inf` no positions are read.
        hop_penalty: Seconds by which a timer copied from a neighbour increases at any distance.
    """
    reset_time, scratch = node_table(world.nodes, np.float64, -np.inf), node_table(world.nodes, np.float64)
    return Timers(reset_time=reset_time, scratch=scratch, speed=speed, hop_penalty=hop_penalty)


@routine
def update_timers(world: World, timers: Timers) -> None:
    """Exchange timers over this step's links, and reset each node's timers for its neighbours. Call it every step."""
    links = world.links
    spread(world, timers.reset_time, timers.scratch, timers.hop_penalty, 1 / timers.speed)
    for link in range(links.start[world.nodes]):
        timers.reset_time[links.owner[link], links.neighbour[link]] = world.time


@routine
def timer(world: World, timers: Timers, node: int, other: int) -> float:
    """Return the timer of `node` for `other` in seconds, or infinity if `node` has no information on `other`."""
    return 0.0 if node == other else world.time - timers.reset_time[node, other]
