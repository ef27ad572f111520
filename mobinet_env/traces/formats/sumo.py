"""SUMO's floating car data (FCD), as XML. It is read as a stream, and only as far as the cut reaches."""

import dataclasses
import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import IO, Any
from xml.parsers import expat

import numpy as np

from mobinet_env.errors import InputError
from mobinet_env.traces.cutting import EmptyCutError, build_movement
from mobinet_env.traces.fixes import Fixes, NodeIndexer, collect_fixes, connect_fixes, drop_duplicates
from mobinet_env.traces.geography import is_in_degrees
from mobinet_env.traces.movement import Movement
from mobinet_env.traces.options import TraceOptions
from mobinet_env.traces.parsing.cells import Rows
from mobinet_env.traces.parsing.dates import parse_time
from mobinet_env.traces.parsing.source import make_line_error, open_stream, quote_text

KINDS = ("vehicle", "person", "container")
_TIMESTEP = re.compile(rb'<timestep time="([\d.:]{1,30})"')
_BLOCK_BYTES = 1 << 19
_MARGIN_SECONDS = 60  # Read on either side of a cut, to find the legs that cross it.


def read(path: Path, options: TraceOptions) -> Movement:
    nodes = NodeIndexer()
    with open_stream(path, is_partial_read=True) as stream:
        notes = ["heights are ignored"] * (b' z="' in stream.read(1 << 16))
    with open_stream(path) as stream:
        trace = assemble_trace(str(path), nodes, stream_fixes(stream, str(path), nodes, options), options)
    return dataclasses.replace(trace, notes=(*trace.notes, *notes))


def get_time_range(options: TraceOptions) -> tuple[float, float]:
    """Return the first and last time of the rows that affect the cut."""
    margin = options.gap or _MARGIN_SECONDS
    return options.time_range[0] - margin, options.time_range[1] + margin


def stream_fixes(stream: IO[bytes], name: str, nodes: NodeIndexer, options: TraceOptions) -> Iterator[Fixes]:
    """Yield the fixes in order of time, one batch for each block. `nodes` is keyed by (kind, id)."""
    fcd_parser, (first, last), has_fixes = _FcdParser(name), get_time_range(options), False
    while fcd_parser.time <= last:
        block = stream.read(_BLOCK_BYTES)
        # Before the cut, expat still checks the XML, but calls no Python.
        fcd_parser.feed(block, skip=bool(fcd_parser.root) and _find_last_time(block) < first)
        rows, times = fcd_parser.pop_rows()
        if len(rows) and len((fixes := parse_fixes(rows, times, nodes, options)).node):
            has_fixes = True
            yield fixes
        if not block:
            break
    if not has_fixes and (math.isfinite(first) or math.isfinite(last)):
        raise EmptyCutError(f"{name} holds no positions in the cut; it was read up to {fcd_parser.time:.12g} s")


def parse_fixes(rows: Rows, times: np.ndarray, nodes: NodeIndexer, options: TraceOptions) -> Fixes:
    """Return the fixes that `options` selects among rows of kind, node, x and y."""
    kinds, (first, last) = rows.cells["kind"], get_time_range(options)
    indices = nodes.get_indices(zip(kinds, rows.parse_texts("node"), strict=True))
    fixes = Fixes(indices, times, rows.parse_numbers("x"), rows.parse_numbers("y"), rows.lines.astype(np.uint32))
    is_selected = (first <= times) & (times <= last)
    if options.only:
        is_selected &= np.array(kinds) == options.only
    return fixes.take(is_selected)


def assemble_trace(name: str, nodes: NodeIndexer, batches: Iterable[Fixes], options: TraceOptions) -> Movement:
    """Build movement in which a node is absent from each timestep that omits it. Degrees are detected."""
    fixes = collect_fixes(name, batches)
    node_ids = _make_node_ids(list(nodes.indices))
    fixes, notes = drop_duplicates(name, node_ids, fixes, options.repeats)
    times = np.unique(fixes.time)
    period = float(np.median(np.diff(times))) if len(times) > 1 else math.inf
    if period > _MARGIN_SECONDS and not options.gap and (options.start, options.end) != (None, None):
        raise InputError(f"{name}: to cut timesteps more than {_MARGIN_SECONDS} s apart, give their period as gap=")
    if not options.riders:
        fixes = _drop_riders(fixes, np.array([kind == "vehicle" for kind, _ in nodes.indices]))
    points = connect_fixes(fixes, options.gap or 1.5 * period)
    if not options.units and is_in_degrees(points):
        options = dataclasses.replace(options, units="degrees")
        notes.append("x and y are read as longitude and latitude")
    return build_movement(name, node_ids, points, options, lines=fixes.line, notes=notes)


def _make_node_ids(keys: Sequence[tuple[str, str]]) -> list[str]:
    """SUMO lets a person and a vehicle share an id. Only such ids get their kind as a prefix."""
    id_counts = Counter(node_id for _, node_id in keys)
    return [node_id if id_counts[node_id] == 1 else f"{kind}:{node_id}" for kind, node_id in keys]


def _drop_riders(fixes: Fixes, is_vehicle: np.ndarray) -> Fixes:
    """SUMO gives a rider exactly the position of the vehicle, and names the vehicle only on request."""
    is_vehicle_row = is_vehicle[fixes.node]
    order = np.lexsort((~is_vehicle_row, fixes.y, fixes.x, fixes.time))
    is_new_position = np.logical_or.reduce([np.diff(axis[order], prepend=np.nan) != 0 for axis in fixes[1:4]])
    has_vehicle = is_vehicle_row[order][is_new_position][np.cumsum(is_new_position) - 1]
    return fixes.take(np.sort(order[is_vehicle_row[order] | ~has_vehicle]))


def _find_last_time(block: bytes) -> float:
    match = _TIMESTEP.match(block, max(0, block.rfind(b"<timestep ")))
    try:
        return parse_time(match[1].decode()) if match else math.inf
    except ValueError:
        return math.inf


class _FcdParser:
    """An incremental parser that collects the rows of the XML."""

    def __init__(self, name: str) -> None:
        self.name, self.root, self.time = name, "", -math.inf
        self._values: list[Any] = []  # Flat: the time, line, kind, id, x and y of each row.
        self._parser = expat.ParserCreate()
        self._parser.EntityDeclHandler = self._refuse_entity

    def feed(self, block: bytes, skip: bool) -> None:
        parser, extend = self._parser, self._values.extend

        def handle_element(tag: str, attributes: dict[str, str]) -> None:
            if tag in KINDS and self.root:
                line = parser.CurrentLineNumber
                extend((self.time, line, tag, attributes["id"], attributes["x"], attributes["y"]))
            else:
                self._handle_container_element(tag, attributes)

        parser.StartElementHandler = None if skip else handle_element
        try:
            parser.Parse(block, not block)
        except KeyError as error:
            raise self._make_error(f"the attribute {error} is missing") from None
        except expat.ExpatError as error:
            cause = f"broken XML: {expat.ErrorString(error.code)}" if block else "the file is cut off"
            raise make_line_error(self.name, error.lineno, cause) from None
        except LookupError as error:
            raise self._make_error(str(error)) from None
        if skip:
            self.time = _find_last_time(block)

    def pop_rows(self) -> tuple[Rows, np.ndarray]:
        """Return the rows since the last call, and their times."""
        times, lines, *columns = (self._values[column::6] for column in range(6))
        self._values.clear()
        rows = Rows(self.name, np.array(lines), dict(zip(("kind", "node", "x", "y"), columns, strict=True)))
        if times and times[0] == -math.inf:
            raise make_line_error(self.name, lines[0], "this position is outside any timestep")
        return rows, np.array(times)

    def _handle_container_element(self, tag: str, attributes: dict[str, str]) -> None:
        self.root = self.root or tag
        if self.root != "fcd-export":
            raise self._make_error(f"this XML is {quote_text(tag)}, not the 'fcd-export' that sumo --fcd-output writes")
        if tag == "timestep":
            try:
                time = parse_time(attributes["time"])
            except ValueError:
                time = math.nan
            if not self.time <= time < math.inf:
                cause = "is before the previous one" if time < self.time else "is not a number"
                raise self._make_error(f"the time {quote_text(attributes['time'])} {cause}")
            self.time = time

    def _refuse_entity(self, *_: object) -> None:
        raise self._make_error("XML entities are not allowed, since they can expand without limit")

    def _make_error(self, cause: str) -> InputError:
        return make_line_error(self.name, self._parser.CurrentLineNumber, cause)
