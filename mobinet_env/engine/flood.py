"""The Oracle's flood, free of queues: one table says which nodes a packet could have reached, and in how few hops."""

import math
from typing import Any

from mobinet_env.compiled.kernel import kernel, routine
from mobinet_env.constants import NO_INDEX
from mobinet_env.engine.buffers import remove_copy
from mobinet_env.engine.gossip import spread
from mobinet_env.engine.packets import MAX_FLOOD_HOPS, record_delivery
from mobinet_env.engine.state import World
from mobinet_env.engine.state.packets import Packets
from mobinet_env.engine.timed_link import TIME_TOLERANCE


@kernel
def flood_slotted(world: World, packets: Packets) -> None:
    """Every packet crosses every link."""
    copies = world.copies
    if copies.live and world.links.linked_count:
        spread(world, packets.reach, packets.reach_before, 1, 0)
        for position in range(copies.allocated):
            _deliver_if_reached(world, copies.order[position], world.time + 1.0)


@kernel
def flood_timed(world: World, packets: Packets) -> None:
    """Every packet crosses every contact that lasts long enough for it, as if it were alone in the network."""
    chunk, copies = world.chunk, world.copies
    for position in range(copies.allocated if chunk.active_count else 0):
        copy, arrival = copies.records[copies.order[position]], math.inf
        for index in range(chunk.active_count if copy.tokens > 0 else 0):
            contact = chunk.contacts[chunk.active[index]]
            arrival = min(arrival, _cross_contact(world, copy, contact, contact.a, contact.b, arrival))
            arrival = min(arrival, _cross_contact(world, copy, contact, contact.b, contact.a, arrival))
        _deliver_if_reached(world, copies.order[position], arrival)


@routine
def _cross_contact(world: World, copy: Any, contact: Any, sender: int, receiver: int, best_arrival: float) -> float:
    """Finish the transfer if it ends in this step. Returns its end if that is a delivery, else infinity."""
    reach, ready_time, slot, step_end = world.packets.reach, world.packets.ready_time, copy.packet, world.time + 1.0
    if not reach[sender, slot] or ready_time[sender, slot] >= step_end:
        return math.inf
    if reach[receiver, slot] and ready_time[receiver, slot] < step_end:
        return math.inf
    limit = min(contact.down, copy.deadline, step_end)
    end = max(contact.up, ready_time[sender, slot]) + copy.size / contact.rate
    if end >= limit + TIME_TOLERANCE:
        return math.inf
    end, hops_left = min(end, limit), max(1, reach[sender, slot] - 1)  # Ignoring `ttl` keeps this a bound.
    is_delivery = receiver == copy.destination
    if is_delivery and end != best_arrival:
        reach[receiver, slot] = hops_left if end < best_arrival else reach[receiver, slot]
    else:
        reach[receiver, slot] = max(reach[receiver, slot], hops_left)
    ready_time[receiver, slot] = step_end
    return end if is_delivery else math.inf


@routine
def _deliver_if_reached(world: World, index: int, time: float) -> None:
    """Only the hops of the best path count as transmissions."""
    copy = world.copies.records[index]
    hops_left = world.packets.reach[copy.destination, copy.packet]
    if hops_left > 0 and copy.tokens > 0:
        hops = min(world.settings.ttl, MAX_FLOOD_HOPS) + 1 - hops_left
        world.packets.records[copy.packet].transmissions, copy.hops = hops, hops - 1
        world.counters.completed += hops
        record_delivery(world, copy, NO_INDEX, time)
        remove_copy(world, index)
