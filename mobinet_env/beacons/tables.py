"""Allocation of tables with a row for each node and a column for each other node."""

import numpy as np
from numpy.typing import DTypeLike

from mobinet_env.compiled.arrays import Array, allocate_aligned, pad_length
from mobinet_env.errors import InputError
from mobinet_env.memory import require_memory

MAX_TABLE_NODES = 10_000


def node_table(nodes: int, dtype: DTypeLike, fill: float = 0) -> Array:
    """Return a [node, other] array of `dtype`, filled with `fill`. Rows are padded to whole cache lines for `spread`.

    Raises:
        InputError: If `nodes` exceeds `MAX_TABLE_NODES`, or the table does not fit in memory.
    """
    size_bytes = nodes**2 * np.dtype(dtype).itemsize
    if nodes > MAX_TABLE_NODES:
        raise InputError(
            f"with {nodes} nodes each of this policy's tables would need {size_bytes / 1e9:.1f} GB; "
            f"the limit for policies that keep tables is {MAX_TABLE_NODES} nodes"
        )
    require_memory(2 * size_bytes, f"a table for {nodes} nodes and its exchange")
    return allocate_aligned((nodes, pad_length(nodes, dtype)), dtype, fill)
