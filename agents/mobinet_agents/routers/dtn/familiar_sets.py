"""Familiar sets: the peers with which a node's total contact time has reached a threshold.

A set only grows, so it is stored as a list. What another node knows of it is then a prefix, stored as a length.
"""

import numpy as np

from mobinet_env.compiled.arrays import Ints, IntTable
from mobinet_env.kernels import Struct, World, node_table, routine

ID_BYTES = 2


class FamiliarSets(Struct):
    """Every node's familiar set, and its knowledge of the others'."""

    contact_seconds: IntTable  # [node, peer]
    members: IntTable  # [node, position]
    known_length: IntTable  # [node, other] the prefix of the other's list that the node has. Its own is complete.
    threshold: int  # s


def create_familiar_sets(world: World, threshold: int) -> FamiliarSets:
    """Return empty sets. A peer joins a node's set after `threshold` seconds of contact, at least 1."""
    tables = {name: node_table(world.nodes, np.int32) for name in ("contact_seconds", "members", "known_length")}
    return FamiliarSets(threshold=threshold, **tables)


@routine
def update_familiar_sets(world: World, sets: FamiliarSets) -> None:
    """Add one second to every link. Call it in every step."""
    links = world.links
    for link in range(links.start[world.nodes]):
        node, peer = links.owner[link], links.neighbour[link]
        sets.contact_seconds[node, peer] += 1
        if sets.contact_seconds[node, peer] == sets.threshold:
            sets.members[node, sets.known_length[node, node]] = peer
            sets.known_length[node, node] += 1


@routine
def is_exchange_due(world: World, sets: FamiliarSets, link: int) -> bool:
    """Return whether `link` has just come up, or its nodes have just become familiar."""
    links = world.links
    return links.fresh[link] or sets.contact_seconds[links.owner[link], links.neighbour[link]] == sets.threshold


@routine
def is_familiar(sets: FamiliarSets, node: int, peer: int) -> bool:
    """Return whether `peer` is in the familiar set of `node`."""
    return sets.contact_seconds[node, peer] >= sets.threshold


@routine
def get_known_members(sets: FamiliarSets, node: int, other: int) -> Ints:
    """Return the familiar set of `other`, as far as `node` knows it."""
    return sets.members[other, : sets.known_length[node, other]]
