"""Links without a rate: every transmission of step t starts at t and ends at t + 1."""

from mobinet_env.compiled.hooks import call_hooks, has_hooks
from mobinet_env.compiled.kernel import kernel, routine
from mobinet_env.constants import IN_FLIGHT
from mobinet_env.engine.priority_queue import is_queue_empty, partition_queues, pop_item
from mobinet_env.engine.sends import enqueue_send
from mobinet_env.engine.state import World
from mobinet_env.engine.state.radio import LinkLayer
from mobinet_env.engine.transfers import complete_transfer, draw_outcome, pay_for_attempt, settle_sender, start_transfer


@routine
def transmit_in_slot(world: World) -> None:
    """Every copy leaves before any arrives. Afterwards `world.sends` holds only the sends that were attempted."""
    sends, attempted_count = world.sends, 0
    if has_hooks(world.hooks.on_attempt):
        call_hooks(world.hooks.on_attempt, world)
    else:
        for index in range(sends.count):
            start_transfer(world, sends.records[index], 1.0 * world.time)
            sends.records[index].acknowledged = 1
    for index in range(sends.count):
        if sends.records[index].attempts:
            settle_sender(world, sends.records[index], world.time + 1.0)
            if attempted_count < index:
                sends.records[attempted_count] = sends.records[index]
            attempted_count += 1
    sends.count = attempted_count
    for index in range(sends.count):
        complete_transfer(world, sends.records[index], world.time + 1.0)


@kernel
def attempt_sends(world: World, link_layer: LinkLayer) -> None:
    """Each node tries its sends in order of priority, within `send_limit`, its retries and its energy."""
    sends, queues = world.sends, link_layer.queues
    for node in range(world.nodes):
        queues.end[node] = 0
    for index in range(sends.count):
        queues.end[sends.records[index].sender] += 1
    partition_queues(queues, world.nodes)
    for index in range(sends.count):
        enqueue_send(world, sends.records[index].sender, index)
    for node in range(world.nodes):
        budget = link_layer.send_limit or 2**62
        while budget and not is_queue_empty(queues, node):
            send = sends.records[pop_item(queues, node)]
            while budget and not send.acknowledged and send.fate == IN_FLIGHT and pay_for_attempt(world, send):
                start_transfer(world, send, 1.0 * world.time)
                draw_outcome(world, send, world.time + 1.0)
                budget -= 1
