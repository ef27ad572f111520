"""Tables [node, word] that hold one bit for each packet slot."""

import numpy as np

from mobinet_env.compiled.arrays import BitTable
from mobinet_env.compiled.kernel import routine


@routine
def get_bit(table: BitTable, node: int, slot: int) -> bool:
    return bool((table[node, slot >> 6] >> np.uint64(slot & 63)) & np.uint64(1))


@routine
def set_bit(table: BitTable, node: int, slot: int, value: bool) -> None:
    mask = np.uint64(1) << np.uint64(slot & 63)
    table[node, slot >> 6] = table[node, slot >> 6] | mask if value else table[node, slot >> 6] & ~mask
