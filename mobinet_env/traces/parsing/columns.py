"""Assigning roles, units and dates to the columns of a position, contact or message table."""

import itertools
import re
from collections.abc import Collection, Mapping, Sequence

from mobinet_env.errors import InputError
from mobinet_env.traces.options import COLUMN_OPTIONS, TraceOptions
from mobinet_env.traces.parsing.cells import CellFormat
from mobinet_env.traces.parsing.names import parse_unit, quote_names, split_unit, split_words
from mobinet_env.traces.parsing.source import make_line_error
from mobinet_env.traces.parsing.table import Table
from mobinet_env.traces.parsing.times import DATE, TIME_OF_DAY

type Schema = Mapping[str, Sequence[str]]  # The column names of each role, the likeliest first.

TIME_NAMES = ["timestep time", "timestamp", "datetime", "time", "t", "epoch", "unix time", "ts", "timestep"]
TIME_NAMES += ["base date time", "time of day", "gps time", "seconds", "date"]
_TIME_ROLES = {"time": "", "up": "start|begin|first|from|up", "down": "end|stop|last|to|down|finish"}
_NUMERIC_ROLES = (*_TIME_ROLES, "duration", "x", "y", "z", "lat", "lon", "bytes")
_SIGNIFICANT_WORD = re.compile(
    "date|day|hour|minute|units?|(time)?zone|tz|offset|z|alt(itude)?|height|elevation|depth|floor"
    "|size|bytes|length|(bit|data)?rate|bandwidth|duration|ttl|deadline|lifetime"
)


def select_columns(
    table: Table, schemas: Sequence[Schema], options: TraceOptions, cell_format: CellFormat, optional: Collection[str]
) -> dict[str, int]:
    """Return the column index of each role of the best-fitting schema, and record the units in `cell_format`.

    Roles in `optional` may be absent. With `options.format`, a table without a header has the schema's column order.
    """
    chosen = {role: name for role in COLUMN_OPTIONS if (name := getattr(options, role))}
    found = _match_schema(table, schemas, chosen, options, cell_format, optional)
    for role in _TIME_ROLES.keys() & found.keys() - chosen:  # A column of bare dates yields to one of clock times.
        cells = dict(enumerate(map(str.strip, (table.sample or [[]])[0])))
        clocks = [index for index, cell in cells.items() if TIME_OF_DAY.match(cell) and index not in found.values()]
        if clocks and DATE.search(cell := cells.get(found[role], "")) and ":" not in cell:
            if len(clocks) > 1:
                advice = cell_format.choose_advice(f"give {role}=NAME", "name one of them 'time'")
                raise InputError(f"{table.path}: several columns hold times of day; {advice}")
            found[role] = clocks[0]
    for one, other in itertools.combinations(found, 2):
        if found[one] == found[other] and (one, other) != ("lat", "lon"):  # Both may name a POINT column.
            raise InputError(f"{table.path}: {one} and {other} are the same column")
    _infer_cell_format(table, found, options, cell_format)
    found |= _select_date_columns(table, found, options, cell_format)
    _report_unused_columns(table, found, options, cell_format)
    return found


def _match_schema(
    table: Table,
    schemas: Sequence[Schema],
    chosen: dict[str, str],
    options: TraceOptions,
    cell_format: CellFormat,
    optional: Collection[str],
) -> dict[str, int]:
    matches = [
        {role: _find_column(table, chosen.get(role), names) for role, names in schema.items()} for schema in schemas
    ]
    columns = [{role: index for role, index in match.items() if index is not None} for match in matches]
    missing = [[role for role in match if match[role] is None and role not in optional] for match in matches]
    best = min(range(len(schemas)), key=lambda index: (bool(missing[index]), -len(columns[index].keys() - {"z"})))
    found, in_order = columns[best], {role: index for index, role in enumerate(schemas[best]) if role != "z"}
    if missing[best] and options.format and (not table.header or table.is_header_comment):
        explicit = found if len(found.keys() - chosen) > 2 else {role: found.get(role) for role in chosen}
        if explicit.items() <= in_order.items():
            cell_format.notes[f"line {table.header_line} is read as a comment, not as a header"] += bool(table.header)
            found, table.header, missing[best] = in_order, [], []
    for role in missing[best]:
        advice = f"; give {role}=NAME or {role}=NUMBER" * cell_format.has_options
        if table.header:
            raise make_line_error(
                table.path, table.header_line, f"no {role} column among {quote_names(table.header)}{advice}"
            )
        orders = ", and likewise node=, x=, y=, lat=, lon=; or format=table (time node x y), format=contacts"
        orders += " (node node start end) or format=sightings (time node node)"
        raise InputError(f"{table.path}: no header names a {role} column{advice}{orders * bool(advice and not chosen)}")
    return found


def _infer_cell_format(table: Table, found: dict[str, int], options: TraceOptions, cell_format: CellFormat) -> None:
    """Set the units and the decimal mark from the options, the header and the sample."""
    units = {role: split_unit(table.header[index])[1] for role, index in found.items() if index < len(table.header)}
    shared_unit = next(filter(None, map(units.get, _TIME_ROLES)), "")
    units |= {role: options.time_unit or units.get(role) or shared_unit for role in _TIME_ROLES}
    if "duration" in found and not units.get("duration"):
        units["duration"] = units["up"]
        if units["up"] in ("day", "serial") and re.match(
            "[1-9][^:]*$", max(table.get_sample(found["duration"]), default="")
        ):
            raise InputError(
                f"{table.path}: durations could be days or seconds; head them 'duration (s)' or 'duration (day)'"
            )
    cell_format.units = {role: unit for role, unit in units.items() if unit}
    if "lat" in found and not cell_format.decimal:  # Degrees have no thousands.
        cell_format.decimal = "comma" if "," in "".join(table.get_sample(found["lat"])) else "point"
    cell_format.is_point_ambiguous = table.separator == ";"
    cell_format.infer_decimal(
        cell for role in _NUMERIC_ROLES if role in found for cell in table.get_sample(found[role])
    )


def _find_column(table: Table, option: str | None, names: Sequence[str]) -> int | None:
    index = table.find_column([option] if option else names)
    return int(option) - 1 if index is None and option and re.fullmatch(r"[1-9]\d{0,5}", option) else index


def _select_date_columns(
    table: Table, columns: dict[str, int], options: TraceOptions, cell_format: CellFormat
) -> dict[str, int]:
    """Find the date column of each time of day: by the option `date`, by content, or by name."""
    roles = [role for role in _TIME_ROLES if role in columns]
    if options.date:
        if (index := _find_column(table, options.date, ())) is None and options.date != "none":
            raise InputError(f"{table.path}: no date column {options.date!r} among {quote_names(table.header)}")
        return {f"{role} date": index for role in roles if index is not None}
    words = {index: split_words(name) for index, name in enumerate(table.header)}
    unused = [index for index in range(len((table.sample or [table.header])[0])) if index not in columns.values()]
    first_cells = {index: "".join(table.get_sample(index)[:1]) for index in (*unused, *columns.values())}
    candidates = [
        index
        for index in unused
        if DATE.search(first_cells[index][:12]) or re.fullmatch(r"20\d\d[01]\d[0-3]\d", first_cells[index])
    ]
    candidates = candidates or [index for index in unused if {"date", "day", "weekday"} & {*words.get(index, ())}]
    selected = {}
    for role in roles if candidates else ():
        if not TIME_OF_DAY.match(first_cells[columns[role]]):
            return {"date": candidates[0]}
        own = [
            index
            for index in candidates
            if re.search(_TIME_ROLES[role] or "^(utc )?date", " ".join(words.get(index, ())))
        ]
        own = own or [index for index in candidates if index == columns[role] - 1 and not table.header] or candidates
        has_month = not DATE.search(first_cells[own[0]]) and table.find_column(["month"]) is not None
        names = quote_names(table.header[index] if index in words else str(index + 1) for index in own)
        if has_month or len({tuple(table.get_sample(index)) for index in own}) > 1:
            advice = "" if has_month else cell_format.choose_advice("give date=NAME, or ", "")
            raise InputError(
                f"{table.path}: the date is unclear from the columns {names}; {advice}save one column of dates"
            )
        cell_format.notes[f"times of day are dated by the column {names}"] = words.get(own[0]) != ["date"]
        selected[f"{role} date"] = own[0]
    return selected


def _report_unused_columns(
    table: Table, columns: dict[str, int], options: TraceOptions, cell_format: CellFormat
) -> None:
    """Add a note on the unused columns that could change the result, and refuse a column of units."""
    used = {index for role, index in columns.items() if role != "date"}
    names = [name for index, name in enumerate(table.header) if index not in used]
    names = [name for name in names if any(map(_SIGNIFICANT_WORD.fullmatch, split_words(name)))]
    for name in (name for name in names if "unit" in name.casefold()):
        units = {parse_unit(cell) or "s" for cell in table.get_sample(table.header.index(name))} - {"s", "m", "B"}
        if units - {options.units, *cell_format.units.values()}:
            advice = cell_format.choose_advice("give it as units= or time_unit=", "name it in the value's header")
            cause = f"the column {name!r} holds the unit {min(units)}; {advice}, or convert mixed units to one"
            raise make_line_error(table.path, table.header_line, cause)
    cell_format.notes[f"these columns are not used: {quote_names(names)}"] = bool(names)
