"""Collaborative reinforcement learning (the survey's 3.3): a model of each link, and neighbours' values that decay."""

import math
from typing import Annotated, Any

import numpy as np
from numba import int32

from mobinet_agents.routers.manet.common.q_learning import allocate_neighbour_table
from mobinet_env.compiled.arrays import Array, FloatCube, SingleCube
from mobinet_env.kernels import Struct, World, routine

SUCCESS_COST, FAILURE_COST = 1.0, 7.0  # The survey swaps the two values.
ATTEMPTED, SUCCEEDED, OVERHEARD, UPDATE_TIME = range(4)


class CollaborativeModel(Struct):
    counts: FloatCube  # [node, neighbour, (ATTEMPTED, SUCCEEDED, HEARD, AS_OF)] exponentially decaying counts.
    advertised_cost: SingleCube  # [node, neighbour, destination] the neighbour's last advertised cost; 0 if none.
    advertised_time: Annotated[Array, int32[:, :, ::1]]
    window: float  # Seconds in which a count decays to 1 / e.
    belief: float  # The prior probability of success on a link with no attempts.
    hearing_weight: float  # The weight of an overheard transmission, relative to an attempted one.
    decay: float  # The factor by which an advertised cost grows in a second.
    max_cost: float  # Routes with a higher cost are discarded.
    link_model: bool  # If false, every link has a success probability of 1.


def create_collaborative_model(world: World, **settings: Any) -> CollaborativeModel:
    """Return empty tables. `settings` holds the scalar fields of `CollaborativeModel`."""
    advertised_cost, advertised_time = allocate_neighbour_table(world), allocate_neighbour_table(world, np.int32)
    return CollaborativeModel(
        counts=np.zeros((world.nodes, world.nodes, 4)),
        advertised_cost=advertised_cost,
        advertised_time=advertised_time,
        **settings,
    )


@routine
def count_event(world: World, model: CollaborativeModel, node: int, other: int, event: int, count: float) -> None:
    """Decay the counts of the link from `node` to `other`, then add `count` to the column `event`."""
    counts = model.counts[node, other]
    if counts[UPDATE_TIME] != world.time:
        decay_factor, counts[UPDATE_TIME] = math.exp((counts[UPDATE_TIME] - world.time) / model.window), world.time
        for column in range(UPDATE_TIME):
            counts[column] *= decay_factor
    counts[event] += count


@routine
def estimate_success_probability(world: World, model: CollaborativeModel, node: int, other: int) -> float:
    """Return the success probability of the link from `node` to `other`. With no recent counts it is `belief`."""
    count_event(world, model, node, other, OVERHEARD, 0)
    counts = model.counts[node, other]
    prior = 1 + model.hearing_weight * counts[OVERHEARD]
    return (counts[SUCCEEDED] + model.belief * prior) / (counts[ATTEMPTED] + prior)


@routine
def store_advertised_cost(
    world: World, model: CollaborativeModel, node: int, other: int, destination: int, cost: float
) -> None:
    """Record at `node` that `other` advertised `cost` for `destination`."""
    model.advertised_cost[node, other, destination] = cost if cost < math.inf else 0
    model.advertised_time[node, other, destination] = world.time


@routine
def get_advertised_cost(world: World, model: CollaborativeModel, node: int, other: int, destination: int) -> float:
    """Return Decay(V) of equation 1: the aged cost that `other` advertised to `node`, or infinity."""
    if other == destination:
        return 0.0
    if not model.advertised_cost[node, other, destination]:
        return math.inf
    age = float(world.time - model.advertised_time[node, other, destination])
    cost = model.advertised_cost[node, other, destination] * model.decay**age
    if cost > model.max_cost:
        model.advertised_cost[node, other, destination], cost = 0, math.inf
    return cost


@routine
def compute_link_cost(world: World, model: CollaborativeModel, node: int, other: int) -> float:
    """Return Q - V. The sender keeps a failed packet, so equation 1 is Q = p (1 + V) + (1 - p) (7 + Q)."""
    probability = estimate_success_probability(world, model, node, other) if model.link_model else 1.0
    return SUCCESS_COST + FAILURE_COST * (1 - probability) / probability


@routine
def compute_route_cost(world: World, model: CollaborativeModel, node: int, destination: int) -> float:
    """Return V: the minimum Q over the current neighbours of `node`."""
    links, min_cost = world.links, 0.0 if node == destination else math.inf
    for other in links.neighbour[links.start[node] : links.start[node + 1]]:
        neighbour_cost = get_advertised_cost(world, model, node, other, destination)
        if neighbour_cost < min_cost:
            min_cost = min(min_cost, neighbour_cost + compute_link_cost(world, model, node, other))
    return min_cost
