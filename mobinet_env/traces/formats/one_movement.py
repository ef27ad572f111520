"""The ONE's external movement: `tmin tmax xmin xmax ymin ymax`, then lines of `time node x y`."""

import itertools
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from mobinet_env.traces.cutting import build_movement
from mobinet_env.traces.fixes import Fixes, NodeIndexer, collect_fixes, connect_fixes, drop_duplicates
from mobinet_env.traces.movement import Movement
from mobinet_env.traces.options import TraceOptions
from mobinet_env.traces.parsing.cells import Rows
from mobinet_env.traces.parsing.source import make_line_error, read_lines
from mobinet_env.traces.parsing.table import BATCH_SIZE
from mobinet_env.traces.parsing.times import parse_times


def read(path: Path, options: TraceOptions) -> Movement:
    """The rows give the span, since headers overstate it. A node stays at the position of its last row."""
    nodes, name = NodeIndexer(), str(path)
    fixes = collect_fixes(name, _read_fixes(path, nodes))
    node_ids = list(nodes.indices)
    fixes, notes = drop_duplicates(name, node_ids, fixes, options.repeats)
    points = connect_fixes(fixes, options.gap)
    return build_movement(name, node_ids, points, options, lines=fixes.line, hold=not options.gap, notes=notes)


def _read_fixes(path: Path, nodes: NodeIndexer) -> Iterator[Fixes]:
    lines = enumerate(map(str.split, read_lines(path)), 1)
    number, header = next(((number, row) for number, row in lines if row and row[0][0] != "#"), (1, []))
    if len(header) not in (6, 8):
        raise make_line_error(path, number, "expected the header: tmin tmax xmin xmax ymin ymax")
    for first_line in lines:
        numbers, words = list[int](), list[str]()
        for number, row in itertools.chain([first_line], itertools.islice(lines, BATCH_SIZE)):
            if row and row[0][0] != "#":
                if len(row) != 4:
                    raise make_line_error(path, number, f"{len(row)} values, not time, node, x and y; is it cut off?")
                numbers.append(number)
                words += row
        if numbers:
            cells = {role: words[index::4] for index, role in enumerate(("time", "node", "x", "y"))}
            rows = Rows(path, np.array(numbers), cells)
            x, y = map(rows.parse_numbers, "xy")
            yield Fixes(nodes.get_indices(cells["node"]), parse_times(rows, "time"), x, y, rows.lines)
