"""What control traffic costs each node: bytes for its battery, and time on its links."""

import math

from mobinet_env.compiled.kernel import routine
from mobinet_env.constants import NO_INDEX
from mobinet_env.engine.links import degree
from mobinet_env.engine.state import World
from mobinet_env.engine.step_contacts import get_first_contact


@routine
def attribute_control_bytes(world: World) -> None:
    """Set `control.step_bytes`. Bytes that a policy counted without a sender are shared among the linked nodes."""
    control, links = world.control, world.links
    shared_bytes = world.counters.control_bytes - control.attributed_bytes
    for node in range(world.nodes):
        shared_bytes -= control.pending_bytes[node]
    linked_bytes = control.beacon_bytes + max(0.0, shared_bytes) / max(1, links.linked_count)
    control.attributed_bytes = world.counters.control_bytes
    for node in range(world.nodes):
        control.step_bytes[node] = control.pending_bytes[node] + linked_bytes * (degree(links, node) > 0)
        control.pending_bytes[node] = 0


@routine
def occupy_radios(world: World) -> None:
    """Each node is busy while it broadcasts its control bytes and hears its neighbours'. Transfers wait for that."""
    chunk, links, radios, step_bytes = world.chunk, world.links, world.transfers.radios, world.control.step_bytes
    for position in range(links.linked_count):
        node = links.linked[position]
        radio, airtime, lowest_rate, first_up = radios[node], 0.0, math.inf, math.inf
        for link in range(links.start[node], links.start[node + 1]):
            index, rate = get_first_contact(world, node, links.neighbour[link]), 0.0
            while index != NO_INDEX:
                rate, first_up = max(rate, chunk.contacts[index].rate), min(first_up, chunk.contacts[index].up)
                index = chunk.next_parallel[index]
            airtime, lowest_rate = airtime + step_bytes[links.neighbour[link]] / rate, min(lowest_rate, rate)
        radio.airtime = airtime + step_bytes[node] / lowest_rate
        has_backlog = radio.linked_step == world.time - 1 and first_up <= world.time
        start = max(1.0 * world.time, first_up, radio.idle_time if has_backlog else 0.0)
        radio.idle_time, radio.linked_step = start + radio.airtime, world.time
    for position in range(links.linked_count):
        radio = radios[links.linked[position]]
        if radio.peer != NO_INDEX:
            radio.end_time += max(radio.airtime, radios[radio.peer].airtime)
