"""Spray and focus (Spyropoulos, Psounis and Raghavendra, 2007)."""

import dataclasses
from dataclasses import dataclass

from mobinet_agents.routers.dtn.spray_wait import distribute_tokens
from mobinet_agents.routers.dtn.utility import TIMER_NEEDS, TimerState, exchange_timers, select_timer_row
from mobinet_env.kernels import Compiled, Needs, Policy, World, copy_of, kernel, move, new_timers
from mobinet_env.options import NonNegativeFloat, PositiveFloat, PositiveInt


@dataclass
class SprayFocus(Policy):
    """Binary spraying, after which each copy follows the lowest timer."""

    copies: PositiveInt = 8
    speed: PositiveFloat = 100.0  # m/s; see `new_timers`.
    threshold: NonNegativeFloat = 1.0  # U_th: seconds by which a neighbour's timer must be lower.

    @property
    def needs(self) -> Needs:
        return dataclasses.replace(TIMER_NEEDS, copies=self.copies)

    def compile(self, world: World) -> Compiled:
        state = TimerState(timers=new_timers(world, self.speed), threshold=self.threshold)
        return Compiled(state, choose=_choose_next_hops, step=exchange_timers, skips_holders=True)


@kernel
def _choose_next_hops(world: World, state: TimerState) -> None:
    for decision in range(world.decisions.count):
        if copy_of(world, decision).tokens > 1:
            distribute_tokens(world, decision, True)
        else:
            move(world, decision, select_timer_row(world, state, decision))
