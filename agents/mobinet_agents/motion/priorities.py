"""The order in which the motion policies send and drop copies on compact beacons. The weights are fixed, and ours."""

import math
from typing import Any

import numpy as np

from mobinet_agents.motion.delays import DelayPredictor, flush_requests, request_delay
from mobinet_agents.motion.link_estimates import estimate_transfer
from mobinet_env.compiled.arrays import Singles, SingleTable
from mobinet_env.kernels import Struct, World, node_table, routine

_DELIVERY_PRIORITY = 1000.0
_MAX_TIME_LEFT = 20_000.0  # s. A later deadline counts as none.
_REFERENCE_SECONDS, _REFERENCE_BYTES = 1000.0, 1e5  # They centre the logarithms.
_MAX_THRESHOLD, _THRESHOLD_STEP = 31.75, 0.25  # A drop threshold fits in one byte.


class Priorities(Struct):
    ranks_sends: bool  # Links are limited, so the order of sends matters.
    delays: SingleTable  # [node, destination] the predictions on which this step's sends were chosen.
    drop_thresholds: Singles  # [node] the least retention value at its last overflow. Its answers carry this.


def create_priorities(world: World, compact: bool) -> Priorities:
    """Return the state for one run. Without `compact`, sends keep the engine's order."""
    ranks_sends = compact and bool(world.settings.is_timed or world.link_layer.send_limit)
    return Priorities(
        ranks_sends=ranks_sends,
        delays=node_table(world.nodes if ranks_sends else 1, np.float32),
        drop_thresholds=np.full(world.nodes, -_MAX_THRESHOLD, np.float32),
    )


@routine
def record_choice(priorities: Priorities, predictor: DelayPredictor, copy: Any, receiver: int) -> None:
    """Keep the two predictions that `set_send_priorities` needs for a send of `copy` to `receiver`."""
    if priorities.ranks_sends:
        priorities.delays[copy.holder, copy.destination] = predictor.seconds[copy.holder, copy.destination]
        priorities.delays[receiver, copy.destination] = predictor.seconds[receiver, copy.destination]


@routine
def set_send_priorities(world: World, priorities: Priorities, predictor: DelayPredictor) -> None:
    """Deliveries go first, the smallest first. The others favour a large gain, many tokens and a lasting link."""
    for index in range(world.sends.count):
        send = world.sends.records[index]
        copy = world.copies.records[send.copy]
        if send.receiver == send.destination:
            send.priority = _DELIVERY_PRIORITY - _get_log_size(copy)
            continue
        holder_delay = max(1.0, priorities.delays[send.sender, send.destination])
        receiver_delay = max(1.0, priorities.delays[send.receiver, send.destination])
        _, shortfall = estimate_transfer(world, predictor.motion, send.sender, send.receiver, send.size)
        send.priority = (
            3 * math.log(holder_delay / receiver_delay)
            + 0.5 * math.log(send.tokens)
            + 0.3 * _get_log_time_left(world, copy)
            - 0.5 * _get_log_size(copy)
            + (copy.hops == 0)
            - 4 * shortfall
        )


@routine
def set_drop_priorities(world: World, priorities: Priorities, predictor: DelayPredictor) -> None:
    """Set each listed copy's priority to its retention value, and update its holder's drop threshold."""
    evictions, copies, thresholds = world.evictions, world.copies.records, priorities.drop_thresholds
    for index in range(evictions.count):
        copy = copies[evictions.records[index].copy]
        request_delay(predictor, copy.holder, copy.destination)
        thresholds[copy.holder] = _MAX_THRESHOLD
    flush_requests(predictor)
    for index in range(evictions.count):
        copy = copies[evictions.records[index].copy]
        delay = predictor.seconds[copy.holder, copy.destination]
        value = compute_retention_value(world, copy, copy.tokens, copy.hops, delay)
        evictions.records[index].priority = value
        rounded = round(max(value, -_MAX_THRESHOLD) / _THRESHOLD_STEP) * _THRESHOLD_STEP
        thresholds[copy.holder] = min(thresholds[copy.holder], rounded)
    for index in range(evictions.count):
        copy = copies[evictions.records[index].copy]
        predictor.seconds[copy.holder, copy.destination] = 0


@routine
def compute_retention_value(world: World, copy: Any, tokens: int, hops: int, delay: float) -> float:
    """Return the value of a copy of this packet with `tokens` and `hops`, at a node whose prediction is `delay` s."""
    age = max(0.0, world.time - world.packets.records[copy.packet].created)
    log_delay = math.log(delay / _REFERENCE_SECONDS) if delay >= 1 else 0.0  # A node without a position predicts NaN.
    return (
        0.5 * math.log(tokens)
        + _get_log_time_left(world, copy)
        - _get_log_size(copy)
        + 2 * (hops == 0)
        - 0.5 * log_delay
        - 0.3 * math.log((age + 60) / _REFERENCE_SECONDS)
    )


@routine
def _get_log_time_left(world: World, copy: Any) -> float:
    return math.log(min(max(copy.deadline - world.time, 1.0), _MAX_TIME_LEFT) / _REFERENCE_SECONDS)


@routine
def _get_log_size(copy: Any) -> float:
    return math.log(copy.size / _REFERENCE_BYTES) if copy.size > 0 else 0.0
