"""`drl-spray`: the delay network selects the relay, and a small learned head allocates the copy budget."""

import dataclasses
import math
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from mobinet_agents.motion.delays import (
    BeaconKind,
    DelayPredictor,
    clear_batch_delays,
    create_delay_predictor,
    flush_requests,
    get_motion_needs,
    predict_batch_delays,
    request_delay,
)
from mobinet_agents.motion.link_estimates import estimate_loss, estimate_transfer, get_pressure
from mobinet_agents.motion.priorities import (
    Priorities,
    compute_retention_value,
    create_priorities,
    record_choice,
    set_drop_priorities,
    set_send_priorities,
)
from mobinet_agents.networks.policy import LearnedPolicy, ModelSource
from mobinet_env.beacons.answers import Queries, count_queries, create_queries
from mobinet_env.beacons.motion import MEAN_SPEED, VX, VY
from mobinet_env.beacons.number_formats import round_significand
from mobinet_env.beacons.position_reports import NEVER, TIME, X, Y
from mobinet_env.compiled.arrays import Array, Singles, SingleTable
from mobinet_env.engine.signal import get_link_range
from mobinet_env.errors import InputError
from mobinet_env.features.motion import NODE_COLUMNS
from mobinet_env.kernels import (
    Compiled,
    Needs,
    Struct,
    World,
    copy_of,
    degree,
    has_packet,
    header_of,
    kernel,
    move,
    routine,
)
from mobinet_env.options import PositiveInt

# The head's inputs describe the holder and its best neighbour without a copy. It is a matrix:
# the input weights of `HIDDEN_COUNT` ReLU units, each output's input weights, then each output's unit weights.
INPUTS = (
    "bias", "gain", "delay", "tokens", "sibling_gain", "spread", "packet_age", "hops", "alignment",
    "holder_speed", "candidate_speed", "mean_degree", "report_age", "copy_nearby", "idle_time", "distance",
    "separation_rate", "candidate_degree", "destination_speed", "candidate_contact_rate",
    "expected_contacts", "nearby_gain", "extent", "staleness",
)  # fmt: skip
HIDDEN_COUNT, INPUT_COUNT = 20, len(INPUTS)
_INPUT_COUNT_V1 = 20  # Heads stored by release 0.1.0 have only the first 20 inputs.
SPLIT, MOVE, SHARE = range(3)  # The outputs: the scores of two actions against staying's 0, and the share to give.
HEAD_SHAPE = (HIDDEN_COUNT + 6, INPUT_COUNT)
_PADDED_ROWS = 32  # A head's rows, padded to whole vector registers.
# The header: when this copy last split, and the least delay to go among its siblings then.
_SPLIT_TIME, _BEST_SIBLING_DELAY = range(2)
_STATUS_BYTES = 4  # An answer starts with the node's fullness, degree, contact rate and drop threshold.
_STATUS_PRECISION = 4  # Significand bits of that degree and contact rate.
_CONTACT_RATE = INPUTS.index("candidate_contact_rate")


class _State(Struct):
    predictor: DelayPredictor
    queries: Queries
    priorities: Priorities
    heads: SingleTable  # Each transposed and flat. Packet p uses head p mod their number; only training has several.
    inputs: Singles
    sums: Singles
    waits_for_ack: bool  # A send may wait or fail, so a split is recorded only when it is acknowledged.


@dataclass
class DrlSpray(LearnedPolicy):
    """Our multi-copy policy: it learns when to split its budget, how, and where each copy goes."""

    kind = "spray"
    model: ModelSource = "drl-spray"
    copies: PositiveInt = 64  # A packet's copy budget. The policy seldom uses all of it.
    eagerness: Annotated[float, Field(ge=-100, le=100)] = 0.0  # Added to the scores of sending. Higher sends more.
    beacons: BeaconKind = "tables"  # With "compact", it also responds to load, loss and link rates.

    def __post_init__(self) -> None:
        super().__post_init__()
        self.heads = pad_head(self.loaded.extras.get("head", np.zeros(0)))[None]
        self.heads[0, [HIDDEN_COUNT + SPLIT, HIDDEN_COUNT + MOVE], INPUTS.index("bias")] += self.eagerness

    @property
    def needs(self) -> Needs:
        return dataclasses.replace(get_motion_needs(self.beacons), copies=self.copies, header=2)

    def compile(self, world: World) -> Compiled:
        layers, compact = self.loaded.get_full_width_layers(tuple(NODE_COLUMNS)), self.beacons == "compact"
        predictor = create_delay_predictor(world, layers, compact)
        heads = np.pad(self.heads, ((0, 0), (0, _PADDED_ROWS - HEAD_SHAPE[0]), (0, 0))).transpose(0, 2, 1)
        inputs, sums = np.zeros(INPUT_COUNT, np.float32), np.zeros(_PADDED_ROWS, np.float32)
        waits_for_ack = bool(world.settings.is_timed or world.link_layer.send_limit or world.link_layer.link_loss)
        state = _State(
            predictor=predictor,
            queries=create_queries(world, status_bytes=_STATUS_BYTES),
            priorities=create_priorities(world, compact),
            heads=heads.reshape(len(heads), -1),
            inputs=inputs,
            sums=sums,
            waits_for_ack=waits_for_ack,
        )
        return Compiled(
            state,
            choose=_choose_actions,
            sent=_record_acknowledged_splits if waits_for_ack else None,
            rank_sends=_rank_sends if state.priorities.ranks_sends else None,
            rank_drops=_rank_drops if compact else None,
            skips_holders=compact,
        )


def pad_head(head: Array) -> Array:
    """Return a copy of a stored head in `HEAD_SHAPE`, with zero weights for the inputs that it lacks."""
    if head.shape not in (HEAD_SHAPE, (HEAD_SHAPE[0], _INPUT_COUNT_V1)):
        raise InputError(f"the spraying model is damaged: expected a head of shape {HEAD_SHAPE}, found {head.shape}")
    return np.pad(head.astype(np.float32), ((0, 0), (0, INPUT_COUNT - head.shape[1])))


@kernel
def _choose_actions(world: World, state: _State) -> None:
    batch, seconds = world.decisions, state.predictor.seconds
    is_compact = state.predictor.motion.is_compact
    predict_batch_delays(world, state.predictor)
    if is_compact:
        count_queries(world, state.queries)
    for decision in range(batch.count):
        copy, stay = copy_of(world, decision), batch.start[decision]
        best, best_delay, nearby_delay = stay, math.inf, math.inf
        for row in range(stay + 1, batch.start[decision + 1]):
            node = batch.candidate[row]
            delay = seconds[node, copy.destination]
            if has_packet(world, node, copy.packet):
                nearby_delay = min(nearby_delay, delay)
            elif delay < best_delay or (is_compact and delay == best_delay and node < batch.candidate[best]):
                best, best_delay = row, delay
        if best == stay:
            continue
        _write_inputs(world, state, decision, batch.candidate[best], nearby_delay)
        split_score, move_score, share = _apply_head(state, state.heads[copy.id % len(state.heads)])
        if is_compact:
            load_terms = _compute_load_terms(world, state, copy, batch.candidate[best])
            split_score, move_score = split_score + load_terms[SPLIT], move_score + load_terms[MOVE]
            share += load_terms[SHARE]
            record_choice(state.priorities, state.predictor, copy, batch.candidate[best])
        if copy.tokens > 1 and split_score > max(move_score, 0):
            batch.give[best] = 1 + round((copy.tokens - 2) / (1 + math.exp(-share)))
            batch.give[stay] = copy.tokens - batch.give[best]
            if not state.waits_for_ack:
                _record_split(world, header_of(world, decision), seconds[copy.holder, copy.destination], best_delay)
        elif move_score > 0:
            move(world, decision, best)
    clear_batch_delays(world, state.predictor)


@kernel
def _rank_sends(world: World, state: _State) -> None:
    set_send_priorities(world, state.priorities, state.predictor)


@kernel
def _rank_drops(world: World, state: _State) -> None:
    set_drop_priorities(world, state.priorities, state.predictor)


@routine
def _compute_load_terms(world: World, state: _State, copy: Any, candidate: int) -> tuple[float, float, float]:
    """Return what load, loss and a link rate add to each output of the head. `state.inputs` must be written."""
    holder_pressure, candidate_pressure = get_pressure(world, copy.holder), get_pressure(world, candidate)
    _, drop = estimate_loss(world, copy.holder, candidate)
    transfer, shortfall = estimate_transfer(world, state.predictor.motion, copy.holder, candidate, copy.size)
    load = max(holder_pressure, candidate_pressure, transfer)
    if not (load or drop):
        return 0.0, 0.0, 0.0
    delay = state.predictor.seconds[candidate, copy.destination]
    # Whether the candidate would drop the new copy before any other, judged by its last overflow.
    value = compute_retention_value(world, copy, max(1, copy.tokens // 2), copy.hops + 1, delay)
    rejection = candidate_pressure**4 * (1 + _apply_softsign(state.priorities.drop_thresholds[candidate] - value, 0.5))
    share_term = 0.6 * load * state.inputs[_CONTACT_RATE]
    split_term = share_term - candidate_pressure**2 - 4 * shortfall - 2 * rejection
    return split_term, split_term - 12 * drop - 2 * load * (copy.hops == 0), share_term


@kernel
def _record_acknowledged_splits(world: World, state: _State) -> None:
    copies, seconds = world.copies, state.predictor.seconds
    for index in range(world.sends.count):
        send = world.sends.records[index]
        if send.acknowledged and _is_held(world, send.copy, send.id, send.sender) and send.receiver != send.destination:
            for node in (send.sender, send.receiver):
                request_delay(state.predictor, node, send.destination)
            flush_requests(state.predictor)
            sender_delay, receiver_delay = (
                seconds[send.sender, send.destination],
                seconds[send.receiver, send.destination],
            )
            seconds[send.sender, send.destination] = seconds[send.receiver, send.destination] = 0
            _record_split(world, copies.header[send.copy], sender_delay, receiver_delay)
            if _is_held(world, send.result, send.id, send.receiver):
                _record_split(world, copies.header[send.result], sender_delay, receiver_delay)


@routine
def _is_held(world: World, copy_index: int, packet_id: int, node: int) -> bool:
    if copy_index < 0:
        return False
    copy = world.copies.records[copy_index]
    return copy.id == packet_id and copy.holder == node and copy.tokens > 0


@routine
def _record_split(world: World, header: Array, holder_delay: float, receiver_delay: float) -> None:
    best_known = min(receiver_delay, _get_best_known_delay(world, header, holder_delay))
    header[_SPLIT_TIME], header[_BEST_SIBLING_DELAY] = world.time, best_known


@routine
def _write_inputs(world: World, state: _State, decision: int, candidate: int, nearby_delay: float) -> None:
    """Write `INPUTS`, each of about unit size. `nearby_delay` is the least among neighbours that have a copy."""
    copy, motion, seconds = copy_of(world, decision), state.predictor.motion, state.predictor.seconds
    node, statistics, holder_delay = copy.holder, motion.statistics, seconds[copy.holder, copy.destination]
    index = motion.reports.latest[node, copy.destination]
    report_age = 1e6 if index == NEVER else world.time - motion.reports.log[index, TIME]
    hello = motion.reports.log[motion.reports.latest[node, candidate]]
    vx, vy, ux, uy = statistics.vx[node], statistics.vy[node], hello[VX], hello[VY]
    candidate_degree, contact_rate = 1.0 * degree(world.links, candidate), motion.summaries[candidate].meetings
    if motion.is_compact:
        candidate_degree = round_significand(candidate_degree, _STATUS_PRECISION)
        contact_rate = round_significand(contact_rate, _STATUS_PRECISION)
    next_distance = math.hypot(world.x[node] + vx - hello[X] - ux, world.y[node] + vy - hello[Y] - uy)
    candidate_delay, range_m = seconds[candidate, copy.destination], get_link_range(world, node, candidate)
    best_known = _get_best_known_delay(world, header_of(world, decision), holder_delay)
    values = (
        1.0,
        4 * _apply_softsign(holder_delay - candidate_delay, 0.25 * (holder_delay + candidate_delay)),
        math.log(holder_delay) / 2 - 2.5,
        2 * _apply_softsign(copy.tokens - 1, 4) - 1,
        4 * _apply_softsign(best_known - candidate_delay, 0.25 * (best_known + candidate_delay)),
        math.log(world.settings.tokens / copy.tokens) - 2,
        2 * _apply_softsign(world.time - world.packets.records[copy.packet].created, 0.3 * holder_delay) - 1,
        2 * _apply_softsign(copy.hops, 4) - 1,
        (vx * ux + vy * uy) / math.sqrt((vx * vx + vy * vy) * (ux * ux + uy * uy) + 1e-3),
        4 * _apply_softsign(statistics.mean_speed[node], 5) - 2,
        4 * _apply_softsign(hello[MEAN_SPEED], 5) - 2,
        4 * _apply_softsign(motion.summaries[node].mean_degree, 1) - 2,
        4 * _apply_softsign(report_age, 60) - 2,
        1.0 * (nearby_delay < math.inf),
        2 * _apply_softsign(world.time - max(header_of(world, decision)[_SPLIT_TIME], copy.arrived), 10) - 1,
        2 * min(1.0, math.hypot(world.x[node] - hello[X], world.y[node] - hello[Y]) / range_m) - 1,
        2 * _apply_softsign(math.hypot(vx - ux, vy - uy) * 3, max(range_m - next_distance, 0.0) + 1e-3) - 1,
        4 * _apply_softsign(candidate_degree - 1, 2) - 1,
        4 * _apply_softsign(motion.reports.log[index, MEAN_SPEED], 5) - 2,
        4 * _apply_softsign(contact_rate + 1e-9, motion.summaries[node].meetings + 1e-9) - 2,
        4 * _apply_softsign(holder_delay * motion.summaries[node].meetings, 20)
        - 2,  # New contacts to expect before the delivery.
        4 * _apply_softsign(nearby_delay - candidate_delay, 0.25 * (nearby_delay + candidate_delay))
        if nearby_delay < math.inf
        else 0.0,
        4 * _apply_softsign(math.sqrt(motion.summaries[node].variance), 8 * motion.summaries[node].range_m) - 2,
        4 * _apply_softsign(report_age, 0.5 * holder_delay) - 2,
    )
    for column in range(INPUT_COUNT):
        state.inputs[column] = values[column]


@routine
def _get_best_known_delay(world: World, header: Array, holder_delay: float) -> float:
    """The least delay to go among this copy and its siblings. A sibling's grows with the time since the split."""
    return (
        min(holder_delay, header[_BEST_SIBLING_DELAY] + world.time - header[_SPLIT_TIME])
        if header[_BEST_SIBLING_DELAY]
        else holder_delay
    )


@routine
def _apply_softsign(value: float, scale: float) -> float:
    return value / (abs(value) + scale)


@routine
def _apply_head(state: _State, head: Array) -> tuple[float, float, float]:
    """`head` is transposed, so that the sums of all its rows advance together in vector registers."""
    sums = state.sums
    for row in range(_PADDED_ROWS):
        total = np.float32(0)
        for column in range(INPUT_COUNT):
            total += head[column * _PADDED_ROWS + row] * state.inputs[column]
        sums[row] = total
    return _compute_output(sums, head, SPLIT), _compute_output(sums, head, MOVE), _compute_output(sums, head, SHARE)


@routine
def _compute_output(sums: Singles, head: Array, output: int) -> float:
    total = np.float32(0)
    for unit in range(HIDDEN_COUNT):
        total += head[unit * _PADDED_ROWS + HIDDEN_COUNT + 3 + output] * max(np.float32(0), sums[unit])
    return float(sums[HIDDEN_COUNT + output]) + float(total)
