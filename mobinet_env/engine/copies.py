"""Allocating copy records, and keeping them in order of packet id."""

from mobinet_env.compiled.arrays import Ints
from mobinet_env.compiled.kernel import routine
from mobinet_env.engine.priority_queue import pop_item, push_item
from mobinet_env.engine.state import World
from mobinet_env.engine.state.packets import Copies


@routine
def allocate_copy(world: World, slot: int) -> int:
    """Return the index of a new copy of the packet in `slot`. It is in no buffer, and has no holder yet."""
    copies, packet = world.copies, world.packets.records[slot]
    index = copies.order[copies.allocated] = copies.free[copies.allocated]
    copy = copies.records[index]
    copy.id, copy.packet, copy.destination = packet.id, slot, packet.destination
    copy.size, copy.deadline, copy.serial, copy.tokens = packet.size, packet.deadline, copies.next_serial, 0
    copy.is_sending = copy.is_listed_as_removed = copy.is_released = False
    copies.allocated += 1
    copies.next_serial += 1
    packet.copies += 1
    return index


@routine
def list_removed_copy(copies: Copies, index: int) -> None:
    """Have the copy released at the end of the step, unless it is in a buffer by then."""
    if not copies.records[index].is_listed_as_removed:
        copies.records[index].is_listed_as_removed = True
        copies.removed[copies.removed_count] = index
        copies.removed_count += 1


@routine
def sort_copies(copies: Copies, indices: Ints) -> None:
    """Sort copy indices in place, by packet id and then by allocation."""
    count, keys = len(indices), copies.sort_keys
    if count > keys.shape[1]:
        for index in indices:
            push_item(copies.sorter, 0, copies.records[index].id, copies.records[index].serial, index)
        for position in range(count):
            indices[position] = pop_item(copies.sorter, 0)
        return
    for position in range(count):
        copy = copies.records[indices[position]]
        keys[0, position], keys[1, position], keys[2, position] = copy.id, copy.serial, indices[position]
    for position in range(count):  # Counting the lesser keys has no branch, and is vectorised.
        packet_id, serial, rank = keys[0, position], keys[1, position], 0
        for other in range(count):
            rank += keys[0, other] < packet_id + (keys[1, other] < serial)
        indices[rank] = keys[2, position]


@routine
def compact_order(copies: Copies) -> None:
    """Sort `order` by packet id and then by allocation, and free the indices of released copies."""
    records, order, total = copies.records, copies.order, copies.allocated
    is_tail_sorted = True
    for position in range(copies.sorted_count + 1, total):
        is_tail_sorted &= records[order[position - 1]].id <= records[order[position]].id
    if not is_tail_sorted:
        sort_copies(copies, order[copies.sorted_count : total])
    old, new, count = 0, copies.sorted_count, 0
    while old < copies.sorted_count or new < total:
        if new == total or (old < copies.sorted_count and records[order[old]].id <= records[order[new]].id):
            index, old = order[old], old + 1
        else:
            index, new = order[new], new + 1
        if records[index].is_released:
            copies.allocated -= 1
            copies.free[copies.allocated] = index
        else:
            copies.selected[count] = index
            count += 1
    for position in range(count):
        order[position] = copies.selected[position]
    copies.sorted_count = count
