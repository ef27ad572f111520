"""Hooks that drop waiting copies: from an overfull buffer, or at their deadline."""

import math
from typing import Any

from mobinet_env.compiled.kernel import kernel, routine
from mobinet_env.compiled.random import uniform
from mobinet_env.constants import DROPPED_BUFFER, DROPPED_EXPIRED, NO_INDEX
from mobinet_env.engine.buffers import drop_copy, is_overfull
from mobinet_env.engine.priority_queue import is_queue_empty, pop_item, push_item
from mobinet_env.engine.state import World
from mobinet_env.engine.state.packets import MOST_FORWARDED, NEWEST, OLDEST, Evictions, Packets


@kernel
def list_evictions(world: World, evictions: Evictions) -> None:
    """List the copies of each overfull buffer with the priorities of `drop_policy`. One being sent is exempt."""
    buffers, copies = world.buffers, world.copies
    for position in range(buffers.overflow_count):
        index = buffers.first_copy[buffers.overflowing[position]]
        while index != NO_INDEX:
            copy = copies.records[index]
            if not copy.is_sending:  # Of equal priorities, the first one listed is dropped first.
                is_new = world.settings.multi_copy and copy.arrived > world.time
                push_item(copies.sorter, 0, 1.0 * is_new, copy.id, index)
            index = copy.next
        while not is_queue_empty(copies.sorter, 0):
            eviction = evictions.records[evictions.count]
            eviction.copy = pop_item(copies.sorter, 0)
            eviction.priority = _get_default_priority(world, copies.records[eviction.copy])
            evictions.count += 1
    evictions.is_listed = True


@routine
def _get_default_priority(world: World, copy: Any) -> float:
    drop_policy = world.buffers.drop_policy
    if drop_policy == NEWEST:
        return -copy.received
    if drop_policy == OLDEST:
        return copy.received
    if drop_policy == MOST_FORWARDED:
        return -1.0 * copy.hops
    return uniform(world.link_layer.streams, copy.holder)


@kernel
def evict_copies(world: World, evictions: Evictions) -> None:
    """Drop the listed copies of each buffer, the lowest priority first, until the rest fit."""
    buffers, copies, sorter, row = world.buffers, world.copies, world.copies.sorter, 0
    for position in range(buffers.overflow_count):
        node = buffers.overflowing[position]
        while row < evictions.count and copies.records[evictions.records[row].copy].holder == node:
            push_item(sorter, 0, evictions.records[row].priority, 0.0, row)
            row += 1
        while is_overfull(world, node) and not is_queue_empty(sorter, 0):
            drop_copy(world, evictions.records[pop_item(sorter, 0)].copy, DROPPED_BUFFER, buffers.overflow_time[node])
        sorter.end[0], buffers.incoming_bytes[node] = 0, NO_INDEX
        buffers.peak_queue = max(buffers.peak_queue, copies.queue[node])
    buffers.overflow_count, evictions.count, evictions.is_listed = 0, 0, False


@kernel
def expire_copies(world: World, packets: Packets) -> None:
    """Drop the copies whose deadline is the end of this step or earlier."""
    copies, packets.earliest_deadline = world.copies, math.inf
    for position in range(copies.allocated):
        copy = copies.records[copies.order[position]]
        if copy.tokens > 0 and copy.deadline <= world.time + 1:
            drop_copy(world, copies.order[position], DROPPED_EXPIRED, max(copy.deadline, copy.received))
        elif copy.tokens > 0:
            packets.earliest_deadline = min(packets.earliest_deadline, copy.deadline)
