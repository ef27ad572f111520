"""The 63 features of Park et al. (arXiv 2509.23913), Table I."""

import math

import numpy as np

from mobinet_env.beacons.dispersion import Dispersion, create_dispersion, update_dispersion
from mobinet_env.beacons.encounters import count_contacts_since, create_encounter_table, update_encounters
from mobinet_env.beacons.position_reports import (
    NEVER,
    TIME,
    ReportTable,
    X,
    Y,
    create_report_table,
    update_report_table,
)
from mobinet_env.beacons.tables import node_table
from mobinet_env.beacons.timers import TIMER_BYTES, Timers, new_timers, timer, update_timers
from mobinet_env.compiled.arrays import FloatTable, IntTable, Longs, SingleTable, allocate_aligned
from mobinet_env.compiled.kernel import kernel, routine
from mobinet_env.compiled.simd import broadcast_scalar, load_vector, merge_vectors, store_vector
from mobinet_env.compiled.struct import Struct
from mobinet_env.constants import VISITED_LENGTH
from mobinet_env.engine.decisions import copy_of
from mobinet_env.engine.links import degree
from mobinet_env.engine.state import World
from mobinet_env.features.sets import FeatureRequest, FeatureSet, rows_of

LENGTH = 1500.0  # The paper's L, m.
MAX_DEGREE = 10  # Its S.
UNKNOWN_AGE = 200.0  # s
SHORT_MEMORY, LONG_MEMORY = 100, 500  # s, of dynamic connectivity.

_NODE_COLUMNS = (
    "queue", "density", "degree", "connectivity_short", "connectivity_long", "dispersion_short", "dispersion_long",
    "destination_queue", "distance", "timer", "aoi",
)  # fmt: skip
(
    QUEUE,
    DENSITY,
    DEGREE,
    CONNECTIVITY_SHORT,
    CONNECTIVITY_LONG,
    DISPERSION_SHORT,
    DISPERSION_LONG,
    DESTINATION_QUEUE,
    DISTANCE,
    TIMER,
    AOI,
) = range(11)
COLUMNS = (
    "ttl",
    *(f"{prefix}_{name}" for prefix in ("holder", "min", "max", "mean", "candidate") for name in _NODE_COLUMNS),
    *(f"visited_{hops}" for hops in range(VISITED_LENGTH)),
    "stay",
    "transmit",
)
NEW_COLUMNS = tuple(name for name in COLUMNS if any(new in name for new in ("connectivity", "dispersion", "aoi")))
HOLDER, MINIMUM, MAXIMUM, MEAN, CANDIDATE, VISITED, STAY, TRANSMIT = map(
    COLUMNS.index,
    (
        "holder_queue",
        "min_queue",
        "max_queue",
        "mean_queue",
        "candidate_queue",
        "visited_0",
        "stay",
        "transmit",
    ),
)


class _Tables(Struct):
    timers: Timers
    reports: ReportTable
    met: FloatTable
    short: Dispersion
    long: Dispersion
    destination_counts: IntTable  # [node, destination] queued copies. Zero between batches.
    node_features: SingleTable  # [node, 16] the node's features, with the path features of the last destination asked.
    cached_step: Longs  # [node] the step of its device features.
    cached_destination: Longs  # [node] the destination of its path features.
    row_buffer: SingleTable  # [1, 80] a row being put together, with room for whole vectors.


def _create_tables(world: World) -> _Tables:
    return _Tables(
        timers=new_timers(world, speed=1.0),
        reports=create_report_table(world),
        met=create_encounter_table(world),
        short=create_dispersion(world, 10, LENGTH / 20),
        long=create_dispersion(world, 100, LENGTH / 5),
        destination_counts=node_table(world.nodes, np.int32),
        node_features=allocate_aligned((world.nodes, 16), np.float32),
        cached_step=np.full(world.nodes, -1),
        cached_destination=np.full(world.nodes, -1),
        row_buffer=allocate_aligned((1, 80), np.float32),
    )


@kernel
def _update_tables(world: World, tables: _Tables) -> None:
    update_timers(world, tables.timers)
    update_report_table(world, tables.reports)
    update_encounters(world, tables.met)
    update_dispersion(world, tables.short)
    update_dispersion(world, tables.long)


@kernel
def _compute_rows(request: FeatureRequest, tables: _Tables) -> None:
    world, out, row_buffer, node_features = request.world, rows_of(request), tables.row_buffer, tables.node_features
    batch, offset, zero = world.decisions, world.decisions.start[request.first], broadcast_scalar(out, 0)
    width = out.shape[1]  # More than ours, in a set that adds columns.
    _count_queues(world, tables, 1)
    for decision in range(request.first, request.end):
        copy, stay, end = copy_of(world, decision), batch.start[decision], batch.start[decision + 1]
        negated_minimum, maximum, total = broadcast_scalar(out, -1), zero, zero
        for row in range(stay, end):
            _update_node_features(world, tables, batch.candidate[row], copy.destination)
        for row in range(stay + 1, end):
            values = load_vector(node_features, 16 * batch.candidate[row])
            negated_minimum, maximum, total = (
                merge_vectors(negated_minimum, zero - values),
                merge_vectors(maximum, values),
                total + values,
            )
        # Each vector spills past its 11 columns, and the next one overwrites the spill.
        row_buffer[0, 0] = (world.settings.ttl - copy.hops + 1) / (world.settings.ttl + 1)
        store_vector(row_buffer, HOLDER, load_vector(node_features, 16 * copy.holder))
        store_vector(row_buffer, MINIMUM, zero - negated_minimum)
        store_vector(row_buffer, MAXIMUM, maximum)
        store_vector(
            row_buffer,
            MEAN,
            zero - merge_vectors(broadcast_scalar(out, -1), total * broadcast_scalar(out, -1 / (end - stay - 1))),
        )
        for row in range(stay, end):
            candidate, position = batch.candidate[row], row - offset
            for column in range(0, CANDIDATE, 16):
                store_vector(out, position * width + column, load_vector(row_buffer, column))
            store_vector(out, position * width + CANDIDATE, load_vector(node_features, 16 * candidate))
            for hops in range(VISITED_LENGTH):
                out[position, VISITED + hops] = copy.visited[hops] == candidate
            out[position, STAY], out[position, TRANSMIT] = row == stay, row != stay
    _count_queues(world, tables, -1)


@routine
def _count_queues(world: World, tables: _Tables, change: int) -> None:
    for position in range(world.copies.allocated):
        copy = world.copies.records[world.copies.order[position]]
        tables.destination_counts[copy.holder, copy.destination] += change * (copy.tokens > 0)


@routine
def _update_node_features(world: World, tables: _Tables, node: int, destination: int) -> None:
    values, nodes = tables.node_features[node], world.nodes
    if tables.cached_step[node] != world.time:
        tables.cached_step[node], tables.cached_destination[node] = world.time, -1
        values[QUEUE] = _normalise_value(world.copies.queue[node], world.buffers.copy_capacity[node])
        values[DENSITY] = _normalise_value(degree(world.links, node), nodes)
        values[DEGREE] = _normalise_value(degree(world.links, node), MAX_DEGREE)
        values[CONNECTIVITY_SHORT] = _normalise_value(
            count_contacts_since(tables.met, node, world.time - SHORT_MEMORY), nodes - 1
        )
        values[CONNECTIVITY_LONG] = _normalise_value(
            count_contacts_since(tables.met, node, world.time - LONG_MEMORY), nodes - 1
        )
        values[DISPERSION_SHORT] = _normalise_value(tables.short.value[node], LENGTH)
        values[DISPERSION_LONG] = _normalise_value(tables.long.value[node], LENGTH)
    if tables.cached_destination[node] != destination:
        tables.cached_destination[node] = destination
        index, seconds = (
            tables.reports.latest[node, destination],
            timer(world, tables.timers, node, destination),
        )
        report = tables.reports.log[index]
        distance_m = math.sqrt((world.x[node] - report[X]) ** 2 + (world.y[node] - report[Y]) ** 2)
        values[DESTINATION_QUEUE] = _normalise_value(
            tables.destination_counts[node, destination], world.buffers.copy_capacity[node]
        )
        values[DISTANCE] = _normalise_value(LENGTH / 2 if index == NEVER else distance_m, LENGTH)
        values[TIMER] = _scale_age(UNKNOWN_AGE if seconds == math.inf else seconds)
        values[AOI] = _scale_age(UNKNOWN_AGE if index == NEVER else world.time - report[TIME])


@routine
def _normalise_value(value: float, maximum: float) -> float:
    return min(1.0, (value + 1) / (maximum + 1))


@routine
def _scale_age(seconds: float) -> float:
    return 1 / (1 + math.exp(np.float32(-0.01 * (seconds - UNKNOWN_AGE))))


# The first beacon has a timer, an age and a position for each node; the second has the 7 device features and
# the 4 path features for each destination. Four bytes a number.
PAPER = FeatureSet(
    "paper",
    1,
    COLUMNS,
    _create_tables,
    _update_tables,
    _compute_rows,
    shared=CANDIDATE,
    beacon_bytes=28,
    table_bytes=TIMER_BYTES + 12 + 16,
)
