"""`drl-motion`: one copy, forwarded to the candidate with the least predicted delay."""

import math
from dataclasses import dataclass
from typing import Any

from mobinet_agents.motion.delays import (
    BeaconKind,
    DelayPredictor,
    clear_batch_delays,
    create_delay_predictor,
    get_motion_needs,
    predict_batch_delays,
)
from mobinet_agents.motion.link_estimates import estimate_loss, estimate_transfer, get_pressure
from mobinet_agents.motion.priorities import Priorities, create_priorities, record_choice, set_send_priorities
from mobinet_agents.networks.policy import LearnedPolicy, ModelSource
from mobinet_env.beacons.answers import Queries, count_queries, create_queries
from mobinet_env.features.motion import NODE_COLUMNS, estimate_link_duration
from mobinet_env.kernels import Compiled, Needs, Struct, World, copy_of, kernel, move, routine
from mobinet_env.options import NonNegativeFloat

# A hop must reduce the holder's delay to go V by `hop_cost` times the sum of V and two terms:
# - FIXED_MARGIN_WEIGHT * min(V, FIXED_MARGIN_CAP), since a gain of about a second is noise;
# - DEFERRAL_WEIGHT * link_lasts * max(0, V - DEFERRAL_THRESHOLD), which defers a small gain to the end of the
#   contact, since taking it early makes the packet oscillate between the two nodes.
FIXED_MARGIN_WEIGHT, FIXED_MARGIN_CAP = 6.0, 100.0  # The cap is in seconds.
DEFERRAL_WEIGHT, DEFERRAL_THRESHOLD = 5.0, 20.0  # The threshold is in seconds.
# Packets a second. Only on a link this slow does the holder's own load count as a reason to send. A faster link would
# move the whole buffer in one step, and the neighbour would return it in the next.
_MAX_OFFLOAD_RATE = 4


class _State(Struct):
    predictor: DelayPredictor
    queries: Queries
    priorities: Priorities
    hop_cost: float


@dataclass
class DrlMotion(LearnedPolicy):
    """Our single-copy policy: a learned delay to go, from gossiped motion."""

    kind = "delay"
    model: ModelSource = "drl-motion"
    hop_cost: NonNegativeFloat = 0.002  # Scales the delay that a hop must save. Higher means fewer hops.
    beacons: BeaconKind = "tables"  # With "compact", it also responds to load, loss and link rates.

    @property
    def needs(self) -> Needs:
        return get_motion_needs(self.beacons)

    def compile(self, world: World) -> Compiled:
        layers, compact = self.loaded.get_full_width_layers(tuple(NODE_COLUMNS)), self.beacons == "compact"
        state = _State(
            predictor=create_delay_predictor(world, layers, compact),
            queries=create_queries(world),
            priorities=create_priorities(world, compact),
            hop_cost=self.hop_cost,
        )
        return Compiled(state, choose=_choose_actions, rank_sends=_rank_sends if state.priorities.ranks_sends else None)


@kernel
def _choose_actions(world: World, state: _State) -> None:
    batch, seconds, is_compact = world.decisions, state.predictor.seconds, state.predictor.motion.is_compact
    predict_batch_delays(world, state.predictor)
    if is_compact:
        count_queries(world, state.queries)
    for decision in range(batch.count):
        copy, stay = copy_of(world, decision), batch.start[decision]
        holder_delay = seconds[copy.holder, copy.destination]
        best_row, best_cost = stay, 1.0 * holder_delay
        holder_load_cost = _compute_node_cost(world, state, copy.holder, holder_delay) - holder_delay
        for row in range(stay + 1, batch.start[decision + 1]):
            neighbour = batch.candidate[row]
            cost = _compute_node_cost(world, state, neighbour, seconds[neighbour, copy.destination])
            if holder_load_cost and _is_slow_link(world, state, copy, neighbour):
                cost -= holder_load_cost
            if cost <= best_cost:
                cost += _compute_hop_cost(world, state, copy, neighbour, holder_delay)
                # A device cannot reproduce the order of the rows, so the lowest index wins a tie.
                wins_tie = is_compact and best_row != stay and neighbour < batch.candidate[best_row]
                if cost < best_cost or (cost == best_cost and wins_tie):
                    best_row, best_cost = row, cost
        move(world, decision, best_row)
        record_choice(state.priorities, state.predictor, copy, batch.candidate[best_row])
    clear_batch_delays(world, state.predictor)


@kernel
def _rank_sends(world: World, state: _State) -> None:
    set_send_priorities(world, state.priorities, state.predictor)


@routine
def _compute_node_cost(world: World, state: _State, node: int, delay: float) -> float:
    """Return the node's predicted `delay` in seconds, adjusted for the pressure on its buffer."""
    pressure = get_pressure(world, node) if state.predictor.motion.is_compact else 0.0
    if not pressure:
        return 1.0 * delay
    return delay * math.exp(0.2 * pressure + 0.4 * pressure**3) + 30 * pressure**3


@routine
def _is_slow_link(world: World, state: _State, copy: Any, neighbour: int) -> bool:
    """Return whether the link carries at most `_MAX_OFFLOAD_RATE` such packets a second."""
    transfer, _ = estimate_transfer(world, state.predictor.motion, copy.holder, neighbour, copy.size)
    return 0 < world.link_layer.send_limit <= _MAX_OFFLOAD_RATE or transfer >= 1 / (1 + _MAX_OFFLOAD_RATE)


@routine
def _compute_hop_cost(world: World, state: _State, copy: Any, neighbour: int, holder_delay: float) -> float:
    """Return the seconds that a hop of `copy` to `neighbour` must save."""
    motion = state.predictor.motion
    link_duration = estimate_link_duration(world, motion, copy.holder, neighbour)
    margin = holder_delay + FIXED_MARGIN_WEIGHT * min(holder_delay, FIXED_MARGIN_CAP)
    deferral = DEFERRAL_WEIGHT * link_duration * max(0.0, holder_delay - DEFERRAL_THRESHOLD)
    if not motion.is_compact:
        return state.hop_cost * (margin + deferral)
    pressure, neighbour_pressure = get_pressure(world, copy.holder), get_pressure(world, neighbour)
    loss, drop = estimate_loss(world, copy.holder, neighbour)
    transfer, shortfall = estimate_transfer(world, motion, copy.holder, neighbour, copy.size)
    if pressure or loss or transfer:  # A deferred hop may find the link busy, or at its worst.
        margin, deferral = margin * math.exp(pressure), deferral * math.exp(-2 * (pressure + loss + transfer))
    risk = 1.6 * neighbour_pressure**12 + 4.5 * drop + 0.3 * shortfall + 0.02 * (loss + transfer)
    return state.hop_cost * (margin + deferral) + risk * holder_delay
