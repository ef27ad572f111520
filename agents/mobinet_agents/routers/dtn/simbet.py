"""SimBet (Daly and Haahr, 2007): one copy, forwarded by ego betweenness and by similarity to the destination."""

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
from mobinet_env.compiled.arrays import BitTable, Floats, IntTable
from mobinet_env.compiled.simd import count_bits
from mobinet_env.engine.bitsets import get_bit, set_bit
from mobinet_env.engine.links import find_link
from mobinet_env.kernels import (
    Compiled,
    Policy,
    Struct,
    World,
    copy_of,
    kernel,
    move,
    node_table,
    routine,
    send_control,
)
from mobinet_env.options import PositiveInt, UnitFloat

_STALE = -1.0


class _State(Struct):
    contacts: FamiliarSets
    similarity: IntTable  # [node, destination] their common contacts, as far as the node knows.
    betweenness: Floats  # [node] _STALE until it is needed after a change.
    adjacency: BitTable  # [node, node bit] scratch for one ego network.
    alpha: float


@dataclass
class SimBet(Policy):
    """Move to a neighbour that is more central, or that shares more contacts with the destination."""

    alpha: UnitFloat = 0.5  # The weight of similarity. Betweenness has the rest.
    min_contact: PositiveInt = make_default(1, on_contact_trace=100)  # Total seconds of contact that make an edge.

    def compile(self, world: World) -> Compiled:
        options = resolve_options(self, world)
        state = _State(
            contacts=create_familiar_sets(world, options["min_contact"]),
            similarity=node_table(world.nodes, np.int32),
            betweenness=np.zeros(world.nodes),
            adjacency=np.zeros((world.nodes, -(-world.nodes // 64)), np.uint64),
            alpha=options["alpha"],
        )
        return Compiled(state, choose=_choose_next_hops, step=_exchange_contact_lists)


@kernel
def _exchange_contact_lists(world: World, state: _State) -> None:
    """Each node sends its contact list, then broadcasts its updated betweenness and similarities."""
    links, contacts = world.links, state.contacts
    update_familiar_sets(world, contacts)
    for link in range(links.start[world.nodes]):
        if is_exchange_due(world, contacts, link):
            node, peer = links.owner[link], links.neighbour[link]
            members = get_known_members(contacts, peer, peer)
            send_control(world, peer, ID_BYTES * len(members) + 4 + 2 * world.nodes)
            if is_familiar(contacts, node, peer):
                for member in members[contacts.known_length[node, peer] :]:
                    state.similarity[node, member] += 1
                    state.betweenness[node] = _STALE
                contacts.known_length[node, peer] = len(members)


@routine
def get_betweenness(state: _State, node: int) -> float:
    """Return the betweenness of `node` in its ego network: over unlinked pairs of contacts, 1 / two-hop paths."""
    if state.betweenness[node] == _STALE:
        members, adjacency, total = get_known_members(state.contacts, node, node), state.adjacency, 0.0
        for member in members:
            adjacency[member] = 0
        for member in members:
            for other in get_known_members(state.contacts, node, member):
                if is_familiar(state.contacts, node, other):
                    set_bit(adjacency, member, other, True)
                    set_bit(adjacency, other, member, True)
        for position, member in enumerate(members):
            for other in members[:position]:
                if not get_bit(adjacency, member, other):
                    path_count = 1
                    for word in range(adjacency.shape[1]):
                        path_count += count_bits(adjacency[member, word] & adjacency[other, word])
                    total += 1 / path_count
        state.betweenness[node] = total
    return state.betweenness[node]


@routine
def _compute_utility(state: _State, node: int, rival: int, destination: int) -> float:
    """Return the SimBet utility of `node` against `rival`. The two utilities add up to 1."""
    similarity = _compute_share(state.similarity[node, destination], state.similarity[rival, destination])
    betweenness = _compute_share(get_betweenness(state, node), get_betweenness(state, rival))
    return state.alpha * similarity + (1 - state.alpha) * betweenness


@routine
def _compute_share(value: float, other_value: float) -> float:
    return value / (value + other_value) if value + other_value else 0.5


@kernel
def _choose_next_hops(world: World, state: _State) -> None:
    batch, links = world.decisions, world.links
    for decision in range(batch.count):
        copy, best_row, max_utility = copy_of(world, decision), batch.start[decision], 0.5 + 1e-9
        for row in range(best_row + 1, batch.start[decision + 1]):
            neighbour = batch.candidate[row]
            utility = _compute_utility(state, neighbour, copy.holder, copy.destination)
            # The comparison is not transitive, so a packet returns to a recent holder only on a new contact.
            if utility > max_utility and (
                neighbour not in copy.visited or links.fresh[find_link(links, copy.holder, neighbour)]
            ):
                best_row, max_utility = row, utility
        move(world, decision, best_row)
