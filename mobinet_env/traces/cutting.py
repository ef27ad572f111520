"""From a file's waypoints to a trace: units, limits, and the cuts by time, area and node."""

import dataclasses
import math
from collections.abc import Iterator, Sequence

import numpy as np

from mobinet_env.errors import InputError
from mobinet_env.traces import geography, waypoints
from mobinet_env.traces.fixes import concatenate_batches
from mobinet_env.traces.movement import Movement
from mobinet_env.traces.options import METRES_PER_UNIT, TraceOptions
from mobinet_env.traces.parsing.source import quote_text
from mobinet_env.traces.trace import check_span, sort_node_ids
from mobinet_env.traces.waypoints import Waypoints

_MAX_METRES = 1e8
_CHUNK_SIZE = 100_000  # Waypoints cut at a time, so that temporary copies stay small.
_FILTER_DESCRIPTIONS = ("are not present throughout", "never move")


class EmptyCutError(InputError):
    """No node remains after a cut."""


def build_movement(
    name: str,
    node_ids: Sequence[str],
    points: Waypoints,
    options: TraceOptions,
    *,
    lines: np.ndarray | None = None,
    span: tuple[float, float] | None = None,
    hold: bool = False,
    notes: Sequence[str] = (),
) -> Movement:
    """Validate waypoints, convert them to metres, and cut them. Every reader of movement calls this.

    Args:
        name: The file, for error messages.
        node_ids: The id of each node index in `points`.
        points: Waypoints in seconds and `options.units`.
        options: The units and the cut.
        lines: Each waypoint's line in the file.
        span: The file's first and last time, if they are not those of `points`.
        hold: Keep each node at its last waypoint until the end.
        notes: The reader's notes.
    """

    def describe_waypoint(index: np.intp) -> str:
        node = f"node {quote_text(node_ids[points.node[index]])} at {points.time[index]:.12g} s"
        return node if lines is None else f"line {lines[index]}"

    is_degrees = options.units == "degrees"
    max_x, max_y = (360, 90) if is_degrees else (_MAX_METRES, _MAX_METRES)
    for index in np.flatnonzero(~((np.abs(points.x) <= max_x) & (np.abs(points.y) <= max_y)))[:1]:
        expected = "a longitude and a latitude" if is_degrees else f"a position within {_MAX_METRES:g} m of (0, 0)"
        position = f"({points.x[index]:.12g}, {points.y[index]:.12g})"
        raise InputError(f"{name}, {describe_waypoint(index)}: {position} is not {expected}")
    earliest, latest = points.time.argmin(), points.time.argmax()
    start, end, cut_notes = options.clip_span(name, *(span or (points.time[earliest], points.time[latest])))
    check_span(name, start, end, f" ({describe_waypoint(earliest)} and {describe_waypoint(latest)})")

    centre = None
    if is_degrees:
        selected = np.flatnonzero(waypoints.is_inside(points, *_make_bounds((start, end), options.area)))
        centre = geography.find_centre(points.take(selected) if len(selected) else points)
        for index in selected[geography.is_too_far(centre, points.x[selected], points.y[selected])][:1]:
            raise InputError(
                f"{name}, {describe_waypoint(index)}: this fix is over {geography.MAX_RADIUS_KM} km from the median "
                "one, too far for one flat map; correct it, or cut with area=[west,south,east,north]"
            )

    sorted_ids, ranks = sort_node_ids(node_ids, points.node[~points.joined])
    node_counts = np.zeros(len(_FILTER_DESCRIPTIONS) + 1, int)
    chunks = (waypoints.hold_last_position(chunk, end) if hold else chunk for chunk in _split_by_node(points, ranks))
    chunks = (_cut_chunk(chunk, options, (start, end), centre, node_counts) for chunk in chunks)
    kept = Waypoints(*concatenate_batches(name, chunks))
    drop_counts = zip(-np.diff(node_counts), _FILTER_DESCRIPTIONS, strict=True)
    dropped = [f"{count} nodes that {description}" for count, description in drop_counts if count]
    if not node_counts[-1]:
        content = f"{' and '.join(dropped)}, and no others" if dropped else "no node"
        raise EmptyCutError(f"{name}: the cut holds {content}")

    kept_ids, indices = sort_node_ids(sorted_ids, kept.node[~kept.joined])
    notes = (*notes, *cut_notes, *(f"{description} are left out" for description in dropped))
    kept = kept._replace(node=indices[kept.node])
    return Movement(name=name, node_ids=kept_ids, start=start, end=end, waypoints=kept, centre=centre, notes=notes)


def cut_movement(trace: Movement, options: TraceOptions) -> Movement:
    """Return a part of a loaded trace. `options.area` is in metres."""
    span = (trace.start, trace.end)
    part = build_movement(trace.name, trace.node_ids, trace.waypoints, options, span=span, notes=trace.notes)
    return dataclasses.replace(part, centre=trace.centre, time_base=trace.time_base)


def _split_by_node(points: Waypoints, ranks: np.ndarray) -> Iterator[Waypoints]:
    """Yield chunks of whole nodes, renumbered and sorted by their rank."""
    first, last = points.get_node_ranges()
    order = np.argsort(ranks[points.node[first]])
    first, lengths = first[order], (last - first + 1)[order]
    breaks = np.flatnonzero(np.diff(np.cumsum(lengths) // _CHUNK_SIZE)) + 1
    for starts, sizes in zip(np.split(first, breaks), np.split(lengths, breaks), strict=True):
        chunk = points.take(np.arange(sizes.sum()) + np.repeat(starts + sizes - np.cumsum(sizes), sizes))
        yield chunk._replace(node=ranks[chunk.node])


def _cut_chunk(
    points: Waypoints,
    options: TraceOptions,
    time_range: tuple[float, float],
    centre: tuple[float, float] | None,
    node_counts: np.ndarray,
) -> Waypoints:
    """Cut some nodes, and add their number before and after each filter to `node_counts`."""
    scale = METRES_PER_UNIT.get(options.units or "m", 1.0)
    points = points._replace(x=points.x * scale + 0.0, y=points.y * scale + 0.0)  # Adding 0 turns -0 into 0.
    points = waypoints.clip_to_bounds(waypoints.drop_redundant(points), *_make_bounds(None, options.area))
    points = geography.project_waypoints(points, centre) if centre else points
    points = waypoints.clip_to_bounds(points, *_make_bounds(time_range, None))
    node_counts[0] += len(points.get_node_ranges()[0])
    if options.throughout:
        points = waypoints.select_present_throughout(points, math.ceil(time_range[0]), math.floor(time_range[1]))
    node_counts[1] += len(points.get_node_ranges()[0])
    if options.drop_standing:
        points = waypoints.select_moving(points)
    node_counts[2] += len(points.get_node_ranges()[0])
    return waypoints.drop_redundant(points)


def _make_bounds(time_range: Sequence[float] | None, area: Sequence[float] | None) -> tuple[list[float], list[float]]:
    start, end = time_range or (-math.inf, math.inf)
    west, south, east, north = area or (-math.inf, -math.inf, math.inf, math.inf)
    return [start, west, south], [end, east, north]
