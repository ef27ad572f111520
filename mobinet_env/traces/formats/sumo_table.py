"""SUMO's floating car data as CSV or Parquet, from sumo itself or from its xml2csv.py."""

import dataclasses

import numpy as np

from mobinet_env.traces.fixes import NodeIndexer
from mobinet_env.traces.formats import position_table, sumo
from mobinet_env.traces.movement import Movement
from mobinet_env.traces.options import TraceOptions
from mobinet_env.traces.parsing.cells import CellFormat, Rows
from mobinet_env.traces.parsing.source import make_line_error
from mobinet_env.traces.parsing.table import Table
from mobinet_env.traces.parsing.times import parse_times

_ATTRIBUTES = {"node": "id", "x": "x", "y": "y"}


def assemble_trace(table: Table, columns: dict[str, int], cell_format: CellFormat, options: TraceOptions) -> Movement:
    """xml2csv.py gives each kind its own columns. In sumo's, a person has an edge and a vehicle has a lane."""
    kinds = [kind for kind in sumo.KINDS if table.find_column([f"{kind} id"]) is not None]
    edge = table.find_column([f"{kind} edge" for kind in kinds])
    if len(kinds) > 1:
        columns = {"time": columns["time"]}
        for name in (f"{kind} {attribute}" for kind in kinds for attribute in _ATTRIBUTES.values()):
            if (index := table.find_column([name])) is None:
                raise make_line_error(table.path, table.header_line, f"no {name} column")
            columns[name] = index
    elif edge is not None and table.find_column([f"{kind} lane" for kind in kinds]) is not None:
        columns = columns | {"edge": edge}
    else:
        options.check_unused("SUMO's CSV without the lane and edge columns", "only", "riders")
    nodes, options = NodeIndexer(), position_table.apply_header_units(str(table.path), cell_format, options)
    batches = (
        _select_kind(rows, kind) for rows in table.read_batches(columns, cell_format) for kind in kinds or ["vehicle"]
    )
    fixes = (sumo.parse_fixes(rows, parse_times(rows, "time"), nodes, options) for rows in batches if len(rows))
    trace = sumo.assemble_trace(str(table.path), nodes, fixes, options)
    return dataclasses.replace(
        trace, notes=(*cell_format.list_notes(), *trace.notes), time_base=cell_format.get_time_base()
    )


def _select_kind(rows: Rows, kind: str) -> Rows:
    """Return the rows that fill this kind's columns. An empty timestep has a row that fills none."""
    cells = {role: rows.cells[role if role in rows.cells else f"{kind} {name}"] for role, name in _ATTRIBUTES.items()}
    kinds = ["person" if edge.strip() else "vehicle" for edge in rows.cells.get("edge", ())] or [kind] * len(rows)
    is_filled = [bool((node + x).strip()) for node, x in zip(cells["node"], cells["x"], strict=True)]
    return rows.replace_cells(**cells, kind=kinds).select_rows(np.array(is_filled))
