"""Reference point group mobility (Hong, Gerla, Pei and Chiang, 1999)."""

import math
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from numba import from_dtype

from mobinet_env.compiled.arrays import Array, Words
from mobinet_env.compiled.kernel import kernel
from mobinet_env.compiled.random import between
from mobinet_env.compiled.struct import Struct
from mobinet_env.errors import InputError
from mobinet_env.mobility.legs import LEG, Walk, distance_to, go
from mobinet_env.mobility.model import Mobility
from mobinet_env.mobility.waypoint import Rectangle, start_waypoint_leg
from mobinet_env.options import PositiveFloat, PositiveInt

_MAX_ATTEMPTS = 200  # After these, a member keeps its offset from the centre, and so moves at the centre's speed.


class _Centres(Struct):
    """Each member's replica of its group's centre: equal random streams give equal legs."""

    legs: Annotated[Array, from_dtype(LEG)[::1]]
    streams: Words
    area: Rectangle
    radius: float  # m


@dataclass(frozen=True)
class Group(Mobility):
    """A centre moves by random waypoint. On each of its legs, members move straight to a new offset from it."""

    groups: PositiveInt = 1
    radius_m: PositiveFloat | None = None  # By default min(83 m x nodes / 25, 0.32 x side): our fit to the paper.

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.fast_share not in (0, 1):
            raise InputError(f"a group moves together, so its fast_share must be 0 or 1, not {self.fast_share:g}")

    def node_count(self, nodes: int) -> int:
        return nodes - nodes % self.groups

    def group_of(self, nodes: int) -> np.ndarray:
        """Return [node] each node's group index. For analysis: policies may not use it."""
        return np.arange(self.node_count(nodes)) % self.groups

    def start(self, walk: Walk, rng: np.random.Generator) -> None:
        node_count = len(walk.legs)
        radius = self.radius_m or min(83 * node_count / 25, 0.32 * walk.side)
        if radius > 0.45 * walk.side:
            raise InputError(f"radius_m={radius:g} exceeds 0.45 times the area's shorter side of {walk.side:g} m")
        streams = rng.integers(2**64, size=self.groups, dtype=np.uint64)[self.group_of(node_count)]
        area = Rectangle(x_min=radius, y_min=radius, x_max=walk.width - radius, y_max=walk.height - radius)
        centres = _Centres(legs=np.zeros(node_count, LEG), streams=streams, area=area, radius=radius)
        burn_in = 10 * max(walk.width, walk.height) / walk.low[0]
        centres.legs["end"] = -burn_in
        walk.follow(_start_next_leg, centres, burn_in)


@kernel
def _start_next_leg(walk: Walk, centres: _Centres) -> None:
    node = walk.node
    leg, centre, low, high = walk.legs[node], centres.legs[node], walk.low[node], walk.high[node]
    is_first_leg = centre.start == 0
    start_waypoint_leg(centre, centres.streams, node, centres.area, low, high)
    if is_first_leg:
        leg.end, leg.to_x, leg.to_y = centre.start, centre.x, centre.y
    seconds = centre.end - centre.start
    for _ in range(_MAX_ATTEMPTS):
        angle = between(walk.streams, node, 0, 2 * math.pi)
        offset = between(walk.streams, node, 0, centres.radius)
        x, y = centre.to_x + offset * math.cos(angle), centre.to_y + offset * math.sin(angle)
        if low * seconds <= distance_to(leg, x, y) <= high * seconds:
            break
    else:
        x, y = leg.to_x + centre.to_x - centre.x, leg.to_y + centre.to_y - centre.y
    go(leg, x, y, seconds)
