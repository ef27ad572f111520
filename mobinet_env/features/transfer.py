"""Features of links that carry bytes: a packet's size, its time left, and the free space in buffers."""

import math
from typing import Any

from mobinet_env.compiled.kernel import kernel, routine
from mobinet_env.compiled.struct import Stateless
from mobinet_env.constants import NO_INDEX
from mobinet_env.engine.buffers import has_room
from mobinet_env.engine.decisions import copy_of
from mobinet_env.engine.state import World
from mobinet_env.engine.step_contacts import get_first_contact
from mobinet_env.features.sets import FeatureRequest, FeatureSet, create_no_tables, rows_of, skip_update

COLUMNS = (
    "size", "time_left", "seconds_left", "holder_free_space", "candidate_free_space", "candidate_fits",
    "transfer_time", "stay",
)  # fmt: skip
SIZE, TIME_LEFT, SECONDS_LEFT, HOLDER_FREE, CANDIDATE_FREE, CANDIDATE_FITS, TRANSFER_TIME, STAY = range(len(COLUMNS))
MAX_BYTES, MAX_SECONDS = 1e9, 1e6  # The ends of the logarithmic scales.
HALF_TRANSFER_SECONDS = 5.0  # The duration at which `transfer_time` is one half.


@kernel
def _compute_rows(request: FeatureRequest, tables: Stateless) -> None:
    world, out, batch = request.world, rows_of(request), request.world.decisions
    for decision in range(request.first, request.end):
        copy, stay = copy_of(world, decision), batch.start[decision]
        for row in range(stay, batch.start[decision + 1]):
            values, candidate = out[row - batch.start[request.first]], batch.candidate[row]
            values[SIZE] = min(1.0, math.log1p(copy.size) / math.log1p(MAX_BYTES))
            values[TIME_LEFT], values[STAY] = get_time_left(world, copy), row == stay
            values[SECONDS_LEFT] = min(1.0, math.log1p(max(0.0, copy.deadline - world.time)) / math.log1p(MAX_SECONDS))
            values[HOLDER_FREE], values[CANDIDATE_FREE] = (
                _get_free_space(world, copy.holder),
                _get_free_space(world, candidate),
            )
            values[CANDIDATE_FITS] = row == stay or has_room(world, candidate, copy.size)
            seconds = 0.0 if row == stay else _get_transfer_seconds(world, copy, candidate)
            values[TRANSFER_TIME] = seconds / (seconds + HALF_TRANSFER_SECONDS)


@routine
def get_time_left(world: World, copy: Any) -> float:
    """Return the fraction of the packet's lifetime that is left: 1 if it has no deadline."""
    if copy.deadline == math.inf:
        return 1.0
    created = world.packets.records[copy.packet].created
    return min(1.0, max(0.0, 1 - (world.time - created) / (copy.deadline - created)))


@routine
def _get_free_space(world: World, node: int) -> float:
    buffers = world.buffers
    used_bytes = buffers.used_bytes[node] / buffers.byte_capacity[node]
    return 1 - max(used_bytes, world.copies.queue[node] / buffers.copy_capacity[node])


@routine
def _get_transfer_seconds(world: World, copy: Any, candidate: int) -> float:
    """On the fastest radio that links the two nodes in this step; 0 without a link rate."""
    if not len(world.transfers.radios):
        return 0.0
    index, rate = get_first_contact(world, copy.holder, candidate), 0.0
    while index != NO_INDEX:
        rate, index = max(rate, world.chunk.contacts[index].rate), world.chunk.next_parallel[index]
    return copy.size / rate


# The second beacon has the free bytes and the free fraction of the node's buffer.
TRANSFER = FeatureSet(
    "transfer", 1, COLUMNS, create_no_tables, skip_update, _compute_rows, shared=4, positions=False, beacon_bytes=8
)
