"""The order of events in a step. This is the only loop: every view of the network drives `advance_world`."""

from mobinet_env.compiled.hooks import call_hooks
from mobinet_env.compiled.kernel import kernel
from mobinet_env.engine.copies import compact_order
from mobinet_env.engine.decisions import gather_decisions
from mobinet_env.engine.event_log import FLUSH_COUNT
from mobinet_env.engine.links import update_links
from mobinet_env.engine.packets import create_packets, release_copies
from mobinet_env.engine.sends import list_sends
from mobinet_env.engine.slotted_link import transmit_in_slot
from mobinet_env.engine.state import World

# Why `advance_world` returned. It always returns for these:
DONE = 0  # The time is `loop.until`.
REFILL = 1  # The chunk of movement and traffic is used up.
GROW = 2  # An array is too small.
FLUSH = 3  # The event log is full.
# And for these, where their bit is set in `loop.pauses`:
LINKED = 4  # Links are found and tables exchanged.
DECIDE = 8  # The batch is ready, holds the compiled policy's choices, and is not empty.
GATHERED = 16  # The same moment, in every step with a live copy. Returned in place of DECIDE.
SENT = 32  # Sends have ended. `world.time` is still that of their step.
RANK_SENDS = 64  # The intended sends are listed.
RANK_DROPS = 128  # The copies of overfull buffers are listed.

_LINK, _CREATE, _GATHER, _LIST, _TRANSMIT, _REPORT, _FINISH = range(7)


@kernel
def advance_world(world: World) -> int:
    """Run until the next event, and return it. The next call goes on from there."""
    loop, hooks, settings, copies = world.loop, world.hooks, world.settings, world.copies
    while True:
        if world.buffers.overflow_count:
            if not world.evictions.is_listed:
                call_hooks(hooks.on_overflow, world)
                if loop.pauses & RANK_DROPS:
                    return RANK_DROPS
            call_hooks(hooks.on_evict, world)
        if loop.phase == _LINK:
            if world.time >= loop.until:
                return DONE
            if world.time >= world.chunk.end:
                return REFILL
            if world.events.count >= FLUSH_COUNT:
                return FLUSH
            if not update_links(world):
                return GROW
            call_hooks(hooks.on_step, world)
            loop.phase = _CREATE
            if loop.pauses & LINKED:
                return LINKED
        if loop.phase == _CREATE:
            if not create_packets(world):
                return GROW
            loop.phase = _GATHER
            if world.buffers.overflow_count:
                continue
        if loop.phase == _GATHER:
            if not settings.floods and not gather_decisions(world):
                return GROW
            if world.decisions.count:
                call_hooks(hooks.on_decide, world)
            loop.phase = _LIST
            if loop.pauses & GATHERED and copies.live:
                return GATHERED
            if loop.pauses & DECIDE and world.decisions.count:
                return DECIDE
        if loop.phase == _LIST:
            list_sends(world)
            loop.phase = _TRANSMIT
            if world.sends.count:
                call_hooks(hooks.on_rank_sends, world)
                if loop.pauses & RANK_SENDS:
                    return RANK_SENDS
        if loop.phase == _TRANSMIT:
            if world.sends.count and not settings.is_timed:
                transmit_in_slot(world)
            call_hooks(hooks.on_transmit, world)
            if world.transfers.is_running:
                continue
            if world.packets.earliest_deadline <= world.time + 1:
                call_hooks(hooks.on_deadline, world)
            loop.phase = _REPORT
            if world.buffers.overflow_count:
                continue
        if loop.phase == _REPORT:
            call_hooks(hooks.on_transmitted, world)
            loop.phase = _FINISH
            if world.sends.count:
                call_hooks(hooks.on_sent, world)
                if loop.pauses & SENT:
                    return SENT
        if copies.removed_count:
            release_copies(world)
            if 8 * (copies.allocated - copies.live) > copies.allocated:
                compact_order(copies)
        world.time += 1
        loop.phase = _LINK
