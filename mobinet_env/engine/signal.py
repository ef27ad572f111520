"""What a node can measure of its own radio: a neighbour's signal strength, its battery, and what it sends."""

import math

from mobinet_env.compiled.kernel import routine
from mobinet_env.engine.state import World


@routine
def get_link_range(world: World, node: int, other: int) -> float:
    """Return the longest range in metres at which the two nodes link; 0 if they share no radio."""
    ranges, range_m = world.link_layer.ranges, 0.0
    for radio in range(ranges.shape[1]):
        range_m = max(range_m, min(ranges[node, radio], ranges[other, radio]))
    return range_m


@routine
def get_relative_distance(world: World, node: int, other: int) -> float:
    """Return a link's true length over its range, at most 1. On a contact trace, 1."""
    if not world.settings.has_positions:
        return 1.0
    positions = world.chunk.positions[world.time - world.chunk.first]
    squared = (positions[0, node] - positions[0, other]) ** 2 + (positions[1, node] - positions[1, other]) ** 2
    return min(1.0, math.sqrt(squared) / get_link_range(world, node, other))


@routine
def link_quality(world: World, node: int, other: int) -> float:
    """Return the probability that one transmission between two neighbours is not lost."""
    link_layer = world.link_layer
    if not link_layer.link_loss:
        return 1.0
    return 1 - link_layer.link_loss * get_relative_distance(world, node, other) ** link_layer.loss_exponent


@routine
def send_cost(world: World, node: int, other: int) -> float:
    """Return the energy that one transmission to `other` costs `node`."""
    energy = world.energy
    if not energy.energy_exponent:
        return energy.send_energy
    return energy.send_energy * get_relative_distance(world, node, other) ** energy.energy_exponent


@routine
def battery_share(world: World, node: int) -> float:
    """Return the fraction of the node's charge that is left: 1 when there are no batteries."""
    return world.energy.charge[node] / world.energy.battery if world.energy.battery else 1.0


@routine
def send_control(world: World, node: int, size: float) -> None:
    """Count a control message of `size` bytes, which costs the node energy and link time."""
    world.counters.control_bytes += size
    world.control.pending_bytes[node] += size
