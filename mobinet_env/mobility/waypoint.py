"""Random waypoint, in steady state from the first step (Navidi and Camp, 2004)."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from mobinet_env.compiled.arrays import Words
from mobinet_env.compiled.kernel import kernel, routine
from mobinet_env.compiled.random import between, uniform
from mobinet_env.compiled.struct import Struct
from mobinet_env.mobility.legs import Walk, distance_to, go
from mobinet_env.mobility.model import MAX_PAUSE, Mobility, check_range
from mobinet_env.options import NonNegativeFloat


class Rectangle(Struct):
    """The region in which waypoints are drawn, in metres."""

    x_min: float
    y_min: float
    x_max: float
    y_max: float


class _WaypointState(Struct):
    area: Rectangle
    min_pause: float  # s
    max_pause: float


@dataclass(frozen=True)
class Waypoint(Mobility):
    """Each node repeatedly moves to a uniform point at a uniform speed."""

    pause_s: tuple[NonNegativeFloat, NonNegativeFloat] = (0.0, 0.0)  # Uniform, at each waypoint. The paper has none.

    def __post_init__(self) -> None:
        super().__post_init__()
        check_range("pause_s", self.pause_s, MAX_PAUSE, "s")

    def start(self, walk: Walk, rng: np.random.Generator) -> None:
        min_pause, max_pause = self.pause_s
        if max_pause:
            self._draw_initial_pauses(walk, rng)
        area = Rectangle(x_min=0, y_min=0, x_max=walk.width, y_max=walk.height)
        walk.follow(_start_next_leg, _WaypointState(area=area, min_pause=min_pause, max_pause=max_pause))

    def _draw_initial_pauses(self, walk: Walk, rng: np.random.Generator) -> None:
        """Pause each node with its steady-state probability, for the remainder of a length-biased pause."""
        min_pause, max_pause = self.pause_s
        speed_spread = np.maximum(walk.high / walk.low - 1, 1e-12)
        mean_distance = compute_mean_distance(walk.width, walk.height)
        mean_leg_seconds = mean_distance * np.log1p(speed_spread) / (speed_spread * walk.low)
        is_paused = rng.random(len(walk.legs)) * (mean_leg_seconds + np.mean(self.pause_s)) > mean_leg_seconds
        paused_count = int(np.count_nonzero(is_paused))
        legs = np.zeros(paused_count, walk.legs.dtype)
        legs["x"], legs["y"] = legs["to_x"], legs["to_y"] = walk.draw_points(rng, paused_count)
        legs["end"] = np.sqrt(rng.uniform(min_pause**2, max_pause**2, paused_count)) * rng.random(paused_count)
        walk.legs[is_paused] = legs


def compute_mean_distance(width: float, height: float) -> float:
    """Return the mean distance between two uniform points of a rectangle, to six digits."""
    ratio = min(width, height) / max(width, height)
    diagonal = math.hypot(1, ratio)
    algebraic_terms = 3 * diagonal - 1 / (1 + diagonal) - ratio**2 / (ratio + diagonal)
    logarithmic_terms = ratio**2 * math.asinh(1 / ratio) + math.asinh(ratio) / ratio
    return round((algebraic_terms + 2.5 * logarithmic_terms) / 15, 6) * max(width, height)


@kernel
def _start_next_leg(walk: Walk, state: _WaypointState) -> None:
    node = walk.node
    leg = walk.legs[node]
    if state.max_pause > 0 and (leg.vx != 0 or leg.vy != 0):
        go(leg, leg.to_x, leg.to_y, between(walk.streams, node, state.min_pause, state.max_pause))
    else:
        start_waypoint_leg(leg, walk.streams, node, state.area, walk.low[node], walk.high[node])


@routine
def start_waypoint_leg(leg: Any, streams: Words, node: int, area: Rectangle, low: float, high: float) -> None:
    """Start a leg to a uniform point of `area`, at `low` to `high` m/s. The first is drawn from the steady state."""
    x, y = _draw_point(streams, node, area)
    if leg.start != 0 or leg.to_x != 0 or leg.to_y != 0:
        go(leg, x, y, distance_to(leg, x, y) / between(streams, node, low, high))
        return
    # At a random instant, a leg is sampled in proportion to its length and to the inverse of its speed.
    diagonal = math.hypot(area.x_max - area.x_min, area.y_max - area.y_min)
    while True:
        leg.to_x, leg.to_y = _draw_point(streams, node, area)
        if uniform(streams, node) * diagonal < distance_to(leg, x, y):
            break
        x, y = _draw_point(streams, node, area)
    seconds = distance_to(leg, x, y) / (low * (high / low) ** uniform(streams, node))
    leg.end -= seconds * uniform(streams, node)
    go(leg, x, y, seconds)


@routine
def _draw_point(streams: Words, node: int, area: Rectangle) -> tuple[float, float]:
    return between(streams, node, area.x_min, area.x_max), between(streams, node, area.y_min, area.y_max)
