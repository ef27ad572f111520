"""Energy-efficient routing by Monte Carlo (Naruephiphat and Usaha, 2008), as the survey's 4.5 gives it."""

import math
import typing
from dataclasses import dataclass
from typing import Literal

import numpy as np

from mobinet_agents.routers.manet.common.control_messages import NUMBER_BYTES
from mobinet_agents.routers.manet.common.monte_carlo import ReturnAverages, update_average
from mobinet_agents.routers.manet.common.path_search import (
    TopologyMap,
    create_topology_map,
    has_recent_report,
    search_path,
)
from mobinet_env.compiled.arrays import Floats
from mobinet_env.kernels import (
    Compiled,
    Needs,
    Policy,
    Struct,
    World,
    are_linked,
    copy_of,
    header_of,
    kernel,
    move,
    routine,
    send_control,
    uniform,
)
from mobinet_env.options import NonNegativeFloat, PositiveInt, UnitFloat

Rule = Literal["min-energy", "max-min", "min-cost", "learn"]
MIN_ENERGY, MAX_MIN, MIN_COST, LEARN = range(4)
LEVEL_COUNT = 4  # Quantisation levels of a path's energy, and of its minimum battery.
MAX_ROUTE_HOPS = 16  # The capacity of the header. The node at the last hop plans the remainder.
# Header columns: 1 + the rule, the earliest time of the next search, and the route in reverse order.
RULE, RETRY_TIME, ROUTE_LENGTH, ROUTE = range(4)
RETRY_INTERVAL = 3  # Seconds before the next search, after one that found no path.


class _State(Struct):
    topology: TopologyMap
    averages: ReturnAverages
    rule: int
    epsilon: float
    battery_exponent: float


@dataclass
class EnergyMc(Policy):
    """The source learns which path to take: minimum energy, max-min battery, or minimum cost."""

    rule: Rule = "learn"  # Or one fixed rule.
    epsilon: UnitFloat = 0.05  # The probability of a random rule.
    thrift: NonNegativeFloat = 1.0  # min-cost divides a hop's energy by its sender's battery fraction to this power.
    least_rate: UnitFloat = 0.1  # The lower bound of the learning rate.
    horizon: PositiveInt = 20  # Seconds after which a node's report is ignored.

    needs = Needs(positions=True, header=ROUTE + MAX_ROUTE_HOPS, auto_deliver=False, table_bytes=4 * NUMBER_BYTES)

    def compile(self, world: World) -> Compiled:
        value, count = np.zeros((2, world.nodes, LEVEL_COUNT * LEVEL_COUNT * LEARN), np.float32)
        state = _State(
            topology=create_topology_map(world, self.horizon),
            averages=ReturnAverages(value=value, count=count, min_rate=self.least_rate),
            rule=typing.get_args(Rule).index(self.rule),
            epsilon=self.epsilon,
            battery_exponent=self.thrift,
        )
        return Compiled(state, choose=_choose_next_hops, sent=_process_sends)


@kernel
def _choose_next_hops(world: World, state: _State) -> None:
    batch = world.decisions
    for decision in range(batch.count):
        copy, header = copy_of(world, decision), header_of(world, decision)
        if not header[ROUTE_LENGTH] or not are_linked(world.links, copy.holder, _get_next_hop(header)):
            header[ROUTE_LENGTH] = 0
            if not has_recent_report(world, state.topology, copy.holder, copy.destination):
                continue
            if world.time < header[RETRY_TIME] and not are_linked(world.links, copy.holder, copy.destination):
                continue
            if not _plan_route(world, state, copy.holder, copy.destination, header):
                header[RETRY_TIME] = world.time + RETRY_INTERVAL
                continue
        for row in range(batch.start[decision] + 1, batch.start[decision + 1]):
            if batch.candidate[row] == _get_next_hop(header):
                move(world, decision, row)


@routine
def _get_next_hop(header: Floats) -> int:
    return int(header[ROUTE + int(header[ROUTE_LENGTH]) - 1])


@routine
def _plan_route(world: World, state: _State, holder: int, destination: int, header: Floats) -> bool:
    """Write a route to `header`, and return whether one exists.

    The first plan fixes the packet's rule. A relay whose next hop is out of range plans again with the same rule.
    """
    topology, state_action, ideal_cost = state.topology, -1, 0.0
    rule = int(header[RULE]) - 1 if header[RULE] else state.rule
    if not search_path(world, topology, holder, destination, True, 0.0, 0.0):
        return False
    max_min_battery = topology.min_battery[destination]
    if rule == LEARN:
        search_path(world, topology, holder, destination, False, 0.0, 0.0)
        hops = topology.energy[destination] / (world.energy.send_energy + world.energy.receive_energy)
        energy_level = min(LEVEL_COUNT - 1, int(math.log2(1 + hops)))
        path_state = energy_level * LEVEL_COUNT + min(LEVEL_COUNT - 1, int(max_min_battery * LEVEL_COUNT))
        rule = _select_rule(world, state, holder, path_state * LEARN)
        ideal_cost = topology.energy[destination] / max_min_battery
        state_action = path_state * LEARN + rule
    battery_threshold = max_min_battery * (rule == MAX_MIN)
    battery_exponent = state.battery_exponent * (rule == MIN_COST)
    if not search_path(world, topology, holder, destination, False, battery_threshold, battery_exponent):
        return False
    if ideal_cost > 0:  # The episode has one decision, so its return is the survey's cost. We normalise it.
        cost = topology.energy[destination] / topology.min_battery[destination]
        update_average(state.averages, holder, state_action, cost / ideal_cost)
    hops, node = 0, destination
    while node != holder:
        hops, node = hops + 1, topology.parent[node]
    header[RULE], header[ROUTE_LENGTH], node = rule + 1, min(hops, MAX_ROUTE_HOPS), destination
    for index in range(int(header[ROUTE_LENGTH]) - hops, int(header[ROUTE_LENGTH])):
        header[ROUTE + max(0, index)], node = node, topology.parent[node]
    return True


@routine
def _select_rule(world: World, state: _State, node: int, first_action: int) -> int:
    if uniform(world.policy_streams, node) < state.epsilon:
        return int(uniform(world.policy_streams, node) * LEARN)
    costs, best_rule = state.averages.value[node, first_action:], MIN_COST
    for rule in range(MIN_COST):
        best_rule = rule if costs[rule] < costs[best_rule] else best_rule
    return best_rule


@kernel
def _process_sends(world: World, state: _State) -> None:
    for send in world.sends.records[: world.sends.count]:
        header = world.copies.header[send.copy]
        send_control(world, send.sender, NUMBER_BYTES * header[ROUTE_LENGTH] * send.attempts)
        if send.acknowledged:
            header[ROUTE_LENGTH] = max(0, header[ROUTE_LENGTH] - 1)
