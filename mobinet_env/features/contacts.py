"""A small feature set of our own that needs no positions, so that learners can run on contact traces."""

import math

from mobinet_env.beacons.encounters import count_contacts_since, create_encounter_table, update_encounters
from mobinet_env.compiled.arrays import FloatTable, Singles
from mobinet_env.compiled.kernel import kernel, routine
from mobinet_env.compiled.struct import Struct
from mobinet_env.engine.decisions import copy_of
from mobinet_env.engine.gossip import spread
from mobinet_env.engine.links import degree
from mobinet_env.engine.state import World
from mobinet_env.features.sets import FeatureRequest, FeatureSet, rows_of

HORIZON = 1e6  # s. Ages are logarithmic up to this, as contact traces span days.
MEMORY = 3600  # s, of connectivity.
_NODE_COLUMNS = ("queue", "degree", "connectivity", "met_age", "heard_age")
COLUMNS = (
    "ttl",
    *(f"{prefix}_{name}" for prefix in ("holder", "candidate") for name in _NODE_COLUMNS),
    "visited",
    "stay",
)
HOLDER, CANDIDATE, VISITED, STAY = map(COLUMNS.index, ("holder_queue", "candidate_queue", "visited", "stay"))


class _Tables(Struct):
    met: FloatTable  # [node, other] when they last met.
    heard: FloatTable  # [node, other] the latest meeting with `other` that the node has heard of.
    before: FloatTable


def _create_tables(world: World) -> _Tables:
    return _Tables(
        met=create_encounter_table(world), heard=create_encounter_table(world), before=create_encounter_table(world)
    )


@kernel
def _update_tables(world: World, tables: _Tables) -> None:
    spread(world, tables.heard, tables.before, 0, 0)
    update_encounters(world, tables.heard)
    update_encounters(world, tables.met)


@kernel
def _compute_rows(request: FeatureRequest, tables: _Tables) -> None:
    world, out, batch = request.world, rows_of(request), request.world.decisions
    for decision in range(request.first, request.end):
        copy, stay = copy_of(world, decision), batch.start[decision]
        for row in range(stay, batch.start[decision + 1]):
            values, candidate = out[row - batch.start[request.first]], batch.candidate[row]
            values[0], values[VISITED], values[STAY] = 1 - copy.hops / world.settings.ttl, 0, row == stay
            _write_node_features(world, tables, copy.holder, copy.destination, values[HOLDER:])
            _write_node_features(world, tables, candidate, copy.destination, values[CANDIDATE:])
            for holder in copy.visited:
                values[VISITED] = 1.0 if holder == candidate else values[VISITED]


@routine
def _write_node_features(world: World, tables: _Tables, node: int, destination: int, out: Singles) -> None:
    out[0] = min(1, world.copies.queue[node] / world.buffers.copy_capacity[node])
    out[1] = 1 - 1 / (1 + degree(world.links, node))
    out[2] = count_contacts_since(tables.met, node, world.time - MEMORY) / (world.nodes - 1)
    out[3] = min(1, math.log1p(world.time - tables.met[node, destination]) / math.log1p(HORIZON))
    out[4] = min(1, math.log1p(world.time - tables.heard[node, destination]) / math.log1p(HORIZON))


# The first beacon has a time for each node; the second has three numbers, and both ages for each destination.
CONTACTS = FeatureSet(
    "contacts",
    1,
    COLUMNS,
    _create_tables,
    _update_tables,
    _compute_rows,
    shared=CANDIDATE,
    positions=False,
    beacon_bytes=12,
    table_bytes=12,
)
