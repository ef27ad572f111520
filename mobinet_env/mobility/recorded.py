"""Some nodes of a movement trace, as the mobility model of a node group."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from pydantic import InstanceOf

from mobinet_env.compiled.arrays import FloatCube
from mobinet_env.mobility.legs import PositionSource
from mobinet_env.mobility.model import Bounds, Coordinate, Mobility, compute_bounds
from mobinet_env.traces import Movement

type _Trace = InstanceOf[Movement]


@dataclass(frozen=True, kw_only=True)
class Recorded(Mobility):
    """Before and after the trace's span, nodes stay at their first and last positions."""

    takes_area: ClassVar[bool] = False

    trace: _Trace
    trace_ids: tuple[str | None, ...]  # Each node's id in the trace. A node with None stays at (0, 0).
    start_time: float = 0.0  # The trace's time at step 0, s.
    origin: tuple[Coordinate, Coordinate] = (0.0, 0.0)  # The trace's point that becomes (0, 0), m.

    def node_count(self, nodes: int) -> int:
        return len(self.trace_ids)

    def get_bounds(self, nodes: int) -> Bounds:
        x, y = self.trace.waypoints.x, self.trace.waypoints.y
        corners = [(x.min(), y.min()), (x.max(), y.max()), *([self.origin] if None in self.trace_ids else [])]
        return compute_bounds(np.subtract(corners, self.origin))

    def walk(self, nodes: int, seed: np.random.SeedSequence) -> PositionSource:
        return self

    def positions(self, first_step: int, count: int) -> FloatCube:
        """Return [step, (x, y), node] in metres."""
        nodes = [node for node, trace_id in enumerate(self.trace_ids) if trace_id is not None]
        indices = [self.trace.index(trace_id) for trace_id in self.trace_ids if trace_id is not None]
        times = (self.start_time + np.arange(first_step, first_step + count)).clip(self.trace.start, self.trace.end)
        points = self.trace.interpolate_positions(np.repeat(indices, count), np.tile(times, len(nodes))) - self.origin
        positions = np.zeros((count, 2, len(self.trace_ids)))
        positions[:, :, nodes] = points.reshape(len(nodes), count, 2).transpose(1, 2, 0)
        return positions
