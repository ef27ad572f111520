"""Q-learning of delivery times (the survey's 3.1 and 4.1)."""

import math
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from mobinet_env.compiled.arrays import Array, SingleCube, SingleTable, allocate_aligned
from mobinet_env.errors import InputError
from mobinet_env.kernels import Struct, World, are_linked, copy_of, node_table, routine, uniform

MAX_NODES = 600


def allocate_neighbour_table(world: World, dtype: DTypeLike = np.float32) -> Array:
    """Return a [node, neighbour, destination] array of zeros. Raise InputError above `MAX_NODES` nodes."""
    if world.nodes > MAX_NODES:
        raise InputError(
            f"this policy keeps a value for every node, neighbour and destination; its limit is {MAX_NODES} nodes, "
            f"not {world.nodes}"
        )
    return allocate_aligned((world.nodes,) * 3, dtype)


class QTable(Struct):
    q: SingleCube  # [node, neighbour, destination] seconds to delivery via the neighbour.
    unmet_penalty: SingleTable  # [node, other] 0 after their first contact, infinite before it.
    rate: float  # The learning rate.
    leave_rule: bool  # The Q-values of a node that is no longer a neighbour count as infinite.
    arrive_rule: bool  # The Q-values of a new neighbour are reset to 0.


def create_q_table(world: World, rate: float, leave_rule: bool, arrive_rule: bool) -> QTable:
    """Return a table with all Q-values at 0. The parameters are the fields of `QTable`."""
    q, unmet_penalty = allocate_neighbour_table(world), node_table(world.nodes, np.float32, math.inf)
    return QTable(q=q, unmet_penalty=unmet_penalty, rate=rate, leave_rule=leave_rule, arrive_rule=arrive_rule)


@routine
def add_neighbour(world: World, table: QTable, node: int, other: int) -> None:
    """Update the table of `node` for a new link to `other`."""
    table.unmet_penalty[node, other] = 0
    for destination in range(world.nodes * table.arrive_rule):
        table.q[node, other, destination] = 0


@routine
def estimate_delivery_time(world: World, table: QTable, node: int, destination: int) -> float:
    """Return the minimum Q-value of `node` for `destination` in seconds, which it reports on receiving a packet."""
    links, min_time = world.links, math.inf
    if node == destination:
        return 0.0
    if are_linked(links, node, destination):  # Delivery is automatic, so no other Q-value applies.
        return table.q[node, destination, destination]
    if table.leave_rule:
        for link in range(links.start[node], links.start[node + 1]):
            min_time = min(min_time, table.q[node, links.neighbour[link], destination])
    else:
        for other in range(world.nodes):
            min_time = min(min_time, table.q[node, other, destination] + table.unmet_penalty[node, other])
    return min_time


@routine
def update_q_value(table: QTable, send: Any, receiver_estimate: float) -> None:
    """Apply equation 2 for the record `send`. The reward is the time in the sender's queue plus 1 s for the hop."""
    entry = (send.sender, send.receiver, send.destination)
    table.q[entry] += table.rate * (send.waited + 1 + receiver_estimate - table.q[entry])


@routine
def select_epsilon_greedy_row(world: World, delivery_times: SingleCube, decision: int, epsilon: float) -> int:
    """Return the row of the neighbour with the minimum delivery time, or with probability `epsilon` a random one."""
    batch, copy = world.decisions, copy_of(world, decision)
    holder_times = delivery_times[copy.holder]
    best_row = batch.start[decision] + 1  # Neighbours are shuffled, so the first is a random one.
    if not epsilon or uniform(world.policy_streams, copy.holder) >= epsilon:
        for row in range(best_row + 1, batch.start[decision + 1]):
            best_time = holder_times[batch.candidate[best_row], copy.destination]
            if holder_times[batch.candidate[row], copy.destination] < best_time:
                best_row = row
    return best_row
