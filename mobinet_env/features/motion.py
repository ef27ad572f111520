"""Features of motion and history. They are ours, and invariant under translation, rotation and reflection.

All but the last six describe one candidate and the packet's destination (the target), from that candidate's tables.
Vectors are projected along and across the line from the candidate to the target's predicted position.
"""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from mobinet_env.beacons.answers import Queries, count_queries, create_queries
from mobinet_env.beacons.compact import create_compact_tables, update_compact_tables
from mobinet_env.beacons.motion import (
    LEG_SECONDS,
    MEAN_DEGREE,
    MEAN_LEG_SECONDS,
    MEAN_SPEED,
    MEAN_VX,
    MEAN_VY,
    REPORT_COLUMNS,
    STATIONARY_SECONDS,
    VX,
    VY,
    MotionTables,
    create_motion_tables,
    update_motion_tables,
)
from mobinet_env.beacons.position_reports import NEVER, TIME, X, Y
from mobinet_env.compiled.arrays import Singles
from mobinet_env.compiled.hooks import Hooks, call_hooks
from mobinet_env.compiled.kernel import kernel, routine
from mobinet_env.compiled.struct import Struct
from mobinet_env.engine.decisions import copy_of
from mobinet_env.engine.links import degree
from mobinet_env.engine.signal import get_link_range
from mobinet_env.engine.state import World
from mobinet_env.features.sets import FeatureRequest, FeatureSet, rows_of

# Each group maps a column to its scale. A value x is normalised to x / (|x| + scale).
NETWORK = {
    "range": 60, "nodes": 100, "extent": 400, "extent_in_ranges": 8, "table_age": 100, "table_pace": 5,
    "table_samples": 30,
}  # fmt: skip
HISTORY = {
    "pace": 5, "leg_length": 200, "leg_share": 1, "usual_leg_length": 200, "stood": 20, "degree": 3, "company": 2,
    "meetings": 0.1, "last_met": 300,
}  # fmt: skip
POSITION = {
    "heard": 1e-9, "age_short": 4, "age": 40, "age_long": 400, "age_in_ranges": 4, "age_in_legs": 1,
    "distance_near": 1.5, "distance": 8, "distance_in_extents": 1, "seen_distance": 4, "from_centre": 1,
    "centre_along": 1, "centre_across": 1, "target_from_centre": 1,
}  # fmt: skip
TARGET = {
    "target_pace": 5, "target_leg_length": 200, "target_usual_leg_length": 200, "target_stood": 20,
    "target_company": 2,
}  # fmt: skip
VELOCITY = {
    "speed": 5, "heading_along": 1, "heading_across": 1, "drift_along": 3, "drift_across": 3, "outward": 1,
    "room_ahead": 1, "target_speed": 5, "target_heading_along": 1, "target_heading_across": 1,
    "target_drift_along": 3, "target_drift_across": 3, "target_outward": 1, "target_room_ahead": 1, "alignment": 1,
    "closing": 5, "approach_time": 40, "approach_distance": 2, "line_approach_time": 40,
    "line_approach_distance": 2, "line_along": 4, "line_across": 4, "pass_distance": 2,
}  # fmt: skip
NEIGHBOURS = {"neighbour_speed": 5, "neighbour_gain": 1, "neighbour_gain_ahead": 2, "neighbour_pace": 5}
GROUPS: dict[str, Mapping[str, float]] = {
    "network": NETWORK, "history": HISTORY, "place": POSITION, "target": TARGET, "velocity": VELOCITY,
    "neighbours": NEIGHBOURS,
}  # fmt: skip
NODE_COLUMNS = {name: scale for group in GROUPS.values() for name, scale in group.items()}
COLUMNS = (*NODE_COLUMNS, "ttl", "queue", "just_left", "visited", "link_lasts", "stay")

NODE_WIDTH = len(NODE_COLUMNS)
_SCALES = np.array(list(NODE_COLUMNS.values()), np.float32)
_NETWORK, _HISTORY, _POSITION, _TARGET, _VELOCITY, _NEIGHBOURS = (
    COLUMNS.index(next(iter(group))) for group in GROUPS.values()
)
_PREDICTION_HORIZON = 15.0  # s
_LINK_DURATION_SCALE = 5.0  # s
_EPSILON = 1e-6
_MAX_AGE = 1e6  # s


@kernel
def _write_rows(request: FeatureRequest, motion: MotionTables) -> None:
    world, out = request.world, rows_of(request)
    batch, offset = world.decisions, world.decisions.start[request.first]
    for decision in range(request.first, request.end):
        copy, stay = copy_of(world, decision), batch.start[decision]
        for row in range(stay, batch.start[decision + 1]):
            node, values = batch.candidate[row], out[row - offset]
            compute_node_features(world, motion, node, copy.destination, values)
            visited = node == copy.visited[2] or node == copy.visited[3] or node == copy.visited[4]
            ttl = 1 - copy.hops / world.settings.ttl
            queue = min(1.0, world.copies.queue[node] / world.buffers.copy_capacity[node])
            history = (1.0 * (node == copy.visited[1]), 1.0 * visited)
            link_duration = estimate_link_duration(world, motion, copy.holder, node)
            _write_columns(values, NODE_WIDTH, (ttl, queue, *history, link_duration, 1.0 * (row == stay)))


@routine
def estimate_link_duration(world: World, motion: MotionTables, node: int, other: int) -> float:
    """Return the normalised remaining duration of the link from `node` to `other`, at constant velocities.

    The result is 0 for at most 1.5 s, and rises linearly to 1 over the next `_LINK_DURATION_SCALE` seconds.
    """
    statistics, report = motion.statistics, motion.reports.log[motion.reports.latest[node, other]]
    if other == node:
        dx, dy, vx, vy = world.x[node] - world.x[node], 0.0, 0.0, 0.0  # NaN for an absent node.
    else:
        dx, dy = report[X] - world.x[node], report[Y] - world.y[node]
        vx, vy = report[VX] - statistics.vx[node], report[VY] - statistics.vy[node]
    range_m = get_link_range(world, node, other)
    if motion.is_compact:
        range_m = np.float64(np.float32(range_m))  # As in the hello.
    squared_speed, along = vx * vx + vy * vy + 1e-9, dx * vx + dy * vy
    discriminant = max(0.0, along * along + squared_speed * (range_m**2 - dx * dx - dy * dy))
    return min(max(0.0, (math.sqrt(discriminant) - along) / squared_speed - 1.5) / _LINK_DURATION_SCALE, 1.0)


@routine
def compute_node_features(world: World, motion: MotionTables, node: int, destination: int, out: Singles) -> None:
    """Write the normalised `NODE_COLUMNS` of `node` for `destination` to `out[:NODE_WIDTH]`."""
    compute_raw_features(world, motion, node, destination, out)
    for column in range(NODE_WIDTH):
        out[column] /= abs(out[column]) + _SCALES[column]


@routine
def compute_raw_features(world: World, motion: MotionTables, node: int, destination: int, out: Singles) -> None:
    """Write the `NODE_COLUMNS` of `node` for `destination` to `out[:NODE_WIDTH]`, in their own units."""
    statistics, summary, index = motion.statistics, motion.summaries[node], motion.reports.latest[node, destination]
    report, has_report, inverse_range = motion.reports.log[index], index != NEVER, 1 / summary.range_m
    extent = max(math.sqrt(summary.variance), summary.range_m)
    x, y, mean_speed = world.x[node], world.y[node], statistics.mean_speed[node]
    centre_x, centre_y = (summary.x - x, summary.y - y) if summary.sample_count else (0.0, 0.0)
    network = (
        summary.range_m,
        summary.node_count,
        extent,
        extent * inverse_range,
        summary.age,
        summary.mean_speed,
        summary.sample_count,
    )
    _write_columns(out, _NETWORK, network)
    leg_seconds, mean_leg_seconds = statistics.leg_seconds[node], statistics.mean_leg_seconds[node]
    encounter_age = min(world.time - motion.met[node, destination], _MAX_AGE)
    contacts = (1.0 * degree(world.links, node), summary.mean_degree, summary.meetings, encounter_age)
    _write_columns(
        out,
        _HISTORY,
        (
            mean_speed,
            leg_seconds * mean_speed,
            leg_seconds / (mean_leg_seconds + 1),
            mean_leg_seconds * mean_speed,
            statistics.stationary_seconds[node],
            *contacts,
        ),
    )

    # Dead reckoning: the target keeps its velocity for about one mean leg, and stays within the network's boundary.
    age = world.time - report[TIME] if has_report else _MAX_AGE
    reported_x, reported_y = (report[X] - x, report[Y] - y) if has_report else (centre_x, centre_y)
    ux, uy, target_mean_speed = report[VX], report[VY], report[MEAN_SPEED]
    target_speed = _compute_norm(ux, uy)
    target_boundary_distance = _compute_boundary_distance(
        reported_x - centre_x, reported_y - centre_y, ux, uy, target_speed, extent
    )
    straight_seconds = max(report[MEAN_LEG_SECONDS], 0.5 * report[LEG_SECONDS], 1.0)
    straight_seconds = min(straight_seconds, 0.7 * target_boundary_distance / (target_speed + _EPSILON) + 1)
    extrapolated_seconds = age * straight_seconds / _compute_norm(age, straight_seconds)
    predicted_x, predicted_y = reported_x + ux * extrapolated_seconds, reported_y + uy * extrapolated_seconds
    distance = _compute_norm(predicted_x, predicted_y)
    ex, ey = predicted_x / (distance + _EPSILON), predicted_y / (distance + _EPSILON)
    vx, vy = statistics.vx[node], statistics.vy[node]
    handedness = 1.0 if (ex * uy - ey * ux if target_speed > _EPSILON else ex * vy - ey * vx) >= 0 else -1.0
    if abs(ex * uy - ey * ux) + abs(ex * vy - ey * vx) < _EPSILON:
        handedness = 1.0 if ex * centre_y - ey * centre_x >= 0 else -1.0
    frame, inverse_extent = (ex, ey, handedness), 1 / extent
    ages = (1.0 * has_report, age, age, age, age * target_mean_speed * inverse_range, age / straight_seconds)
    distances = (
        distance * inverse_range,
        distance * inverse_range,
        distance * inverse_extent,
        _compute_norm(reported_x, reported_y) * inverse_range,
    )
    from_centre = _compute_norm(centre_x, centre_y)
    target_from_centre = _compute_norm(predicted_x - centre_x, predicted_y - centre_y)
    centre = _project_vector(frame, centre_x, centre_y, inverse_extent)
    _write_columns(
        out, _POSITION, (*ages, *distances, from_centre * inverse_extent, *centre, target_from_centre * inverse_extent)
    )
    legs = (
        report[LEG_SECONDS] * target_mean_speed,
        report[MEAN_LEG_SECONDS] * target_mean_speed,
    )
    _write_columns(
        out,
        _TARGET,
        (target_mean_speed, *legs, report[STATIONARY_SECONDS], report[MEAN_DEGREE]),
    )

    speed = _compute_norm(vx, vy)
    inverse_speed, inverse_target_speed = 1 / (speed + _EPSILON), 1 / (target_speed + _EPSILON)
    velocity_weight = (extrapolated_seconds / (age + _EPSILON)) ** 2 if age else 1.0
    candidate_velocity = (
        speed,
        *_project_vector(frame, vx, vy, inverse_speed),
        *_project_vector(frame, statistics.mean_vx[node], statistics.mean_vy[node], 1.0),
        -(vx * centre_x + vy * centre_y) * inverse_speed * inverse_extent,
        _compute_boundary_distance(-centre_x, -centre_y, vx, vy, speed, extent) * inverse_extent,
    )
    target = (
        target_speed,
        *_project_vector(frame, ux, uy, inverse_target_speed),
        *_project_vector(frame, report[MEAN_VX], report[MEAN_VY], 1.0),
        (ux * (predicted_x - centre_x) + uy * (predicted_y - centre_y)) * inverse_target_speed * inverse_extent,
        (target_boundary_distance - target_speed * min(age, 1e4)) * inverse_extent,
    )
    linear_x, linear_y = reported_x + ux * min(age, 1e4), reported_y + uy * min(age, 1e4)  # At constant velocity.
    wx, wy = vx - ux * velocity_weight, vy - uy * velocity_weight
    relative_motion = (
        (vx * ux + vy * uy) * inverse_speed * inverse_target_speed,
        wx * ex + wy * ey,
        *_compute_closest_approach(predicted_x, predicted_y, wx, wy, inverse_range),
        *_compute_closest_approach(linear_x, linear_y, vx - ux, vy - uy, inverse_range),
        *_project_vector(frame, linear_x - predicted_x, linear_y - predicted_y, inverse_range),
        _compute_closest_approach(predicted_x, predicted_y, vx, vy, inverse_range)[1],
    )
    _write_columns(out, _VELOCITY, (*candidate_velocity, *target, *relative_motion))
    future_x = x + predicted_x + ux * velocity_weight * _PREDICTION_HORIZON
    future_y = y + predicted_y + uy * velocity_weight * _PREDICTION_HORIZON
    _write_columns(
        out,
        _NEIGHBOURS,
        _summarise_neighbours(world, motion, node, x + predicted_x, y + predicted_y, future_x, future_y),
    )


@routine
def _summarise_neighbours(
    world: World, motion: MotionTables, node: int, x: float, y: float, future_x: float, future_y: float
) -> tuple[float, float, float, float]:
    """Return the `NEIGHBOURS` columns from the first beacons. The target is at (x, y), moving to the future point."""
    links, statistics = world.links, motion.statistics
    max_squared_speed = max_mean_speed = 0.0
    min_current = min_future = math.inf  # Squared distances to the target.
    if not degree(links, node):
        return 0.0, 0.0, 0.0, 0.0
    for link in range(links.start[node], links.start[node + 1]):
        report = motion.reports.log[np.uint32(motion.reports.latest[node, np.uint32(links.neighbour[link])])]
        vx, vy = report[VX], report[VY]
        max_squared_speed = max(max_squared_speed, vx * vx + vy * vy)
        max_mean_speed = max(max_mean_speed, report[MEAN_SPEED])
        min_current = min(min_current, (report[X] - x) ** 2 + (report[Y] - y) ** 2)
        dx = report[X] + vx * _PREDICTION_HORIZON - future_x
        dy = report[Y] + vy * _PREDICTION_HORIZON - future_y
        min_future = min(min_future, dx * dx + dy * dy)
    own_x, own_y = world.x[node], world.y[node]
    own_future_distance = _compute_norm(
        own_x + statistics.vx[node] * _PREDICTION_HORIZON - future_x,
        own_y + statistics.vy[node] * _PREDICTION_HORIZON - future_y,
    )
    gain = _compute_norm(own_x - x, own_y - y) - math.sqrt(min_current)
    gain_ahead = own_future_distance - math.sqrt(min_future)
    range_m = motion.summaries[node].range_m
    return math.sqrt(max_squared_speed), gain / range_m, gain_ahead / range_m, max_mean_speed


@routine
def _compute_boundary_distance(x: float, y: float, vx: float, vy: float, speed: float, extent: float) -> float:
    """Return the metres from (x, y), relative to the centroid, along (vx, vy) to a circle of radius 1.7 * extent."""
    along = (x * vx + y * vy) / (speed + _EPSILON)
    return max(0.0, math.sqrt(max(0.0, (1.7 * extent) ** 2 - x * x - y * y + along * along)) - along)


@routine
def _compute_closest_approach(x: float, y: float, vx: float, vy: float, inverse_range: float) -> tuple[float, float]:
    """Return the time (s) and distance (ranges) of the closest approach to (x, y) at the velocity (vx, vy)."""
    seconds = max(0.0, (x * vx + y * vy) / (vx * vx + vy * vy + 1e-3))
    return seconds, _compute_norm(x - vx * seconds, y - vy * seconds) * inverse_range


@routine
def _project_vector(frame: tuple[float, float, float], x: float, y: float, scale: float) -> tuple[float, float]:
    ex, ey, handedness = frame
    return (ex * x + ey * y) * scale, (ex * y - ey * x) * handedness * scale


@routine
def _compute_norm(x: float, y: float) -> float:
    return math.sqrt(x * x + y * y)


@routine
def _write_columns(out: Singles, first: int, values: Any) -> None:
    for offset in range(len(values)):
        out[first + offset] = values[offset]


# The first beacon has a report for each node; the second has the node's own averages and, for each destination, the
# report that it currently holds, the time of their last contact, and its two neighbour gains. Each number is 4 bytes.
MOTION = FeatureSet(
    "motion",
    1,
    COLUMNS,
    create_motion_tables,
    update_motion_tables,
    _write_rows,
    bounds=(-1.0, 1.0),
    beacon_bytes=4 * 11,
    table_bytes=4 * (2 * REPORT_COLUMNS + 3),
)


class _CompactSet(Struct):
    update: Hooks
    describe: Hooks


def _create_compact_set(world: World) -> _CompactSet:
    tables, state = create_compact_tables(world), _CompactSet(update=Hooks(), describe=Hooks())
    state.update.add(update_compact_tables, tables, World)
    state.describe.add(_write_rows, tables.motion, FeatureRequest)
    # The holder reads whole rows, so a neighbour answers with its queue length and every column, 4 bytes each.
    world.hooks.on_decide.add(_count_row_queries, create_queries(world, 4, 4 * NODE_WIDTH), World)
    return state


@kernel
def _update_compact_set(world: World, state: _CompactSet) -> None:
    call_hooks(state.update, world)


@kernel
def _write_compact_rows(request: FeatureRequest, state: _CompactSet) -> None:
    call_hooks(state.describe, request)


@kernel
def _count_row_queries(world: World, queries: Queries) -> None:
    count_queries(world, queries)


# The same columns from compact beacons, which count their own bytes.
COMPACT_MOTION = FeatureSet(
    "compact-motion", 1, COLUMNS, _create_compact_set, _update_compact_set, _write_compact_rows, bounds=(-1.0, 1.0)
)
