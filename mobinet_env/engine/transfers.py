"""The rules of one transmission, on every kind of link: it starts, and then it is aborted or it completes.

`slotted_link` and `timed_link` decide only when each of these happens.
"""

from typing import Any

import numpy as np

from mobinet_env.compiled.kernel import routine
from mobinet_env.compiled.random import uniform
from mobinet_env.constants import (
    CAUSE_DUPLICATE,
    CAUSE_LOSS,
    DELIVERED,
    DROPPED_BUFFER,
    DROPPED_LINK,
    DROPPED_TTL,
    EVENT_ABORTED,
    EVENT_DROPPED,
    EVENT_SENT,
    EVENT_STARTED,
    IN_FLIGHT,
    NO_INDEX,
    VISITED_LENGTH,
)
from mobinet_env.engine.bitsets import get_bit, set_bit
from mobinet_env.engine.buffers import admit_copy, find_copy, record_drop, remove_copy
from mobinet_env.engine.copies import allocate_copy
from mobinet_env.engine.energy import drain_battery
from mobinet_env.engine.event_log import log_event
from mobinet_env.engine.misbehaviour import draw_relay_drop
from mobinet_env.engine.packets import record_delivery
from mobinet_env.engine.sends import count_remaining_tokens
from mobinet_env.engine.signal import link_quality, send_control, send_cost
from mobinet_env.engine.state import World
from mobinet_env.engine.state.radio import RECEIVING, SENDING

ACKNOWLEDGEMENT_BYTES = 14


@routine
def pay_for_attempt(world: World, send: Any) -> bool:
    """Drain both batteries. Returns false, and drains nothing, if the sender's is empty."""
    if world.energy.battery:
        if world.energy.charge[send.sender] <= 0:
            return False
        send.energy += drain_battery(world, send.sender, SENDING, send_cost(world, send.sender, send.receiver))
        send.energy += drain_battery(world, send.receiver, RECEIVING, world.energy.receive_energy)
    return True


@routine
def start_transfer(world: World, send: Any, time: float) -> None:
    copy = world.copies.records[send.copy]
    send.attempts += 1
    world.packets.records[copy.packet].transmissions += 1
    log_event(world, EVENT_STARTED, time, copy, send.sender, send.receiver, 0)


@routine
def abort_transfer(world: World, send: Any, cause: int, time: float) -> None:
    world.counters.aborted += 1
    log_event(world, EVENT_ABORTED, time, world.copies.records[send.copy], send.sender, send.receiver, cause)


@routine
def draw_outcome(world: World, send: Any, time: float) -> None:
    """Acknowledge an attempt whose last byte was sent, or abort it as lost. The last retry sets `send.fate`."""
    link_layer, copy = world.link_layer, world.copies.records[send.copy]
    quality = link_quality(world, send.sender, send.receiver)
    if quality == 1 or uniform(link_layer.streams, send.sender) < quality:
        send.acknowledged, copy.failures = 1, 0
        if link_layer.link_loss:
            send_control(world, send.receiver, ACKNOWLEDGEMENT_BYTES)
        return
    abort_transfer(world, send, CAUSE_LOSS, time)
    if copy.failures < link_layer.retries:
        copy.failures += 1
    else:
        send.fate, copy.failures = DROPPED_LINK, 0


@routine
def settle_sender(world: World, send: Any, time: float) -> None:
    """Take the tokens of a send from the sender's copy, unless it keeps them because they did not get across."""
    copy = world.copies.records[send.copy]
    if not send.acknowledged and (copy.retained or world.link_layer.keep_failed or send.fate == IN_FLIGHT):
        send.fate, send.result = IN_FLIGHT, send.copy
        return
    copy.offered -= send.tokens
    copy.tokens = count_remaining_tokens(copy)
    if copy.tokens == 0:
        remove_copy(world, send.copy)
    if send.acknowledged:
        world.counters.completed += 1
        log_event(world, EVENT_SENT, time, copy, send.sender, send.receiver, 0)
    elif copy.tokens == 0:
        log_event(world, EVENT_DROPPED, time, copy, send.sender, NO_INDEX, DROPPED_LINK)


@routine
def complete_transfer(world: World, send: Any, time: float) -> None:
    """After `settle_sender`: the receiver takes delivery of the copy, stores it or drops it."""
    copy = world.copies.records[send.copy]
    if send.acknowledged and send.receiver == send.destination:
        send.fate = DELIVERED
        record_delivery(world, copy, send.sender, time)
        if world.settings.multi_copy and not world.link_layer.keep_delivered:
            set_bit(world.packets.holds, send.sender, copy.packet, True)  # So that it accepts no further copy.
        return
    if send.acknowledged:
        send.fate = _relay_copy(world, send, time)
        if send.fate != IN_FLIGHT:
            log_event(world, EVENT_DROPPED, time, copy, send.receiver, NO_INDEX, send.fate)
    if send.fate != IN_FLIGHT:
        record_drop(world, copy.packet, send.fate)


@routine
def _relay_copy(world: World, send: Any, time: float) -> int:
    """Returns the cause if the receiver drops the copy, else `IN_FLIGHT`."""
    copies, packets, sent = world.copies, world.packets, world.copies.records[send.copy]
    if world.misbehaviour.is_enabled:
        cause = draw_relay_drop(world, send.receiver, sent.packet)
        if cause != IN_FLIGHT:
            return cause
    if sent.hops + 1 >= world.settings.ttl:
        return DROPPED_TTL
    index = send.copy
    if world.settings.multi_copy:
        if get_bit(packets.holds, send.receiver, sent.packet):
            log_event(world, EVENT_DROPPED, time, sent, send.receiver, NO_INDEX, CAUSE_DUPLICATE)
            _merge_tokens(world, send)
            return IN_FLIGHT
        packets.has_obsolete_copy |= get_bit(packets.news, send.receiver, sent.packet)
        index = allocate_copy(world, sent.packet)
        for column in range(copies.header.shape[1]):
            copies.header[index, column] = copies.header[send.copy, column]
    if not admit_copy(world, index, send.receiver, send.tokens, time):
        return DROPPED_BUFFER
    copy = copies.records[index]
    for age in range(VISITED_LENGTH - 1, 0, -1):
        copy.visited[age] = sent.visited[age - 1]
    copy.visited[0], copy.hops, copy.arrived, send.result = send.receiver, sent.hops + 1, world.time + 1, index
    return IN_FLIGHT


@routine
def _merge_tokens(world: World, send: Any) -> None:
    """Add the tokens of a send to the copy that the receiver has already."""
    send.result = find_copy(world, send.receiver, world.copies.records[send.copy].packet)
    if send.result != NO_INDEX:
        held = world.copies.records[send.result]
        tokens = min(np.int64(held.tokens) + send.tokens, max(world.settings.tokens, held.tokens))
        held.offered += tokens - held.tokens
        held.tokens = tokens
