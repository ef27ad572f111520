"""Batteries, and the death of nodes."""

import math

import numpy as np

from mobinet_env.compiled.kernel import kernel, routine
from mobinet_env.constants import DROPPED_BATTERY, NO_INDEX
from mobinet_env.engine.buffers import drop_copy
from mobinet_env.engine.control_traffic import attribute_control_bytes
from mobinet_env.engine.state import World
from mobinet_env.engine.state.radio import BEACONS, CONTROL, Energy


@routine
def drain_battery(world: World, node: int, use: int, amount: float) -> float:
    """Spend `amount`, or the remaining charge if that is less. Returns what was spent."""
    amount = min(amount, world.energy.charge[node])
    world.energy.charge[node] -= amount
    world.energy.spent[node, use] += amount
    return amount


@kernel
def drain_batteries(world: World, energy: Energy) -> None:
    """Pay for the step's beacons and control traffic. A node with no charge dies, and its copies are dropped."""
    if not world.settings.is_timed:  # Timed links attribute the bytes before they transmit.
        attribute_control_bytes(world)
    for node in range(world.nodes):
        drain_battery(world, node, CONTROL, energy.control_energy * world.control.step_bytes[node] / 1000)
        if not world.settings.has_positions or not math.isnan(world.x[node]):
            drain_battery(world, node, BEACONS, energy.beacon_energy)
        if energy.charge[node] <= 0 and not energy.dead[node]:
            energy.dead[node], energy.first_death = True, energy.first_death or world.time + 1
            energy.deaths += 1
        while energy.dead[node] and world.buffers.first_copy[node] != NO_INDEX:
            drop_copy(world, world.buffers.first_copy[node], DROPPED_BATTERY, world.time + 1.0)


@kernel
def unlink_dead_nodes(world: World, energy: Energy) -> None:
    """Remove the links and the positions of nodes with `energy.dead` set."""
    links, first, count = world.links, 0, 0
    for node in range(world.nodes if energy.deaths else 0):
        end, links.signature[node] = links.start[node + 1], 0
        if energy.dead[node]:
            world.x[node], world.y[node], first = math.nan, math.nan, end
        for link in range(first, end):
            other = links.neighbour[link]
            if not energy.dead[other]:
                links.neighbour[count] = other
                links.signature[node] |= np.uint64(1) << np.uint64(other & 63)
                count += 1
        links.start[node + 1], first = count, end
