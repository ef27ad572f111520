"""LQ-routing. The survey (4.1) says only that it adds path lifetime to MQ-routing, so the rules for that are ours."""

import math
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from numba import int32

from mobinet_agents.routers.manet.common.control_messages import HEADER_BYTES, NUMBER_BYTES
from mobinet_agents.routers.manet.common.q_learning import (
    QTable,
    add_neighbour,
    allocate_neighbour_table,
    create_q_table,
    update_q_value,
)
from mobinet_env.compiled.arrays import Array, Floats, FloatTable, IntTable, SingleTable
from mobinet_env.engine.signal import get_link_range
from mobinet_env.kernels import (
    Compiled,
    Needs,
    Policy,
    Struct,
    World,
    are_linked,
    copy_of,
    kernel,
    move,
    node_table,
    routine,
    send_control,
)
from mobinet_env.options import NonNegativeFloat, PositiveInt, UnitFloat

RECEIVER_ESTIMATE, PATH_EXPIRY = range(2)  # Header columns: scratch for the values in the acknowledgement.
X, Y, VX, VY = range(4)


class _State(Struct):
    table: QTable
    expiry: Annotated[
        Array, int32[:, :, ::1]
    ]  # [node, neighbour, destination] the predicted time at which the path breaks.
    motion: FloatTable  # [node, (X, Y, VX, VY)]
    advertised_time: SingleTable  # [node, destination] the delivery time in its last advertisement.
    advertised_expiry: IntTable
    min_cost: Floats  # [destination] scratch.
    period: int
    penalty: float
    horizon: int


@dataclass
class LqRouting(Policy):
    """MQ-routing that prefers paths with a long predicted lifetime, and advertises them."""

    rate: UnitFloat = 0.7  # The learning rate.
    period: PositiveInt = 1  # Seconds between advertisements.
    penalty: NonNegativeFloat = 1.0  # Seconds added to a Q-value for each second by which it exceeds the lifetime.
    horizon: PositiveInt = 60  # The maximum predicted lifetime of a link, s.

    needs = Needs(positions=True, header=2, contacts=True, beacon_bytes=4 * NUMBER_BYTES)

    def compile(self, world: World) -> Compiled:
        state = _State(
            table=create_q_table(world, self.rate, leave_rule=True, arrive_rule=True),
            expiry=allocate_neighbour_table(world, np.int32),
            motion=np.full((world.nodes, 4), np.nan),
            advertised_time=node_table(world.nodes, np.float32),
            advertised_expiry=node_table(world.nodes, np.int32),
            min_cost=np.zeros(world.nodes),
            period=self.period,
            penalty=self.penalty,
            horizon=self.horizon,
        )
        return Compiled(state, choose=_choose_next_hops, step=_update_tables, sent=_process_sends)


@routine
def predict_link_lifetime(x: float, y: float, vx: float, vy: float, range_m: float) -> float:
    """Return the seconds until a neighbour at relative position (x, y) and velocity (vx, vy) exceeds `range_m`."""
    squared_speed, dot_product = vx * vx + vy * vy, x * vx + y * vy
    if not squared_speed > 0:
        return math.inf
    discriminant = max(0.0, dot_product**2 + squared_speed * (range_m**2 - x * x - y * y))
    return max(0.0, (math.sqrt(discriminant) - dot_product) / squared_speed)


@routine
def _predict_link_expiry(world: World, state: _State, node: int, other: int) -> int:
    own_motion, other_motion = state.motion[node], state.motion[other]
    x, y = other_motion[X] - own_motion[X], other_motion[Y] - own_motion[Y]
    vx, vy = other_motion[VX] - own_motion[VX], other_motion[VY] - own_motion[VY]
    lifetime = predict_link_lifetime(x, y, vx, vy, get_link_range(world, node, other))
    return world.time + 1 + int(min(lifetime, state.horizon))


@routine
def _compute_cost(seconds: float, lifetime: int, penalty: float) -> float:
    return seconds + penalty * (seconds - lifetime if seconds > lifetime else 0.0)


@routine
def _select_neighbour(world: World, state: _State, node: int, neighbours: Array, destination: int) -> int:
    """Return the index into `neighbours` of the one with the minimum cost."""
    best_index, min_cost = 0, math.inf
    for index, other in enumerate(neighbours):
        lifetime = state.expiry[node, other, destination] - world.time
        cost = _compute_cost(state.table.q[node, other, destination], lifetime, state.penalty)
        if cost < min_cost:
            best_index, min_cost = index, cost
    return best_index


@routine
def _get_direct_path(world: World, state: _State, node: int, neighbour: int) -> tuple[float, int]:
    return max(1.0, state.table.q[node, neighbour, neighbour]), _predict_link_expiry(world, state, node, neighbour)


@routine
def _get_best_path(world: World, state: _State, node: int, destination: int) -> tuple[float, int]:
    """Return the delivery time and the expiry time of the best path of `node`."""
    links = world.links
    if node == destination:
        return 0.0, world.time + 1 + state.horizon
    if are_linked(links, node, destination):
        return _get_direct_path(world, state, node, destination)
    neighbours = links.neighbour[links.start[node] : links.start[node + 1]]
    other = neighbours[_select_neighbour(world, state, node, neighbours, destination)]
    return float(state.table.q[node, other, destination]), state.expiry[node, other, destination]


@kernel
def _update_tables(world: World, state: _State) -> None:
    links = world.links
    for node in range(world.nodes):
        motion = state.motion[node]
        motion[VX], motion[VY] = world.x[node] - motion[X], world.y[node] - motion[Y]
        motion[X], motion[Y] = world.x[node], world.y[node]
    for node in links.linked[: links.linked_count]:
        for link in range(links.start[node], links.start[node + 1]):
            if links.fresh[link]:
                add_neighbour(world, state.table, node, links.neighbour[link])
                for destination in range(world.nodes):
                    state.expiry[node, links.neighbour[link], destination] = 0
    if world.time % state.period == 0:
        _advertise_paths(world, state)


@routine
def _advertise_paths(world: World, state: _State) -> None:
    links, rate = world.links, state.table.rate
    for node in links.linked[: links.linked_count]:
        _write_advertisement(world, state, node)
    for node in links.linked[: links.linked_count]:
        for other in links.neighbour[links.start[node] : links.start[node + 1]]:
            q = state.table.q[node, other]
            expiry = state.expiry[node, other]
            link_expiry = _predict_link_expiry(world, state, node, other)
            advertised_time, advertised_expiry = state.advertised_time[other], state.advertised_expiry[other]
            for target in range(len(q)):
                # The first advertisement of a path replaces the optimistic initial value.
                old_expiry, new_expiry = expiry[target], advertised_expiry[target]
                weight = (rate if old_expiry else 1.0) if new_expiry else 0.0
                q[target] += weight * (1 + advertised_time[target] - q[target])
                expiry[target] = min(link_expiry, new_expiry) if new_expiry else old_expiry


@routine
def _write_advertisement(world: World, state: _State, node: int) -> None:
    """Compute `_get_best_path` for every destination, one neighbour at a time so that the loops are vectorised."""
    links, min_cost = world.links, state.min_cost
    advertised_time, advertised_expiry = state.advertised_time[node], state.advertised_expiry[node]
    neighbours, now, penalty = links.neighbour[links.start[node] : links.start[node + 1]], world.time, state.penalty
    for target in range(len(min_cost)):
        min_cost[target] = math.inf
    for other in neighbours:
        q, expiry = state.table.q[node, other], state.expiry[node, other]
        for target in range(len(min_cost)):
            offered_time, offered_expiry = q[target], expiry[target]
            best_time, best_expiry = advertised_time[target], advertised_expiry[target]
            cost = _compute_cost(offered_time, offered_expiry - now, penalty)
            is_better = cost < min_cost[target]
            min_cost[target] = min(min_cost[target], cost)
            advertised_time[target] = offered_time if is_better else best_time
            advertised_expiry[target] = offered_expiry if is_better else best_expiry
    advertised_time[node], advertised_expiry[node] = _get_best_path(world, state, node, node)
    for other in neighbours:
        advertised_time[other], advertised_expiry[other] = _get_direct_path(world, state, node, other)
    send_control(world, node, HEADER_BYTES + 3 * NUMBER_BYTES * int(np.count_nonzero(advertised_expiry)))


@kernel
def _choose_next_hops(world: World, state: _State) -> None:
    batch = world.decisions
    for decision in range(batch.count):
        copy, first = copy_of(world, decision), batch.start[decision] + 1
        neighbours = batch.candidate[first : batch.start[decision + 1]]
        move(world, decision, first + _select_neighbour(world, state, copy.holder, neighbours, copy.destination))


@kernel
def _process_sends(world: World, state: _State) -> None:
    sends, headers = world.sends.records[: world.sends.count], world.copies.header
    for send in sends:
        if send.acknowledged:  # After an aborted transfer the receiver may have no neighbour.
            header = headers[send.copy]
            header[RECEIVER_ESTIMATE], header[PATH_EXPIRY] = _get_best_path(
                world, state, send.receiver, send.destination
            )
    for send in sends:
        if send.acknowledged:
            send_control(world, send.receiver, 2 * NUMBER_BYTES)
            update_q_value(state.table, send, headers[send.copy, RECEIVER_ESTIMATE])
            expiry = min(
                _predict_link_expiry(world, state, send.sender, send.receiver), headers[send.copy, PATH_EXPIRY]
            )
            state.expiry[send.sender, send.receiver, send.destination] = expiry
