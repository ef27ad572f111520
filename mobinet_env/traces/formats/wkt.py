"""Positions as well-known text, `POINT(a b)`, in one cell of a table."""

import re
from collections.abc import Iterable, Iterator

from mobinet_env.traces.options import TraceOptions
from mobinet_env.traces.parsing.cells import MISSING_VALUES, CellFormat, Rows
from mobinet_env.traces.parsing.table import Table

_POINT = re.compile(r"(?i)\s*(?:SRID=4326;)?POINT ?\( ?([-+\d.e]+) +([-+\d.e]+) ?\)\s*")
_ROME_HEADER = ["node", "time", "point"]


def add_default_header(table: Table) -> None:
    """Name the columns of a table without a header in the layout of the Rome taxi data set: `id;date;POINT(a b)`."""
    row = table.sample[0] if table.sample else []
    if not table.header and len(row) >= 3 and not any(row[3:]) and ":" in row[1] and _POINT.fullmatch(row[2]):
        table.header = _ROME_HEADER


def split_points(
    table: Table, batches: Iterable[Rows], cell_format: CellFormat, options: TraceOptions
) -> Iterator[Rows]:
    """Yield the batches with the POINT cells of `lat` split into `lat` and `lon`.

    The standard puts the longitude first, but data sets use both orders. Unless `options.point_order` is set, the
    order is taken from a value above 90, or else from the Rome layout.
    """
    order, cell_format.decimal = options.point_order, cell_format.decimal or "point"
    for rows in batches:
        cells = rows.cells["lat"]
        matches = list(map(_POINT.fullmatch, cells))
        if not all(matches):
            is_missing = [cell.strip().casefold() in {"point empty", *MISSING_VALUES} for cell in cells]
            is_invalid = [not (match or missing) for match, missing in zip(matches, is_missing, strict=True)]
            rows.check_cells("lat", is_invalid, "is not of the form POINT(a b)")
        first, second = ([match[group] if match else "" for match in matches] for group in (1, 2))
        if not order:
            pair = rows.replace_cells(lon=first, lat=second)
            is_lon_first, is_lat_first = (
                2 * (abs(pair.parse_numbers(role, "missing")) > 90).sum() > len(rows) for role in ("lon", "lat")
            )
            if not (is_lon_first or is_lat_first or table.header is _ROME_HEADER):
                advice = "add point_order=lon_lat (the standard) or point_order=lat_lon"
                rows.check_cells("lat", [True], f"could have either coordinate first; {advice}")
            order = "lon_lat" if is_lon_first else "lat_lon"
            cell_format.notes[f"POINT cells are read as point_order={order}; that option sets the order"] = 1
        yield rows.replace_cells(**dict(zip(order.split("_"), (first, second), strict=True)))
