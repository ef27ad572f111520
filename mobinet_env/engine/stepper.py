"""Stepping a simulation from another kernel, as the environments do. Only this module writes the loop's controls."""

from mobinet_env.compiled.hooks import Hooks, call_hooks
from mobinet_env.compiled.kernel import kernel, routine
from mobinet_env.compiled.struct import Struct
from mobinet_env.engine.loop import DONE, GATHERED, LINKED, advance_world
from mobinet_env.engine.state import World

NO_EVENT = -1
SERVE = -2  # Python must call `Simulation.serve(stepper.pending_event)` first.


class _LastEvent(Struct):
    event: int = NO_EVENT


class Stepper(Struct):
    """Made by `Simulation.create_stepper`."""

    world: World
    advance: Hooks  # Called by address, so that the loop is compiled once for all callers.
    last: _LastEvent
    python_events: int  # Bit mask of the events that a policy written in Python handles.
    pending_event: int = NO_EVENT


def create_stepper(world: World, python_events: int) -> Stepper:
    hooks, last = Hooks(), _LastEvent()
    hooks.add(_advance_once, last, World)
    return Stepper(world=world, advance=hooks, last=last, python_events=python_events)


@kernel
def _advance_once(world: World, last: _LastEvent) -> None:
    last.event = advance_world(world)


@routine
def get_next_event(stepper: Stepper) -> int:
    """Run to the next `LINKED`, `GATHERED` or `DONE`.

    An event that needs Python is returned as `SERVE`, and as itself on the next call.
    """
    event, stepper.pending_event = stepper.pending_event, NO_EVENT
    if event == NO_EVENT:
        call_hooks(stepper.advance, stepper.world)
        event = stepper.last.event
        if event & stepper.python_events or not (event == LINKED or event == GATHERED or event == DONE):
            stepper.pending_event = event
            return SERVE
    return event


@routine
def set_stop_step(stepper: Stepper, step: int) -> None:
    """Make `get_next_event` return `DONE` when the time reaches `step`. Python can call it too."""
    stepper.world.loop.until = step


@routine
def watch_packet(stepper: Stepper, packet_id: int) -> None:
    """List the decisions of `packet_id` even if the policy makes none."""
    stepper.world.loop.watched = packet_id
