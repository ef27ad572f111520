"""MaxProp's meeting probabilities: each node's vector, the gossip of those vectors, and path costs over them.

A vector is a row of a `ReportTable`: its entry count, then (node, probability) pairs in descending probability.
"""

import math

import numpy as np

from mobinet_env.beacons.position_reports import NEVER, ReportTable, compact_log, create_report_table
from mobinet_env.compiled.arrays import Bools, Floats, FloatTable, Ints, Longs
from mobinet_env.kernels import Struct, World, routine, send_control
from mobinet_env.memory import require_memory

ENTRY_BYTES = 4  # A 16-bit node index, and a 16-bit probability or version.
_MIN_PROBABILITY = 1e-30  # Smaller values are stored as 0, since subnormal numbers are slow.
_CACHE_ROWS = 1021  # A prime.


class MeetingProbabilities(Struct):
    """Every node's newest known vector of every node, and a direct-mapped cache of path costs."""

    vectors: ReportTable
    alpha: float
    contact_count: Longs  # [node] it changes whenever the node's tables do.
    cache_keys: Longs  # [cache row]
    cached_costs: FloatTable  # [cache row, destination]
    queue: Ints  # [node] scratch: a circular queue.
    is_queued: Bools  # [node] scratch.


def create_meeting_probabilities(world: World, alpha: float, max_entries: int) -> MeetingProbabilities:
    """Return empty tables.

    Args:
        world: The run.
        alpha: Added to a peer's probability at each contact, before the vector is normalised.
        max_entries: The length of a vector, beyond which the least likely peer is removed. 0 is unlimited.
    """
    entry_count = min(max_entries or world.nodes, world.nodes - 1)
    require_memory(16 * entry_count * world.nodes**2, f"maxprop's tables for {world.nodes} nodes")
    return MeetingProbabilities(
        vectors=create_report_table(world, 1 + 2 * entry_count),
        alpha=alpha,
        contact_count=np.zeros(world.nodes, np.int64),
        cache_keys=np.full(_CACHE_ROWS, -1),
        cached_costs=np.zeros((_CACHE_ROWS, world.nodes)),
        queue=np.zeros(world.nodes, np.int32),
        is_queued=np.zeros(world.nodes, bool),
    )


@routine
def exchange_vectors(world: World, tables: MeetingProbabilities) -> None:
    """On each new link, both nodes update their own vector, and send the vectors that the other lacks."""
    links, vectors = world.links, tables.vectors
    compact_log(world, vectors)
    for node in links.linked[: links.linked_count]:
        is_copied = False
        for link in range(links.start[node], links.start[node + 1]):
            if links.fresh[link]:
                if not is_copied:
                    _copy_own_vector(world, vectors, node)
                    is_copied = True
                _record_meeting(vectors.log[vectors.latest[node, node]], links.neighbour[link], tables.alpha)
                tables.contact_count[node] += 1
    for link in range(links.start[world.nodes]):
        if links.fresh[link]:
            _send_vectors(world, vectors, links.owner[link], links.neighbour[link])


@routine
def _copy_own_vector(world: World, vectors: ReportTable, node: int) -> None:
    """Start a new version of the node's vector, and save its table as it is before this step's exchanges."""
    old, new = vectors.log[vectors.latest[node, node]], vectors.log[vectors.count]
    for column in range(1 + 2 * int(old[0])):
        new[column] = old[column]
    vectors.latest[node, node] = vectors.count
    vectors.count += 1
    for origin in range(world.nodes):
        vectors.scratch[node, origin] = vectors.latest[node, origin]


@routine
def _record_meeting(vector: Floats, peer: int, alpha: float) -> None:
    """Incremental averaging: add `alpha` to the peer's probability, and divide all by 1 + alpha."""
    entry_count = int(vector[0])
    position, probability = entry_count, alpha / (1 + alpha) if entry_count else 1.0
    for entry in range(entry_count):
        scaled = vector[2 + 2 * entry] / (1 + alpha)
        vector[2 + 2 * entry] = scaled if scaled > _MIN_PROBABILITY else 0.0
        if vector[1 + 2 * entry] == peer:
            position, probability = entry, probability + scaled
    if position == entry_count:
        position = min(entry_count, len(vector) // 2 - 1)
        vector[0] = position + 1
    while position and vector[2 * position] < probability:
        vector[1 + 2 * position], vector[2 + 2 * position] = vector[2 * position - 1], vector[2 * position]
        position -= 1
    vector[1 + 2 * position], vector[2 + 2 * position] = peer, probability


@routine
def _send_vectors(world: World, vectors: ReportTable, sender: int, receiver: int) -> None:
    """The sender lists the version of each vector that it has, then sends those that are newer than the receiver's."""
    entry_count = 0.0
    for origin in range(world.nodes):
        index = vectors.scratch[sender, origin]
        entry_count += index != NEVER
        if index > vectors.scratch[receiver, origin]:
            entry_count += vectors.log[index, 0]
            vectors.latest[receiver, origin] = max(vectors.latest[receiver, origin], index)
    send_control(world, sender, ENTRY_BYTES * entry_count)


@routine
def get_path_cost(world: World, tables: MeetingProbabilities, node: int, source: int, destination: int) -> float:
    """Return the minimum sum of 1 - probability from `source` to `destination`, over the vectors known to `node`.

    The result is infinite if those vectors give no path.
    """
    pair = np.int64(node) * world.nodes + source
    row, key = pair % _CACHE_ROWS, tables.contact_count[node] * world.nodes**2 + pair
    if tables.cache_keys[row] != key:
        tables.cache_keys[row] = key
        _compute_path_costs(tables, node, source, tables.cached_costs[row])
    return tables.cached_costs[row, destination]


@routine
def _compute_path_costs(tables: MeetingProbabilities, node: int, source: int, costs: Floats) -> None:
    """Bellman-Ford with a queue. At most one edge of a node costs under 0.5, so few nodes are visited twice."""
    queue, is_queued, node_count = tables.queue, tables.is_queued, len(costs)
    for other in range(node_count):
        costs[other] = math.inf
    costs[source], queue[0], head, tail, max_cost = 0.0, source, 0, 1, math.inf
    while head < tail:
        relay = queue[head % node_count]
        vector, is_queued[relay] = tables.vectors.log[tables.vectors.latest[node, relay]], False
        head += 1
        if head % 8 == 0 and tail >= node_count:  # No longer path can lower any cost.
            max_cost = costs.max()
        for entry in range(int(vector[0])):
            other, cost = int(vector[1 + 2 * entry]), costs[relay] + (1 - vector[2 + 2 * entry])
            if cost >= max_cost:
                break
            if cost < costs[other]:
                costs[other] = cost
                if not is_queued[other]:
                    queue[tail % node_count], is_queued[other] = other, True
                    tail += 1
