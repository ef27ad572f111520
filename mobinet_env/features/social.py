"""Features of contact history, which need no positions. They are ours, and each is on a logarithmic scale."""

from typing import Any

import numpy as np

from mobinet_env.beacons.contact_history import (
    DIRECT_LONG,
    DIRECT_SHORT,
    HEARD_AGE,
    LONG,
    ROUTE_AGE,
    SHORT,
    THREE_HOP,
    TWO_HOP_LONG,
    TWO_HOP_SHORT,
    ContactHistory,
    create_contact_history,
    update_contact_history,
)
from mobinet_env.compiled.arrays import Singles
from mobinet_env.compiled.kernel import kernel, routine
from mobinet_env.engine.decisions import copy_of
from mobinet_env.engine.links import degree
from mobinet_env.engine.state import World
from mobinet_env.features.sets import FeatureRequest, FeatureSet, rows_of

PACKET_COLUMNS = ("time_left", "packet_age", "hops", "nodes")
NODE_COLUMNS = (
    "direct_short", "direct_long", "two_hop_short", "two_hop_long", "three_hop", "route_age", "activity_short",
    "activity_long",
)  # fmt: skip
PAIR_COLUMNS = ("pair_short", "pair_long", "pair_two_hop", "heard_age", "candidate_degree")
COLUMNS = (
    *PACKET_COLUMNS,
    *(f"candidate_{name}" for name in NODE_COLUMNS),
    *(f"gain_{name}" for name in NODE_COLUMNS),  # The candidate's value minus the holder's.
    *PAIR_COLUMNS,
    "stay",
)
_CANDIDATE, _GAIN, _PAIR, _STAY = map(
    COLUMNS.index, ("candidate_direct_short", "gain_direct_short", "pair_short", "stay")
)
_HORIZON = 86_400.0  # s. A later deadline, or none, counts as this age.
_MIN_TIME_LEFT = 3600.0  # s, for a packet that is near that age or past it.


@routine
def scale_logarithmically(value: float, low: float, high: float) -> np.float32:
    """Map 0 to -1 and `high` to about 1, linearly in log(value + `low`), and clip the result to at most 1."""
    # The bits of a positive float are a piecewise linear function of its logarithm.
    bits, low_bits = np.float32(value + low).view(np.int32), np.float32(low).view(np.int32)
    factor = np.float32(2 / (np.float32(high).view(np.int32) - low_bits))
    return min(np.float32(bits - low_bits) * factor - np.float32(1), np.float32(1))


@routine
def write_node_features(history: ContactHistory, node: int, destination: int, out: Singles) -> None:
    """Write the `NODE_COLUMNS` of `node` for `destination` to the start of `out`."""
    table = history.tables[node]
    out[0] = scale_logarithmically(table[DIRECT_SHORT, destination], 0.03, 16)
    out[1] = scale_logarithmically(table[DIRECT_LONG, destination], 0.5, 64)
    out[2] = scale_logarithmically(table[TWO_HOP_SHORT, destination], 0.02, 8)
    out[3] = scale_logarithmically(table[TWO_HOP_LONG, destination], 0.25, 64)
    out[4] = scale_logarithmically(table[THREE_HOP, destination], 0.1, 64)
    out[5] = scale_logarithmically(table[ROUTE_AGE, destination], 300, 200_000)
    out[6] = scale_logarithmically(history.activity[node, SHORT], 1, 40)
    out[7] = scale_logarithmically(history.activity[node, LONG], 4, 300)


@routine
def write_social_features(world: World, history: ContactHistory, copy: Any, candidate: int, out: Singles) -> None:
    """Write `COLUMNS` for the record `copy` and the node `candidate` to the start of `out`."""
    age = max(0.0, world.time - world.packets.records[copy.packet].created) * history.step_seconds
    time_left = min((copy.deadline - world.time) * history.step_seconds, max(_HORIZON - age, _MIN_TIME_LEFT))
    out[0] = scale_logarithmically(max(0.0, time_left), 900, _HORIZON)
    out[1] = scale_logarithmically(age, 900, _HORIZON)
    out[2], out[3] = scale_logarithmically(copy.hops, 1, 8), scale_logarithmically(world.nodes, 50, 800)
    write_node_features(history, candidate, copy.destination, out[_CANDIDATE:])
    write_node_features(history, copy.holder, copy.destination, out[_GAIN:])
    for column in range(len(NODE_COLUMNS)):
        out[_GAIN + column] = max(-1, min(out[_CANDIDATE + column] - out[_GAIN + column], 1))
    table = history.tables[copy.holder]
    heard_age = min(table[HEARD_AGE, copy.destination], history.tables[candidate, HEARD_AGE, copy.destination])
    out[_PAIR] = scale_logarithmically(table[DIRECT_SHORT, candidate], 1, 32)
    out[_PAIR + 1] = scale_logarithmically(table[DIRECT_LONG, candidate], 1, 128)
    out[_PAIR + 2] = scale_logarithmically(
        table[TWO_HOP_LONG, candidate] / (1 + history.activity[copy.holder, LONG]), 0.03, 0.7
    )
    out[_PAIR + 3] = scale_logarithmically(heard_age, 300, 200_000)
    out[_PAIR + 4] = scale_logarithmically(degree(world.links, candidate), 0.5, 8)
    out[_STAY] = candidate == copy.holder


@kernel
def _write_rows(request: FeatureRequest, history: ContactHistory) -> None:
    world, out, batch = request.world, rows_of(request), request.world.decisions
    for decision in range(request.first, request.end):
        for row in range(batch.start[decision], batch.start[decision + 1]):
            values = out[row - batch.start[request.first]]
            write_social_features(world, history, copy_of(world, decision), batch.candidate[row], values)


# `update_contact_history` counts the tables. Every beacon has the node's degree.
SOCIAL = FeatureSet(
    "social",
    1,
    COLUMNS,
    create_contact_history,
    update_contact_history,
    _write_rows,
    shared=len(PACKET_COLUMNS),
    bounds=(-1.0, 1.0),
    positions=False,
    beacon_bytes=1,
)
