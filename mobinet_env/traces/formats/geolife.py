"""GeoLife's PLT files: six header lines, then latitude, longitude, 0, altitude, serial date, date and time."""

from collections.abc import Iterator
from pathlib import Path

from mobinet_env.traces.formats import position_table
from mobinet_env.traces.movement import Movement
from mobinet_env.traces.options import TraceOptions
from mobinet_env.traces.parsing.cells import CellFormat, Rows
from mobinet_env.traces.parsing.source import strip_compression_suffix
from mobinet_env.traces.parsing.table import Table

_HEADER = ["lat", "lon", "zero", "altitude", "serial date", "time date", "time"]
_HEADER_LINE_COUNT = 6


def read(path: Path, options: TraceOptions) -> Movement:
    """The file's one node is named after it."""
    cell_format = CellFormat()
    batches = read_batches(path, cell_format, strip_compression_suffix(path).stem)
    return position_table.assemble_trace(
        str(path), batches, cell_format, position_table.make_gps_options(options, "GeoLife")
    )


def read_batches(path: Path, cell_format: CellFormat, node_id: str) -> Iterator[Rows]:
    cell_format.notes["heights are ignored"] = 1
    columns = {role: _HEADER.index(role) for role in ("lat", "lon", "time date", "time")}
    for rows in Table(path, _HEADER, [], ",", _HEADER_LINE_COUNT).read_batches(columns, cell_format):
        yield rows.replace_cells(node=[node_id] * len(rows))
