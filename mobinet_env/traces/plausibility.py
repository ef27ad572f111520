"""Checks that catch a table which parses but is misread: a wrong unit, missing dates, or a wrong node column."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from mobinet_env.errors import InputError
from mobinet_env.traces.fixes import Fixes
from mobinet_env.traces.geography import METRES_PER_DEGREE
from mobinet_env.traces.movement import Movement
from mobinet_env.traces.options import METRES_PER_UNIT, TraceOptions
from mobinet_env.traces.parsing.cells import MISSING_VALUES, CellFormat
from mobinet_env.traces.parsing.names import quote_names
from mobinet_env.traces.parsing.table import Table

_MILLISECOND_ADVICE = "add time_unit=ms, or time_unit=s if they are seconds"
_MIN_SPEED = 0.05  # m/s: a car on a motorway, slowed a thousand times.
_MAX_MEDIAN_SPEED = 1000.0  # m/s
# Common logging periods in milliseconds. Slow sampling uses minutes and hours, and so matches none of these.
_LOGGER_PERIODS = np.array([100, 200, 250, 500, 1000, 2000, 5000, 10_000, 15_000, 20_000, 30_000, 60_000])
_MIN_PERIOD_MS = 10
_QUARTER_HOUR = 900
_HALF_DAY = 43200
_YEAR_1980 = 3.2e8  # Later times are assumed to be seconds since 1970.
_MIN_TIME_COUNT = 8  # Fewer times could all be multiples of 1000 by chance.
_SERIAL_DATE_RANGE = (30_000, 60_000)  # 1982 to 2064.
_LEADING_ZEROS = re.compile(r"(?<!\d)0+(?=\d)")


def is_unit_assumed(cell_format: CellFormat) -> bool:
    """Return whether the times are numbers that are read as seconds only by default."""
    return cell_format.time_kind == "number" and "time" not in cell_format.units


def check_times(
    name: object, times: np.ndarray, cell_format: CellFormat, options: TraceOptions, nodes: np.ndarray | None = None
) -> None:
    """Refuse times of day that belong to several days, and spreadsheet serial dates read as seconds.

    Args:
        name: The file, for error messages.
        times: Seconds, in the order of the file's rows.
        cell_format: The format that the times were parsed with.
        options: `date=none` confirms that times of day belong to one day.
        nodes: Each row's node index, if only each node's own rows are expected to be in order.
    """
    first, last = times.min(), times.max()
    if cell_format.time_kind == "clock" and last < 2 * _HALF_DAY and not options.date:
        order = np.argsort(nodes, kind="stable") if nodes is not None else slice(None)
        steps = np.diff(times[order])[slice(None) if nodes is None else np.diff(nodes[order]) == 0]
        is_wrapped = (steps < 0).any() and (steps[steps < 0] < -_HALF_DAY).all()
        if is_wrapped or (np.diff(np.unique(times)) > _HALF_DAY).any():
            advice = "add a column named date" + ", or date=none if they are of one day" * cell_format.has_options
            raise InputError(f"{name}: the times of day seem to run past midnight; {advice}")
    if cell_format.time_kind == "number" and len(cell_format.unused_dates) > 1 and last <= 30 * 3600:
        advice = cell_format.choose_advice("give date=NAME if so, or date=none", "write them as 10:00:00 if so")
        raise InputError(f"{name}: the times may count from the midnight of each row's date; {advice}")
    is_serial = _SERIAL_DATE_RANGE[0] < first <= last < min(first + 400, _SERIAL_DATE_RANGE[1])
    if is_unit_assumed(cell_format) and (is_serial or 0 <= first <= last < 1):
        has_fine_fractions = (np.abs(times * 1000 - np.round(times * 1000)) > 1e-4).any()
        if has_fine_fractions or (is_serial and last - first < 10 and (times % 1).any()):
            unit = "serial" if is_serial else "day"
            alternatives = f"add time_unit={unit}, or time_unit=s", f"head them 'time ({unit})', or 'time (s)'"
            cause = f"times such as {last:.12g} look like a spreadsheet's serial dates, in days"
            raise InputError(f"{name}: {cause}; {cell_format.choose_advice(*alternatives)} if they are seconds")


def check_fix_milliseconds(name: str, fixes: Fixes, options: TraceOptions) -> list[str]:
    """Refuse very slow nodes whose rows are a logger's period apart. Other very slow nodes get a note."""
    is_leg = np.diff(fixes.node) == 0
    if not is_leg.any() or fixes.time.min() > _YEAR_1980:
        return []
    seconds, is_degrees = np.diff(fixes.time)[is_leg], options.units == "degrees"
    if (period := float(np.median(seconds))) < _MIN_PERIOD_MS:
        return []
    conclusion = f"so the times look like milliseconds; {_MILLISECOND_ADVICE}"
    if is_degrees and period >= 1000 and period % _QUARTER_HOUR and not options.gap:
        raise InputError(f"{name}: fixes are {period:g} s apart, {conclusion}")
    scale = METRES_PER_DEGREE if is_degrees else METRES_PER_UNIT[options.units or "m"]
    speeds = scale * np.hypot(np.diff(fixes.x), np.diff(fixes.y))[is_leg] / seconds
    if not speeds.any() or np.quantile(speeds[speeds > 0], 0.9) > _MIN_SPEED:
        return []
    evidence = f"nodes move at only {np.median(speeds[speeds > 0]):.2g} m/s, with rows {period:g} s apart"
    nearest_period = _LOGGER_PERIODS[np.abs(_LOGGER_PERIODS - period).argmin()]
    if np.mean(np.abs(seconds / nearest_period - 1) < 0.02) > 0.5 and not (is_degrees and options.gap):
        raise InputError(f"{name}: {evidence}, {conclusion}")
    return [f"{evidence}; if the times are milliseconds, {_MILLISECOND_ADVICE}"]


def check_contact_milliseconds(name: str, times: np.ndarray) -> None:
    """Refuse whole seconds written as milliseconds. Without speeds, other milliseconds are undetectable."""
    if not (times % 1000).any() and (times % _QUARTER_HOUR).any() and len(np.unique(times)) >= _MIN_TIME_COUNT:
        cause = "every time is a multiple of 1000, so they look like milliseconds"
        raise InputError(f"{name}: {cause}; {_MILLISECOND_ADVICE}")


def check_speed(trace: Movement) -> None:
    """Refuse a median speed that implies a wrong unit of time or length."""
    points = trace.waypoints
    metres, seconds = np.hypot(np.diff(points.x), np.diff(points.y)), np.diff(points.time)
    is_move = points.joined[:-1] & (metres > 0) & (seconds > 0)
    if is_move.any() and (speed := np.median(metres[is_move] / seconds[is_move])) > _MAX_MEDIAN_SPEED:
        advice = "give the right time_unit= and units=, or time_unit=s if they do"
        raise InputError(f"{trace.name}: nodes would move at {speed:.0f} m/s; {advice}")


def check_node_column(table: Table, columns: dict[str, int]) -> None:
    """Refuse a node column that numbers the points of each group of another column, such as a trip."""
    rows = [row for row in table.sample if len(row) >= len(table.header)]
    node, time = columns["node"], columns["time"]
    if len(rows) < 4 or max(node, time) >= len(table.header) or not all(row[node].strip().isdecimal() for row in rows):
        return
    for index, name in enumerate(table.header):
        has_groups = index not in columns.values() and 2 * len({row[index] for row in rows}) <= len(rows)
        if has_groups and all(len({(row[index], row[key]) for row in rows}) == len(rows) for key in (node, time)):
            cause = f"the column {table.header[node]!r} seems to count the points of each {name!r}"
            raise InputError(f"{table.path}: {cause}; give node={name.strip()}, or node= the right column")


def report_node_ids(node_ids: Sequence[str]) -> list[str]:
    """Return notes on ids that differ only by case, leading zeros or Unicode form, or that mean "missing"."""
    groups = defaultdict(list)
    for node_id in node_ids:
        groups[_LEADING_ZEROS.sub("", unicodedata.normalize("NFKC", node_id).casefold().rstrip(",;."))].append(node_id)
    similar = [node_id for group in groups.values() if len(group) > 1 for node_id in group]
    missing = [node_id for key in sorted(MISSING_VALUES & groups.keys()) for node_id in groups[key]]
    descriptions = {
        "differ only by case, leading zeros, Unicode form or final punctuation, and are separate nodes": similar,
        "look like missing values, and are nodes": missing,
    }
    return [f"{len(ids)} ids {text}: {quote_names(ids[:6])}" for text, ids in descriptions.items() if ids]
