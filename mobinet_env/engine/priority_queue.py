"""Binary min-heaps for kernels. Several share one array, such as one for each node."""

from typing import Annotated, Any

import numpy as np
from numba import from_dtype

from mobinet_env.compiled.arrays import Array, Ints, enlarge_array
from mobinet_env.compiled.kernel import routine
from mobinet_env.compiled.struct import Struct

ENTRY = np.dtype([("key", "f8"), ("tie_key", "f8"), ("item", "i8")])  # Compared in this order.


class PriorityQueues(Struct):
    """Queue q is `entries[start[q]:end[q]]`."""

    entries: Annotated[Array, from_dtype(ENTRY)[::1]]
    start: Ints
    end: Ints

    def __init__(self) -> None:
        Struct.__init__(self, entries=np.zeros(0, ENTRY), start=np.zeros(1, np.int32), end=np.zeros(1, np.int32))

    def reserve(self, entry_count: int, queue_count: int = 1) -> None:
        for name, length in (("entries", entry_count), ("start", queue_count), ("end", queue_count)):
            if length > len(getattr(self, name)):
                setattr(self, name, enlarge_array(getattr(self, name), length))


@routine
def partition_queues(queues: PriorityQueues, queue_count: int) -> None:
    """Make the queues empty, each with the capacity that the caller has written to `end`."""
    total = 0
    for queue in range(queue_count):
        queues.start[queue], total = total, total + queues.end[queue]
        queues.end[queue] = queues.start[queue]


@routine
def is_queue_empty(queues: PriorityQueues, queue: int) -> bool:
    return queues.end[queue] == queues.start[queue]


@routine
def peek_entry(queues: PriorityQueues, queue: int) -> Any:
    return queues.entries[queues.start[queue]]


@routine
def push_item(queues: PriorityQueues, queue: int, key: float, tie_key: float, item: int) -> None:
    entries, root = queues.entries, queues.start[queue]
    position = queues.end[queue] - root
    queues.end[queue] += 1
    while position and not _is_before(entries[root + ((position - 1) >> 1)], key, tie_key, item):
        entries[root + position] = entries[root + ((position - 1) >> 1)]
        position = (position - 1) >> 1
    entry = entries[root + position]
    entry.key, entry.tie_key, entry.item = key, tie_key, item


@routine
def pop_item(queues: PriorityQueues, queue: int) -> int:
    """Remove the least entry, and return its item."""
    entries, root = queues.entries, queues.start[queue]
    queues.end[queue] -= 1
    item, last, length, position = entries[root].item, entries[queues.end[queue]], queues.end[queue] - root, 0
    while 2 * position + 1 < length:
        child = 2 * position + 1
        left = entries[root + child]
        child += child + 1 < length and _is_before(entries[root + child + 1], left.key, left.tie_key, left.item)
        if not _is_before(entries[root + child], last.key, last.tie_key, last.item):
            break
        entries[root + position] = entries[root + child]
        position = child
    entries[root + position] = last
    return item


@routine
def _is_before(entry: Any, key: float, tie_key: float, item: int) -> bool:
    """Without branches, whose outcomes could not be predicted."""
    wins_tie = (entry.tie_key < tie_key) | ((entry.tie_key == tie_key) & (entry.item < item))
    return (entry.key < key) | ((entry.key == key) & wins_tie)
