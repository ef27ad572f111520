"""Building adjacency lists, from positions or from pairs. Nothing here depends on a running simulation."""

import math
from typing import Any

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from mobinet_env.compiled.arrays import Floats, allocate_aligned
from mobinet_env.compiled.kernel import routine
from mobinet_env.compiled.simd import broadcast_scalar, compare_less_equal, load_vector
from mobinet_env.engine.state.topology import Links

GRID_MIN_NODES = 600  # With fewer nodes, comparing all pairs in vectors is faster than a grid.


def allocate_coordinates(node_count: int) -> Floats:
    """Return an array of NaN for one coordinate of each node, padded as `search_neighbours` requires."""
    return allocate_aligned((node_count + -node_count % 32,), np.float64, np.nan)


@routine
def search_neighbours(links: Links, x: Floats, y: Floats, range_m: float) -> bool:
    """Link the nodes within `range_m` of each other. Returns false if `links` must grow first."""
    if len(links.signature) < GRID_MIN_NODES:
        _compare_all_pairs(links, x, y, range_m)
    else:
        pair_count = _search_grid(links, x, y, range_m)
        links.required_capacity = 2 * pair_count
        if links.required_capacity <= len(links.neighbour):
            link_pairs(links, pair_count)
    return links.required_capacity <= len(links.neighbour)


@routine
def _compare_all_pairs(links: Links, x: Floats, y: Floats, range_m: float) -> None:
    count, limit = 0, broadcast_scalar(x, range_m**2)
    for node in range(len(links.signature)):
        own_x, own_y, signature = broadcast_scalar(x, x[node]), broadcast_scalar(x, y[node]), 0
        for base in range(0, len(x), 64):
            mask: Any = 0
            for half in range(0, min(64, len(x) - base), 32):
                for part in range(0, 32, 8):
                    dx, dy = load_vector(x, base + half + part) - own_x, load_vector(y, base + half + part) - own_y
                    mask |= compare_less_equal(dx * dx + dy * dy, limit) << (half + part)
            mask &= ~(np.int64(node >> 6 == base >> 6) << (node & 63))
            signature |= mask
            if count + 2 <= len(links.neighbour):
                for _ in range(2):  # Most nodes have no more neighbours, and two stores cost less than a branch.
                    links.neighbour[count] = base + trailing_zeros(mask)
                    count += mask != 0
                    mask &= mask - 1
            while mask:
                if count < len(links.neighbour):
                    links.neighbour[count] = base + trailing_zeros(mask)
                count += 1
                mask &= mask - 1
        links.start[node + 1], links.signature[node] = count, signature
    links.required_capacity = count


@routine
def _search_grid(links: Links, x: Floats, y: Floats, range_m: float) -> int:
    """Fill `links.pairs`, and return their count.

    Cells are as wide as the range, and wrap around, so that their number depends on the nodes and not on the area.
    """
    cells, node_count = int(math.sqrt(len(links.cell_start) - 2)), len(links.signature)
    cells_per_metre = 1 / (range_m * (1 + 1e-6))  # Slightly wider cells, so that rounding cannot skip one.
    for cell in range(len(links.cell_start)):
        links.cell_start[cell] = 0
    for node in range(node_count):
        links.node_cell[node] = -1
        if not math.isnan(x[node]):
            row, column = math.floor(y[node] * cells_per_metre) % cells, math.floor(x[node] * cells_per_metre) % cells
            links.node_cell[node] = row * cells + column
            links.cell_start[row * cells + column + 2] += 1
    for cell in range(2, len(links.cell_start)):
        links.cell_start[cell] += links.cell_start[cell - 1]
    for node in range(node_count):
        if links.node_cell[node] >= 0:
            links.nodes_by_cell[links.cell_start[links.node_cell[node] + 1]] = node
            links.cell_start[links.node_cell[node] + 1] += 1
    count = 0
    for position in range(links.cell_start[cells * cells]):
        node = links.nodes_by_cell[position]
        row, column = divmod(links.node_cell[node], cells)
        right, left = (column + 1 if column + 1 < cells else 0), (column or cells) - 1
        below, own_cell = (row + 1 if row + 1 < cells else 0) * cells, row * cells + column
        for cell in (own_cell, row * cells + right, below + left, below + column, below + right):
            first = position + 1 if cell == own_cell else links.cell_start[cell]
            for index in range(first, links.cell_start[cell + 1]):
                other = links.nodes_by_cell[index]
                if count < len(links.pairs):
                    links.pairs[count, 0], links.pairs[count, 1] = node, other
                count += (x[node] - x[other]) ** 2 + (y[node] - y[other]) ** 2 <= range_m**2
    return count


@routine
def link_pairs(links: Links, pair_count: int) -> None:
    """Build the adjacency lists from `links.pairs[:pair_count]`. A repeated pair gives adjacent, repeated links."""
    pairs, node_count = links.pairs, len(links.signature)
    for node in range(node_count):
        links.start[node + 1], links.signature[node] = 0, 0
    for pair in range(pair_count):
        for end in range(2):
            links.start[pairs[pair, end] + 1] += 1
    for node in range(node_count):
        links.start[node + 1] += links.start[node]
        links.cursor[node] = links.start[node + 1]
    for pair in range(pair_count):
        for end in range(2):
            links.cursor[pairs[pair, end]] -= 1
            links.unsorted[links.cursor[pairs[pair, end]]] = pairs[pair, 1 - end]
    # Links are symmetric, so transposing the lists sorts them.
    for node in range(node_count):
        for link in range(links.start[node], links.start[node + 1]):
            other = links.unsorted[link]
            links.neighbour[links.cursor[other]] = node
            links.cursor[other] += 1
            links.signature[other] |= np.uint64(1) << np.uint64(node & 63)
