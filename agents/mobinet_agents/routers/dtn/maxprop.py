"""MaxProp (Burgess, Gallagher, Jensen and Levine, 2006), with the choices that The ONE's router makes."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from mobinet_agents.routers.dtn.meeting_probabilities import (
    MeetingProbabilities,
    create_meeting_probabilities,
    exchange_vectors,
    get_path_cost,
)
from mobinet_agents.routers.dtn.node_sets import add_node, allocate_node_sets, contains_node, count_node_set_bytes
from mobinet_agents.routers.dtn.transfer_volume import (
    TransferVolumes,
    compute_mean_volume,
    create_transfer_volumes,
    record_transfers,
    update_contacts,
)
from mobinet_env.compiled.arrays import Floats
from mobinet_env.compiled.random import mix_bits
from mobinet_env.constants import NO_INDEX
from mobinet_env.kernels import Compiled, Needs, Policy, Struct, World, copy_of, has_packet, header_of, kernel, routine
from mobinet_env.options import NonNegativeInt, PositiveFloat

_MAX_THRESHOLD = 32  # Hops.
_HOP_TIE_BREAK = 1e-12  # Among equal path costs, fewer hops rank higher.


class _State(Struct):
    probabilities: MeetingProbabilities
    volumes: TransferVolumes
    set_width: int  # The header has two node sets: the copy's path, and the nodes to which its holder has sent it.
    thresholds: Floats  # [node] hops. Negative until it is computed for the current ranking.
    volume_by_hops: Floats  # [hops] scratch.


@dataclass
class MaxProp(Policy):
    """Flood, but send first and drop last the packets with few hops, then those with the cheapest path."""

    alpha: PositiveFloat = 1.0  # The weight of a new contact in a node's meeting probabilities.
    max_entries: NonNegativeInt = 50  # Peers in a node's meeting probabilities. 0 is unlimited.

    needs = Needs(copies=1)

    def compile(self, world: World) -> Compiled:
        state = _State(
            probabilities=create_meeting_probabilities(world, self.alpha, self.max_entries),
            volumes=create_transfer_volumes(world),
            set_width=allocate_node_sets(world, 2),
            thresholds=np.zeros(world.nodes),
            volume_by_hops=np.zeros(_MAX_THRESHOLD),
        )
        is_order_relevant = world.settings.is_timed or world.link_layer.send_limit
        return Compiled(
            state,
            choose=_choose_next_hops,
            step=_update_tables,
            sent=_process_sends,
            rank_sends=_rank_sends if is_order_relevant else None,
            rank_drops=_rank_drops,
            skips_holders=True,
        )


@kernel
def _update_tables(world: World, state: _State) -> None:
    exchange_vectors(world, state.probabilities)
    update_contacts(world, state.volumes)


@kernel
def _choose_next_hops(world: World, state: _State) -> None:
    batch = world.decisions
    for decision in range(batch.count):
        copy, path = copy_of(world, decision), header_of(world, decision)
        receivers = path[state.set_width :]
        add_node(path, copy.holder)
        for row in range(batch.start[decision] + 1, batch.start[decision + 1]):
            neighbour = batch.candidate[row]
            if not has_packet(world, neighbour, copy.packet):
                batch.give[row] = not (contains_node(path, neighbour) or contains_node(receivers, neighbour))


@kernel
def _process_sends(world: World, state: _State) -> None:
    count_node_set_bytes(world, state)
    record_transfers(world, state.volumes)
    for send in world.sends.records[: world.sends.count]:
        if send.acknowledged:
            add_node(world.copies.header[send.copy, state.set_width :], send.receiver)
            if send.result != NO_INDEX:
                world.copies.header[send.result, state.set_width :] = 0


@kernel
def _rank_sends(world: World, state: _State) -> None:
    for send in world.sends.records[: world.sends.count]:
        state.thresholds[send.sender] = -1
    for send in world.sends.records[: world.sends.count]:
        if send.receiver != send.destination:
            send.priority = _compute_priority(world, state, world.copies.records[send.copy], send.receiver)


@kernel
def _rank_drops(world: World, state: _State) -> None:
    for node in world.buffers.overflowing[: world.buffers.overflow_count]:
        state.thresholds[node] = -1
    for eviction in world.evictions.records[: world.evictions.count]:
        copy = world.copies.records[eviction.copy]
        eviction.priority = _compute_priority(world, state, copy, copy.holder)


@routine
def _compute_priority(world: World, state: _State, copy: Any, carrier: int) -> float:
    """Return a value in (0, 0.5] below the hop threshold, and otherwise minus the path cost from `carrier`."""
    if state.thresholds[copy.holder] < 0:
        state.thresholds[copy.holder] = _compute_hop_threshold(world, state, copy.holder)
    rank = 1.0 * copy.hops
    if world.link_layer.has_random_order:  # As in The ONE, ties keep one random order, for both sends and drops.
        rank += (mix_bits(np.uint64(copy.id + 1)) >> np.uint64(56)) / 256
    if copy.hops < state.thresholds[copy.holder]:
        return 0.5 / (1 + rank)
    cost = get_path_cost(world, state.probabilities, copy.holder, carrier, copy.destination)
    return -min(cost, world.nodes) - _HOP_TIE_BREAK * rank


@routine
def _compute_hop_threshold(world: World, state: _State, node: int) -> int:
    """Return the lowest hop count such that the copies below it fill min(x, b - x) of the node's buffer.

    x is the mean volume of a contact and b the buffer's capacity: in bytes, or in packets if those have no size.
    """
    index, volume_by_hops, is_sized = world.buffers.first_copy[node], state.volume_by_hops, False
    volume_by_hops[:] = 0
    while index != NO_INDEX:
        copy = world.copies.records[index]
        volume_by_hops[min(copy.hops, _MAX_THRESHOLD - 1)] += max(copy.size, 1)
        index, is_sized = copy.next, copy.size > 0
    capacity = world.buffers.byte_capacity[node] if is_sized else world.buffers.copy_capacity[node]
    mean_volume = compute_mean_volume(state.volumes, node)
    remaining, threshold = min(mean_volume, capacity - mean_volume), 0
    while remaining > 0 and threshold < _MAX_THRESHOLD:
        remaining -= volume_by_hops[threshold]
        threshold += 1
    return threshold
