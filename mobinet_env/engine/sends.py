"""From the policy's choices to the step's list of intended sends."""

from typing import Any

from mobinet_env.compiled.kernel import routine
from mobinet_env.compiled.random import uniform
from mobinet_env.constants import DELIVERED, DROPPED_POLICY, IN_FLIGHT, NO_INDEX
from mobinet_env.engine.buffers import drop_copy
from mobinet_env.engine.priority_queue import push_item
from mobinet_env.engine.state import World

_UNDECLARED_COPY = "a policy made a copy without declaring Needs(copies=...)"


@routine
def add_send(world: World, index: int, receiver: int, tokens: int) -> None:
    copy, send = world.copies.records[index], world.sends.records[world.sends.count]
    send.id, send.copy, send.sender, send.destination = copy.id, index, copy.holder, copy.destination
    send.size, send.deadline, send.hops, send.waited = copy.size, copy.deadline, copy.hops, world.time - copy.arrived
    send.receiver, send.tokens, send.priority = receiver, tokens, receiver == copy.destination
    send.result, send.fate, send.attempts, send.acknowledged = NO_INDEX, IN_FLIGHT, 0, 0
    send.energy, send.sent_bytes, send.is_refused = 0, copy.size, False
    world.sends.count += 1


@routine
def is_refused_by_destination(world: World, copy: Any) -> bool:
    """Where senders keep delivered copies, a destination accepts each packet only once."""
    return world.link_layer.keep_delivered and world.packets.records[copy.packet].fate == DELIVERED


@routine
def list_sends(world: World) -> None:
    """Append the chosen sends to the deliveries. A copy that was given to no node is dropped."""
    batch, multi_copy = world.decisions, world.settings.multi_copy
    unread_count = 0  # A single copy that stays needs no look at its other rows, if this count comes out right.
    for row in range(batch.start[batch.count]):
        unread_count += batch.give[row] > 0
    for decision in range(batch.count):
        stays = batch.give[batch.start[decision]] > 0
        unread_count -= stays
        if multi_copy or not stays:
            receiver_count = _list_decision_sends(world, decision)
            unread_count -= receiver_count if multi_copy else min(1, receiver_count)
    if unread_count:
        raise ValueError(_UNDECLARED_COPY)


@routine
def _list_decision_sends(world: World, decision: int) -> int:
    """Returns the number of neighbours that were given tokens."""
    batch, receiver_count = world.decisions, 0
    index, stay = batch.copy[decision], batch.start[decision]
    copy = world.copies.records[index]
    copy.retained = copy.offered = batch.give[stay]
    for row in range(stay + 1, batch.start[decision + 1]):
        if batch.give[row] > 0:
            receiver_count += 1
            copy.offered += batch.give[row]
            if batch.candidate[row] != copy.destination or not is_refused_by_destination(world, copy):
                add_send(world, index, batch.candidate[row], batch.give[row])
    if copy.offered > 0:
        copy.tokens = count_remaining_tokens(copy)
    else:
        drop_copy(world, index, DROPPED_POLICY, 1.0 * world.time)
    return receiver_count


@routine
def count_remaining_tokens(copy: Any) -> int:
    """The holder has the tokens that it chose to keep, and those that have not left, up to what it had."""
    return min(copy.offered, max(copy.retained, copy.tokens))


@routine
def enqueue_send(world: World, queue: int, index: int) -> None:
    """Queue a send by its priority, and then by `send_order`."""
    link_layer, send = world.link_layer, world.sends.records[index]
    received = world.copies.records[send.copy].received
    tie_key = uniform(link_layer.streams, send.sender) if link_layer.has_random_order else received
    push_item(link_layer.queues, queue, -send.priority, tie_key, index)
