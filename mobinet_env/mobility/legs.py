"""Movement as a sequence of straight legs. A mobility model only chooses each node's next leg."""

import math
from collections.abc import Callable
from typing import Annotated, Any, Protocol

import numpy as np
from numba import from_dtype

from mobinet_env.compiled.arrays import Array, FloatCube, Floats, Words
from mobinet_env.compiled.hooks import Hooks, call_hooks
from mobinet_env.compiled.kernel import kernel, routine
from mobinet_env.compiled.struct import Struct

# From (x, y) at time `start`, at (vx, vy) m/s, to (to_x, to_y) at time `end`. Metres and seconds.
LEG = np.dtype([(name, np.float64) for name in ("start", "end", "x", "y", "vx", "vy", "to_x", "to_y")])


class PositionSource(Protocol):
    """What the engine requires of one run's movement."""

    def positions(self, first_step: int, count: int) -> FloatCube:
        """Return [step, (x, y), node] in metres, with NaN for an absent node."""


class Walk(Struct):
    """The movement state of one run: the current leg of every node."""

    legs: Annotated[Array, from_dtype(LEG)[::1]]
    streams: Words  # One random stream per node, so that movement does not depend on the chunk length.
    low: Floats  # [node] minimum speed, m/s
    high: Floats  # [node] maximum speed, m/s
    width: float  # Of the area, m.
    height: float
    side: float  # The shorter of width and height, m.
    next_leg: Hooks
    node: int = 0  # The node whose leg has ended; read by the `next_leg` hook.

    def follow(self, next_leg: Callable[[Any, Any], None], state: Struct, burn_in: float = 0) -> None:
        """Register the kernel that starts each leg.

        Args:
            next_leg: Called as `next_leg(walk, state)` when the leg of `walk.node` ends.
            state: The model's own parameters and per-node state.
            burn_in: Seconds of movement before time 0.
        """
        self.next_leg.add(next_leg, state, Walk)
        self.legs["end"] -= burn_in

    def positions(self, first_step: int, count: int) -> FloatCube:
        """Return the positions at `count` whole seconds from `first_step`, as [step, (x, y), node] in metres.

        Successive calls must not go back in time.
        """
        positions = np.empty((count, 2, len(self.legs)))
        _sample_positions(self, first_step, positions)
        return positions

    def draw_points(self, rng: np.random.Generator, count: int) -> Array:
        """Return `count` points that are uniform over the area, as [(x, y), point] in metres."""
        return rng.uniform(0, [[self.width], [self.height]], (2, count))


@routine
def go(leg: Any, to_x: float, to_y: float, seconds: float) -> None:
    """Replace `leg` by one that starts at its end point and end time, and reaches (to_x, to_y) after `seconds`."""
    leg.start, leg.x, leg.y = leg.end, leg.to_x, leg.to_y
    leg.end, leg.to_x, leg.to_y = leg.start + seconds, to_x, to_y
    leg.vx, leg.vy = ((to_x - leg.x) / seconds, (to_y - leg.y) / seconds) if seconds > 0 else (0.0, 0.0)


@routine
def start_reflected_leg(walk: Walk, heading: float, speed: float) -> tuple[float, float]:
    """Start a leg of one second for `walk.node`, reflected at the boundary of the area.

    Returns the heading at its end in radians, and -1 after an odd number of reflections, else 1.
    """
    leg = walk.legs[walk.node]
    x = (leg.to_x + speed * math.cos(heading)) % (2 * walk.width)
    y = (leg.to_y + speed * math.sin(heading)) % (2 * walk.height)
    parity = 1.0
    if x > walk.width:
        x, heading, parity = 2 * walk.width - x, math.pi - heading, -parity
    if y > walk.height:
        y, heading, parity = 2 * walk.height - y, -heading, -parity
    go(leg, x, y, 1.0)
    return heading, parity


@routine
def distance_to(leg: Any, x: float, y: float) -> float:
    """Return the distance in metres from the end point of `leg` to (x, y)."""
    return math.sqrt((x - leg.to_x) ** 2 + (y - leg.to_y) ** 2)


@kernel
def _sample_positions(walk: Walk, first_step: int, positions: FloatCube) -> None:
    for step in range(len(positions)):
        time = float(first_step + step)
        for node in range(len(walk.legs)):
            leg = walk.legs[node]
            while leg.end <= time:
                walk.node = node
                call_hooks(walk.next_leg, walk)
            positions[step, 0, node] = leg.x + leg.vx * (time - leg.start)
            positions[step, 1, node] = leg.y + leg.vy * (time - leg.start)
