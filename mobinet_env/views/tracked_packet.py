"""A packet under an agent's control: its record, and its reward in each second."""

from typing import Any

import numpy as np

from mobinet_env.compiled.kernel import routine
from mobinet_env.compiled.struct import Struct
from mobinet_env.constants import DELIVERED, IN_FLIGHT, NO_INDEX
from mobinet_env.engine.packets import find_new_copy
from mobinet_env.engine.state import World
from mobinet_env.views.actions import NO_NODE

DROPPED_AT_SOURCE = -1  # A provisional `fate`. Python looks up the cause in the finished packets' records.

TRACKED_PACKET = np.dtype(
    [
        # The result of the latest step. `step_results` unpacks the fields up to `sending` in this order.
        ("reward", np.float64),
        ("terminated", np.bool_),
        ("truncated", np.bool_),
        ("elapsed", np.int64),  # s
        ("discount", np.float64),
        ("discounted_reward", np.float64),
        ("omitted", np.int64),  # Neighbours that did not fit in the observation.
        ("age", np.int64),  # s
        ("exact_age", np.float64),  # s, with fractions under a link rate.
        ("forwards", np.int64),
        ("fate", np.int64),
        ("stage", np.int64),
        ("packet", np.int64),  # The packet's id.
        ("holder", np.int64),  # The node that took the action.
        ("receiver", np.int64),  # The node that the action sent the packet to, or `NO_NODE`.
        ("next_holder", np.int64),  # The node whose observation the step returns.
        ("destination", np.int64),
        ("sending", np.bool_),  # A transfer of the packet is in progress, under a link rate.
        ("time", np.int64),  # s, at the start of the step.
        ("transmissions", np.int64),
        ("bytes", np.int64),
        ("energy", np.float64),
        # The tracker's state.
        ("copy", np.int64),  # Index into `Copies.records`.
        ("slot", np.int64),  # Index into `Packets.records`.
        ("start_time", np.int64),  # s, of the first observation.
        ("total_transmissions", np.int64),
        ("decision", np.int64),  # The decision that the observation shows, or `NO_INDEX`.
        ("next_decision", np.int64),  # Where the search for its next decision in this second starts.
        ("row_count", np.int64),  # Rows in use in the observation.
        ("has_acted", np.bool_),  # The latest step took an action for it.
        ("has_new_observation", np.bool_),  # Cleared when Python has computed its feature functions.
    ],
    align=True,
)


class RewardRates(Struct):
    """The numbers of `Rewards`, for kernels."""

    stay: float
    transmit: float
    delivery: float
    drop: float
    gamma: float
    sums_sends: bool  # Whether a reward function needs `bytes` and `energy`.


@routine
def is_live(packet: Any) -> bool:
    return not (packet.terminated or packet.truncated)


@routine
def start_tracking(world: World, packet: Any, packet_id: int) -> None:
    """Initialise the record for a packet that was created in this second, and may have been dropped already."""
    packet.packet, packet.copy, packet.decision = packet_id, find_new_copy(world, packet_id), NO_INDEX
    packet.exact_age, packet.start_time, packet.total_transmissions, packet.sending = 0, world.time, 0, False
    packet.fate, packet.terminated, packet.truncated, packet.has_new_observation = IN_FLIGHT, False, False, False
    packet.age, packet.forwards, packet.omitted, packet.row_count = 0, 0, 0, 0
    packet.next_holder, packet.destination = NO_NODE, NO_NODE
    if packet.copy != NO_INDEX:
        copy = world.copies.records[packet.copy]
        packet.slot, packet.next_holder, packet.destination = copy.packet, copy.holder, copy.destination
    start_step(world, packet, False)


@routine
def start_step(world: World, packet: Any, has_acted: bool) -> None:
    """Clear the sums over a step's seconds."""
    packet.reward, packet.discounted_reward, packet.discount, packet.elapsed = 0.0, 0.0, 1.0, 0
    packet.transmissions, packet.bytes, packet.energy, packet.has_acted = 0, 0, 0.0, has_acted
    packet.time, packet.holder, packet.receiver = world.time, packet.next_holder, NO_NODE


@routine
def record_second(world: World, rates: RewardRates, packet: Any) -> None:
    """Add the second that has just ended to the step. Call it before new packets reuse the freed slots."""
    if packet.copy == NO_INDEX:
        packet.fate, reward = DROPPED_AT_SOURCE, rates.drop
    else:
        reward = _update_from_engine(world, rates, packet)
    packet.terminated, packet.decision, packet.omitted = packet.fate != IN_FLIGHT, NO_INDEX, 0
    packet.elapsed += 1
    packet.reward += reward
    packet.discounted_reward += packet.discount * reward
    packet.discount *= rates.gamma


@routine
def _update_from_engine(world: World, rates: RewardRates, packet: Any) -> float:
    """Copy the packet's state from the engine, and return the second's reward."""
    record, copy = world.packets.records[packet.slot], world.copies.records[packet.copy]
    transmissions, packet.total_transmissions = record.transmissions - packet.total_transmissions, record.transmissions
    packet.transmissions += transmissions
    if rates.sums_sends and (transmissions or world.settings.is_timed):
        _sum_sends(world, packet)
    packet.exact_age = (record.delivered if record.fate == DELIVERED else world.time) - record.created
    packet.age, packet.sending = packet.exact_age, False
    if record.fate == DELIVERED:
        packet.fate, packet.forwards, packet.next_holder = DELIVERED, record.forwards, packet.destination
        if packet.receiver == NO_NODE:
            packet.receiver = packet.destination
        return rates.delivery
    if record.copies > 0 and (copy.id != packet.packet or copy.tokens == 0):
        _select_live_copy(world, packet)
        copy = world.copies.records[packet.copy]
    packet.forwards, packet.next_holder = copy.hops, copy.holder
    if record.copies == 0:
        packet.fate = record.fate
        return rates.drop
    packet.sending = copy.is_sending
    return rates.stay + transmissions * (rates.transmit - rates.stay)


@routine
def _sum_sends(world: World, packet: Any) -> None:
    """Add the bytes and the energy of the packet's transfers that ended in the last second."""
    for index in range(world.sends.count):
        send = world.sends.records[index]
        if send.id == packet.packet and send.attempts:
            packet.bytes += (send.attempts - 1) * send.size + send.sent_bytes
            packet.energy += send.energy


@routine
def _select_live_copy(world: World, packet: Any) -> None:
    """Point `packet.copy` at the newest copy that is in a buffer."""
    copies = world.copies
    for position in range(copies.allocated - 1, -1, -1):
        copy = copies.records[copies.order[position]]
        if copy.id == packet.packet and copy.tokens > 0:
            packet.copy = copies.order[position]
            return
