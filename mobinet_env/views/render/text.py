"""A scene as characters."""

import numpy as np

from mobinet_env.compiled.arrays import Array
from mobinet_env.views.render.scene import Scene

ROW_COUNT, COLUMN_COUNT = 20, 40
LEGEND = "P packet  D destination  o linked  . alone"


def format_scene(scene: Scene) -> str:
    """Return a title line, a map of `ROW_COUNT` by `COLUMN_COUNT` characters in a border, and a legend."""
    symbols = np.full(len(scene.positions), ".")
    symbols[scene.links.ravel()] = "o"
    symbols[[marker.destination for marker in scene.markers]] = "D"
    symbols[[marker.holder for marker in scene.markers]] = "P"
    grid, streets = np.full((ROW_COUNT, COLUMN_COUNT), " "), scene.viewport.streets
    _plot_points(grid, np.linspace(streets[:, 0], streets[:, 1], COLUMN_COUNT).reshape(-1, 2), "'")
    for symbol in ".oDP":  # Where nodes share a cell, the later symbol is shown.
        _plot_points(grid, scene.positions[(symbols == symbol) & ~np.isnan(scene.positions[:, 0])], symbol)
    border, legend = f"+{'-' * COLUMN_COUNT}+", LEGEND + "  ' street" * bool(len(streets))
    lines = (f"|{''.join(row)}|" for row in grid)
    return "\n".join([f"{scene.title}: {scene.status}", border, *lines, border, legend])


def _plot_points(grid: Array, points: Array, symbol: str) -> None:
    x, y = points.clip(0, 1).T
    grid[np.rint((1 - y) * (ROW_COUNT - 1)).astype(int), np.rint(x * (COLUMN_COUNT - 1)).astype(int)] = symbol
