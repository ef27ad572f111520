"""When a node is absent between the rows of a position table."""

import numpy as np

from mobinet_env.traces.fixes import Fixes
from mobinet_env.traces.options import TraceOptions
from mobinet_env.traces.parsing.source import make_line_error
from mobinet_env.traces.waypoints import Waypoints, hold_last_position

_GAP_PERIODS = 5  # The default gap, in sampling periods.
_MIN_GPS_GAP_SECONDS = 60.0


def find_max_gaps(name: str, fixes: Fixes, is_gps: bool) -> float | np.ndarray:
    """Return each leg's maximum seconds: five sampling periods, the file's or the node's own if that is longer."""
    seconds, is_leg = np.diff(fixes.time), np.diff(fixes.node) == 0
    durations, nodes = seconds[is_leg], fixes.node[1:][is_leg]
    if not len(durations):
        return np.inf
    period, counts = float(np.median(durations)), np.bincount(nodes, minlength=fixes.node[-1] + 1)
    median_indices = np.minimum(np.cumsum(counts) - counts + counts // 2, len(durations) - 1)
    periods = np.where(counts >= 2 * _GAP_PERIODS, durations[np.lexsort((durations, nodes))][median_indices], period)
    max_gaps = _GAP_PERIODS * np.maximum(periods, period)[fixes.node[1:]]
    if is_gps:
        return np.maximum(max_gaps, _MIN_GPS_GAP_SECONDS)
    is_periodic = np.mean(np.abs(durations / periods[nodes] - 1) < 0.25) >= 0.5
    if not is_periodic and (is_long := is_leg & (seconds > max_gaps)).any():
        cause = f"{seconds[is_long.argmax()]:g} s since this node's last row could be one long leg or an absence"
        raise make_line_error(name, fixes.line[is_long.argmax() + 1], f"{cause}; add gap=SECONDS, or gap=inf for legs")
    return max_gaps


def report_gaps(points: Waypoints, max_gaps: float | np.ndarray, options: TraceOptions) -> list[str]:
    """Return a note that counts the gaps between `options.start` and `options.end`, if there are any."""
    start, end = options.time_range
    is_leg = (np.diff(points.node) == 0) & (points.time[1:] > start) & (points.time[:-1] < end)
    if not (is_gap := is_leg & ~points.joined[:-1]).any():
        return []
    limits = np.broadcast_to(max_gaps, is_gap.shape)[is_gap]
    length = f"of more than {limits.min():g} s"
    if (is_leg & ~is_gap & (np.diff(points.time) > limits.min() + 1e-6)).any():
        length = f"longer than {_GAP_PERIODS} of their own sampling periods"
    return [f"nodes are absent in {is_gap.sum()} gaps {length}; gap= sets that length"]


def hold_fixed_nodes(points: Waypoints, lines: np.ndarray) -> tuple[Waypoints, np.ndarray, int]:
    """Keep each node whose only waypoint is at the first time there until the last time.

    Returns:
        The waypoints, the line of each, and the number of such nodes.
    """
    first, last = points.get_node_ranges()
    start, end = points.time.min(), points.time.max()
    fixed = first[(first == last) & (points.time[first] == start) & (start < end)]
    if not len(fixed):
        return points, lines, 0
    return hold_last_position(points, end, fixed), np.insert(lines, fixed, lines[fixed]), len(fixed)
