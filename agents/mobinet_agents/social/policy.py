"""`drl-social`: a small network decides, at each contact, whether a neighbour is worth a copy."""

import math
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from mobinet_agents.networks.model import Model
from mobinet_agents.networks.policy import LearnedPolicy, ModelSource
from mobinet_env.beacons.contact_history import ContactHistory, create_contact_history, update_contact_history
from mobinet_env.compiled.arrays import Array, Floats, Singles, SingleTable, allocate_aligned
from mobinet_env.compiled.simd import broadcast_scalar, load_vector, multiply_add, store_vector
from mobinet_env.constants import NO_INDEX
from mobinet_env.errors import InputError
from mobinet_env.features.social import (
    COLUMNS,
    NODE_COLUMNS,
    SOCIAL,
    scale_logarithmically,
    write_node_features,
    write_social_features,
)
from mobinet_env.kernels import (
    Compiled,
    Needs,
    Struct,
    World,
    copy_of,
    has_packet,
    header_of,
    kernel,
    routine,
    send_control,
)

FEATURE_INPUTS = COLUMNS[:-1]  # All but "stay".
# Inputs from the copy's header and from the option. A lineage is a copy and its ancestors, with their other children.
COPY_INPUTS = (
    "splits",  # The number of copies that its lineage has made.
    "idle_time",  # Since the last of those.
    "prevalence",  # The fraction of its recent contacts that had the packet.
    "copy_nearby",  # Whether a current neighbour has the packet.
    "lineage_gain_direct",  # The candidate's direct_long, minus the highest in the lineage.
    "lineage_gain_two_hop",  # Likewise for two_hop_long.
    "transmission_cost",
)
INPUTS = (*FEATURE_INPUTS, *COPY_INPUTS)
HIDDEN_COUNT = 16  # One vector register.
# The parameters are a matrix: a row of weights for each input, the biases, the output weights, and the output bias.
BIAS_ROW, OUTPUT_ROW, OUTPUT_BIAS_ROW = range(len(INPUTS), len(INPUTS) + 3)
PARAMETER_SHAPE = (OUTPUT_BIAS_ROW + 1, HIDDEN_COUNT)
MIN_COST, MAX_COST = 0.05, 0.5  # The range of `transmission_cost` that training covers.

_SPLITS, _SPLIT_STEP, _PREVALENCE, _BEST_DIRECT, _BEST_TWO_HOP = range(5)  # Header columns. The last two are + 1.
_HEADER_BYTES = 8
_PREVALENCE_RATE = 0.1
_FIRST_COPY_INPUT, _CANDIDATE = len(FEATURE_INPUTS), COLUMNS.index("candidate_direct_short")
_DIRECT, _TWO_HOP = NODE_COLUMNS.index("direct_long"), NODE_COLUMNS.index("two_hop_long")


class _State(Struct):
    history: ContactHistory
    parameters: SingleTable  # [set, parameter] packet p uses set p mod their number. Only training has several.
    inputs: Singles  # Scratch.
    hidden: Singles
    cost_input: float
    can_defer_sends: bool  # A chosen send may not happen, so every step needs a decision.


@dataclass
class DrlSocial(LearnedPolicy):
    """Our policy for contact traces: it learns which neighbours are worth a copy, from contact history alone."""

    kind = "social"
    model: ModelSource = "drl-social"
    # 1% more transmissions must give this many percent more deliveries. Lower values deliver more.
    transmission_cost: Annotated[float, Field(ge=MIN_COST, le=MAX_COST)] = 0.17

    needs = Needs(copies=1, header=5, beacon_bytes=SOCIAL.beacon_bytes)

    def __post_init__(self) -> None:
        super().__post_init__()
        self.parameter_sets, self.step_seconds = pack_parameters(self.loaded)[None], 1

    def compile(self, world: World) -> Compiled:
        history = create_contact_history(world)
        history.step_seconds = self.step_seconds
        world.hooks.on_step.add(update_contact_history, history, World)
        parameters = allocate_aligned((len(self.parameter_sets), math.prod(PARAMETER_SHAPE)), np.float32)
        parameters[:] = self.parameter_sets.reshape(parameters.shape)
        state = _State(
            history=history,
            parameters=parameters,
            inputs=np.zeros(len(INPUTS), np.float32),
            hidden=allocate_aligned((HIDDEN_COUNT,), np.float32),
            cost_input=2 * math.log(self.transmission_cost / MIN_COST) / math.log(MAX_COST / MIN_COST) - 1,
            can_defer_sends=bool(world.settings.is_timed or world.link_layer.send_limit or world.link_layer.link_loss),
        )
        return Compiled(state, choose=_choose_receivers, sent=_update_headers)


def pack_parameters(model: Model) -> Array:
    """Return the weights of a "social" model as one float32 matrix of `PARAMETER_SHAPE`."""
    arrays = [*(weight for weight, _ in model.layers), model.extras.get("copy_weight", np.zeros(0))]
    expected = [(HIDDEN_COUNT, len(FEATURE_INPUTS)), (1, HIDDEN_COUNT), (HIDDEN_COUNT, len(COPY_INPUTS))]
    if (actual := [array.shape for array in arrays]) != expected or model.columns != FEATURE_INPUTS:
        raise InputError(f"the social model is damaged: expected weights of shapes {expected}, found {actual}")
    (weight, bias), (output_weight, output_bias) = model.layers
    rows = [weight.T, arrays[-1].T, bias, output_weight, np.pad(output_bias, (0, HIDDEN_COUNT - 1))]
    return np.vstack(rows, dtype=np.float32)


def unpack_parameters(parameters: Array) -> Model:
    """Return the model whose `pack_parameters` is `parameters`."""
    weight, copy_weight = (
        np.ascontiguousarray(rows.T) for rows in np.split(parameters[:BIAS_ROW], [_FIRST_COPY_INPUT])
    )
    layers = ((weight, parameters[BIAS_ROW]), (parameters[OUTPUT_ROW, None], parameters[OUTPUT_BIAS_ROW, :1]))
    return Model("social", SOCIAL.name, FEATURE_INPUTS, layers, {"copy_weight": copy_weight})


@kernel
def _choose_receivers(world: World, state: _State) -> None:
    """Give a copy to the neighbour with the highest positive score. Scores are computed only when an input is new."""
    batch, history = world.decisions, state.history
    for decision in range(batch.count):
        copy, header = copy_of(world, decision), header_of(world, decision)
        first_row, end_row = batch.start[decision] + 1, batch.start[decision + 1]
        is_updated = history.update_step[copy.holder] == world.time
        is_due = is_updated or state.can_defer_sends or world.time == max(copy.arrived, header[_SPLIT_STEP])
        has_copy_nearby = False
        for neighbour in batch.candidate[first_row:end_row]:
            has_copy = has_packet(world, neighbour, copy.packet)
            has_copy_nearby |= has_copy
            if is_updated and history.exchange_step[copy.holder, neighbour] == world.time:
                header[_PREVALENCE] += _PREVALENCE_RATE * (has_copy - header[_PREVALENCE])
        best_row, max_score = NO_INDEX, 0.0
        for row in range(first_row, end_row):
            neighbour = batch.candidate[row]
            if (is_due or history.update_step[neighbour] == world.time) and not has_packet(
                world, neighbour, copy.packet
            ):
                _write_inputs(world, state, copy, header, neighbour, has_copy_nearby)
                score = _compute_score(state, state.parameters[copy.id % len(state.parameters)])
                if score > max_score:
                    best_row, max_score = row, score
        if best_row != NO_INDEX:
            batch.give[best_row] = 1


@routine
def _write_inputs(
    world: World, state: _State, copy: Any, header: Floats, neighbour: int, has_copy_nearby: bool
) -> None:
    write_social_features(world, state.history, copy, neighbour, state.inputs)
    candidate, out = state.inputs[_CANDIDATE:], state.inputs[_FIRST_COPY_INPUT:]
    idle_seconds = (world.time - max(header[_SPLIT_STEP], copy.arrived)) * state.history.step_seconds
    out[0] = scale_logarithmically(header[_SPLITS], 2, 24)
    out[1] = scale_logarithmically(idle_seconds, 120, 20_000)
    out[2] = scale_logarithmically(header[_PREVALENCE], 0.1, 1)
    out[3] = has_copy_nearby
    out[4] = candidate[_DIRECT] + 1 - header[_BEST_DIRECT]
    out[5] = candidate[_TWO_HOP] + 1 - header[_BEST_TWO_HOP]
    out[6] = state.cost_input


@routine
def _compute_score(state: _State, parameters: Singles) -> float:
    sums = load_vector(parameters, BIAS_ROW * HIDDEN_COUNT)
    for row in range(BIAS_ROW):
        value = broadcast_scalar(parameters, state.inputs[row])
        sums = multiply_add(value, load_vector(parameters, row * HIDDEN_COUNT), sums)
    store_vector(state.hidden, 0, sums)
    score = parameters[OUTPUT_BIAS_ROW * HIDDEN_COUNT]
    for unit in range(HIDDEN_COUNT):
        score += max(state.hidden[unit], np.float32(0)) * parameters[OUTPUT_ROW * HIDDEN_COUNT + unit]
    return score


@kernel
def _update_headers(world: World, state: _State) -> None:
    """Record each new copy in its own header and in its sender's."""
    headers, features = world.copies.header, state.inputs
    for send in world.sends.records[: world.sends.count]:
        send_control(world, send.sender, _HEADER_BYTES * send.attempts)
        if send.acknowledged and send.receiver != send.destination:
            for node in (send.sender, send.receiver):
                write_node_features(state.history, node, send.destination, features)
                for index in (send.copy, send.result if send.result != NO_INDEX else send.copy):
                    headers[index, _BEST_DIRECT] = max(headers[index, _BEST_DIRECT], features[_DIRECT] + 1)
                    headers[index, _BEST_TWO_HOP] = max(headers[index, _BEST_TWO_HOP], features[_TWO_HOP] + 1)
            for index in (send.copy, send.result):
                if index != NO_INDEX:
                    headers[index, _SPLITS] += 1
                    headers[index, _SPLIT_STEP] = world.time + 1
