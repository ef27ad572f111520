"""Stationary nodes."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from mobinet_env.errors import InputError
from mobinet_env.mobility.legs import Walk
from mobinet_env.mobility.model import Bounds, Coordinate, Mobility, compute_bounds
from mobinet_env.options import PositiveFloat


@dataclass(frozen=True)
class Static(Mobility):
    """Nodes are uniform over the area, on a grid filled row by row, on a line, or at the given points."""

    layout: Literal["random", "grid", "line"] = "random"
    spacing_m: PositiveFloat = 40.0  # Of a grid or a line. At the default range, diagonal neighbours are not linked.
    points: tuple[tuple[Coordinate, Coordinate], ...] = ()  # (x, y) in metres. They set the node count.

    def __post_init__(self) -> None:
        super().__post_init__()
        if sum((bool(self.points), self.layout != "random", super().has_own_area)) > 1:
            raise InputError("give only one of points, a grid or line layout, and side_m or area_m")

    def node_count(self, nodes: int) -> int:
        return len(self.points) or nodes

    @property
    def has_own_area(self) -> bool:
        return bool(self.points) or self.layout != "random" or super().has_own_area

    def get_bounds(self, nodes: int) -> Bounds:
        points = self._get_fixed_points(nodes)
        return super().get_bounds(nodes) if points is None else compute_bounds(points.T)

    def start(self, walk: Walk, rng: np.random.Generator) -> None:
        points = self._get_fixed_points(len(walk.legs))
        walk.legs["x"], walk.legs["y"] = walk.draw_points(rng, len(walk.legs)) if points is None else points
        walk.legs["end"] = math.inf  # The first leg never ends, so no hook is needed.

    def _get_fixed_points(self, nodes: int) -> np.ndarray | None:
        """Return [(x, y), node] in metres, or None if the positions are random."""
        if self.layout == "random":
            return np.array(self.points).T if self.points else None
        row, column = np.divmod(np.arange(nodes), nodes if self.layout == "line" else math.isqrt(nodes - 1) + 1)
        return np.array([column, row]) * self.spacing_m
