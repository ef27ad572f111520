"""The synchronous exchange of tables between neighbours."""

import numpy as np

from mobinet_env.compiled.arrays import CACHE_LINE_BYTES, Array
from mobinet_env.compiled.kernel import routine
from mobinet_env.compiled.simd import broadcast_scalar, load_vector, merge_vectors, select_value, store_vector
from mobinet_env.engine.links import distance
from mobinet_env.engine.state import World

_WIDE_COLUMNS = 256  # Columns. Wider rows are saved just before they change, so that they pass through the cache once.


@routine
def spread(world: World, table: Array, before: Array, per_hop: float, per_metre: float) -> None:
    """Give each node the best of its own row and its neighbours' rows, as they were before the exchange.

    The best is the greatest (the union, for bit sets). A neighbour's values first lose `per_hop`, and
    `per_metre` of the distance to it. `before` is scratch of the same shape; rows are padded to whole lines.
    """
    if table.shape[1] == 32:  # The paper's small networks. A constant width unrolls the inner loops.
        _spread_rows(world, table, before, 32, per_hop, per_metre)
    else:
        _spread_rows(world, table, before, table.shape[1], per_hop, per_metre)


@routine
def _spread_rows(world: World, table: Array, before: Array, width: int, per_hop: float, per_metre: float) -> None:
    links, vector_length, saved_count = world.links, CACHE_LINE_BYTES // table.itemsize, 0
    for index in range(links.linked_count):  # A row changes before it is read only if a later node reads it.
        node = np.uint32(links.linked[index])  # Unsigned, so that indexing does not test for negative numbers.
        links.cursor[node], links.unsorted[np.uint32(saved_count)] = saved_count * width, node
        saved_count += links.neighbour[np.uint32(links.start[node + 1] - 1)] > node
    saves_late = width > _WIDE_COLUMNS
    for index in range(0 if saves_late else saved_count):
        _save_row(table, links.unsorted[index] * width, before, index * width, width)
    for link in range(links.start[world.nodes]):
        node, other = np.uint32(links.owner[link]), np.uint32(links.neighbour[link])
        if saves_late and link == links.start[node] and links.neighbour[links.start[node + 1] - 1] > node:
            _save_row(table, links.owner[link] * width, before, links.cursor[node], width)
        loss = broadcast_scalar(table, per_hop + per_metre * distance(world, node, other) if per_metre else per_hop)
        own_row, is_updated = np.int64(node) * width, other < node
        source = select_value(is_updated, before, table)
        other_row = select_value(is_updated, np.int64(links.cursor[other]), np.int64(other) * width)
        for line in range(width // vector_length):
            column = line * vector_length
            store_vector(
                table,
                own_row + column,
                merge_vectors(load_vector(table, own_row + column), load_vector(source, other_row + column) - loss),
            )


@routine
def _save_row(table: Array, row: int, before: Array, offset: int, width: int) -> None:
    vector_length = CACHE_LINE_BYTES // table.itemsize
    for line in range(width // vector_length):
        store_vector(before, offset + line * vector_length, load_vector(table, row + line * vector_length))
