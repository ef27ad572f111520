"""ns-3's ASCII mobility trace: `now=+4e+10ns node=0 pos=x:y:z vel=x:y:z` at each course change."""

import itertools
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from mobinet_env.traces.cutting import build_movement
from mobinet_env.traces.fixes import (
    Fixes,
    NodeIndexer,
    check_flat,
    collect_fixes,
    concatenate_batches,
    connect_fixes,
    sort_by_node,
)
from mobinet_env.traces.movement import Movement
from mobinet_env.traces.options import SECONDS_PER_UNIT, TraceOptions
from mobinet_env.traces.parsing.cells import Rows
from mobinet_env.traces.parsing.source import make_line_error, quote_text, read_content_lines

_BATCH_SIZE = 1000
_VECTOR = r"([^:\s]+):([^:\s]+):([^:\s]+)"
_COURSE_CHANGE = re.compile(rf"now=(\S+?)(ns|us|ms|s|min|h)\s+node=(\S+)\s+pos={_VECTOR}\s+vel={_VECTOR}")
_ROLES = ("time", "unit", "node", "x", "y", "z", "vx", "vy", "vz")


def read(path: Path, options: TraceOptions) -> Movement:
    """A node keeps its velocity until its next course change, or until the last time in the file or `end`."""
    name, nodes = str(path), NodeIndexer()
    columns = concatenate_batches(name, _read_batches(path, nodes)) or collect_fixes(name, [])
    order = sort_by_node(*columns[:2])
    node, time, x, y, z, vx, vy, vz, lines = (column[order] for column in columns)
    end = time.max() if options.end is None else max(time.max(), options.time_range[1])
    is_last = np.append(np.diff(node) != 0, True)
    next_time = np.where(is_last, end, np.roll(time, -1))
    seconds = next_time - time
    notes = check_flat(name, np.append(z, z + vz * seconds), np.tile(lines, 2), options.flatten)

    # Times have six significant digits and velocities three decimals. A larger mismatch is a jump.
    arrivals = Fixes(node, next_time, x + vx * seconds, y + vy * seconds, lines)
    tolerance = 0.01 + 1e-3 * seconds + 1e-5 * np.abs(next_time) * np.hypot(vx, vy)
    is_needed = is_last | (np.hypot(arrivals.x - np.roll(x, -1), arrivals.y - np.roll(y, -1)) > tolerance)
    indices = np.flatnonzero(is_needed & (seconds > 0))
    listed = zip((node, time, x, y, lines), arrivals, strict=True)
    fixes = Fixes(*(np.insert(column, indices + 1, added[indices]) for column, added in listed))
    notes += ["the file states no end, so it lasts until its last course change; end= sets one"] * (options.end is None)
    return build_movement(name, list(nodes.indices), connect_fixes(fixes), options, lines=fixes.line, notes=notes)


def _read_batches(path: Path, nodes: NodeIndexer) -> Iterator[list[np.ndarray]]:
    for batch in itertools.batched(read_content_lines(path), _BATCH_SIZE, strict=False):
        cells: list[str] = []
        for number, line in batch:
            if not (match := _COURSE_CHANGE.fullmatch(line)):
                raise make_line_error(
                    path, number, f"expected 'now=T node=N pos=X:Y:Z vel=X:Y:Z', not {quote_text(line)}"
                )
            cells += match.groups()
        columns = {role: cells[index :: len(_ROLES)] for index, role in enumerate(_ROLES)}
        rows = Rows(path, np.array([number for number, _ in batch]), columns)
        scales = np.array([SECONDS_PER_UNIT[unit] for unit in columns["unit"]])
        time, *vectors = (rows.parse_numbers(role).clip(-1e30, 1e30) for role in ("time", *_ROLES[3:]))
        yield [nodes.get_indices(columns["node"]), np.round(time * scales, 9), *vectors, rows.lines]
