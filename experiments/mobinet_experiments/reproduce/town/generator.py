"""Generates the town's WKT files. `python -m mobinet_experiments.reproduce.town.generator DIRECTORY` writes them."""

import itertools
import math
import random
import sys
from pathlib import Path

from mobinet_env.files import write_output

_COLUMN_COUNT, _ROW_COUNT = 13, 10  # Of intersections.
_BLOCK_LENGTH = 150.0  # m
_RIVER_COLUMN = 7  # The river runs east of this column, and only `_BRIDGE_ROWS` cross it.
_BRIDGE_ROWS = (2, 5, 7)
_MAIN_COLUMNS, _MAIN_ROWS = (1, 4, 6, 9, 11), (2, 7)  # These streets are always roads.
_SHOPS = [(4, 4), (5, 5), (6, 4), (6, 6), (5, 3), (9, 5)]
_BUS_ROUTES = {
    "ring.wkt": [(1, 2), (4, 2), (9, 2), (11, 2), (11, 7), (9, 7), (4, 7), (1, 7)],
    "line.wkt": [(4, 0), (4, 4), (6, 4), (6, 7), (9, 7), (9, 9)],
}

type _Cell = tuple[int, int]  # (column, row)


def generate_town(seed: int = 1) -> dict[str, str]:
    """Return the content of each WKT file, by name: a perturbed grid of roads and footpaths, divided by a river."""
    rng = random.Random(seed)  # `random()` gives the same sequence in every Python version.
    cells = list(itertools.product(range(_COLUMN_COUNT), range(_ROW_COUNT)))
    points = {cell: _compute_point(cell, rng) for cell in cells}
    streets: dict[str, list[tuple[_Cell, _Cell]]] = {"roads.wkt": [], "paths.wkt": []}
    for column, row in cells:
        for end in ((column + 1, row), (column, row + 1)):
            is_vertical = end[0] == column
            if end not in points or (not is_vertical and column == _RIVER_COLUMN and row not in _BRIDGE_ROWS):
                continue
            is_main = column in _MAIN_COLUMNS if is_vertical else row in _MAIN_ROWS
            is_side_road = not is_vertical and column in _MAIN_COLUMNS and rng.random() < 0.6
            if is_main or is_side_road:
                streets["roads.wkt"].append(((column, row), end))
            elif is_vertical or rng.random() < 0.55 or column == _RIVER_COLUMN:
                streets["paths.wkt"].append(((column, row), end))

    def format_line(line_points: list[tuple[float, float]]) -> str:
        return f"LINESTRING ({', '.join(f'{x:.1f} {y:.1f}' for x, y in line_points)})\n"

    files = {
        name: "".join(format_line(_bend_street(points[start], points[end], rng)) for start, end in pairs)
        for name, pairs in streets.items()
    }
    files |= {name: format_line([points[cell] for cell in stops]) for name, stops in _BUS_ROUTES.items()}
    return files | {"shops.wkt": "".join("POINT ({:.1f} {:.1f})\n".format(*points[cell]) for cell in _SHOPS)}


def _compute_point(cell: _Cell, rng: random.Random) -> tuple[float, float]:
    column, row = cell
    x = column + 0.4 * rng.random() + 0.4 * math.sin(row / 2) + 0.5 * (column > _RIVER_COLUMN) + 0.5
    y = row + 0.4 * rng.random() + 0.3 * math.sin(column / 3) + 0.5
    return x * _BLOCK_LENGTH, y * _BLOCK_LENGTH


def _bend_street(start: tuple[float, float], end: tuple[float, float], rng: random.Random) -> list[tuple[float, float]]:
    """Return a line from `start` to `end` with two intermediate points, bowed to one side."""
    (x, y), dx, dy, bow = start, end[0] - start[0], end[1] - start[1], 0.16 * (rng.random() - 0.5)
    return [start, *((x + share * dx - bow * dy, y + share * dy + bow * dx) for share in (1 / 3, 2 / 3)), end]


if __name__ == "__main__":
    for file_name, content in generate_town().items():
        with write_output(Path(sys.argv[1], file_name)) as temporary_path:
            temporary_path.write_text(content, encoding="ascii")
