"""What a holder knows about its candidates: one record for each, and the links among them."""

import dataclasses
from typing import Annotated

import numpy as np
from numba import from_dtype, types

from mobinet_env.compiled.arrays import Array
from mobinet_env.compiled.kernel import kernel, routine
from mobinet_env.engine.decisions import copy_of
from mobinet_env.engine.links import are_linked, degree
from mobinet_env.engine.state import World
from mobinet_env.features.sets import FeatureSet

CANDIDATE = np.dtype(
    [
        ("time", np.int64),  # s
        ("packet", np.int64),  # The packet's id.
        ("age", np.float64),  # s
        ("hops", np.int64),
        ("tokens", np.int64),
        ("destination", np.int64),  # Node index.
        ("holder", np.int64),
        ("candidate", np.int64),
        ("holder_position", np.float64, 2),  # m, as measured by the node; NaN on a contact trace.
        ("candidate_position", np.float64, 2),
        ("candidate_queue", np.int64),  # Copies in its buffer.
        ("candidate_degree", np.int64),
    ]
)
CANDIDATE_BEACON_BYTES = 16  # Two coordinates, the queue length and the degree.
CandidateTable = Annotated[Array, from_dtype(CANDIDATE)[:, ::1]]
EdgeMatrices = Annotated[Array, types.int8[:, :, ::1]]


def add_neighbour_bitmap(features: FeatureSet) -> FeatureSet:
    """Return `features` with the cost of edges: each node's beacon lists its neighbours, at one bit a node."""
    return dataclasses.replace(features, table_bytes=features.table_bytes + 1 / 8)


@routine
def write_candidates(world: World, decision: int, out: Array) -> None:
    """Write a `CANDIDATE` record for as many rows of `decision` as fit in `out`."""
    batch, copy = world.decisions, copy_of(world, decision)
    for index in range(min(len(out), batch.start[decision + 1] - batch.start[decision])):
        record, node = out[index], batch.candidate[batch.start[decision] + index]
        record.time, record.age = world.time, max(0, world.time - world.packets.records[copy.packet].created)
        record.packet, record.hops, record.tokens = copy.id, copy.hops, copy.tokens
        record.destination, record.holder, record.candidate = copy.destination, copy.holder, node
        record.holder_position[0], record.holder_position[1] = world.x[copy.holder], world.y[copy.holder]
        record.candidate_position[0], record.candidate_position[1] = world.x[node], world.y[node]
        record.candidate_queue, record.candidate_degree = world.copies.queue[node], degree(world.links, node)


@routine
def write_edges(world: World, decision: int, out: Array) -> None:
    """Write the adjacency matrix of the candidates of `decision` to `out` [row, row], padded with zeros."""
    batch, first = world.decisions, world.decisions.start[decision]
    row_count = batch.start[decision + 1] - first
    for row in range(len(out)):
        for column in range(len(out)):
            out[row, column] = max(row, column) < row_count and are_linked(
                world.links, batch.candidate[first + row], batch.candidate[first + column]
            )


@kernel
def write_batch_candidates(world: World, out: Array) -> None:
    """Write the `CANDIDATE` record of every row of the batch to `out` [row]."""
    for decision in range(world.decisions.count):
        write_candidates(world, decision, out[world.decisions.start[decision] :])


def compute_batch_edges(world: World) -> Array:
    """Return [decision, row, row] the adjacency matrices of the batch's decisions, padded to the largest."""
    decision_count = world.decisions.count
    size = np.diff(world.decisions.start[: decision_count + 1]).max(initial=0)
    edges = np.zeros((decision_count, size, size), np.int8)
    _write_batch_edges(world, edges)
    return edges


@kernel
def _write_batch_edges(world: World, out: EdgeMatrices) -> None:
    for decision in range(world.decisions.count):
        write_edges(world, decision, out[decision])
