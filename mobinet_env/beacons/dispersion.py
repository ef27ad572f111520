"""Dispersion (the paper's IV-B): a node's largest displacement within an interval, as a moving average."""

import math

import numpy as np

from mobinet_env.compiled.arrays import Floats
from mobinet_env.compiled.kernel import routine
from mobinet_env.compiled.struct import Struct
from mobinet_env.engine.state import World

SMOOTHING_FACTOR = 0.5  # The paper's beta: the weight of the newest interval. The value is ours.


class Dispersion(Struct):
    """Each array is [node]."""

    value: Floats  # m
    start_x: Floats  # The position at the start of the interval, m. NaN if the node was absent.
    start_y: Floats
    max_squared_distance: Floats  # From that position, m^2.
    interval: int  # s


def create_dispersion(world: World, interval: int, initial: float) -> Dispersion:
    """Return the state of a dispersion over `interval` seconds, with every node's value at `initial` metres."""
    return Dispersion(
        value=np.full(world.nodes, initial),
        start_x=np.full(world.nodes, np.nan),
        start_y=np.full(world.nodes, np.nan),
        max_squared_distance=np.zeros(world.nodes),
        interval=interval,
    )


@routine
def update_dispersion(world: World, dispersion: Dispersion) -> None:
    """Record this step's positions, and update `dispersion.value` at the end of an interval."""
    x, y, maximum = world.x, world.y, dispersion.max_squared_distance
    for node in range(len(maximum)):
        squared_distance = (x[node] - dispersion.start_x[node]) ** 2 + (y[node] - dispersion.start_y[node]) ** 2
        maximum[node] = squared_distance if squared_distance > maximum[node] else maximum[node]
    if world.time % dispersion.interval == 0:
        for node in range(len(maximum)):
            if not math.isnan(dispersion.start_x[node]):
                dispersion.value[node] += SMOOTHING_FACTOR * (math.sqrt(maximum[node]) - dispersion.value[node])
            dispersion.start_x[node], dispersion.start_y[node], maximum[node] = x[node], y[node], 0
