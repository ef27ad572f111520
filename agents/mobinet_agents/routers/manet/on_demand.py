"""On-demand route discovery. It has AODV's requests and replies, but no errors, expanding rings or cached answers."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from mobinet_agents.routers.manet.common.control_messages import (
    BROADCAST,
    HEADER_BYTES,
    NUMBER_BYTES,
    Outbox,
    create_outbox,
    dequeue_messages,
    enqueue_message,
)
from mobinet_env.compiled.arrays import Floats, FloatTable, IntTable
from mobinet_env.kernels import (
    Compiled,
    Policy,
    Struct,
    World,
    copy_of,
    kernel,
    move,
    node_table,
    routine,
    send_control,
)
from mobinet_env.options import PositiveInt

REQUEST, REPLY = range(2)  # Both go from their `origin` to their `target`, and create a route to the origin.


class _State(Struct):
    outbox: Outbox
    next_hop: IntTable  # [node, destination]
    route_time: FloatTable  # [node, destination] the issue time of the message that created the route.
    seen_request_time: FloatTable  # [node, origin] the issue time of the newest request received.
    request_time: FloatTable  # [node, destination] the time of the node's last request.
    last_request_time: Floats  # [node] at most one request per step, so that (origin, time) identifies it.
    request_timeout: int
    lifetime: int


@dataclass
class OnDemand(Policy):
    """A holder with no route floods a request, and waits for the destination's reply."""

    patience: PositiveInt = 5  # The timeout of a request, s.
    lifetime: PositiveInt = 100  # Seconds for which a route is used.

    def compile(self, world: World) -> Compiled:
        names = ("route_time", "seen_request_time", "request_time")
        times = {name: node_table(world.nodes, np.float64, -math.inf) for name in names}
        state = _State(
            outbox=create_outbox(world),
            next_hop=node_table(world.nodes, np.int32),
            last_request_time=np.full(world.nodes, -math.inf),
            request_timeout=self.patience,
            lifetime=self.lifetime,
            **times,
        )
        return Compiled(state, choose=_choose_next_hops, step=_forward_messages)


@kernel
def _forward_messages(world: World, state: _State) -> None:
    links = world.links
    for node in range(world.nodes):
        for message in dequeue_messages(world, state.outbox, node):
            send_control(world, node, HEADER_BYTES + 3 * NUMBER_BYTES)
            for other in links.neighbour[links.start[node] : links.start[node + 1]]:
                is_new = message.kind == REQUEST and message.time > state.seen_request_time[other, message.origin]
                if is_new or other == message.receiver:
                    _receive_message(world, state, other, node, message)


@routine
def _receive_message(world: World, state: _State, node: int, sender: int, message: Any) -> None:
    origin, target, time = message.origin, message.target, message.time
    if time > state.route_time[node, origin]:
        state.next_hop[node, origin], state.route_time[node, origin] = sender, time
    if message.kind == REQUEST:
        state.seen_request_time[node, origin] = time
    if node != target:
        receiver = BROADCAST if message.kind == REQUEST else state.next_hop[node, target]
        enqueue_message(world, state.outbox, node, receiver, message.kind, origin, target, time)
    elif message.kind == REQUEST:
        enqueue_message(world, state.outbox, node, sender, REPLY, node, origin, world.time)


@kernel
def _choose_next_hops(world: World, state: _State) -> None:
    batch = world.decisions
    for decision in range(batch.count):
        copy, stay_row = copy_of(world, decision), batch.start[decision]
        holder, destination, best_row = copy.holder, copy.destination, stay_row
        if world.time - state.route_time[holder, destination] <= state.lifetime:
            for row in range(stay_row + 1, batch.start[decision + 1]):
                best_row = row if batch.candidate[row] == state.next_hop[holder, destination] else best_row
        move(world, decision, best_row)
        is_timed_out = world.time - state.request_time[holder, destination] >= state.request_timeout
        if best_row == stay_row and is_timed_out and state.last_request_time[holder] < world.time:
            state.request_time[holder, destination] = state.last_request_time[holder] = world.time
            state.seen_request_time[holder, holder] = world.time
            enqueue_message(world, state.outbox, holder, BROADCAST, REQUEST, holder, destination, world.time)
