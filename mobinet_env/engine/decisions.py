"""Gathering the step's batch of decisions, and the routines with which compiled policies answer it."""

from typing import Any

import numpy as np

from mobinet_env.compiled.arrays import Array, Ints
from mobinet_env.compiled.kernel import routine
from mobinet_env.compiled.random import mix_bits
from mobinet_env.constants import NO_INDEX
from mobinet_env.engine.copies import compact_order, sort_copies
from mobinet_env.engine.links import are_linked, degree
from mobinet_env.engine.packets import has_packet
from mobinet_env.engine.sends import add_send, is_refused_by_destination
from mobinet_env.engine.state import World

_SPARSE_RATIO = 16  # Sorting one copy costs about as much as scanning this many.


@routine
def copy_of(world: World, decision: int) -> Any:
    """Return the deciding copy's record (`records.COPY`)."""
    return world.copies.records[world.decisions.copy[decision]]


@routine
def header_of(world: World, decision: int) -> Array:
    """Return the deciding copy's header: a writable array of `Needs.header` floats."""
    return world.copies.header[world.decisions.copy[decision]]


@routine
def move(world: World, decision: int, row: int) -> None:
    """Hand the whole copy to the candidate of `row`, which may be the stay row."""
    batch = world.decisions
    batch.give[batch.start[decision]] = 0
    batch.give[row] = copy_of(world, decision).tokens


@routine
def gather_decisions(world: World) -> bool:
    """List the deliveries and the decisions. Returns false if an array must grow first; then call it again."""
    batch, copies, links, sends, settings = world.decisions, world.copies, world.links, world.sends, world.settings
    indices = _select_copies(world)
    transfer_count = len(world.transfers.radios)  # A bound on those that earlier steps started.
    sends.required_capacity, batch.required_capacity = len(indices) + transfer_count, 2 * copies.live
    if sends.required_capacity > len(sends.records) or batch.required_capacity >= len(batch.candidate):
        return False
    decides, watched = settings.decides, world.loop.watched
    sends.count = count = row_count = 0
    for index in indices:
        copy = copies.records[index]
        if _is_deliverable(world, copy):
            copy.retained = copy.tokens * world.link_layer.keep_delivered
            copy.offered = np.int64(copy.retained) + copy.tokens
            add_send(world, index, copy.destination, copy.tokens)
        elif decides or copy.id == watched:
            neighbour_count = degree(links, copy.holder) * _may_move(world, copy)
            batch.copy[count], batch.start[count] = index, row_count
            count += neighbour_count > 0
            row_count += neighbour_count + (neighbour_count > 0)
    batch.count, batch.start[count] = count, row_count
    batch.required_capacity, sends.required_capacity = row_count, sends.count + row_count + transfer_count
    copies.required_capacity = copies.allocated + (row_count + transfer_count) * settings.multi_copy
    if row_count >= len(batch.candidate) or sends.required_capacity > len(sends.records):
        return False
    if copies.required_capacity > len(copies.records):
        return False
    for decision in range(count):
        _list_candidates(world, decision)
    return True


@routine
def _is_deliverable(world: World, copy: Any) -> bool:
    is_linked = are_linked(world.links, copy.holder, copy.destination) and world.settings.auto_deliver
    return is_linked and copy.tokens > 0 and not is_refused_by_destination(world, copy)


@routine
def _may_move(world: World, copy: Any) -> bool:
    """Return false for a copy that is in no buffer, or that the policy has promised to leave as it is."""
    links, settings = world.links, world.settings
    if not settings.skips_holders:
        return (copy.tokens >= settings.min_tokens) | ((copy.tokens > 0) & (copy.id == world.loop.watched))
    if copy.id == world.loop.watched:
        return copy.tokens > 0
    for link in range(links.start[copy.holder], links.start[copy.holder + 1] * (copy.tokens >= settings.min_tokens)):
        neighbour = links.neighbour[link]
        if not has_packet(world, neighbour, copy.packet) and not (
            settings.is_timed and _is_busy_throughout(world, neighbour)
        ):
            return True
    return False


@routine
def _select_copies(world: World) -> Ints:
    """Return indices in order of packet id that include every copy which can be sent in this step."""
    copies, links, settings = world.copies, world.links, world.settings
    is_sparse = settings.is_timed or links.linked_count == 0
    if not is_sparse and copies.live > _SPARSE_RATIO * links.linked_count:
        linked_copies = 0
        for position in range(links.linked_count):
            linked_copies += copies.queue[links.linked[position]]
        is_sparse = copies.live > _SPARSE_RATIO * linked_copies
    if not is_sparse:
        if copies.sorted_count < copies.allocated:
            compact_order(copies)
        return copies.order[: copies.allocated]
    count = 0
    for position in range(links.linked_count):
        node = links.linked[position]
        index = world.buffers.first_copy[node] if copies.queue[node] and _may_send(world, node) else NO_INDEX
        while index != NO_INDEX:
            copy = copies.records[index]
            is_decided = (settings.decides or copy.id == world.loop.watched) and _may_move(world, copy)
            copies.selected[count] = index
            count += (is_decided or _is_deliverable(world, copy)) and not copy.is_sending
            index = copy.next
    sort_copies(copies, copies.selected[:count])
    return copies.selected[:count]


@routine
def _may_send(world: World, node: int) -> bool:
    """Return whether the node has a neighbour to which it could start a transfer in this step."""
    links, packets, settings = world.links, world.packets, world.settings
    if settings.is_timed and _is_busy_throughout(world, node):
        return False
    # Otherwise a destination that has a packet gets it again.
    compares_summaries = settings.skips_holders and (settings.spreads_news or world.link_layer.keep_delivered)
    for link in range(links.start[node], links.start[node + 1]):
        other, lacking = links.neighbour[link], np.uint64(0)
        if settings.is_timed and _is_busy_throughout(world, other):
            continue
        if not compares_summaries or world.loop.watched != NO_INDEX:
            return True
        for word in range(packets.holds.shape[1]):
            lacking |= packets.holds[node, word] & ~(packets.holds[other, word] | packets.news[other, word])
        if lacking:
            return True
    return False


@routine
def _is_busy_throughout(world: World, node: int) -> bool:
    radio = world.transfers.radios[node]
    return radio.peer != NO_INDEX and min(radio.end_time, radio.abort_time) >= world.time + 1


@routine
def _list_candidates(world: World, decision: int) -> None:
    """Stay first, then the neighbours shuffled, in an order that depends only on seed, time and holder."""
    batch, links, copy = world.decisions, world.links, copy_of(world, decision)
    stay, first = batch.start[decision], links.start[copy.holder]
    batch.candidate[stay], batch.give[stay] = copy.holder, copy.tokens
    batch.candidate[stay + 1], batch.give[stay + 1] = links.neighbour[first], 0
    word = np.uint64(world.order_key + (world.time << 20) + copy.holder)
    for count in range(1, batch.start[decision + 1] - stay - 1):
        word = mix_bits(word)
        swap = stay + 1 + (np.int64(word >> np.uint64(32)) * (count + 1) >> 32)
        batch.candidate[stay + 1 + count], batch.give[stay + 1 + count] = batch.candidate[swap], 0
        batch.candidate[swap] = links.neighbour[first + count]
