"""Fixes at arbitrary times, as GPS loggers write them: their units, and when a node is absent."""

import dataclasses
from collections.abc import Iterable
from typing import Any

import numpy as np

from mobinet_env.errors import InputError
from mobinet_env.traces import gps, plausibility
from mobinet_env.traces.cutting import build_movement
from mobinet_env.traces.fixes import Fixes, NodeIndexer, check_flat, collect_fixes, connect_fixes, drop_duplicates
from mobinet_env.traces.gaps import find_max_gaps, hold_fixed_nodes, report_gaps
from mobinet_env.traces.geography import is_in_degrees
from mobinet_env.traces.movement import Movement
from mobinet_env.traces.options import METRES_PER_UNIT, TraceOptions
from mobinet_env.traces.parsing.cells import CellFormat, Rows
from mobinet_env.traces.parsing.times import parse_times

_FAILED_FIXES = "{} failed fixes, with no valid position, are left out"


def assemble_trace(
    name: str, batches: Iterable[Rows], cell_format: CellFormat, options: TraceOptions, is_elevation: bool = False
) -> Movement:
    """Build movement from rows of time, node, x and y or lat and lon, and optionally z.

    Heights are those of the terrain, and may differ, if `is_elevation` is set or the positions are in degrees.
    """
    options = apply_header_units(name, cell_format, options)
    nodes, heights, is_gps = NodeIndexer(), list[np.ndarray](), options.units == "degrees"
    fixes = collect_fixes(name, filter(None, (_parse_fixes(rows, nodes, heights, is_gps) for rows in batches)))
    node_ids, notes, file_order = list(nodes.indices), cell_format.notes, np.argsort(fixes.line, kind="stable")
    plausibility.check_times(name, fixes.time[file_order], cell_format, options, fixes.node[file_order])
    if is_gps and (is_failed := gps.find_failed_fixes(fixes)).any():
        notes[_FAILED_FIXES] += int(is_failed.sum())
        fixes = collect_fixes(name, [fixes.take(~is_failed)])
    fixes, duplicate_notes = drop_duplicates(name, node_ids, fixes, options.repeats)
    if heights:
        node, x, y, z, lines = np.hstack(heights)
        scale, z = METRES_PER_UNIT.get(options.units or "m"), z * METRES_PER_UNIT.get(cell_format.units.get("z", ""), 1)
        is_terrain = (is_gps or is_elevation) and not gps.is_airborne(node.astype(int), x, y, z, scale)
        notes.update(check_flat(name, z, lines.astype(int), options.flatten or is_terrain))
    if len(fixes.node) == len(node_ids) and np.ptp(fixes.time) > 0:
        raise InputError(f"{name}: every row has a node of its own; name the right column with node=")
    if not options.units and is_in_degrees(connect_fixes(fixes)):
        raise InputError(f"{name}: x and y look like degrees; add units=degrees (x is the longitude) or units=m")
    if plausibility.is_unit_assumed(cell_format):
        notes.update(plausibility.check_fix_milliseconds(name, fixes, options))
    if is_gps:
        fixes, wild_notes = gps.drop_wild_fixes(fixes, bool(options.area))
        notes.update(wild_notes)

    max_gaps = options.gap or find_max_gaps(name, fixes, is_gps)
    points, lines = connect_fixes(fixes, max_gaps), fixes.line
    notes.update(report_gaps(points, max_gaps, options))
    if not is_gps:
        points, lines, fixed_count = hold_fixed_nodes(points, lines)
        notes["{} nodes with a single row, at the first time, stay there throughout"] = fixed_count
    trace = build_movement(
        name, node_ids, points, options, lines=lines, notes=[*duplicate_notes, *cell_format.list_notes()]
    )
    if not options.time_unit:
        plausibility.check_speed(trace)
    return dataclasses.replace(trace, time_base=cell_format.get_time_base())


def apply_header_units(name: str, cell_format: CellFormat, options: TraceOptions) -> TraceOptions:
    """Return `options` with `units` set to the unit in the names of x and y, unless it is set already."""
    if other_units := {cell_format.units.get(role, "degrees") for role in ("lat", "lon")} - {"degrees", "N", "E"}:
        raise InputError(f"{name}: latitude and longitude must be in degrees, not {min(other_units)!r}")
    units: set[Any] = {cell_format.units.get(role) for role in "xy"}
    if options.units or units == {None}:
        return options
    if unknown_units := units - {None, "degrees", *METRES_PER_UNIT}:
        raise InputError(f"{name}: unknown unit {min(unknown_units)!r}; give units= {', '.join(METRES_PER_UNIT)}")
    if len(units) > 1 and units != {None, "m"}:
        raise InputError(f"{name}: the columns x and y must share one unit")
    return dataclasses.replace(options, units=max(units, key=bool))


def make_gps_options(options: TraceOptions, subject: str) -> TraceOptions:
    """Return `options` for positions in degrees. `subject` names them in an error message."""
    options.check_unused(subject, "units")
    return dataclasses.replace(options, units="degrees")


def _parse_fixes(rows: Rows, nodes: NodeIndexer, heights: list[np.ndarray], is_gps: bool) -> Fixes | None:
    """Parse the rows that have a position, and append a sample of [(node, x, y, z, line), row] to `heights`."""
    roles = ("lon", "lat") if "lat" in rows.cells else ("x", "y")
    x, y = (rows.parse_numbers(role, "missing") for role in roles)
    if not (has_position := ~np.isnan(x + y)).all():
        for role, axis, other_axis in () if is_gps else ((roles[0], x, y), (roles[1], y, x)):
            rows.check_cells(role, np.isnan(axis) & ~np.isnan(other_axis), "is not a number")
        rows.cell_format.notes[_FAILED_FIXES] += int(np.count_nonzero(~has_position))
        rows, x, y = rows.select_rows(has_position), x[has_position], y[has_position]
    if not len(rows):
        return None
    node = nodes.get_indices(rows.parse_node_ids("node"))
    if "z" in rows.cells and len(known := np.flatnonzero(~np.isnan(z := rows.parse_numbers("z", "any")))):
        sample = known[np.union1d(np.arange(0, len(known), len(known) // 300 | 1), (z[known] != z[known[0]]).argmax())]
        heights.append(np.array([node, x, y, z, rows.lines])[:, sample])
    return Fixes(node, parse_times(rows, "time"), x, y, rows.lines)
