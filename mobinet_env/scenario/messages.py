"""Lists of messages, which replace generated traffic."""

import dataclasses
import math
import re
import warnings
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from pydantic import InstanceOf

from mobinet_env.errors import InputError
from mobinet_env.options import validate_value
from mobinet_env.traces import Trace, TraceOptions, plausibility
from mobinet_env.traces.parsing import one_events
from mobinet_env.traces.parsing.cells import CellFormat, Rows
from mobinet_env.traces.parsing.columns import TIME_NAMES, select_columns
from mobinet_env.traces.parsing.source import format_location, read_head
from mobinet_env.traces.parsing.table import open_table
from mobinet_env.traces.parsing.times import parse_times
from mobinet_env.traces.trace import MAX_DAYS, TimeBase

_SCHEMA = {
    "time": ("time", "created", "creation time", *TIME_NAMES),
    "source": ("source", "src", "from", "sender", "from host", "source id"),
    "destination": ("destination", "dst", "dest", "to", "receiver", "target", "to host", "destination id"),
    "bytes": ("bytes", "size", "message size", "message bytes", "packet size", "length", "payload"),
}
_SIZE = re.compile(r"(.*?) ?(?:([kKMG]i?)B?|B|bytes)?")
_BYTES_PER_UNIT = {"B": 1, "bit": 1 / 8, "kB": 1e3, "MB": 1e6, "m": 1e6, "GB": 1e9, "KiB": 2**10, "MiB": 2**20}
_BYTES_PER_PREFIX = {"K": 1e3, "M": 1e6, "G": 1e9, "KI": 2**10, "MI": 2**20, "GI": 2**30}


@dataclass(frozen=True)
class Message:
    """A packet to create. The time and the node ids are those of the trace, where there is one."""

    time: float  # s
    source: str | int
    destination: str | int
    bytes: int | None = None  # If None, the scenario's message_bytes applies.
    place: str = ""  # The file and line, for error messages.


def load_messages(path: str | Path, node_ids: Sequence[str] = ()) -> tuple[Message, ...]:
    """Read a table of time, source, destination and optionally bytes, or The ONE's `C` events, without a trace.

    The ONE's host names are matched to `node_ids` by their number. Notes on the file are issued as warnings.
    """
    messages, notes = _read_messages(Path(path), None, node_ids)
    for note in notes:
        warnings.warn(note, stacklevel=2)
    return messages


def align_messages(
    messages: str | Path | Sequence[Message], trace: Trace, node_ids: Sequence[str] = ()
) -> tuple[tuple[Message, ...], Trace]:
    """Return the messages for a run on `trace`, and the trace extended to include them.

    A file is read with the trace's time unit and dates, and its notes are added to the trace's. A trace of contacts
    is extended back to an earlier message, but not past its `start` option. If the messages come from the trace's own
    file, it is also extended to a later one.

    Args:
        messages: A file, as for `load_messages`, or messages whose times are seconds of file time.
        trace: The trace of the run.
        node_ids: The ids of all nodes of the run, if there are others than the trace's.
    """
    notes, is_own_file = list[str](), False
    if isinstance(messages, str | Path):
        is_own_file = Path(messages).name == trace.name
        messages, notes = _read_messages(Path(messages), trace, node_ids or trace.node_ids)
    messages = validate_value("messages", messages, tuple[InstanceOf[Message], ...])
    times = [message.time for message in messages]
    first, last = min(times, default=trace.origin), max(times, default=trace.end)
    min_time, max_time = trace.cut_range
    start = first if max(min_time, trace.end - 86400 * MAX_DAYS) <= first < trace.start else trace.start
    end = math.ceil(last) if is_own_file and math.floor(trace.end) < last <= max_time else trace.end
    if not trace.has_positions and (start, end) != (trace.start, trace.end):
        trace = trace.extend(start, end)
        notes.append(f"the run is extended to {trace.start:.12g} to {trace.end:.12g} s, to include all messages")
    return tuple(messages), dataclasses.replace(trace, notes=(*trace.notes, *notes)) if notes else trace


def _read_messages(path: Path, trace: Trace | None, node_ids: Sequence[str]) -> tuple[tuple[Message, ...], list[str]]:
    time_base = trace.time_base if trace else TimeBase()
    cell_format = CellFormat(None, preferred_time_format=time_base.time_format, has_options=False)
    if has_host_names := any(map(one_events.EVENT.match, read_head(path))):
        batches = [rows for rows in one_events.read_events(path, "C")[:1] if len(rows)]
    else:
        table = open_table(path, [name for names in _SCHEMA.values() for name in names])
        columns = select_columns(table, [_SCHEMA], TraceOptions(), cell_format, optional=["bytes"])
        has_host_names = table.find_column(["from host"]) is not None  # The ONE's CreatedMessagesReport.
        is_unit_inherited = "time" not in cell_format.units and time_base.unit != "s"
        cell_format.units |= {"time": time_base.unit} if is_unit_inherited else {}
        batches = list(table.read_batches(columns, cell_format))
    if not batches:
        raise InputError(f"{path} lists no message")

    times = np.concatenate([parse_times(rows, "time") for rows in batches])
    if not has_host_names:
        times = _align_times(path, times, cell_format, trace)
        if is_unit_inherited and cell_format.time_kind == "number":
            cell_format.notes[f"times are in the trace's unit, {time_base.unit}; a header 'time (s)' overrides it"] = 1
    ends = [[name for rows in batches for name in rows.parse_node_ids(role)] for role in ("source", "destination")]
    if has_host_names:
        ends = [_resolve_hosts(names, node_ids) for names in ends]
    sizes = [size for rows in batches for size in _parse_sizes(rows)]
    locations = [format_location(path, line) for rows in batches for line in rows.lines.tolist()]
    messages = tuple(map(Message, times.tolist(), *ends, sizes, locations, strict=True))
    return messages, [f"{path.name}: {note}" for note in cell_format.list_notes()]


def _align_times(path: Path, times: np.ndarray, cell_format: CellFormat, trace: Trace | None) -> np.ndarray:
    """Return the times on the trace's clock. Times of day take the date of a trace that covers one day."""
    is_clock, time_base = cell_format.time_kind == "clock", trace.time_base if trace else TimeBase()
    if trace and is_clock and (time_base.kind == "date" or trace.start > 86400 * MAX_DAYS):
        if time_base.is_zoned or trace.start // 86400 != trace.end // 86400:
            raise InputError(
                f"{path}: the trace has several dates or a time zone; write full dates, or add a date column"
            )
        return times + trace.start // 86400 * 86400
    if trace and cell_format.time_kind == time_base.kind == "date" and cell_format.is_zoned != time_base.is_zoned:
        cell_format.notes["only one of the trace and the messages names a time zone; the other is read as UTC"] = 1
    if trace and is_clock and times.min() < trace.start - 43200:
        raise InputError(f"{path}: the times of day seem to run past midnight; add a date column to both files")
    if not (trace and is_clock):
        plausibility.check_times(path, times, cell_format, TraceOptions())
    return times


def _resolve_hosts(names: list[str], node_ids: Sequence[str]) -> list[str]:
    """Map The ONE's host names to the node with that id, or else with that address, or else to the address."""
    addresses = one_events.find_host_addresses({*names, *node_ids})
    counts, known = Counter(addresses[node_id] for node_id in node_ids), set(node_ids)
    nodes = {addresses[node_id]: node_id for node_id in node_ids if counts[addresses[node_id]] == 1}
    return [name if name in known else nodes.get(addresses[name], addresses[name]) for name in names]


def _parse_sizes(rows: Rows) -> list[int | None]:
    """Return the sizes in bytes. k, M and G are powers of ten, and an empty cell is None."""
    if "bytes" not in rows.cells:
        return [None] * len(rows)
    if (unit := rows.cell_format.units.get("bytes", "B")) not in _BYTES_PER_UNIT:
        raise InputError(f"{rows.name}: unknown size unit {unit!r}; the units are B, kB, MB, GB, KiB, MiB and bit")
    matches = [match for cell in rows.cells["bytes"] if (match := _SIZE.fullmatch(" ".join(cell.split())))]
    scales = [_BYTES_PER_PREFIX[match[2].upper()] if match[2] else _BYTES_PER_UNIT[unit] for match in matches]
    numbers = rows.replace_cells(bytes=[match[1] for match in matches]).parse_numbers("bytes", "any")
    sizes = np.round(numbers.clip(-1, 1e30) * scales)
    is_valid = ((sizes >= 1) & (sizes <= 1e15)) | [not match[0] for match in matches]
    rows.check_cells("bytes", ~is_valid, "is not a size such as 500, 250k, 1.5M or 2G")
    return [None if math.isnan(size) else int(size) for size in sizes.tolist()]
