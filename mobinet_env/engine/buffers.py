"""How a copy enters and leaves a node's buffer."""

from mobinet_env.compiled.kernel import routine
from mobinet_env.constants import DELIVERED, EVENT_DROPPED, NO_INDEX
from mobinet_env.engine.bitsets import set_bit
from mobinet_env.engine.copies import list_removed_copy
from mobinet_env.engine.event_log import log_event
from mobinet_env.engine.state import World


@routine
def has_room(world: World, node: int, size: int) -> bool:
    """Return whether one more copy of `size` bytes fits in the node's buffer."""
    buffers = world.buffers
    fits_bytes = buffers.used_bytes[node] + size <= buffers.byte_capacity[node]
    return fits_bytes & (world.copies.queue[node] < buffers.copy_capacity[node])


@routine
def is_overfull(world: World, node: int) -> bool:
    """Return whether the node must evict, counting a transfer for which it is making room."""
    buffers, incoming = world.buffers, world.buffers.incoming_bytes[node]
    exceeds_bytes = buffers.used_bytes[node] + max(0, incoming) > buffers.byte_capacity[node]
    return exceeds_bytes | (world.copies.queue[node] + (incoming >= 0) > buffers.copy_capacity[node])


@routine
def request_eviction(world: World, node: int, size: int, time: float) -> bool:
    """Have the loop make room for `size` more bytes. Returns false if this buffer cannot or may not."""
    buffers = world.buffers
    if not buffers.evicts or size > buffers.byte_capacity[node]:
        return False
    if not is_overfull(world, node):  # Otherwise it is listed already.
        buffers.overflowing[buffers.overflow_count] = node
        buffers.overflow_count += 1
    buffers.overflow_time[node] = time
    return True


@routine
def admit_copy(world: World, index: int, node: int, tokens: int, time: float) -> bool:
    """Put a copy into the node's buffer. Returns false if the buffer refuses it."""
    buffers, copies, copy = world.buffers, world.copies, world.copies.records[index]
    if has_room(world, node, copy.size):
        buffers.peak_queue = max(buffers.peak_queue, copies.queue[node] + 1)
    elif not request_eviction(world, node, copy.size, time):
        list_removed_copy(copies, index)
        return False
    copy.holder, copy.tokens, copy.received, copy.failures = node, tokens, time, 0
    copy.previous, copy.next = NO_INDEX, buffers.first_copy[node]
    if copy.next != NO_INDEX:
        copies.records[copy.next].previous = index
    buffers.first_copy[node] = index
    buffers.used_bytes[node] += copy.size
    copies.queue[node] += 1
    copies.live += 1
    if world.settings.multi_copy:
        set_bit(world.packets.holds, node, copy.packet, True)
    return True


@routine
def remove_copy(world: World, index: int) -> None:
    """Take a copy out of its holder's buffer. Its `next` stays valid, so a loop over the buffer may go on."""
    buffers, copies, copy = world.buffers, world.copies, world.copies.records[index]
    if copy.previous == NO_INDEX:
        buffers.first_copy[copy.holder] = copy.next
    else:
        copies.records[copy.previous].next = copy.next
    if copy.next != NO_INDEX:
        copies.records[copy.next].previous = copy.previous
    copy.tokens = 0
    buffers.used_bytes[copy.holder] -= copy.size
    copies.queue[copy.holder] -= 1
    copies.live -= 1
    list_removed_copy(copies, index)
    if world.settings.multi_copy:
        set_bit(world.packets.holds, copy.holder, copy.packet, False)


@routine
def drop_copy(world: World, index: int, cause: int, time: float) -> None:
    """Discard a copy that is in a buffer."""
    copy = world.copies.records[index]
    log_event(world, EVENT_DROPPED, time, copy, copy.holder, NO_INDEX, cause)
    remove_copy(world, index)
    record_drop(world, copy.packet, cause)


@routine
def record_drop(world: World, slot: int, cause: int) -> None:
    """If the dropped copy proves to be the packet's last, `cause` is its fate."""
    if world.packets.records[slot].fate != DELIVERED:
        world.packets.records[slot].fate = cause


@routine
def find_copy(world: World, node: int, slot: int) -> int:
    """Return the index of the node's copy of the packet in `slot`, or -1."""
    index = world.buffers.first_copy[node]
    while index != NO_INDEX and world.copies.records[index].packet != slot:
        index = world.copies.records[index].next
    return index
