"""Writing traces: the native format, and files for The ONE and ns-2."""

import json
import math
import os
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from mobinet_env.errors import InputError, make_unknown_name_error
from mobinet_env.files import check_output, write_output
from mobinet_env.traces.contacts import Contacts
from mobinet_env.traces.formats import native
from mobinet_env.traces.formats.ns2 import get_activity_path
from mobinet_env.traces.movement import Movement
from mobinet_env.traces.parsing.source import COMPRESSIONS, strip_compression_suffix
from mobinet_env.traces.trace import Trace

type LinesByPath = dict[Path, Iterable[str]]


def save_trace(
    trace: Trace, path: str | os.PathLike[str], format: str | None = None, *, overwrite: bool = False
) -> list[Path]:
    """Write a trace. `list_export_notes` describes how ids, times and coordinates change in other tools' formats.

    Args:
        trace: The trace to write.
        path: The output file. Text formats are compressed if it ends in .gz, .bz2 or .xz.
        format: "native", "one", "one-contacts" or "ns2". By default, the suffix of `path` determines it.
        overwrite: Replace existing files.

    Returns:
        The files written. ns-2 may need a second one, for the times at which nodes are present.
    """
    path = Path(path)
    format = resolve_output_format(path, format)
    files: LinesByPath = {path: ()} if format == "native" else WRITERS[format](trace, path)
    for target in files:
        check_absent(target, overwrite)
    with ExitStack() as stack:
        for target, lines in files.items():
            temporary_path = stack.enter_context(write_output(target, overwrite=overwrite))
            if format == "native":
                native.write(trace, temporary_path)
                continue
            open_file = COMPRESSIONS.get(target.suffix.lower(), open)
            with open_file(temporary_path, "wt", encoding="utf-8", newline="\n") as file:
                file.writelines(lines)
    return list(files)


def resolve_output_format(path: Path, format: str | None) -> str:
    """Return `format` if it is valid for `path`, or by default the format of the path's suffix."""
    suffix = strip_compression_suffix(path).suffix.lower()
    format = format or _SUFFIXES.get(suffix)
    if path.suffix.lower() == ".zip":
        raise InputError(f"{path}: zip files are not written; use one of {', '.join(COMPRESSIONS)}")
    if format is None:
        raise InputError(f"{path}: give a format, or use one of the suffixes {', '.join(_SUFFIXES)}")
    if format not in ("native", *WRITERS):
        raise make_unknown_name_error("format to write", format, ("native", *WRITERS))
    if not (format == "native") == (suffix == native.SUFFIX) == (path.suffix.lower() == native.SUFFIX):
        raise InputError(f"{path}: native traces, and only those, end in {native.SUFFIX}")
    return format


def check_absent(path: Path, overwrite: bool) -> None:
    """As `check_output`, but MobiNet's own earlier output also needs `overwrite`."""
    if path.is_file() and not overwrite:
        raise InputError(f"{path} exists; choose another path, or pass --overwrite")
    check_output(path, overwrite=overwrite)


def list_export_notes(trace: Trace, format: str) -> list[str]:
    """Return notes on the ids, times and coordinates that `save_trace` changes for `format`."""
    if format == "native":
        return []
    numbers = _get_ns2_numbers(trace) if format == "ns2" else list(map(str, range(len(trace.node_ids))))
    notes = ["nodes are numbered from 0, in the order of their ids"] * (numbers != list(trace.node_ids))
    if format == "ns2" and any(shift := _find_ns2_shift(_require_movement(trace))):
        notes.append(f"x is shifted by {shift[0]} m and y by {shift[1]} m, since ns-2 needs positive coordinates")
    if format != "ns2" and (time_zero := _get_time_zero(trace)):
        notes.append(f"times count from {time_zero} s, since The ONE's clock starts at 0")
    return notes


def _require_movement(trace: Trace) -> Movement:
    if not isinstance(trace, Movement):
        raise InputError(f"{trace.name} holds no positions; write it as native or one-contacts")
    return trace


def _get_time_zero(trace: Trace) -> int:
    """Return the file time that is written as 0 for The ONE."""
    is_fractional = isinstance(trace, Contacts) and trace.fractional_intervals is not None
    return math.floor(trace.start) if is_fractional else trace.origin


def _format_one_movement(trace: Trace, path: Path) -> LinesByPath:
    trace = _require_movement(trace)
    if not _are_all_present_throughout(trace):
        raise InputError(
            f"nodes come and go in {trace.name}, which The ONE's movement format cannot express; "
            "add throughout=true, or write one-contacts"
        )

    def generate_lines() -> Iterator[str]:
        x, y = trace.waypoints.x, trace.waypoints.y
        yield f"0 {trace.steps - 1} {x.min()} {x.max()} {y.min()} {y.max()}\n"
        for step in range(trace.steps):
            positions = enumerate(trace.positions(step, 1)[0].T.tolist())
            yield "".join(f"{step} {node} {x} {y}\n" for node, (x, y) in positions)

    return {path: generate_lines()}


def _format_one_contacts(trace: Trace, path: Path) -> LinesByPath:
    if not isinstance(trace, Contacts):
        raise InputError(f"{trace.name} holds positions, so its contacts need a range")
    a, b, up, down = trace.exact_intervals
    times = np.round(np.append(down, up) - _get_time_zero(trace), 6)
    columns = (times, np.tile(a, 2), np.tile(b, 2), np.repeat(("down", "up"), len(a)))
    order = np.argsort(times, kind="stable")
    events = zip(*(column[order].tolist() for column in columns), strict=True)
    return {path: (f"{time:.15g} CONN {node} {peer} {state}\n" for time, node, peer, state in events)}


def _format_ns2(trace: Trace, path: Path) -> LinesByPath:
    trace = _require_movement(trace)
    if trace.start < 0:
        raise InputError(f"{trace.name} has times below 0, which ns-2 does not allow; add start=0")
    numbers, (shift_x, shift_y) = _get_ns2_numbers(trace), _find_ns2_shift(trace)
    points = trace.waypoints._replace(x=trace.waypoints.x + shift_x, y=trace.waypoints.y + shift_y)

    def generate_movement() -> Iterator[str]:
        if shift_x or shift_y:
            yield f"# x is shifted by {shift_x} m and y by {shift_y} m\n"
        for index, (first, last) in enumerate(zip(*points.get_node_ranges(), strict=True)):
            node = f"$node_({numbers[index]})"
            _, time, x, y, joined = (column[first : last + 1].tolist() for column in points)
            yield f"# {json.dumps(trace.node_ids[index])}\n"
            yield f"{node} set X_ {x[0]}\n{node} set Y_ {y[0]}\n{node} set Z_ 0\n"
            for i in range(1, len(time)):
                metres, seconds = math.hypot(x[i] - x[i - 1], y[i] - y[i - 1]), time[i] - time[i - 1]
                if metres and seconds and joined[i - 1]:
                    yield f'$ns_ at {time[i - 1]} "{node} setdest {x[i]} {y[i]} {metres / seconds}"\n'
                elif metres:
                    yield f'$ns_ at {time[i]} "{node} set X_ {x[i]}"\n'
                    yield f'$ns_ at {time[i]} "{node} set Y_ {y[i]}"\n'
        # A move at speed 0 has no effect, and tells a reader when the trace ends.
        yield f'$ns_ at {trace.end} "{node} setdest {x[-1]} {y[-1]} 0"\n'

    def generate_activity() -> Iterator[str]:
        for first, last in zip(*points.get_presence_ranges(), strict=True):
            for index, verb in ((first, "start"), (last, "stop")):
                yield f'$ns_ at {points.time[index]} "$g({numbers[points.node[index]]}) {verb}"\n'

    # An existing activity file would be read with this movement, so it is always replaced.
    needs_activity = trace.start > 0 or not _are_all_present_throughout(trace) or get_activity_path(path).exists()
    return {path: generate_movement()} | ({get_activity_path(path): generate_activity()} if needs_activity else {})


def _get_ns2_numbers(trace: Trace) -> list[str]:
    """Return the ids if they are all numbers, and otherwise the node indices."""
    is_numeric = all(re.fullmatch(r"0|[1-9][0-9]{0,8}", node_id) for node_id in trace.node_ids)
    return list(trace.node_ids) if is_numeric else list(map(str, range(len(trace.node_ids))))


def _find_ns2_shift(trace: Movement) -> tuple[int, int]:
    """Return the whole metres to add to x and y. ns-2 rejects a destination on or below an axis."""
    min_x, min_y = trace.waypoints.x.min(), trace.waypoints.y.min()
    return 0 if min_x > 0 else math.ceil(1 - min_x), 0 if min_y > 0 else math.ceil(1 - min_y)


def _are_all_present_throughout(trace: Movement) -> bool:
    first, last = (trace.waypoints.time[indices] for indices in trace.waypoints.get_presence_ranges())
    return np.count_nonzero((first <= trace.origin) & (last >= math.floor(trace.end))) == len(trace.node_ids)


WRITERS: dict[str, Callable[[Trace, Path], LinesByPath]] = {
    "one": _format_one_movement,
    "one-contacts": _format_one_contacts,
    "ns2": _format_ns2,
}
_SUFFIXES = {native.SUFFIX: "native", ".one": "one", ".tcl": "ns2", ".ns_movements": "ns2"}
