"""Seek and focus (Spyropoulos, Psounis and Raghavendra, 2008)."""

import dataclasses
from dataclasses import dataclass

from mobinet_agents.routers.dtn.utility import TIMER_NEEDS, TimerState, select_timer_row
from mobinet_env.kernels import (
    Compiled,
    Policy,
    Struct,
    World,
    copy_of,
    header_of,
    kernel,
    move,
    new_timers,
    send_control,
    timer,
    uniform,
    update_timers,
)
from mobinet_env.options import NonNegativeFloat, PositiveFloat, UnitFloat

# Header columns: the phase, the time of its last progress, and the holder's timer when the focus phase timed out.
PHASE, PROGRESS_TIME, STALLED_TIMER = range(3)
HEADER_BYTES = 9  # One for the phase, and four for each time.
SEEK, FOCUS, RESEEK = range(3)


class _State(Struct):
    timer_state: TimerState
    focus_timer: float
    probability: float
    focus_timeout: float
    seek_timeout: float


@dataclass
class SeekFocus(Policy):
    """Forward at random until a timer is low, then by utility, and at random again after a timeout."""

    threshold: NonNegativeFloat = 1.0  # U_th: seconds by which a neighbour's timer must be lower.
    focus_timer: NonNegativeFloat = 2000.0  # U_f: a timer under this starts the focus phase.
    probability: UnitFloat = 1.0  # p: the probability of a move in each step of a seek phase.
    focus_timeout: NonNegativeFloat = 1000.0  # T_focus: seconds without progress that end the focus phase.
    seek_timeout: NonNegativeFloat = 250.0  # T_seek: seconds of seeking a lower timer before the seek phase restarts.
    speed: PositiveFloat = 100.0  # m/s; see `new_timers`.

    needs = dataclasses.replace(TIMER_NEEDS, header=3)

    def compile(self, world: World) -> Compiled:
        settings = dataclasses.asdict(self)
        timer_state = TimerState(timers=new_timers(world, settings.pop("speed")), threshold=settings.pop("threshold"))
        state = _State(timer_state=timer_state, **settings)
        return Compiled(state, choose=_choose_next_hops, step=_exchange_timers, sent=_count_header_bytes)


@kernel
def _exchange_timers(world: World, state: _State) -> None:
    update_timers(world, state.timer_state.timers)


@kernel
def _choose_next_hops(world: World, state: _State) -> None:
    batch, timers = world.decisions, state.timer_state.timers
    for decision in range(batch.count):
        copy, header, stay_row = copy_of(world, decision), header_of(world, decision), batch.start[decision]
        holder_timer = timer(world, timers, copy.holder, copy.destination)
        elapsed = world.time - header[PROGRESS_TIME]
        row = select_timer_row(world, state.timer_state, decision)
        best_timer = timer(world, timers, batch.candidate[row], copy.destination)
        if header[PHASE] == FOCUS and row == stay_row and elapsed > state.focus_timeout:
            header[PHASE], header[PROGRESS_TIME], header[STALLED_TIMER] = RESEEK, world.time, holder_timer
        elif header[PHASE] == RESEEK and elapsed > state.seek_timeout:
            header[PHASE] = SEEK
        focus_threshold = state.focus_timer if header[PHASE] == SEEK else header[STALLED_TIMER]
        if header[PHASE] != FOCUS and best_timer < focus_threshold:
            header[PHASE], header[PROGRESS_TIME] = FOCUS, world.time
        if header[PHASE] == FOCUS:
            header[PROGRESS_TIME] = header[PROGRESS_TIME] if row == stay_row else world.time
        else:  # Neighbours are shuffled, so the first is a random one.
            row = stay_row + (uniform(world.policy_streams, copy.holder) < state.probability)
        move(world, decision, row)


@kernel
def _count_header_bytes(world: World, state: _State) -> None:
    for send in world.sends.records[: world.sends.count]:
        send_control(world, send.sender, HEADER_BYTES * send.attempts)
