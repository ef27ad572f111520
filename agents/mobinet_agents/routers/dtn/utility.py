"""Utility-based forwarding with timer transitivity (Spyropoulos, Psounis and Raghavendra, 2008)."""

from dataclasses import dataclass

from mobinet_env.kernels import (
    TIMER_BYTES,
    Compiled,
    Needs,
    Policy,
    Struct,
    Timers,
    World,
    copy_of,
    has_packet,
    kernel,
    move,
    new_timers,
    routine,
    timer,
    update_timers,
)
from mobinet_env.options import NonNegativeFloat, PositiveFloat

TIMER_NEEDS = Needs(positions=True, beacon_bytes=8, table_bytes=2 * TIMER_BYTES)  # Both beacons carry the timers.


class TimerState(Struct):
    timers: Timers
    threshold: float  # Seconds by which a neighbour's timer must be lower than the holder's.


@dataclass
class Utility(Policy):
    """Move to the neighbour with the lowest timer. The settings are our fit to the paper's figures."""

    speed: PositiveFloat = 1.0  # m/s; see `new_timers`.
    threshold: NonNegativeFloat = 10.0  # Seconds by which the neighbour's timer must be lower.

    needs = TIMER_NEEDS

    def compile(self, world: World) -> Compiled:
        state = TimerState(timers=new_timers(world, self.speed), threshold=self.threshold)
        return Compiled(state, choose=_choose_next_hops, step=exchange_timers)


@dataclass
class TunedUtility(Utility):
    """Utility with the settings that give the minimum delay over the paper's scenarios."""

    speed: PositiveFloat = 100.0
    threshold: NonNegativeFloat = 1.0


@kernel
def exchange_timers(world: World, state: TimerState) -> None:
    """Step hook: update the timers."""
    update_timers(world, state.timers)


@routine
def select_timer_row(world: World, state: TimerState, decision: int) -> int:
    """Return the row with the lowest timer if that is `threshold` below the holder's, and otherwise the stay row.

    Neighbours that have another copy of the packet are skipped.
    """
    batch, copy = world.decisions, copy_of(world, decision)
    best_row = batch.start[decision]
    min_timer = timer(world, state.timers, copy.holder, copy.destination) - state.threshold
    for row in range(best_row + 1, batch.start[decision + 1]):
        seconds = timer(world, state.timers, batch.candidate[row], copy.destination)
        if seconds < min_timer and not (
            world.settings.multi_copy and has_packet(world, batch.candidate[row], copy.packet)
        ):
            best_row, min_timer = row, seconds
    return best_row


@kernel
def _choose_next_hops(world: World, state: TimerState) -> None:
    for decision in range(world.decisions.count):
        move(world, decision, select_timer_row(world, state, decision))
