"""Tables of positions, contacts or sightings, as text or Parquet. The columns determine the kind."""

import itertools
from collections.abc import Collection, Iterable
from pathlib import Path

from mobinet_env.errors import InputError
from mobinet_env.traces import plausibility
from mobinet_env.traces.formats import contact_table, parquet, position_table, sightings, sumo_table, wkt
from mobinet_env.traces.formats.schemas import PLANE, SCHEMAS_BY_FORMAT, TRACK_NAMES
from mobinet_env.traces.options import COLUMN_OPTIONS, TraceOptions
from mobinet_env.traces.parsing.cells import CellFormat, Rows
from mobinet_env.traces.parsing.columns import select_columns
from mobinet_env.traces.parsing.table import Table, open_table
from mobinet_env.traces.trace import Trace


def read(path: Path, options: TraceOptions) -> Trace:
    cell_format = CellFormat(options.decimal, options.time_format)
    table, columns = open_trace_table(path, options, cell_format)
    if "x" in columns and table.find_column(["timestep time"]) == columns["time"]:
        return sumo_table.assemble_trace(table, columns, cell_format, options)
    if "peer" not in columns and not options.node:
        plausibility.check_node_column(table, columns)
    return assemble_trace(str(path), table, columns, table.read_batches(columns, cell_format), cell_format, options)


def open_trace_table(
    path: Path, options: TraceOptions, cell_format: CellFormat, optional: Collection[str] = ()
) -> tuple[Table, dict[str, int]]:
    """Return the table, and the column index of each role. Roles in `optional` may be absent."""
    chosen = {role: name for role in COLUMN_OPTIONS if (name := getattr(options, role))}
    schemas = SCHEMAS_BY_FORMAT.get(options.format or "") or itertools.chain(*SCHEMAS_BY_FORMAT.values())
    if not (schemas := [schema for schema in schemas if chosen.keys() <= schema.keys()]):
        raise InputError(f"the column options {', '.join(chosen)} do not belong to one kind of table")
    names = [*chosen.values(), *(name for schema in schemas for names in schema.values() for name in names)]
    table = parquet.ParquetTable(path) if parquet.is_parquet(path) else open_table(path, names)
    wkt.add_default_header(table)
    columns = select_columns(table, schemas, options, cell_format, ("z", *optional))
    for role in (role for role in ("node", "time") if role in columns.keys() - chosen and "peer" not in columns):
        rivals = [name for name in PLANE[role] if name not in TRACK_NAMES]
        if any(table.find_column([name]) not in (None, *columns.values()) for name in rivals):
            cell_format.notes[f"the {role} column is {table.header[columns[role]]!r}; {role}= chooses another"] = 1
    return table, columns


def assemble_trace(
    name: str,
    table: Table,
    columns: dict[str, int],
    batches: Iterable[Rows],
    cell_format: CellFormat,
    options: TraceOptions,
) -> Trace:
    """Build the kind of trace that `columns` describe from `batches`."""
    options.check_unused("a table that is not SUMO's", "only", "riders")
    if "peer" in columns:
        options.check_unused("a table of contacts", "repeats", "flatten", "point_order")
        if "time" in columns:
            return sightings.assemble_trace(name, table, columns, batches, cell_format, options)
        return contact_table.assemble_trace(name, batches, cell_format, options)
    options.check_unused("a table of positions", "period")
    if "lat" in columns:
        options = position_table.make_gps_options(options, "latitudes and longitudes")
        if columns["lat"] == columns["lon"]:
            batches = wkt.split_points(table, batches, cell_format, options)
    is_elevation = "z" in columns and table.find_column(("elevation", "ele")) == columns["z"]
    return position_table.assemble_trace(name, batches, cell_format, options, is_elevation)
