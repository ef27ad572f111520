"""Batched, memoised evaluation of the delay network for (node, destination) pairs."""

import math
from typing import Literal

import numpy as np

from mobinet_agents.networks.model import Layers
from mobinet_agents.networks.scorer import BLOCK_SIZE, Scorer, create_scorer, score_block
from mobinet_env.beacons.answers import round_delay
from mobinet_env.beacons.compact import attach_motion_tables
from mobinet_env.beacons.motion import MotionTables
from mobinet_env.compiled.arrays import IntTable, SingleTable
from mobinet_env.compiled.hooks import Hooks, call_hooks
from mobinet_env.features.motion import MOTION, compute_node_features
from mobinet_env.kernels import Needs, Struct, World, copy_of, kernel, node_table, routine

BeaconKind = Literal["compact", "tables"]
# These policies keep the motion tables themselves, so that packets with one holder and destination share the work.
_WHOLE_TABLE_NEEDS = Needs(positions=True, beacon_bytes=MOTION.beacon_bytes, table_bytes=MOTION.table_bytes)
MAX_LOG_DELAY = 12.0  # The logarithm of the largest prediction, which is about two days.


class DelayPredictor(Struct):
    world: World
    motion: MotionTables
    scorer: Scorer
    seconds: SingleTable  # [node, destination] the expected cost from the next step on; 0 if not requested.
    requests: IntTable  # [request, (node, destination)] requested, and not yet scored.
    score_requests: Hooks
    request_count: int = 0


def get_motion_needs(beacons: BeaconKind) -> Needs:
    """Return the needs of a single-copy policy on compact beacons, which count their own bytes, or on whole tables."""
    return Needs(positions=True) if beacons == "compact" else _WHOLE_TABLE_NEEDS


def create_delay_predictor(world: World, layers: Layers, compact: bool) -> DelayPredictor:
    """Return a predictor for `layers`, whose inputs are `NODE_COLUMNS`, and add its tables' update to `world`.

    With `compact`, the tables come from compact beacons and predictions have the precision of an answer.
    """
    motion, seconds = attach_motion_tables(world, compact), node_table(world.nodes, np.float32)
    requests = np.zeros((BLOCK_SIZE, 2), np.int32)
    predictor = DelayPredictor(
        world=world,
        motion=motion,
        scorer=create_scorer(layers),
        seconds=seconds,
        requests=requests,
        score_requests=Hooks(),
    )
    predictor.score_requests.add(_score_requests, motion, DelayPredictor)
    return predictor


@routine
def request_delay(predictor: DelayPredictor, node: int, destination: int) -> None:
    """`seconds[node, destination]` holds the prediction after `flush_requests`. Reset it to 0 before the next step."""
    if predictor.seconds[node, destination] == 0:
        predictor.seconds[node, destination] = 1
        predictor.requests[predictor.request_count, 0], predictor.requests[predictor.request_count, 1] = (
            node,
            destination,
        )
        predictor.request_count += 1
        if predictor.request_count == BLOCK_SIZE:
            flush_requests(predictor)


@routine
def flush_requests(predictor: DelayPredictor) -> None:
    call_hooks(predictor.score_requests, predictor)


@kernel
def _score_requests(predictor: DelayPredictor, motion: MotionTables) -> None:
    requests = predictor.requests
    for index in range(predictor.request_count):
        compute_node_features(
            predictor.world,
            motion,
            requests[index, 0],
            requests[index, 1],
            predictor.scorer.network.specific_inputs[index],
        )
    scores = score_block(predictor.scorer, predictor.request_count)
    for index in range(predictor.request_count):
        delay = math.exp(np.float32(max(min(scores[index], MAX_LOG_DELAY), 0)))
        predictor.seconds[requests[index, 0], requests[index, 1]] = round_delay(delay) if motion.is_compact else delay
    predictor.request_count = 0


@routine
def predict_batch_delays(world: World, predictor: DelayPredictor) -> None:
    """Fill `predictor.seconds` for every candidate of the step's decisions."""
    batch = world.decisions
    for decision in range(batch.count):
        for row in range(batch.start[decision], batch.start[decision + 1]):
            request_delay(predictor, batch.candidate[row], copy_of(world, decision).destination)
    flush_requests(predictor)


@routine
def clear_batch_delays(world: World, predictor: DelayPredictor) -> None:
    """Reset the entries that `predict_batch_delays` filled."""
    batch = world.decisions
    for decision in range(batch.count):
        for row in range(batch.start[decision], batch.start[decision + 1]):
            predictor.seconds[batch.candidate[row], copy_of(world, decision).destination] = 0
