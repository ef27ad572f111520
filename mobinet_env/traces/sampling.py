"""Compiled look-ups in waypoints. Their cost grows with the query's size, not with the trace's."""

import numpy as np

from mobinet_env.compiled.kernel import kernel, routine
from mobinet_env.traces.waypoints import Waypoints


@routine
def _find_waypoint(time: np.ndarray, low: int, high: int, query_time: float) -> int:
    """Return the last waypoint in [low, high) that is not after `query_time`, or `low` if all are."""
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if time[middle] <= query_time else (low, middle)
    return low


@routine
def _interpolate_position(points: Waypoints, waypoint: int, query_time: float) -> tuple[float, float]:
    if points.time[waypoint] == query_time:
        return points.x[waypoint], points.y[waypoint]
    if points.time[waypoint] > query_time or not points.joined[waypoint]:
        return np.nan, np.nan
    fraction = (query_time - points.time[waypoint]) / (points.time[waypoint + 1] - points.time[waypoint])
    x, y = points.x[waypoint], points.y[waypoint]
    return x + fraction * (points.x[waypoint + 1] - x), y + fraction * (points.y[waypoint + 1] - y)


@kernel
def sample_steps(points: Waypoints, offsets: np.ndarray, first: float, out: np.ndarray) -> None:
    """Fill `out[step, (x, y), node]` for the file times from `first` on."""
    for node in range(len(offsets) - 1):
        stop = offsets[node + 1]
        waypoint = _find_waypoint(points.time, offsets[node], stop, first)
        for step in range(len(out)):
            while waypoint + 1 < stop and points.time[waypoint + 1] <= first + step:
                waypoint += 1
            out[step, 0, node], out[step, 1, node] = _interpolate_position(points, waypoint, first + step)


@kernel
def sample_points(
    points: Waypoints, offsets: np.ndarray, nodes: np.ndarray, times: np.ndarray, out: np.ndarray
) -> None:
    """Fill `out[i, (x, y)]` with the position of `nodes[i]` at `times[i]`."""
    for index in range(len(nodes)):
        waypoint = _find_waypoint(points.time, offsets[nodes[index]], offsets[nodes[index] + 1], times[index])
        out[index, 0], out[index, 1] = _interpolate_position(points, waypoint, times[index])
