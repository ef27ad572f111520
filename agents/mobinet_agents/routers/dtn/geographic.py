"""Forwarding by motion vectors, with the features of `drl-motion` and no learning. The rule is ours."""

import math
from dataclasses import dataclass

import numpy as np

from mobinet_agents.motion.delays import BeaconKind
from mobinet_agents.motion.link_estimates import estimate_loss, get_pressure
from mobinet_env.beacons.answers import Queries, count_queries, create_queries, round_delay
from mobinet_env.beacons.compact import attach_motion_tables
from mobinet_env.beacons.motion import MotionTables
from mobinet_env.compiled.arrays import Singles, SingleTable
from mobinet_env.features.motion import COLUMNS, NODE_COLUMNS, NODE_WIDTH, compute_node_features
from mobinet_env.kernels import Compiled, Needs, Policy, Struct, World, copy_of, kernel, move, node_table, routine
from mobinet_env.options import NonNegativeFloat, UnitFloat

# The column and the scale of each feature that the rule reads.
_DISTANCE, _APPROACH_DISTANCE, _APPROACH_TIME, _AGE, _MEAN_SPEED = (
    (COLUMNS.index(name), NODE_COLUMNS[name])
    for name in ("distance", "approach_distance", "approach_time", "age", "pace")
)
_REFERENCE_SPEED = 100.0  # m/s. It keeps the estimates of slower nodes above 1, the least that an answer can carry.
# With compact beacons, the answers tell the pressure on each buffer. A node's estimate grows by _LOAD_COST times the
# cube of its pressure. A hop must also save _LOAD_MARGIN times the receiver's pressure, and _DROP_COST times the
# probability that the link drops the packet, as fractions of the estimate. A node at _MAX_PRESSURE gets no packet.
_LOAD_COST, _LOAD_MARGIN, _DROP_COST, _MAX_PRESSURE = 0.4, 0.2, 30.0, 0.88
# The holder's own pressure counts only up to this `send_limit`. With more sends, whole buffers would oscillate.
_MAX_OFFLOAD_SENDS = 4


class _Weights(Struct):
    horizon: float
    course: float
    freshness: float
    pace: float
    margin: float
    memory: float


class _CompactState(Struct):
    weights: _Weights
    motion: MotionTables
    queries: Queries
    seconds: SingleTable  # [node, destination] this step's delay estimate; 0 if it has not been computed.
    features: Singles


@dataclass
class Geographic(Policy):
    """Move to a fast node with a recent report of the destination that heads for its predicted position."""

    horizon: NonNegativeFloat = 30.0  # s. A closest approach later than this has a lower weight.
    course: UnitFloat = 0.8  # The weight of the distance at closest approach, relative to the current distance.
    freshness: NonNegativeFloat = 1.0  # The weight of the age of the node's report of the destination.
    pace: NonNegativeFloat = 0.03  # The weight of the node's mean speed.
    margin: NonNegativeFloat = 0.0003  # The minimum decrease in cost for a move.
    memory: NonNegativeFloat = 300.0  # s. Distances from reports older than this have a lower weight.
    beacons: BeaconKind = "tables"  # With "compact", it also responds to load and loss.

    @property
    def needs(self) -> Needs:
        return Needs(positions=True) if self.beacons == "compact" else Needs(features="motion")

    def compile(self, world: World) -> Compiled:
        weights = _Weights(**{name: getattr(self, name) for name in _Weights.__annotations__})
        if self.beacons == "tables":
            return Compiled(weights, choose=_choose_next_hops)
        state = _CompactState(
            weights=weights,
            motion=attach_motion_tables(world, compact=True),
            queries=create_queries(world),
            seconds=node_table(world.nodes, np.float32),
            features=np.zeros(NODE_WIDTH, np.float32),
        )
        return Compiled(state, choose=_choose_from_answers)


@kernel
def _choose_next_hops(world: World, weights: _Weights) -> None:
    batch = world.decisions
    for decision in range(batch.count):
        best_row = batch.start[decision]
        min_cost = _compute_cost(batch.features[best_row], weights) - weights.margin
        for row in range(best_row + 1, batch.start[decision + 1]):
            cost = _compute_cost(batch.features[row], weights)
            if cost < min_cost:
                best_row, min_cost = row, cost
        move(world, decision, best_row)


@kernel
def _choose_from_answers(world: World, state: _CompactState) -> None:
    """A device cannot reproduce the order of the rows, so the lowest index wins a tie between neighbours."""
    batch, min_ratio = world.decisions, math.exp(state.weights.margin)
    is_limited = 0 < world.link_layer.send_limit <= _MAX_OFFLOAD_SENDS
    estimate_batch_delays(world, state)
    count_queries(world, state.queries)
    for decision in range(batch.count):
        copy, stay = copy_of(world, decision), batch.start[decision]
        holder_factor = 1 + _LOAD_COST * get_pressure(world, copy.holder) ** 3 * is_limited
        best_row, min_cost = stay, state.seconds[copy.holder, copy.destination] * holder_factor
        for row in range(stay + 1, batch.start[decision + 1]):
            node = batch.candidate[row]
            pressure, drop_probability = get_pressure(world, node), estimate_loss(world, copy.holder, node)[1]
            cost = state.seconds[node, copy.destination] * (1 + _LOAD_COST * pressure**3)
            cost *= min_ratio + _LOAD_MARGIN * pressure + _DROP_COST * drop_probability
            wins_tie = cost == min_cost and best_row != stay and node < batch.candidate[best_row]
            if pressure < _MAX_PRESSURE and (cost < min_cost or wins_tie):
                best_row, min_cost = row, cost
        move(world, decision, best_row)
    for decision in range(batch.count):
        for row in range(batch.start[decision], batch.start[decision + 1]):
            state.seconds[batch.candidate[row], copy_of(world, decision).destination] = 0


@kernel
def estimate_batch_delays(world: World, state: _CompactState) -> None:
    """Fill the entries of `state.seconds` that the step's decisions need and that are still 0."""
    batch, offset = world.decisions, state.weights.pace * math.log1p(_REFERENCE_SPEED)
    for decision in range(batch.count):
        destination = copy_of(world, decision).destination
        for row in range(batch.start[decision], batch.start[decision + 1]):
            node = batch.candidate[row]
            if state.seconds[node, destination] == 0:
                compute_node_features(world, state.motion, node, destination, state.features)
                log_delay = _compute_cost(state.features, state.weights) + offset
                state.seconds[node, destination] = round_delay(math.exp(log_delay))


@routine
def _compute_cost(row: Singles, weights: _Weights) -> float:
    """Return a heuristic for the logarithm of the delivery time of the candidate with the features `row`."""
    age, approach_time = _denormalise_feature(row, _AGE), _denormalise_feature(row, _APPROACH_TIME)
    distance, approach_distance = _denormalise_feature(row, _DISTANCE), _denormalise_feature(row, _APPROACH_DISTANCE)
    approach_weight = weights.course * weights.horizon / (weights.horizon + approach_time + 1e-9)
    distance_in_ranges = (1 - approach_weight) * distance + approach_weight * approach_distance
    distance_weight = weights.memory / (weights.memory + age + 1e-9)
    return (
        distance_weight * math.log1p(distance_in_ranges)
        + weights.freshness * math.log1p(age)
        - weights.pace * math.log1p(_denormalise_feature(row, _MEAN_SPEED))
    )


@routine
def _denormalise_feature(row: Singles, feature: tuple[int, float]) -> float:
    value = row[feature[0]]
    return feature[1] * value / max(1 - value, 1e-6)
