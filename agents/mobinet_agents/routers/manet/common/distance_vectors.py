"""Distance vectors with the destinations' sequence numbers.

All nodes advertise in the same rounds, so a sequence number is one round older for each hop that it has travelled.
The newest is therefore the one that took the fewest hops, and one number serves as both sequence and distance.
"""

import numpy as np

from mobinet_agents.routers.manet.common.control_messages import HEADER_BYTES, NUMBER_BYTES
from mobinet_env.compiled.arrays import IntTable
from mobinet_env.kernels import Struct, World, copy_of, kernel, node_table, routine, send_control, spread

INFINITE_DETOUR = 1000  # Exceeds every `slack`.


class DistanceVectors(Struct):
    sequence: IntTable  # [node, destination] the round in which the destination issued it; 0 if none.
    advertised: IntTable  # [node, destination] the `sequence` that the node advertised in the last round.
    scratch: IntTable
    last_heard_round: IntTable  # [node, neighbour] the last round in which it received the neighbour's advertisement.
    period: int
    round: int


def create_distance_vectors(world: World, period: int) -> DistanceVectors:
    """Return empty tables, and register the step hook that exchanges them every `period` steps."""
    tables = {
        name: node_table(world.nodes, np.int32) for name in ("sequence", "advertised", "scratch", "last_heard_round")
    }
    vectors = DistanceVectors(period=period, round=0, **tables)
    world.hooks.on_step.add(_advertise_vectors, vectors, World)
    return vectors


@kernel
def _advertise_vectors(world: World, vectors: DistanceVectors) -> None:
    if world.time % vectors.period:
        return
    links = world.links
    vectors.round += 1
    for node in links.linked[: links.linked_count]:
        vectors.sequence[node, node], entry_count = vectors.round, 0
        for destination in range(world.nodes):
            vectors.advertised[node, destination] = vectors.sequence[node, destination]
            entry_count += vectors.sequence[node, destination] > 0
        send_control(world, node, HEADER_BYTES + 2 * NUMBER_BYTES * entry_count)
        for other in links.neighbour[links.start[node] : links.start[node + 1]]:
            vectors.last_heard_round[node, other] = vectors.round
    spread(world, vectors.sequence, vectors.scratch, 0, 0)


@routine
def compute_hop_gain(world: World, vectors: DistanceVectors, decision: int, row: int) -> int:
    """Return the holder's advertised hop count to the destination minus that of the neighbour in `row`."""
    copy, other = copy_of(world, decision), world.decisions.candidate[row]
    if vectors.last_heard_round[copy.holder, other] != vectors.round or not vectors.advertised[other, copy.destination]:
        return -INFINITE_DETOUR
    return vectors.advertised[other, copy.destination] - vectors.advertised[copy.holder, copy.destination]


@routine
def select_nearest_row(world: World, vectors: DistanceVectors, decision: int, spread_ties: bool) -> int:
    """Return the row of the neighbour nearest the destination, or the stay row if none is nearer than the holder.

    Ties are broken at random if `spread_ties`, and otherwise by the lowest node index.
    """
    batch = world.decisions
    best_row, max_gain = batch.start[decision], 0
    for row in range(best_row + 1, batch.start[decision + 1]):
        gain = compute_hop_gain(world, vectors, decision, row)
        wins_tie = not spread_ties and batch.candidate[row] < batch.candidate[best_row]
        if gain > max_gain or (gain == max_gain > 0 and wins_tie):
            best_row, max_gain = row, gain
    return best_row


@routine
def compute_detour(world: World, vectors: DistanceVectors, decision: int, row: int) -> int:
    """Return the extra hops via the neighbour in `row`: 0 if it is nearer than the holder, 1 if as far, and so on.

    The result is `INFINITE_DETOUR` for a node that the packet visited recently.
    """
    for node in copy_of(world, decision).visited:
        if node == world.decisions.candidate[row]:
            return INFINITE_DETOUR
    return max(0, 1 - compute_hop_gain(world, vectors, decision, row))
