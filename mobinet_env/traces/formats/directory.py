"""A directory of tables, GPX files or GeoLife files. A file without a node column holds one node."""

import itertools
from collections.abc import Iterator
from pathlib import Path

from mobinet_env.errors import InputError
from mobinet_env.traces.formats import geolife, gpx, position_table, table
from mobinet_env.traces.options import TraceOptions
from mobinet_env.traces.parsing.cells import CellFormat, Rows
from mobinet_env.traces.parsing.names import quote_names
from mobinet_env.traces.parsing.source import METADATA_FILE, strip_compression_suffix
from mobinet_env.traces.trace import Trace


def read(path: Path, options: TraceOptions) -> Trace:
    """A node's id is its file's relative path without the suffix; for GeoLife, the user's directory."""
    files = {file: file.relative_to(path) for file in sorted(path.rglob("*")) if file.is_file()}
    selected = [file for file in files if file.stat().st_size and not METADATA_FILE.search(files[file].as_posix())]
    suffixes = {file: strip_compression_suffix(file).suffix.lower() for file in selected}
    suffix = next((suffix for suffix in (".plt", ".gpx") if suffix in suffixes.values()), None)
    selected = [file for file in selected if suffix in (None, suffixes[file])]
    if not selected:
        raise InputError(f"{path} holds no data files")
    node_ids = {file: strip_compression_suffix(files[file]).with_suffix("").as_posix() for file in selected}
    cell_format = CellFormat(options.decimal, options.time_format)
    skipped = [name.as_posix() for file, name in files.items() if file not in node_ids and name.name[0] != "."]
    cell_format.notes[f"{{}} empty or descriptive files are left out: {quote_names(skipped[:3])}"] = len(skipped)

    if suffix:
        options.check_supported("GPX and GeoLife files", "gap", "repeats", "flatten")
        options = position_table.make_gps_options(options, "GPX and GeoLife files")
        if suffix == ".plt":
            node_ids = {
                file: files[file].parts[0] if len(files[file].parts) > 1 else node_ids[file] for file in selected
            }
        read_batches = geolife.read_batches if suffix == ".plt" else gpx.read_batches
        batches = (rows for file in selected for rows in read_batches(file, cell_format, node_ids[file]))
        return position_table.assemble_trace(str(path), batches, cell_format, options)

    optional = () if options.node or options.peer else ("node",)
    opened = (table.open_trace_table(file, options, cell_format, optional) for file in selected)
    tables = (pair for pair in opened if pair[0].sample)
    if not (first := next(tables, None)):
        raise InputError(f"{path} holds no rows")
    first_table, first_columns = first
    first_units = cell_format.units
    # In a file of one node, a bare `id` whose values never repeat numbers the points.
    ids = first_table.get_sample(first_columns["node"]) if "node" in first_columns else []
    is_counter = (
        not options.node and first_table.find_column(["id"]) == first_columns.get("node") and len(set(ids)) == len(ids)
    )

    def read_tables() -> Iterator[Rows]:
        for file_table, columns in itertools.chain([first], tables):
            file = file_table.path
            if columns.keys() != first_columns.keys() or cell_format.units != first_units:
                raise InputError(f"{file} has other columns or units than {first_table.path}")
            for rows in file_table.read_batches(columns, cell_format):
                has_nodes = "node" in columns and not is_counter
                yield rows if has_nodes else rows.replace_cells(node=[node_ids[file]] * len(rows))

    return table.assemble_trace(str(path), first_table, first_columns, read_tables(), cell_format, options)
