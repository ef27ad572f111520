"""Tables of node, peer, start, and end or duration."""

import dataclasses
from collections.abc import Iterable

import numpy as np

from mobinet_env.traces import plausibility
from mobinet_env.traces.contacts import Contacts, Intervals, build_contacts
from mobinet_env.traces.fixes import NodeIndexer, concatenate_contacts
from mobinet_env.traces.options import TraceOptions
from mobinet_env.traces.parsing.cells import MISSING_VALUES, CellFormat, Rows
from mobinet_env.traces.parsing.times import parse_durations, parse_times

_OPEN_ENDS = MISSING_VALUES | {"inf", "infinity"}


def assemble_trace(name: str, batches: Iterable[Rows], cell_format: CellFormat, options: TraceOptions) -> Contacts:
    """Build contacts from the rows. A contact whose end is -1 or missing lasts until the file's last time."""
    options.check_unused("contacts with an end or a duration", "period")
    nodes = NodeIndexer()
    a, b, up, down, lines = concatenate_contacts(name, (_parse_contacts(rows, nodes) for rows in batches))
    is_open = np.isinf(down)
    times = np.column_stack((up, np.where(is_open, up, down)))
    plausibility.check_times(name, up if (down >= up).all() else times.ravel(), cell_format, options)
    if plausibility.is_unit_assumed(cell_format):
        plausibility.check_contact_milliseconds(name, times)
    cell_format.notes["{} contacts with no end last to the end of the trace"] = int(is_open.sum())
    listed = Intervals(a, b, up, np.where(is_open, times.max(), down))
    trace = build_contacts(name, list(nodes.indices), listed, options, lines=lines, notes=cell_format.list_notes())
    return dataclasses.replace(trace, time_base=cell_format.get_time_base())


def _parse_contacts(rows: Rows, nodes: NodeIndexer) -> tuple[np.ndarray, ...]:
    role, up = "down" if "down" in rows.cells else "duration", parse_times(rows, "up")
    is_closed, down = np.ones(len(rows), bool), np.full(len(rows), np.inf)
    if min(cells := rows.cells[role]) < "." or max(cells) > ":":  # Not all start with a digit.
        open_ends = _OPEN_ENDS | (
            {"-1", "-1.0", "-1,0", "\N{MINUS SIGN}1"} if role == "duration" or up.min() >= 0 else set()
        )
        is_closed = np.array([cell.strip().casefold() not in open_ends for cell in cells])
    if len(closed := rows.select_rows(is_closed)):
        down[is_closed] = (
            parse_times(closed, role) if role == "down" else np.round(up[is_closed] + parse_durations(closed, role), 6)
        )
    if "up date" in rows.cells and rows.cells["up date"] == rows.cells.get("down date"):
        down[down < up - 43200] += 86400  # The contact runs past the midnight of its one date.
    return *(nodes.get_indices(rows.parse_node_ids(end)) for end in ("node", "peer")), up, down, rows.lines
