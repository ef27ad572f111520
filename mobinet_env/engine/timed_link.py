"""Links with a rate: a transfer lasts size / rate, and a node sends or receives one at a time.

The policy's choices of step t are intentions. They are carried out from event to event within [t, t + 1]: whenever
nodes become idle or a contact begins, the sends that can start do so in order of priority.
"""

from typing import Any

import numpy as np

from mobinet_env.compiled.kernel import kernel, routine
from mobinet_env.compiled.random import mix_bits
from mobinet_env.constants import CAUSE_LINK_DOWN, DROPPED_BATTERY, DROPPED_EXPIRED, IN_FLIGHT, NO_INDEX
from mobinet_env.engine.buffers import has_room, request_eviction
from mobinet_env.engine.control_traffic import attribute_control_bytes, occupy_radios
from mobinet_env.engine.links import find_link
from mobinet_env.engine.packets import has_packet
from mobinet_env.engine.priority_queue import is_queue_empty, partition_queues, peek_entry, pop_item, push_item
from mobinet_env.engine.sends import enqueue_send
from mobinet_env.engine.state import World
from mobinet_env.engine.state.radio import Transfers
from mobinet_env.engine.step_contacts import find_contact, index_contacts
from mobinet_env.engine.transfers import (
    abort_transfer,
    complete_transfer,
    draw_outcome,
    pay_for_attempt,
    settle_sender,
    start_transfer,
)

TIME_TOLERANCE = 1e-6  # s. A transfer that ends this near a whole second, or its contact's end, ends there.
_TRANSFER_ENDS, _PACKET_CREATED, _NODE_WAKES = 0.0, 1.0, 2.0  # Kinds of timer, in the order of simultaneous ones.


@kernel
def resume_transfers(world: World, transfers: Transfers) -> None:
    """At the start of a step: look up when each transfer's contact ends, and abort it if that is now."""
    index_contacts(world)
    for node in range(world.nodes if transfers.active_count else 0):
        radio = transfers.radios[node]
        if radio.is_sender:
            contact = find_contact(world, node, radio.peer, 1.0 * world.time, radio.radio)
            if contact == NO_INDEX:
                _interrupt_transfer(world, node, CAUSE_LINK_DOWN, 1.0 * world.time)
            else:
                abort_time = min(world.chunk.contacts[contact].down, transfers.current[node].deadline)
                radio.abort_time = transfers.radios[radio.peer].abort_time = abort_time


@kernel
def run_transfers(world: World, transfers: Transfers) -> None:
    """Process the step's events. Returns early, with `is_running` set, when a buffer must evict."""
    if not transfers.is_running:
        _prepare_step(world)
    transfers.is_running = True
    while not world.buffers.overflow_count:
        if not is_queue_empty(transfers.offers, 0):
            _take_offer(world, world.sends.records[pop_item(transfers.offers, 0)])
        elif not is_queue_empty(transfers.timers, 0):
            transfers.now = peek_entry(transfers.timers, 0).key
            while not is_queue_empty(transfers.timers, 0) and peek_entry(transfers.timers, 0).key == transfers.now:
                kind = peek_entry(transfers.timers, 0).tie_key
                _fire_timer(world, kind, pop_item(transfers.timers, 0))
        else:
            transfers.is_running = False
            return


@kernel
def publish_results(world: World, transfers: Transfers) -> None:
    """At the end of a step: abort the transfers of dead nodes, and list all that ended in `world.sends`."""
    for node in range(world.nodes if world.energy.deaths else 0):
        radio = transfers.radios[node]
        if radio.is_sender and (world.energy.dead[node] or world.energy.dead[radio.peer]):
            _interrupt_transfer(world, node, DROPPED_BATTERY, world.time + 1.0)
    for index in range(transfers.result_count):
        world.sends.records[index] = transfers.results[index]
    world.sends.count, transfers.result_count = transfers.result_count, 0


@routine
def _prepare_step(world: World) -> None:
    transfers, links, chunk = world.transfers, world.links, world.chunk
    transfers.now = world.time
    has_control = world.counters.control_bytes > 0 or world.control.beacon_bytes > 0
    if has_control and (world.energy.battery or not world.link_layer.free_control):
        attribute_control_bytes(world)
        if not world.link_layer.free_control:
            occupy_radios(world)
    for position in range(links.linked_count):
        node = links.linked[position]
        if transfers.radios[node].is_sender:
            _schedule_end(world, node)
        if transfers.radios[node].idle_time > world.time:
            _wake_node(world, node, transfers.radios[node].idle_time)
    if world.sends.count:
        _queue_sends(world)
        for position in range(chunk.active_count):
            contact = chunk.contacts[chunk.active[position]]
            if contact.up > world.time:
                _wake_node(world, contact.a, contact.up)


@routine
def _queue_sends(world: World) -> None:
    sends, queues, link_count = world.sends, world.link_layer.queues, world.links.start[world.nodes]
    for link in range(link_count):
        queues.end[link] = 0
    for index in range(sends.count):
        send = sends.records[index]
        send.link, send.is_duplicate = find_link(world.links, send.sender, send.receiver), _is_known(world, send)
        queues.end[send.link] += 1
    partition_queues(queues, link_count)
    for index in range(sends.count):
        received = world.copies.records[sends.records[index].copy].received
        if received > world.time:
            push_item(world.transfers.timers, 0, received, _PACKET_CREATED, index)
        else:
            enqueue_send(world, sends.records[index].link, index)
    for link in range(link_count):
        _offer_link(world, link)


@routine
def _fire_timer(world: World, kind: float, item: int) -> None:
    """`item` is a send's index for `_PACKET_CREATED`, and a node otherwise."""
    if kind == _PACKET_CREATED:
        enqueue_send(world, world.sends.records[item].link, item)
        _wake_node(world, world.sends.records[item].sender, world.transfers.now)
    elif kind == _TRANSFER_ENDS:
        _wake_node(world, item, world.transfers.now)
        _wake_node(world, world.transfers.radios[item].peer, world.transfers.now)
        _end_transfer(world, item)
    else:
        links = world.links
        for link in range(links.start[item], links.start[item + 1]):
            _offer_link(world, link)
            _offer_link(world, find_link(links, links.neighbour[link], item))


@routine
def _wake_node(world: World, node: int, time: float) -> None:
    """Offer the node's links at `time`, after the other events of that instant."""
    if world.sends.count and time < world.time + 1:
        push_item(world.transfers.timers, 0, time, _NODE_WAKES, node)


@routine
def _offer_link(world: World, link: int) -> None:
    """Let the link's first send compete for its two nodes."""
    transfers, queues = world.transfers, world.link_layer.queues
    if not transfers.is_offered[link] and not is_queue_empty(queues, link):
        entry, transfers.is_offered[link] = peek_entry(queues, link), True
        send, key, tie_key = world.sends.records[entry.item], entry.key, entry.tie_key
        if world.link_layer.favours_last_sender:
            key, tie_key = _rank_sender(world, send), key
        push_item(transfers.offers, 0, key, tie_key, entry.item)


@routine
def _rank_sender(world: World, send: Any) -> float:
    """Deliveries come first, then the nodes that sent within the last second, then the others in a random order."""
    if send.receiver == send.destination:
        return -2.0
    idle_seconds = world.transfers.now - world.transfers.radios[send.sender].sent_time
    if idle_seconds < 1:
        return idle_seconds - 1
    return float(mix_bits(np.uint64(~world.order_key + (world.time << 20) + send.sender)) >> np.uint64(11))


@routine
def _take_offer(world: World, send: Any) -> None:
    """Start the send if both nodes are idle and linked now. If it has become pointless, offer the link's next."""
    transfers, now = world.transfers, world.transfers.now
    transfers.is_offered[send.link] = False
    if not (_is_idle(transfers, send.sender) and _is_idle(transfers, send.receiver)) or _must_yield(world, send):
        return
    contact = find_contact(world, send.sender, send.receiver, now, NO_INDEX)
    if contact != NO_INDEX:
        pop_item(world.link_layer.queues, send.link)
        is_useful = world.copies.records[send.copy].tokens > 0 and (send.is_duplicate or not _is_known(world, send))
        transfers.current[send.sender] = send
        if not (is_useful and _start_attempt(world, send.sender, contact)):
            _offer_link(world, send.link)


@routine
def _must_yield(world: World, send: Any) -> bool:
    """Under "last-sender", a node that evicted copies for a peer relays nothing to it until the peer's next decision.

    The peer may have the evicted packets, and so may not have finished its turn.
    """
    radio = world.transfers.radios[send.sender]
    has_evicted = radio.eviction_step == world.time and radio.eviction_peer == send.receiver
    return world.link_layer.favours_last_sender and has_evicted and send.receiver != send.destination


@routine
def _is_idle(transfers: Transfers, node: int) -> bool:
    return transfers.radios[node].peer == NO_INDEX and transfers.radios[node].idle_time <= transfers.now


@routine
def _is_known(world: World, send: Any) -> bool:
    return world.settings.multi_copy and has_packet(world, send.receiver, world.copies.records[send.copy].packet)


@routine
def _start_attempt(world: World, sender: int, contact_index: int) -> bool:
    """Start `current[sender]` now. Returns false if its deadline, `send_limit`, a buffer or a battery forbids it."""
    transfers, link_layer, now = world.transfers, world.link_layer, world.transfers.now
    send, contact, own = transfers.current[sender], world.chunk.contacts[contact_index], transfers.radios[sender]
    if own.counted_step != world.time:
        own.counted_step, own.attempt_count = world.time, 0
    if now >= send.deadline or 0 < link_layer.send_limit <= own.attempt_count:
        return False
    if world.energy.battery and world.energy.charge[sender] <= 0:
        return False
    needs_room = link_layer.makes_room_at_start and (world.buffers.evicts or send.receiver != send.destination)
    if needs_room and not has_room(world, send.receiver, send.size):
        if not request_eviction(world, send.receiver, send.size, now):
            return False
        world.buffers.incoming_bytes[send.receiver] = send.size
        if not send.is_refused:
            transfers.radios[send.receiver].eviction_step = world.time
            transfers.radios[send.receiver].eviction_peer = sender
    if send.is_refused:
        return False
    pay_for_attempt(world, send)
    start_transfer(world, send, now)
    transfers.active_count += not own.is_sender
    world.copies.records[send.copy].is_sending = own.is_sender = True
    own.attempt_count += 1
    own.peer, transfers.radios[send.receiver].peer = send.receiver, sender
    own.radio, own.rate = contact.radio, contact.rate
    seconds, resolution = send.size / contact.rate, link_layer.transfer_resolution
    if resolution:
        seconds = max(1.0, np.ceil(seconds / resolution - TIME_TOLERANCE)) * resolution
    for radio in (own, transfers.radios[send.receiver]):
        radio.end_time, radio.abort_time = now + seconds, min(contact.down, send.deadline)
    _schedule_end(world, sender)
    return True


@routine
def _schedule_end(world: World, sender: int) -> None:
    transfers, radio = world.transfers, world.transfers.radios[sender]
    if 0 < radio.end_time - radio.abort_time <= world.link_layer.transfer_resolution / 2:
        radio.end_time = radio.abort_time  # A simulator that samples contacts sees their end this late, on average.
    for boundary in (world.time + 1.0, radio.abort_time):
        if abs(radio.end_time - boundary) < TIME_TOLERANCE:
            radio.end_time = boundary
    if min(radio.end_time, radio.abort_time) <= world.time + 1:
        push_item(transfers.timers, 0, min(radio.end_time, radio.abort_time), _TRANSFER_ENDS, sender)


@routine
def _end_transfer(world: World, sender: int) -> None:
    """The sender's transfer is complete, lost or cut off now. A lost one is retried at once, if it can be."""
    transfers, now = world.transfers, world.transfers.now
    send, radio = transfers.current[sender], transfers.radios[sender]
    send.waited = world.time - world.copies.records[send.copy].arrived
    radio.sent_time = now
    if radio.end_time > radio.abort_time:
        _interrupt_transfer(world, sender, DROPPED_EXPIRED if now >= send.deadline else CAUSE_LINK_DOWN, now)
        return
    draw_outcome(world, send, now)
    if not send.acknowledged and send.fate == IN_FLIGHT and now < world.time + 1:
        contact = find_contact(world, sender, send.receiver, now, NO_INDEX)
        if contact != NO_INDEX and _start_attempt(world, sender, contact):
            return
    settle_sender(world, send, now)
    complete_transfer(world, send, now)
    _close_transfer(world, sender)


@routine
def _interrupt_transfer(world: World, sender: int, cause: int, time: float) -> None:
    """Nothing arrives, and the sender's copy stays as it is."""
    send, radio = world.transfers.current[sender], world.transfers.radios[sender]
    abort_transfer(world, send, cause, time)
    send.sent_bytes = max(0.0, send.size - (radio.end_time - time) * radio.rate)
    send.result = send.copy if world.copies.records[send.copy].tokens > 0 else NO_INDEX
    _close_transfer(world, sender)


@routine
def _close_transfer(world: World, sender: int) -> None:
    """Make both nodes idle, and record the result."""
    transfers = world.transfers
    send, radio = transfers.current[sender], transfers.radios[sender]
    transfers.radios[radio.peer].peer = NO_INDEX
    radio.peer, radio.is_sender, world.copies.records[send.copy].is_sending = NO_INDEX, False, False
    transfers.results[transfers.result_count] = send
    transfers.result_count += 1
    transfers.active_count -= 1
