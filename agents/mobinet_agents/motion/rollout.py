"""Experience for the delay network, from every node at once.

The policy's choice depends only on the node and the destination. So a rollout simulates no packets, and records
what a packet at each node would do, for a few destinations. One backward pass then gives every node's
lambda-return: the cost of the choice not taken beside that of the one taken, under the same movement.
"""

import dataclasses
import math
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from numba import from_dtype

from mobinet_agents.motion.delays import DelayPredictor, create_delay_predictor, flush_requests, request_delay
from mobinet_agents.motion.pairs import Pairs
from mobinet_agents.motion.recipe import MotionRecipe
from mobinet_agents.motion.returns import DELIVERS, ENTRY, compute_returns
from mobinet_agents.motion.training_traffic import draw_message_sizes, get_endpoints
from mobinet_agents.motion.transfer_times import apply_transfer_times
from mobinet_agents.networks.model import Layers
from mobinet_env import Scenario, Simulation
from mobinet_env.compiled.arrays import Array, Floats, FloatTable, Ints, IntTable, SingleCube
from mobinet_env.features.motion import NODE_WIDTH, compute_node_features
from mobinet_env.kernels import (
    Compiled,
    Needs,
    Policy,
    Struct,
    World,
    are_linked,
    degree,
    kernel,
    routine,
    uniform,
)

FULL_EVALUATION_PERIOD = 40  # Seconds between two evaluations of all nodes; in between, only linked ones are evaluated.
UNIFORM_SHARE = 0.2  # The share of pairs that is drawn uniformly, and not in proportion to `mass`.
_MAX_WARM_UP_STEPS, _MIN_STEPS, _DESTINATION_COUNT = 1500, 600, 6


class _Rollout(Struct):
    predictor: DelayPredictor
    destinations: Ints
    hop_cost: float
    rate: float  # Pairs drawn per destination and step, if every node had a neighbour.
    first_step: int  # Earlier steps only fill the tables.
    last_step: int
    mass: FloatTable  # [target, node] the packet count, if every node created one in every step.
    moving_mass: Floats  # [node] scratch.
    active: Ints  # The nodes evaluated in this step.
    node_index: Ints  # [node] its index in `active`.
    last_entry_step: Ints  # [node]
    entries: Annotated[Array, from_dtype(ENTRY)[::1]]  # By step, target and node.
    first: Ints  # [step + 1] into `entries`.
    pair_rows: SingleCube
    pair_entries: IntTable  # [pair, 2]
    steps: int = 0
    pairs: int = 0


@dataclass
class _RolloutPolicy(Policy):
    recipe: MotionRecipe
    layers: Layers
    destinations: Array
    first_step: int
    steps: int
    linked_count: float  # Nodes with a neighbour, on average.

    needs = Needs(positions=True)
    waits_for_destination = True

    def __post_init__(self) -> None:
        """Its fields come from this module, and need no check."""

    def compile(self, world: World) -> Compiled:
        nodes, targets, recipe = world.nodes, len(self.destinations), self.recipe
        self.state = _Rollout(
            predictor=create_delay_predictor(world, self.layers, compact=False),
            destinations=self.destinations.astype(np.int32),
            hop_cost=recipe.hop_cost,
            rate=recipe.pairs * nodes / (targets * self.steps * self.linked_count),
            first_step=self.first_step,
            last_step=self.first_step + self.steps - 1,
            mass=np.zeros((targets, nodes)),
            moving_mass=np.zeros(nodes),
            active=np.zeros(nodes, np.int32),
            node_index=np.zeros(nodes, np.int32),
            last_entry_step=np.full(nodes, self.first_step, np.int32),
            entries=np.empty(self.steps * targets * nodes, ENTRY),  # Only the part in use takes memory.
            first=np.zeros(self.steps + 1, np.int32),
            pair_rows=np.empty((3 * recipe.pairs, 2, NODE_WIDTH), np.float32),
            pair_entries=np.empty((3 * recipe.pairs, 2), np.int32),
        )
        return Compiled(self.state, step=_record_step)


def run_rollout(scenario: Scenario, seed: int, layers: Layers, recipe: MotionRecipe) -> Pairs:
    """Return about `recipe.pairs` pairs, from about `recipe.evaluations` forward passes through `layers`."""
    rng, nodes = np.random.default_rng(seed), scenario.node_count
    without_traffic = dataclasses.replace(scenario, messages=())
    probe = Simulation(without_traffic, None, seed)
    probe.run(_MIN_STEPS // 2)
    linked_count = probe.world.counters.beacon_steps / probe.world.time + nodes / FULL_EVALUATION_PERIOD
    # A sparse network has long delays and needs few evaluations per step, so its rollout is longer.
    steps = int(min(scenario.steps, max(_MIN_STEPS, recipe.evaluations / linked_count / _DESTINATION_COUNT)))
    first_step = int(rng.integers(min(_MAX_WARM_UP_STEPS, scenario.steps - steps) + 1))
    endpoints = get_endpoints(scenario)
    targets = int(np.clip(round(recipe.evaluations / linked_count / steps), 1, len(endpoints)))
    destinations = rng.choice(endpoints, targets, replace=False)
    policy = _RolloutPolicy(recipe, layers, destinations, first_step, steps, linked_count)
    Simulation(without_traffic, policy, seed).run(first_step + steps)
    state, horizon = policy.state, (recipe.horizon or math.inf) * scenario.steps
    first = state.first[: state.steps + 1]
    if scenario.is_timed:
        entries, sizes = state.entries[: first[-1]], draw_message_sizes(scenario, targets, rng)
        apply_transfer_times(entries, first, state.destinations, sizes, without_traffic, seed, first_step)
    compute_returns(state.entries, first, state.mass, state.node_index, float(recipe.trace), state.hop_cost, horizon)
    rows, costs = state.pair_rows[: state.pairs], state.entries["cost"][state.pair_entries[: state.pairs]]
    return Pairs(rows.astype(np.float16), costs, np.full(state.pairs, horizon, np.float32))


@kernel
def _record_step(world: World, state: _Rollout) -> None:
    if world.time < state.first_step:
        return
    evaluates_all, count = (state.last_step - world.time) % FULL_EVALUATION_PERIOD == 0, 0
    for node in range(world.nodes):
        if degree(world.links, node) or (evaluates_all and not math.isnan(world.x[node])):
            state.active[count], state.node_index[node] = node, count
            count += 1
    active, first = state.active[:count], state.first[state.steps]
    for destination in state.destinations:
        for node in active:
            request_delay(state.predictor, node, destination)
    flush_requests(state.predictor)
    for target in range(len(state.destinations)):
        _advance_target(world, state, target, active, first + target * count)
    for node in active:
        state.last_entry_step[node] = world.time
        for destination in state.destinations:
            state.predictor.seconds[node, destination] = 0
    state.steps += 1
    state.first[state.steps] = first + count * len(state.destinations)


@routine
def _advance_target(world: World, state: _Rollout, target: int, active: Ints, first: int) -> None:
    """Record each active node's choice, move its `mass`, and draw pairs mostly in proportion to it."""
    destination, mass, total = state.destinations[target], state.mass[target], 0.0
    for node in range(world.nodes):
        mass[node] = mass[node] + 1 if not math.isnan(world.x[node]) else 0
        total += mass[node]
    for node in active:
        entry, state.moving_mass[node] = state.entries[first + state.node_index[node]], mass[node]
        entry.node, entry.gap, mass[node] = node, max(1, world.time - state.last_entry_step[node]), 0
        entry.delay, entry.next_node, entry.extra_steps = state.predictor.seconds[node, destination], DELIVERS, 0
    for node in active:
        if node != destination and not are_linked(world.links, node, destination):
            best = _choose_next_node(world, state, node, destination)
            state.entries[first + state.node_index[node]].next_node = best
            mass[best] += state.moving_mass[node]
            probability = state.rate * (
                (1 - UNIFORM_SHARE) * state.moving_mass[node] / total + UNIFORM_SHARE / world.nodes
            )
            if uniform(world.policy_streams, node) < probability and world.time < state.last_step:
                _draw_pair(world, state, node, destination, first)


@routine
def _choose_next_node(world: World, state: _Rollout, node: int, destination: int) -> int:
    """Return the neighbour with the least delay if that, with `hop_cost`, is below the node's; else the node."""
    links, seconds = world.links, state.predictor.seconds
    best, best_delay = node, seconds[node, destination] / (1 + state.hop_cost)
    for link in range(links.start[node], links.start[node + 1]):
        if seconds[links.neighbour[link], destination] < best_delay:
            best, best_delay = links.neighbour[link], seconds[links.neighbour[link], destination]
    return best


@routine
def _draw_pair(world: World, state: _Rollout, node: int, destination: int, first: int) -> None:
    """Record the holder with a random neighbour or, with probability 1/2, with the best one."""
    links, seconds, neighbour = world.links, state.predictor.seconds, node
    if state.pairs == len(state.pair_entries):
        return
    if degree(links, node):
        draw = 2 * uniform(world.policy_streams, node)
        neighbour = links.neighbour[links.start[node] + int(draw % 1 * degree(links, node))]
        for link in range(links.start[node], links.start[node + 1] if draw > 1 else 0):
            if seconds[links.neighbour[link], destination] < seconds[neighbour, destination]:
                neighbour = links.neighbour[link]
    for side in range(2):
        member = neighbour if side else node
        state.pair_entries[state.pairs, side] = first + state.node_index[member]
        compute_node_features(world, state.predictor.motion, member, destination, state.pair_rows[state.pairs, side])
    state.pairs += 1
