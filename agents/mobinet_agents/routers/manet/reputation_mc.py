"""Secure routing by reputation and Monte Carlo (Maneenil and Usaha, 2005), as the survey's 4.3 gives it.

The original lists the reputations of exactly four neighbours. Here neighbours with the same reputation
level and detour share a value, so there can be any number.
"""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import Field

from mobinet_agents.routers.manet.common.distance_vectors import (
    DistanceVectors,
    compute_detour,
    create_distance_vectors,
    select_nearest_row,
)
from mobinet_agents.routers.manet.common.monte_carlo import (
    STATE_ACTION,
    ReturnAverages,
    create_episodes,
    register_episode_hooks,
)
from mobinet_env.beacons.reputation import Watchdog, create_watchdog, get_reputation
from mobinet_env.kernels import (
    Compiled,
    Needs,
    Policy,
    Struct,
    World,
    copy_of,
    header_of,
    kernel,
    move,
    routine,
    uniform,
)
from mobinet_env.options import PositiveInt, UnitFloat

LEVEL_COUNT = 5  # Quantisation levels of reputation.


class _State(Struct):
    vectors: DistanceVectors
    watchdog: Watchdog
    averages: ReturnAverages
    epsilon: float
    slack: int


@dataclass
class ReputationMc(Policy):
    """Learn from deliveries the value of each combination of a neighbour's reputation and detour."""

    epsilon: UnitFloat = 0.0  # The probability of a random neighbour.
    slack: Annotated[int, Field(ge=0, le=10)] = 1  # The maximum detour in hops; see `compute_detour`.
    discount: UnitFloat = 1.0  # Per second until the delivery, whose reward is 1.
    least_rate: UnitFloat = 0.03  # The lower bound of the learning rate.
    timeout: PositiveInt = 40  # Seconds to wait for a receipt.
    period: PositiveInt = 1  # Seconds between advertisements.

    needs = Needs(header=2)

    def compile(self, world: World) -> Compiled:
        shape = (world.nodes, LEVEL_COUNT * (self.slack + 1))
        averages = ReturnAverages(
            value=np.ones(shape, np.float32), count=np.ones(shape, np.float32), min_rate=self.least_rate
        )
        episodes = create_episodes(
            world, averages, timeout=self.timeout, failure_return=0, reward=1, discount=self.discount
        )
        register_episode_hooks(world, episodes)
        state = _State(
            vectors=create_distance_vectors(world, self.period),
            watchdog=create_watchdog(world),
            averages=averages,
            epsilon=self.epsilon,
            slack=self.slack,
        )
        return Compiled(state, choose=_choose_next_hops)


@routine
def _encode_state_action(state: _State, holder: int, other: int, detour: int) -> int:
    """Return an index that is lower for a shorter detour, then for a higher reputation. Ties go to the lowest."""
    return detour * LEVEL_COUNT + int((1 - get_reputation(state.watchdog, holder, other)) * LEVEL_COUNT)


@kernel
def _choose_next_hops(world: World, state: _State) -> None:
    batch = world.decisions
    for decision in range(batch.count):
        holder, stay_row = copy_of(world, decision).holder, batch.start[decision]
        best_row = select_nearest_row(world, state.vectors, decision, True)
        if best_row == stay_row:
            continue
        is_exploring = uniform(world.policy_streams, holder) < state.epsilon
        best_state_action, max_value = _encode_state_action(state, holder, batch.candidate[best_row], 0), -1.0
        for row in range(stay_row + 1, batch.start[decision + 1]):
            detour = compute_detour(world, state.vectors, decision, row)
            if detour <= state.slack:
                state_action = _encode_state_action(state, holder, batch.candidate[row], detour)
                value = state.averages.value[holder, state_action]
                if value > max_value or (value == max_value and state_action < best_state_action):
                    best_row, best_state_action, max_value = row, state_action, value
                if is_exploring:  # Neighbours are shuffled, so the first is a random one.
                    break
        header_of(world, decision)[STATE_ACTION] = best_state_action
        move(world, decision, best_row)
