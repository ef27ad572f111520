"""Failed and wild GPS fixes, and heights that cannot be ignored."""

import numpy as np

from mobinet_env.traces.fixes import Fixes
from mobinet_env.traces.geography import MAX_RADIUS_KM, METRES_PER_DEGREE, find_centre, is_too_far, measure_offsets

_MIN_JUMP_METRES = 200.0
_JUMP_SPEED_RANGE = (50.0, 400.0)  # m/s. Within it, the threshold is `_JUMP_FACTOR` times the node's median speed.
_JUMP_FACTOR = 3
_MAX_RUN_LENGTH = 10  # Consecutive wild fixes.
_MAX_TAIL_LENGTH = 3  # Wild fixes at the start or end of a track, where no return confirms them.
_HEIGHT_SAMPLE_SIZE = 600
_NEIGHBOURHOOD_METRES = 500.0
_HEIGHT_ERROR_METRES = 60.0
_MAX_SLOPE = 0.4


def find_failed_fixes(fixes: Fixes) -> np.ndarray:
    """Return a mask of the fixes (x is the longitude) that are missing, out of range, or a stray (0, 0).

    If half of the fixes are out of range and not placeholders, they are kept, so that the wrong columns are refused.
    """
    lon, lat = np.abs(fixes.x), np.abs(fixes.y)
    is_failed = np.isnan(lon + lat) | ((lon == 181) & (lat == 91)) | ((lon == lat) & (lat > 90))
    is_zero, is_out_of_range = (lon == 0) & (lat == 0), ~is_failed & ((lon > 360) | (lat > 90))
    if is_zero.any() and not (~is_zero & (lon < 1) & (lat < 1)).any():
        is_failed |= is_zero
    return is_failed | (is_out_of_range & (2 * is_out_of_range.sum() < np.count_nonzero(~is_failed)))


def drop_wild_fixes(fixes: Fixes, has_area: bool) -> tuple[Fixes, list[str]]:
    """Return the plausible fixes, and a note on the others. With `has_area`, fixes may lie anywhere on Earth."""
    if np.abs(fixes.y).max() > 90:  # `find_failed_fixes` kept these, so that the file is refused.
        return fixes, []
    is_wild = find_wild_fixes(fixes)
    if not has_area and max(np.ptp(fixes.x), np.ptp(fixes.y)) > 1:
        is_wild[~is_wild] = find_displaced_fixes(fixes.take(~is_wild))
    if not is_wild.any():
        return fixes, []
    return fixes.take(~is_wild), [
        f"{is_wild.sum()} wild GPS fixes are left out, the first on line {fixes.line[is_wild].min()}"
    ]


def find_wild_fixes(fixes: Fixes) -> np.ndarray:
    """Return a mask of the fixes that a track jumps to and returns from. `fixes` are sorted by node and time.

    A jump is a fast leg whose velocity resembles neither adjacent leg's, and which is twice as fast as an adjacent
    leg that is not one. So a flight has none.
    """
    is_wild, is_leg = np.zeros(len(fixes.node), bool), np.diff(fixes.node) == 0
    offsets = measure_offsets(fixes.x[:-1], fixes.y[:-1], fixes.x[1:], fixes.y[1:])
    metres, seconds = np.abs(offsets), np.where(is_leg, np.diff(fixes.time).clip(1e-9), np.nan)
    speeds, is_far = metres / seconds, is_leg & (metres > 1000 * MAX_RADIUS_KM)
    is_jump = is_far | ((metres > _MIN_JUMP_METRES) & (speeds > _JUMP_SPEED_RANGE[0]))
    if is_jump.any():
        changes = np.abs(np.diff(offsets * (1 / seconds), prepend=np.nan, append=np.nan))
        is_jump &= ~(np.fmin(changes[:-1], changes[1:]) < speeds / 2)
        steady_speeds = np.pad(np.where(is_jump, np.nan, speeds), 1)
        is_jump &= is_far | ~(np.fmax(steady_speeds[:-2], steady_speeds[2:]) > speeds / 2)
    for node in np.unique(fixes.node[1:][is_jump]):
        first, stop = np.searchsorted(fixes.node, (node, node + 1))
        legs, track = slice(first, stop - 1), fixes.take(slice(first, stop))
        median_speed = np.quantile(speeds[legs], 0.5, method="lower")
        max_speed = np.clip(_JUMP_FACTOR * median_speed, *_JUMP_SPEED_RANGE)
        max_tail_speed = np.clip(20 * median_speed, 100, _JUMP_SPEED_RANGE[1])
        jumps = is_jump[legs] & (is_far[legs] | (speeds[legs] > max_speed))
        # The longest stretch without a jump is trusted, and the track is followed outwards from it.
        edges = np.concatenate(([0], np.flatnonzero(jumps) + 1, [stop - first]))
        longest = np.diff(edges).argmax()
        anchor, anchor_length = edges[longest], np.diff(edges)[longest]
        for step, start in ((1, anchor), (-1, stop - first - 1 - anchor)):
            wild = is_wild[first:stop][::step]
            view = track.take(slice(None, None, step))
            _mark_wild_runs(view, jumps[::step], start, anchor_length, (max_speed, max_tail_speed), wild)
    return is_wild


def find_displaced_fixes(fixes: Fixes) -> np.ndarray:
    """Return a mask of the fixes beyond the map's radius, for each node that crosses its edge at an impossible speed.

    These are the runs that are too long, or the tracks too short, for `find_wild_fixes`.
    """
    is_far = is_too_far(find_centre(fixes), fixes.x, fixes.y)
    legs = np.flatnonzero((np.diff(fixes.node) == 0) & (is_far[1:] != is_far[:-1]))
    metres = np.abs(measure_offsets(fixes.x[legs], fixes.y[legs], fixes.x[legs + 1], fixes.y[legs + 1]))
    is_impossible = (metres > 1000 * MAX_RADIUS_KM) & (metres > _JUMP_SPEED_RANGE[1] * np.diff(fixes.time)[legs])
    return is_far & np.isin(fixes.node, fixes.node[legs[is_impossible]])


def _mark_wild_runs(
    track: Fixes, jumps: np.ndarray, start: int, anchor_length: int, max_speeds: tuple[float, float], wild: np.ndarray
) -> None:
    """Set `wild` for the runs of fixes after index `start` that begin with a jump."""
    leg_metres = np.abs(measure_offsets(track.x[:-1], track.y[:-1], track.x[1:], track.y[1:]))
    for index in np.flatnonzero(jumps[start:]) + start:
        if wild[index]:
            continue
        ahead = slice(index + 1, index + 2 + _MAX_RUN_LENGTH)
        metres = np.abs(measure_offsets(track.x[index], track.y[index], track.x[ahead], track.y[ahead]))
        speeds = metres / np.abs(track.time[ahead] - track.time[index]).clip(1e-9)
        detour = metres[0] + leg_metres[index : index + len(metres)]
        is_return = jumps[index : index + len(metres)] & (speeds < max_speeds[0]) & (metres < detour / 2)
        is_tail = len(metres) <= _MAX_TAIL_LENGTH and len(metres) < anchor_length
        if is_return.any():
            wild[index + 1 : index + 1 + is_return.argmax()] = True
        elif is_tail and (speeds[0] > max_speeds[1] or metres[0] > 1000 * MAX_RADIUS_KM):
            wild[ahead] = True


def is_airborne(node: np.ndarray, x: np.ndarray, y: np.ndarray, height: np.ndarray, scale: float | None) -> bool:
    """Return whether a node is mostly further above or below nearby nodes than terrain and GPS error explain.

    Args:
        node: Each fix's node index.
        x: Each fix's x coordinate or longitude.
        y: Each fix's y coordinate or latitude.
        height: Each fix's height in metres.
        scale: Metres per unit of x and y, or None for degrees.
    """
    sample = np.unique(np.linspace(0, len(node) - 1, _HEIGHT_SAMPLE_SIZE).astype(int))
    node, x, y, height = node[sample], x[sample], y[sample], height[sample]
    points = (x + 1j * y) * scale if scale else (x * np.cos(np.radians(np.median(y))) + 1j * y) * METRES_PER_DEGREE
    metres = np.abs(points[:, None] - points)
    is_near = (metres < _NEIGHBOURHOOD_METRES) & (node[:, None] != node)
    is_steep = is_near & (np.abs(height[:, None] - height) > _HEIGHT_ERROR_METRES + _MAX_SLOPE * metres)
    steep_counts = np.bincount(node, 2 * is_steep.sum(axis=1) > is_near.sum(axis=1))
    min_count = 1 if len(sample) < 100 else 3  # In a large file, one sampled outlier is no evidence.
    return bool(((2 * steep_counts > np.bincount(node, is_near.any(axis=1))) & (steep_counts >= min_count)).any())
