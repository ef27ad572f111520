"""The life cycle of packets: creation, delivery and release."""

import math
from typing import Any

from mobinet_env.compiled.kernel import routine
from mobinet_env.constants import (
    DELIVERED,
    DROPPED_BUFFER,
    EVENT_CREATED,
    EVENT_DELIVERED,
    EVENT_DROPPED,
    IN_FLIGHT,
    NO_INDEX,
    VISITED_LENGTH,
)
from mobinet_env.engine.bitsets import get_bit, set_bit
from mobinet_env.engine.buffers import admit_copy
from mobinet_env.engine.copies import allocate_copy
from mobinet_env.engine.event_log import log_event
from mobinet_env.engine.state import World

MAX_FLOOD_HOPS = 32_000  # The most that `Packets.reach` can count.


@routine
def has_packet(world: World, node: int, slot: int) -> bool:
    """Return whether the node's summary vector lists the packet: it holds a copy, or knows of the delivery."""
    return get_bit(world.packets.holds, node, slot) or get_bit(world.packets.news, node, slot)


@routine
def find_new_copy(world: World, packet_id: int) -> int:
    """Return the index of the copy of a packet that was created in this step, or -1 if it was dropped at once."""
    copies = world.copies
    for position in range(copies.allocated - 1, -1, -1):
        copy = copies.records[copies.order[position]]
        if copy.id <= packet_id:
            return copies.order[position] if copy.id == packet_id and copy.tokens > 0 else NO_INDEX
    return NO_INDEX


@routine
def create_packets(world: World) -> bool:
    """Create this step's packets. Returns false, with nothing changed, if an array must grow first."""
    chunk, packets, copies = world.chunk, world.packets, world.copies
    end = chunk.next_message
    while end < len(chunk.messages) and chunk.messages[end].time < world.time + 1:
        end += 1
    packets.required_capacity = packets.live + end - chunk.next_message
    copies.required_capacity = copies.allocated + end - chunk.next_message
    if packets.required_capacity > len(packets.records) or copies.required_capacity > len(copies.records):
        return False
    if packets.finished_count + packets.required_capacity > len(packets.finished):
        return False
    for index in range(chunk.next_message, end):
        _create_packet(world, chunk.messages[index])
    chunk.next_message = end
    return True


@routine
def _create_packet(world: World, message: Any) -> None:
    packets, copies, settings, source = world.packets, world.copies, world.settings, message.source
    slot = packets.free[packets.live]
    packet = packets.records[slot]
    packet.id, packet.created, packet.size = packets.created, message.time, message.size
    packet.source, packet.destination = source, message.destination
    packet.delivered, packet.forwards, packet.transmissions, packet.copies, packet.fate = -1, 0, 0, 0, IN_FLIGHT
    packet.deadline = message.time + settings.ttl_seconds[source]
    if settings.deadline_resolution and packet.deadline < math.inf:
        packet.deadline -= packet.deadline % settings.deadline_resolution
    packets.earliest_deadline = min(packets.earliest_deadline, packet.deadline)
    packets.live += 1
    packets.created += 1

    copies.sorted_count += copies.sorted_count == copies.allocated
    index = allocate_copy(world, slot)
    copy = copies.records[index]
    copy.holder, copy.hops, copy.arrived, copy.received = source, 0, world.time, message.time
    for age in range(VISITED_LENGTH):
        copy.visited[age] = source if age == 0 else NO_INDEX
    for column in range(copies.header.shape[1]):
        copies.header[index, column] = 0
    log_event(world, EVENT_CREATED, message.time, copy, source, message.destination, 0)
    if not admit_copy(world, index, source, settings.tokens, message.time):
        log_event(world, EVENT_DROPPED, message.time, copy, source, NO_INDEX, DROPPED_BUFFER)
        packet.fate = DROPPED_BUFFER
    if settings.floods:
        for node in range(world.nodes):
            packets.reach[node, slot] = 0
        packets.reach[source, slot] = min(settings.ttl, MAX_FLOOD_HOPS) + 1
        if settings.is_timed:
            packets.ready_time[source, slot] = message.time


@routine
def record_delivery(world: World, copy: Any, sender: int, time: float) -> None:
    """`copy` has made one more hop, to its destination."""
    packet = world.packets.records[copy.packet]
    if packet.fate != DELIVERED:
        packet.fate, packet.delivered, packet.forwards = DELIVERED, time, copy.hops + 1
        world.packets.delivered_count += 1
        log_event(world, EVENT_DELIVERED, time, copy, packet.destination, sender, 0)
    elif packet.delivered == time and copy.hops + 1 < packet.forwards:
        packet.forwards = copy.hops + 1
        for row in range(world.events.count - 1, -1, -1):  # Of simultaneous arrivals, the log names the shortest.
            event = world.events.records[row]
            if event.event == EVENT_DELIVERED and event.packet == packet.id:
                event.hops, event.peer = packet.forwards, sender
                break
    if world.settings.multi_copy:
        set_bit(world.packets.news, packet.destination, copy.packet, True)


@routine
def release_copies(world: World) -> None:
    """Release the copies that left a buffer in this step and entered none, and the packets with no copy left."""
    copies, packets = world.copies, world.packets
    for position in range(copies.removed_count):
        copy = copies.records[copies.removed[position]]
        copy.is_listed_as_removed, copy.is_released = False, copy.tokens == 0
        if copy.is_released:
            packets.records[copy.packet].copies -= 1
            if packets.records[copy.packet].copies == 0:
                _release_packet(world, copy.packet)
    copies.removed_count = 0


@routine
def _release_packet(world: World, slot: int) -> None:
    packets = world.packets
    packets.finished[packets.finished_count] = packets.records[slot]
    packets.finished_count += 1
    packets.delivered_count -= packets.records[slot].fate == DELIVERED
    packets.live -= 1
    packets.free[packets.live] = slot
    for node in range(len(packets.holds)):
        set_bit(packets.holds, node, slot, False)
        set_bit(packets.news, node, slot, False)
