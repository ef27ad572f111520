"""A trace of positions."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike

from mobinet_env.errors import InputError
from mobinet_env.traces.geography import get_projection
from mobinet_env.traces.sampling import sample_points, sample_steps
from mobinet_env.traces.trace import Trace
from mobinet_env.traces.waypoints import Waypoints


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Movement(Trace):
    """Nodes that go straight from waypoint to waypoint, and may be absent between two."""

    has_positions: ClassVar[bool] = True

    waypoints: Waypoints
    centre: tuple[float, float] | None = None  # Longitude and latitude of (0, 0), if the file gave degrees.

    def position(self, node_id: str | int, time: float) -> tuple[float, float]:
        x, y = self.interpolate_positions([self.index(node_id)], [time])[0].tolist()
        return x, y

    def degrees(self, node_id: str | int, time: float) -> tuple[float, float]:
        """Return (longitude, latitude) at a file time, for a trace that was read from degrees."""
        if self.centre is None:
            raise InputError(f"{self.name} was not read from latitudes and longitudes")
        return get_projection(self.centre)(*self.position(node_id, time), inverse=True)

    def positions(self, first_step: int, count: int) -> np.ndarray:
        out = np.empty((count, 2, len(self.node_ids)))
        sample_steps(self.waypoints, self._offsets, float(self.origin + first_step), out)
        return out

    def present(self, steps: ArrayLike, nodes: ArrayLike) -> np.ndarray:
        return ~np.isnan(self.interpolate_positions(nodes, np.asarray(steps, np.float64) + self.origin)[:, 0])

    def interpolate_positions(self, nodes: ArrayLike, times: ArrayLike) -> np.ndarray:
        """Return [i, (x, y)] in metres: the position of node index `nodes[i]` at file time `times[i]`, or NaN."""
        nodes, times = np.array(nodes, np.int64), np.array(times, np.float64)
        if nodes.ndim != 1 or nodes.shape != times.shape:
            raise InputError("nodes and times must be flat arrays of one length")
        if ((nodes < 0) | (nodes >= len(self.node_ids))).any():
            raise InputError(f"{self.name} has nodes 0 to {len(self.node_ids) - 1}")
        out = np.empty((len(nodes), 2))
        sample_points(self.waypoints, self._offsets, nodes, times, out)
        return out

    def get_arrays(self) -> Sequence[np.ndarray]:
        return self.waypoints

    @functools.cached_property
    def _offsets(self) -> np.ndarray:
        return np.searchsorted(self.waypoints.node, np.arange(len(self.node_ids) + 1))
