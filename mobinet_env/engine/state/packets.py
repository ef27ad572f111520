"""The state of packets, their copies, and the decisions on them."""

import math

import numpy as np

from mobinet_env.compiled.arrays import (
    BitTable,
    Floats,
    FloatTable,
    Ints,
    Longs,
    LongTable,
    ShortTable,
    SingleTable,
    allocate_aligned,
    enlarge_array,
)
from mobinet_env.compiled.struct import Struct
from mobinet_env.engine.priority_queue import PriorityQueues
from mobinet_env.records import COPY, PACKET, SEND, CopyArray, EvictionArray, PacketArray, SendArray

NEWEST, OLDEST, MOST_FORWARDED, RANDOM = range(4)  # In the order of `conditions.DropPolicy`.


class Packets(Struct):
    """Live packets, in slots that are reused. A table that a run does not need has no rows."""

    records: PacketArray  # [slot]
    free: Ints  # A stack of slots, from index `live` on.
    finished: PacketArray  # Packets whose last copy was released, until Python collects them.
    holds: BitTable  # [node, slot bit] the node has a copy, or handed its copy to the destination. Multi-copy only.
    news: BitTable  # [node, slot bit] the node knows of the delivery. Multi-copy only.
    news_before: BitTable
    reach: ShortTable  # [node, slot] 1 + the forwards left on the flood's shortest path here, else 0. Flooding only.
    reach_before: ShortTable
    ready_time: FloatTable  # [node, slot] when the flood can go on from here, s. Flooding under a link rate only.
    live: int = 0
    created: int = 0
    finished_count: int = 0
    delivered_count: int = 0  # Delivered packets that still have copies.
    has_obsolete_copy: bool = False  # A node may hold a copy of a packet that it knows to be delivered.
    earliest_deadline: float = math.inf  # A lower bound, over the live packets.
    required_capacity: int = 0

    def __init__(self, node_count: int, *, multi_copy: bool, floods: bool, is_timed: bool) -> None:
        Struct.__init__(
            self,
            records=np.zeros(0, PACKET),
            finished=np.zeros(0, PACKET),
            free=np.zeros(0, np.int32),
            ready_time=np.zeros((node_count * (floods and is_timed), 0)),
            **{name: np.zeros((node_count * multi_copy, 0), np.uint64) for name in ("holds", "news", "news_before")},
            **{name: np.zeros((node_count * floods, 0), np.int16) for name in ("reach", "reach_before")},
        )

    def grow(self) -> None:
        old_size, required = len(self.records), self.required_capacity
        if required > old_size:  # Table rows must fill whole cache lines.
            size = 512 * -(-2 * required // 512) if len(self.holds) else 32 * -(-3 * required // 64)
            self.records, self.finished = enlarge_array(self.records, size), enlarge_array(self.finished, 2 * size)
            self.free = np.concatenate([self.free, np.arange(old_size, size, dtype=np.int32)])
            for name in ("holds", "news", "news_before"):
                setattr(self, name, enlarge_array(getattr(self, name), size // 64, axis=1))
            for name in ("reach", "reach_before", "ready_time"):
                setattr(self, name, enlarge_array(getattr(self, name), size, axis=1))


class Copies(Struct):
    """The copies of live packets. A single-copy packet keeps one index for life."""

    records: CopyArray
    header: FloatTable  # [copy, column] the policy's own; zero at creation, and it travels with the copy.
    queue: Ints  # [node] copies in its buffer.
    free: Ints  # A stack of indices, from index `allocated` on.
    order: Ints  # The first `allocated` are the indices in use; the first `sorted_count` are in order of packet id.
    removed: Ints  # The first `removed_count` left a buffer in this step.
    selected: Ints  # Scratch space.
    sorter: PriorityQueues
    sort_keys: LongTable  # [(id, serial, index), position] scratch space for sorting a short list.
    live: int = 0  # Copies in all buffers.
    allocated: int = 0  # Including released copies, until `order` is compacted.
    sorted_count: int = 0
    removed_count: int = 0
    next_serial: int = 0
    required_capacity: int = 0

    def __init__(self, node_count: int, header_width: int) -> None:
        Struct.__init__(
            self,
            records=np.zeros(0, COPY),
            header=np.zeros((0, header_width)),
            queue=np.zeros(node_count, np.int32),
            sorter=PriorityQueues(),
            sort_keys=np.zeros((3, 128), np.int64),
            **{name: np.zeros(0, np.int32) for name in ("free", "order", "removed", "selected")},
        )

    def grow(self) -> None:
        old_size, size = len(self.records), 2 * self.required_capacity
        if self.required_capacity > old_size:
            for name in ("records", "header", "order", "removed", "selected"):
                setattr(self, name, enlarge_array(getattr(self, name), size))
            self.free = np.concatenate([self.free, np.arange(old_size, size, dtype=np.int32)])
            self.sorter.reserve(size)


class Buffers(Struct):
    """Each node's buffer. All arrays are [node]."""

    copy_capacity: Longs
    byte_capacity: Longs
    used_bytes: Longs
    incoming_bytes: Longs  # The size of a transfer for which room is being made, or -1.
    first_copy: Ints  # The head of its list of copies, or -1.
    overflowing: Ints  # The first `overflow_count` are the nodes that must evict.
    overflow_time: Floats  # s
    drop_policy: int
    evicts: bool  # A full buffer admits a new copy, and then evicts. Otherwise it refuses the copy.
    overflow_count: int = 0
    peak_queue: int = 0


class Evictions(Struct):
    """The first `count` records are the copies that the overflowing buffers may drop, grouped by holder."""

    records: EvictionArray
    count: int = 0
    is_listed: bool = False


class Decisions(Struct):
    """The ragged batch. Decision d owns rows `start[d]` to before `start[d + 1]`; the first is "stay"."""

    copy: Ints  # [decision]
    start: Ints  # [decision + 1]
    candidate: Ints  # [row] the holder, then its neighbours in a random order.
    give: Ints  # [row] the choice: tokens that the candidate gets. By default the holder keeps all.
    features: SingleTable  # [row, column] the policy's feature set.
    count: int = 0
    required_capacity: int = 0

    def __init__(self, column_count: int) -> None:
        arrays = {name: np.zeros(1, np.int32) for name in ("copy", "start", "candidate", "give")}
        Struct.__init__(self, features=allocate_aligned((1, column_count), np.float32), **arrays)

    def grow(self) -> None:
        self.reserve(self.required_capacity)

    def reserve(self, row_count: int) -> None:
        if row_count + 1 > len(self.candidate):
            for name in ("copy", "start", "candidate", "give", "features"):
                setattr(self, name, enlarge_array(getattr(self, name), 2 * row_count + 2))


class Sends(Struct):
    """Before transmission, the step's intended sends: deliveries, then the others in order of packet id.

    After it, the sends that ended in this step.
    """

    records: SendArray
    count: int = 0
    required_capacity: int = 0

    def __init__(self, capacity: int) -> None:
        Struct.__init__(self, records=np.zeros(capacity, SEND))

    def grow(self) -> None:
        if self.required_capacity > len(self.records):
            self.records = enlarge_array(self.records, 2 * self.required_capacity)
