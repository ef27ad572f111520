"""Sets of nodes, stored as bitmaps in a copy's header."""

import numpy as np

from mobinet_env.compiled.arrays import Floats
from mobinet_env.kernels import Struct, World, kernel, routine, send_control

_BITS_PER_COLUMN = 52  # A float64 column stores integers of this size exactly.


def allocate_node_sets(world: World, set_count: int, extra_columns: int = 0) -> int:
    """Size the header for `set_count` sets followed by `extra_columns` columns, and return the columns per set."""
    width = -(-world.nodes // _BITS_PER_COLUMN)
    world.copies.header = np.zeros((0, set_count * width + extra_columns))
    return width


@routine
def add_node(node_set: Floats, node: int) -> None:
    """Add `node` to the set that starts at `node_set[0]`."""
    column, bit = divmod(node, _BITS_PER_COLUMN)
    node_set[column] = int(node_set[column]) | 1 << bit


@routine
def contains_node(node_set: Floats, node: int) -> bool:
    """Return whether `node` is in the set that starts at `node_set[0]`."""
    column, bit = divmod(node, _BITS_PER_COLUMN)
    return int(node_set[column]) >> bit & 1 != 0


@kernel
def count_node_set_bytes(world: World, state: Struct) -> None:
    """Sent hook: count one set, at one bit per node, as control bytes of each transmission."""
    for send in world.sends.records[: world.sends.count]:
        send_control(world, send.sender, (world.nodes + 7) // 8 * send.attempts)
