"""The second beacon on demand: a holder lists its packets' destinations, and each neighbour answers for those."""

import numpy as np

from mobinet_env.beacons.number_formats import NumberFormat, round_significand
from mobinet_env.beacons.tables import node_table
from mobinet_env.beacons.wire_sizes import DELAY_BYTES, FULLNESS_BYTES, HEADER_BYTES, ID_BYTES
from mobinet_env.compiled.arrays import IntTable
from mobinet_env.compiled.kernel import routine
from mobinet_env.compiled.struct import Struct
from mobinet_env.engine.decisions import copy_of
from mobinet_env.engine.signal import send_control
from mobinet_env.engine.state import World

_DELAY_PRECISION = 12
DELAY_FORMAT = NumberFormat(8 * DELAY_BYTES, _DELAY_PRECISION, 2.0 ** (1 - _DELAY_PRECISION))
MAX_DELAY = 2.0**30  # s
FULLNESS_LEVELS = 2 ** (8 * FULLNESS_BYTES) - 1


class Queries(Struct):
    """Each table is [node, destination], and holds 1 + the last step in which the node's beacon had that entry.

    A node is never a destination in its own beacons, so the diagonal stands for the beacon's header.
    """

    asked: IntTable
    answered: IntTable
    status_bytes: int
    answer_bytes: int


def create_queries(world: World, status_bytes: int = FULLNESS_BYTES, answer_bytes: int = DELAY_BYTES) -> Queries:
    """Return the state of `count_queries`.

    Args:
        world: The run.
        status_bytes: The size of what an answering node says of itself, once a step.
        answer_bytes: The size of its answer for one destination, without the destination's id.
    """
    asked, answered = node_table(world.nodes, np.int32), node_table(world.nodes, np.int32)
    return Queries(asked=asked, answered=answered, status_bytes=status_bytes, answer_bytes=answer_bytes)


@routine
def count_queries(world: World, queries: Queries) -> None:
    """Count the queries and the answers that the step's decisions need. A broadcast lists each destination once."""
    batch, stamp = world.decisions, world.time + 1
    header_bytes, entry_bytes = HEADER_BYTES + queries.status_bytes, ID_BYTES + queries.answer_bytes
    for decision in range(batch.count):
        copy = copy_of(world, decision)
        if queries.asked[copy.holder, copy.destination] == stamp:
            continue
        size = ID_BYTES + HEADER_BYTES * _mark_entry(queries.asked, copy.holder, copy.holder, stamp)
        queries.asked[copy.holder, copy.destination] = stamp
        send_control(world, copy.holder, size)
        for row in range(batch.start[decision] + 1, batch.start[decision + 1]):
            node = batch.candidate[row]
            size = header_bytes * _mark_entry(queries.answered, node, node, stamp)
            send_control(world, node, size + entry_bytes * _mark_entry(queries.answered, node, copy.destination, stamp))


@routine
def _mark_entry(stamps: IntTable, node: int, destination: int, stamp: int) -> bool:
    """Set the entry to `stamp`, and return whether that changed it."""
    is_new = stamps[node, destination] != stamp
    stamps[node, destination] = stamp
    return is_new


@routine
def round_delay(seconds: float) -> float:
    """Return `seconds`, clamped to [1, `MAX_DELAY`] and rounded to `DELAY_FORMAT`."""
    return round_significand(min(max(seconds, 1.0), MAX_DELAY), _DELAY_PRECISION)


@routine
def get_fullness(world: World, node: int) -> float:
    """Return the used fraction of the node's buffer, in copies or in bytes if that is more, rounded to one byte."""
    buffers = world.buffers
    copy_fraction = world.copies.queue[node] / buffers.copy_capacity[node]
    fraction = min(1.0, max(copy_fraction, buffers.used_bytes[node] / buffers.byte_capacity[node]))
    return int(fraction * FULLNESS_LEVELS + 0.5) / FULLNESS_LEVELS
