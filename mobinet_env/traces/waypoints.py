"""Movement as waypoints joined by straight legs, and the operations that cut it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np


class Waypoints(NamedTuple):
    """Sorted by node, then time. Of two at one instant, the later one holds."""

    node: np.ndarray  # int32
    time: np.ndarray  # float64, s
    x: np.ndarray  # float64, m
    y: np.ndarray
    joined: np.ndarray  # bool: the node goes straight to the next waypoint. Otherwise it is absent until then.

    def take(self, selection: np.ndarray) -> Waypoints:
        return Waypoints(*(column[selection] for column in self))

    def get_node_ranges(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the index of each node's first waypoint, and of its last."""
        edges = np.flatnonzero(np.concatenate(([len(self.node) > 0], self.node[1:] != self.node[:-1], [True])))
        return edges[:-1], edges[1:] - 1

    def get_presence_ranges(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the index of the first and the last waypoint of each interval of presence."""
        last = np.flatnonzero(~self.joined)
        return np.append(0, last + 1)[:-1], last


def drop_redundant(points: Waypoints) -> Waypoints:
    """Return the same movement without the interior waypoints of each stationary interval."""
    is_stationary = points.joined[:-1] & (points.x[1:] == points.x[:-1]) & (points.y[1:] == points.y[:-1])
    is_needed = np.ones(len(points.node), bool)
    is_needed[1:-1] = ~(is_stationary[:-1] & is_stationary[1:])
    return points.take(is_needed)


def hold_last_position(points: Waypoints, end: float, last: np.ndarray | None = None) -> Waypoints:
    """Keep nodes at their last waypoint until `end`. `last` holds those waypoints' indices; by default, all."""
    last = points.get_node_ranges()[1] if last is None else last
    last = last[points.time[last] < end]
    joined = points.joined.copy()
    joined[last] = True
    final_points = points.take(last)._replace(time=np.full(len(last), end))
    return _insert_waypoints(points._replace(joined=joined), last, final_points)


def is_inside(points: Waypoints, low: Sequence[float], high: Sequence[float]) -> np.ndarray:
    """Return a mask of the waypoints in a box of (time, x, y)."""
    axes = zip((points.time, points.x, points.y), low, high, strict=True)
    return np.logical_and.reduce([(lower <= axis) & (axis <= upper) for axis, lower, upper in axes])


def clip_to_bounds(points: Waypoints, low: Sequence[float], high: Sequence[float]) -> Waypoints:
    """Return the part inside a box of (time, x, y). Legs are cut where they cross it (Liang and Barsky, 1984)."""
    axes = list(zip((points.time, points.x, points.y), low, high, strict=True))
    is_within = is_inside(points, low, high)
    if is_within.all():
        return points
    is_leg_within = is_within & np.roll(is_within, -1)
    is_crossing = points.joined & ~is_leg_within & (points.time < np.roll(points.time, -1))
    for axis, lower, upper in axes:
        is_crossing[:-1] &= (np.maximum(axis[:-1], axis[1:]) >= lower) & (np.minimum(axis[:-1], axis[1:]) <= upper)
    legs = np.flatnonzero(is_crossing)

    leg_start, leg_end = (np.array([axis[legs + step] for axis, _, _ in axes]) for step in (0, 1))
    lows, highs, delta = np.array(low)[:, None], np.array(high)[:, None], leg_end - leg_start
    entry_bound, exit_bound = np.where(delta > 0, lows, highs), np.where(delta > 0, highs, lows)
    with np.errstate(all="ignore"):
        entry_fractions = np.where(delta == 0, -np.inf, (entry_bound - leg_start) / delta)
        exit_fractions = np.where(delta == 0, np.inf, (exit_bound - leg_start) / delta)
    entry_fraction, exit_fraction = entry_fractions.max(axis=0).clip(0, 1), exit_fractions.min(axis=0).clip(0, 1)

    def make_crossings(fraction: np.ndarray, axis_fractions: np.ndarray, bound: np.ndarray, joined: bool) -> Waypoints:
        # The axis that clips a leg gets the bound's exact value, so that rounding cannot lose a step.
        coordinates = np.where(axis_fractions == fraction, bound, leg_start + fraction * delta).clip(lows, highs)
        return Waypoints(points.node[legs], coordinates[0], coordinates[1], coordinates[2], np.full(len(legs), joined))

    intersects = (entry_fraction <= exit_fraction) & (exit_fraction > 0) & (entry_fraction < 1)
    is_entering, is_exiting = intersects & ~is_within[legs], intersects & ~is_within[legs + 1]
    joined = points.joined & is_leg_within
    joined[legs[is_exiting]] = True
    added = zip(
        make_crossings(entry_fraction, entry_fractions, entry_bound, True).take(is_entering),
        make_crossings(exit_fraction, exit_fractions, exit_bound, False).take(is_exiting),
        strict=True,
    )
    predecessors = np.cumsum(is_within)[np.append(legs[is_entering], legs[is_exiting])] - 1
    order = np.argsort(np.append(legs[is_entering], legs[is_exiting]), kind="stable")
    crossings = Waypoints(*map(np.concatenate, added)).take(order)
    return _insert_waypoints(points._replace(joined=joined).take(is_within), predecessors[order], crossings)


def select_present_throughout(points: Waypoints, start: float, end: float) -> Waypoints:
    """Select the nodes that are present from `start` to `end` without a break."""
    first, last = points.get_presence_ranges()
    is_throughout = (points.time[first] <= start) & (points.time[last] >= end)
    return points.take(np.isin(points.node, points.node[first[is_throughout]]))


def select_moving(points: Waypoints) -> Waypoints:
    """Select the nodes that have more than one position."""
    is_move = (np.diff(points.node) == 0) & ((np.diff(points.x) != 0) | (np.diff(points.y) != 0))
    return points.take(np.isin(points.node, points.node[1:][is_move]))


def _insert_waypoints(points: Waypoints, predecessors: np.ndarray, added: Waypoints) -> Waypoints:
    return Waypoints(
        *(np.insert(column, predecessors + 1, added_column) for column, added_column in zip(points, added, strict=True))
    )
