"""Appending to the event log."""

from typing import Any

from mobinet_env.compiled.kernel import routine
from mobinet_env.constants import EVENT_SENT
from mobinet_env.engine.state import World

FLUSH_COUNT = 16_384  # Events after which Python collects them, at the start of the next step.


@routine
def log_event(world: World, kind: int, time: float, copy: Any, node: int, peer: int, cause: int) -> None:
    """Record an event of `copy` at `node`: its holder, or the node that it has just reached."""
    log = world.events
    if log.is_enabled:
        event, is_at_holder = log.records[log.count], node == copy.holder
        event.event, event.time, event.node, event.peer, event.cause = kind, time, node, peer, cause
        event.packet, event.size, event.kept = copy.id, copy.size, (kind == EVENT_SENT) & (copy.tokens > 0)
        event.hops = copy.hops + ((kind == EVENT_SENT) | (not is_at_holder))
        event.received = copy.received if is_at_holder else time
        log.count += 1
