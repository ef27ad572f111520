"""SAMPLE (Dowling, Curran, Cunningham and Cahill, 2005), as the survey's 4.2 gives it."""

import dataclasses
import math
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import Field

from mobinet_agents.routers.manet.common.collaborative import (
    ATTEMPTED,
    OVERHEARD,
    SUCCEEDED,
    CollaborativeModel,
    compute_link_cost,
    compute_route_cost,
    count_event,
    create_collaborative_model,
    get_advertised_cost,
    store_advertised_cost,
)
from mobinet_agents.routers.manet.common.control_messages import (
    BROADCAST,
    HEADER_BYTES,
    NUMBER_BYTES,
    OUTBOX_CAPACITY,
    Outbox,
    create_outbox,
    dequeue_messages,
    enqueue_message,
)
from mobinet_env.compiled.arrays import FloatTable
from mobinet_env.kernels import (
    Compiled,
    Needs,
    Policy,
    Struct,
    World,
    copy_of,
    kernel,
    link_quality,
    move,
    node_table,
    routine,
    send_control,
    uniform,
)
from mobinet_env.options import NonNegativeFloat, PositiveFloat, PositiveInt, UnitFloat

QUERY, ADVERTISEMENT = range(2)  # Broadcast kinds: a request for routes to the target, and the sender's cost.
QUERY_TIMEOUT = 20  # Seconds for which a node keeps a query that it could not answer.
SENDER_COST, RECEIVER_COST = range(2)  # Header columns: the costs that a packet and its acknowledgement carry.


class _State(Struct):
    model: CollaborativeModel
    outbox: Outbox
    broadcast_time: FloatTable  # [node, destination] the time of its last broadcast.
    query_expiry: FloatTable  # [node, destination] the expiry time of an unanswered query.
    costs: FloatTable  # [node, message] scratch.
    temperature: float
    discovery: float
    broadcast_interval: int


@dataclass
class Sample(Policy):
    """Boltzmann choice by the cost of a link, from its statistics, plus the cost that the neighbour advertised."""

    temperature: NonNegativeFloat = 0.3
    discovery: UnitFloat = 0.2  # The probability of a query when a route is known.
    patience: PositiveInt = 3  # Seconds between a node's broadcasts about one destination.
    decay: Annotated[float, Field(ge=1, le=100)] = 1.005  # The factor by which a neighbour's cost grows in a second.
    max_cost: PositiveFloat = 200.0  # Routes with a higher cost are discarded.
    window: PositiveFloat = 100.0  # Seconds in which a link's statistics decay to 1 / e.
    belief: Annotated[float, Field(gt=0, le=1)] = 0.5  # The prior probability of success on a link.
    hearing_weight: NonNegativeFloat = 0.0  # The weight of an overheard transmission; an attempt has 1.
    link_model: bool = True  # Otherwise every link costs 1.

    needs = Needs(header=2, auto_deliver=False)

    def compile(self, world: World) -> Compiled:
        settings = dataclasses.asdict(self)
        selection = {name: settings.pop(name) for name in ("temperature", "discovery")}
        selection["broadcast_interval"] = settings.pop("patience")
        broadcast_time, query_expiry = (node_table(world.nodes, np.float64, -math.inf) for _ in range(2))
        model, costs = create_collaborative_model(world, **settings), np.zeros((world.nodes, OUTBOX_CAPACITY))
        state = _State(
            model=model,
            outbox=create_outbox(world),
            broadcast_time=broadcast_time,
            query_expiry=query_expiry,
            costs=costs,
            **selection,
        )
        return Compiled(state, choose=_choose_next_hops, step=_process_broadcasts, sent=_process_sends)


@dataclass
class SnlQ(Sample):
    """A preset of sample, with greedy choices. The survey gives SNL-Q no rule of its own."""

    temperature: NonNegativeFloat = 0.0


@routine
def _enqueue_broadcast(world: World, state: _State, node: int, kind: int, destination: int) -> None:
    if world.time - state.broadcast_time[node, destination] >= state.broadcast_interval:
        state.broadcast_time[node, destination] = world.time
        enqueue_message(world, state.outbox, node, BROADCAST, kind, node, destination, world.time)


@kernel
def _process_broadcasts(world: World, state: _State) -> None:
    """Every broadcast carries its sender's cost, computed before any of this step's broadcasts is received."""
    links, model, outbox, parity = world.links, state.model, state.outbox, world.time & 1
    for node in range(world.nodes):
        for index in range(outbox.counts[parity, node]):
            state.costs[node, index] = compute_route_cost(
                world, model, node, outbox.messages[parity, node, index].target
            )
    for node in range(world.nodes):
        for index, message in enumerate(dequeue_messages(world, outbox, node)):
            send_control(world, node, HEADER_BYTES + 2 * NUMBER_BYTES)
            target, cost = message.target, state.costs[node, index]
            for other in links.neighbour[links.start[node] : links.start[node + 1]]:
                count_event(world, model, other, node, OVERHEARD, 1)
                store_advertised_cost(world, model, other, node, target, cost)
                if message.kind == QUERY:
                    _answer_query(world, state, other, target)
                elif state.query_expiry[other, target] >= world.time and cost < math.inf:
                    state.query_expiry[other, target] = state.broadcast_time[other, target] = -math.inf
                    _enqueue_broadcast(world, state, other, ADVERTISEMENT, target)


@routine
def _answer_query(world: World, state: _State, node: int, target: int) -> None:
    """Advertise the cost of `node`. With no route, rebroadcast the query and answer once a route is known."""
    if compute_route_cost(world, state.model, node, target) < math.inf:
        _enqueue_broadcast(world, state, node, ADVERTISEMENT, target)
    elif state.query_expiry[node, target] < world.time:
        state.query_expiry[node, target] = world.time + QUERY_TIMEOUT
        _enqueue_broadcast(world, state, node, QUERY, target)


@kernel
def _choose_next_hops(world: World, state: _State) -> None:
    batch, model, streams = world.decisions, state.model, world.policy_streams
    for decision in range(batch.count):
        copy, best_row, min_cost = copy_of(world, decision), batch.start[decision], math.inf
        holder, holder_cost = copy.holder, compute_route_cost(world, model, copy.holder, copy.destination)
        if holder_cost == math.inf or uniform(streams, holder) < state.discovery:
            _enqueue_broadcast(world, state, holder, QUERY, copy.destination)
        for row in range(best_row + 1, batch.start[decision + 1] if holder_cost < math.inf else 0):
            neighbour_cost = get_advertised_cost(world, model, holder, batch.candidate[row], copy.destination)
            if neighbour_cost < holder_cost:  # The minimum after Gumbel noise is a Boltzmann choice.
                noise = math.log(-math.log(max(1e-300, uniform(streams, holder))))
                link_cost = compute_link_cost(world, model, holder, batch.candidate[row])
                cost = neighbour_cost + link_cost + state.temperature * noise
                if cost < min_cost:
                    best_row, min_cost = row, cost
        move(world, decision, best_row)


@kernel
def _process_sends(world: World, state: _State) -> None:
    """A packet carries its sender's cost to every node that overhears it, and the acknowledgement the receiver's."""
    links = world.links
    model = state.model
    sends = world.sends.records[: world.sends.count]
    headers = world.copies.header
    for send in sends:
        headers[send.copy, SENDER_COST] = compute_route_cost(world, model, send.sender, send.destination)
        headers[send.copy, RECEIVER_COST] = compute_route_cost(world, model, send.receiver, send.destination)
    for send in sends:
        sender, receiver, costs = send.sender, send.receiver, headers[send.copy]
        send_control(world, sender, NUMBER_BYTES * send.attempts)
        count_event(world, model, sender, receiver, ATTEMPTED, send.attempts)
        if send.acknowledged:
            send_control(world, receiver, NUMBER_BYTES)
            count_event(world, model, sender, receiver, SUCCEEDED, 1)
            store_advertised_cost(world, model, sender, receiver, send.destination, costs[RECEIVER_COST])
        for other in links.neighbour[links.start[sender] : links.start[sender + 1]]:
            # The true link quality only simulates which nodes overhear. No decision depends on it.
            miss_probability = (1 - link_quality(world, sender, other)) ** send.attempts
            if other == receiver:
                is_received = send.acknowledged != 0
            else:
                is_received = not miss_probability or uniform(world.policy_streams, other) >= miss_probability
            if is_received:
                count_event(world, model, other, sender, OVERHEARD, 1)
                store_advertised_cost(world, model, other, sender, send.destination, costs[SENDER_COST])
