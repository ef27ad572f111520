"""Routing among selfish nodes by a gradient-trained controller (Nurmi, 2007), as the survey's 4.4 gives it."""

import dataclasses
import math
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from mobinet_agents.routers.manet.common.control_messages import NUMBER_BYTES
from mobinet_agents.routers.manet.common.distance_vectors import (
    DistanceVectors,
    compute_detour,
    create_distance_vectors,
    select_nearest_row,
)
from mobinet_env.beacons.reputation import is_observed_kept, is_relay_handoff
from mobinet_env.compiled.arrays import FloatTable, Longs, SingleTable
from mobinet_env.engine.misbehaviour import get_drop_probability
from mobinet_env.kernels import (
    Compiled,
    Policy,
    Struct,
    World,
    battery_share,
    copy_of,
    kernel,
    move,
    node_table,
    routine,
    send_control,
    uniform,
)
from mobinet_env.options import NonNegativeFloat, PositiveInt, UnitFloat

INITIAL_WEIGHTS = (-2.0, 4.0, 0.0)  # The controller's bias, and its weights of `forward_rate` and `energy`.


class _State(Struct):
    vectors: DistanceVectors
    forward_rate: SingleTable  # [node, neighbour] the estimated fraction of packets that it forwards: 1 - selfishness.
    energy: SingleTable  # [node, neighbour] the estimated fraction of its battery that remains.
    weights: FloatTable  # [node, weight]
    relay_count: Longs  # [node] packets relayed through neighbours: the t of epsilon = 1 / t.
    win_rate: float
    lose_rate: float
    step_size: float
    detour_factor: float
    slack: int
    is_informed: bool


@dataclass
class SelfishGradient(Policy):
    """Send toward the destination via the neighbour with the highest learned probability of forwarding."""

    win_rate: UnitFloat = 0.3  # The learning rate when a neighbour exceeds its estimate.
    lose_rate: UnitFloat = 0.4  # The learning rate otherwise.
    step_size: NonNegativeFloat = 0.05  # The controller's gradient step size.
    detour_factor: UnitFloat = 0.7  # A neighbour's score is multiplied by this for each hop of detour.
    slack: Annotated[int, Field(ge=0, le=10)] = 2  # The maximum detour in hops; see `compute_detour`.
    period: PositiveInt = 1  # Seconds between advertisements.

    def compile(self, world: World) -> Compiled:
        settings = dataclasses.asdict(self)
        state = _State(
            vectors=create_distance_vectors(world, settings.pop("period")),
            forward_rate=node_table(world.nodes, np.float32, 1),
            energy=node_table(world.nodes, np.float32, 1),
            weights=np.tile(INITIAL_WEIGHTS, (world.nodes, 1)),
            relay_count=np.zeros(world.nodes, np.int64),
            is_informed=self.knows_more,
            **settings,
        )
        return Compiled(state, choose=_choose_next_hops, sent=_process_sends)


@dataclass
class SelfishInformed(SelfishGradient):
    """selfish-gradient with full observation: it reads each neighbour's true probability of forwarding."""

    knows_more = True


@routine
def predict_forwarding(state: _State, node: int, other: int) -> float:
    """Return the probability that `other` forwards a packet, as estimated by the controller of `node`."""
    weights = state.weights[node]
    logit = weights[0] + weights[1] * state.forward_rate[node, other] + weights[2] * state.energy[node, other]
    return 1 / (1 + math.exp(-logit))


@kernel
def _choose_next_hops(world: World, state: _State) -> None:
    batch = world.decisions
    for decision in range(batch.count):
        holder, stay_row = copy_of(world, decision).holder, batch.start[decision]
        best_row = select_nearest_row(world, state.vectors, decision, True)
        if best_row == stay_row:
            continue
        # Neighbours are shuffled, so one of the first two eligible rows is a random alternative to the best.
        max_score, first_row, second_row = -1.0, -1, -1
        for row in range(stay_row + 1, batch.start[decision + 1]):
            detour, other = compute_detour(world, state.vectors, decision, row), batch.candidate[row]
            if detour <= state.slack:
                if state.is_informed:
                    probability = 1 - get_drop_probability(world, other)
                else:
                    probability = predict_forwarding(state, holder, other)
                first_row, second_row = (
                    (row, -1) if first_row < 0 else (first_row, row if second_row < 0 else second_row)
                )
                if probability * state.detour_factor**detour > max_score:
                    best_row, max_score = row, probability * state.detour_factor**detour
        if (
            second_row >= 0
            and not state.is_informed
            and uniform(world.policy_streams, holder) * (state.relay_count[holder] + 1) < 1
        ):
            best_row = second_row if first_row == best_row else first_row
        move(world, decision, best_row)


@kernel
def _process_sends(world: World, state: _State) -> None:
    for send in world.sends.records[: world.sends.count]:
        if is_relay_handoff(send):
            send_control(world, send.receiver, NUMBER_BYTES)  # The battery level in the acknowledgement.
            _update_estimates(
                state, send, is_observed_kept(world, send.sender, send), battery_share(world, send.receiver)
            )


@routine
def _update_estimates(state: _State, send: Any, forwarded: float, battery: float) -> None:
    """Take a gradient step on the observation's log-likelihood, then update the estimates at the win or lose rate."""
    node, other = send.sender, send.receiver
    step, weights = state.step_size * (forwarded - predict_forwarding(state, node, other)), state.weights[node]
    weights[0] += step
    weights[1] += step * state.forward_rate[node, other]
    weights[2] += step * state.energy[node, other]
    rate = state.win_rate if forwarded > state.forward_rate[node, other] else state.lose_rate
    state.forward_rate[node, other] += rate * (forwarded - state.forward_rate[node, other])
    state.energy[node, other] += rate * (battery - state.energy[node, other])
    state.relay_count[node] += 1
