"""BUBBLE Rap (Hui, Crowcroft and Yoneki, 2008), with distributed k-clique communities and C-window centrality."""

from dataclasses import dataclass

import numpy as np

from mobinet_agents.routers.dtn.defaults import make_default, resolve_options
from mobinet_agents.routers.dtn.familiar_sets import (
    ID_BYTES,
    FamiliarSets,
    create_familiar_sets,
    get_known_members,
    is_exchange_due,
    is_familiar,
    update_familiar_sets,
)
from mobinet_env.beacons.encounters import create_encounter_table, update_encounters
from mobinet_env.compiled.arrays import FloatTable, IntTable, Longs
from mobinet_env.kernels import (
    Compiled,
    Needs,
    Policy,
    Struct,
    World,
    copy_of,
    has_packet,
    kernel,
    node_table,
    routine,
    send_control,
)
from mobinet_env.options import PositiveInt


class _State(Struct):
    familiar: FamiliarSets
    community: IntTable  # [node, other] 1 if the other is in the node's local community.
    sent_lengths: IntTable  # [node, other] scratch: `known_length` of each community member as sent, else -1.
    encounter_times: FloatTable
    global_rank: Longs  # [node] distinct peers, summed over the past windows. All nodes have equally many windows.
    local_rank: Longs  # [node] the same, for peers in its community.
    k: int
    window: int
    delete_on_entry: bool


@dataclass
class BubbleRap(Policy):
    """Copy up the global ranking until the destination's community is reached, then up its local ranking."""

    familiar_seconds: PositiveInt = make_default(700, on_contact_trace=20)  # Total contact that makes a peer familiar.
    k: PositiveInt = make_default(3, on_contact_trace=4)  # The clique size.
    window: PositiveInt = make_default(21_600, on_contact_trace=60)  # Seconds in which distinct peers are counted.
    delete_on_entry: bool = make_default(True, on_contact_trace=False)  # Keep no copy once the community has one.

    needs = Needs(copies=1, beacon_bytes=8)  # Every beacon has the two ranks.

    def compile(self, world: World) -> Compiled:
        options, community = resolve_options(self, world), node_table(world.nodes, np.int32)
        np.fill_diagonal(community, 1)
        state = _State(
            familiar=create_familiar_sets(world, options["familiar_seconds"]),
            community=community,
            sent_lengths=node_table(world.nodes, np.int32),
            encounter_times=create_encounter_table(world),
            global_rank=np.zeros(world.nodes, np.int64),
            local_rank=np.zeros(world.nodes, np.int64),
            **{name: options[name] for name in ("k", "window", "delete_on_entry")},
        )
        return Compiled(state, choose=_choose_next_hops, step=_update_tables, skips_holders=True)


@kernel
def _update_tables(world: World, state: _State) -> None:
    links, familiar = world.links, state.familiar
    if world.time % state.window == 0:
        for node in range(world.nodes):
            for peer in range(world.nodes):
                is_met = state.encounter_times[node, peer] >= world.time - state.window
                state.global_rank[node] += is_met
                state.local_rank[node] += is_met * state.community[node, peer]
    update_encounters(world, state.encounter_times)
    update_familiar_sets(world, familiar)
    for link in range(links.start[world.nodes]):
        if is_exchange_due(world, familiar, link):
            node = links.owner[link]
            for other in range(world.nodes):
                state.sent_lengths[node, other] = (familiar.known_length[node, other] + 1) * state.community[
                    node, other
                ] - 1
    for link in range(links.start[world.nodes]):
        if is_exchange_due(world, familiar, link):
            _update_community(world, state, links.owner[link], links.neighbour[link])


@routine
def _update_community(world: World, state: _State, node: int, peer: int) -> None:
    """Receive the peer's community and its members' familiar sets, and admit those with k - 1 links to the node's."""
    known_length, sent_lengths, id_count = state.familiar.known_length[node], state.sent_lengths[peer], 0
    for other in range(world.nodes):  # Each member's id and set length, and the part of its set that is new.
        id_count += 2 * (sent_lengths[other] >= 0) + max(0, sent_lengths[other] - known_length[other])
        known_length[other] = max(known_length[other], sent_lengths[other])
    send_control(world, peer, ID_BYTES * id_count)
    if not state.community[node, peer] and (is_familiar(state.familiar, node, peer) or _is_adjacent(state, node, peer)):
        state.community[node, peer] = 1
        for other in range(world.nodes):
            if sent_lengths[other] >= 0 and not state.community[node, other]:
                state.community[node, other] = _is_adjacent(state, node, other)
        send_control(world, node, ID_BYTES * state.community[node].sum())  # For the node's other neighbours too.


@routine
def _is_adjacent(state: _State, node: int, other: int) -> bool:
    """Return whether at least k - 1 of the nodes familiar to `other` are in the community of `node`."""
    member_count = 0
    for member in get_known_members(state.familiar, node, other):
        member_count += state.community[node, member]
    return member_count >= state.k - 1


@kernel
def _choose_next_hops(world: World, state: _State) -> None:
    batch = world.decisions
    for decision in range(batch.count):
        copy, stay_row = copy_of(world, decision), batch.start[decision]
        is_holder_inside = state.community[copy.holder, copy.destination]
        for row in range(stay_row + 1, batch.start[decision + 1]):
            neighbour = batch.candidate[row]
            if has_packet(world, neighbour, copy.packet):
                continue
            if not state.community[neighbour, copy.destination]:
                batch.give[row] = not is_holder_inside and state.global_rank[neighbour] > state.global_rank[copy.holder]
            elif is_holder_inside:
                batch.give[row] = state.local_rank[neighbour] > state.local_rank[copy.holder]
            else:
                batch.give[row], batch.give[stay_row] = 1, not state.delete_on_entry
