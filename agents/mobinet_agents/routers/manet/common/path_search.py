"""Path search over a node's topology map: the position and battery level in its newest report of each node."""

import math
from typing import Any

import numpy as np

from mobinet_agents.routers.manet.common.control_messages import NUMBER_BYTES
from mobinet_env.beacons.position_reports import (
    NEVER,
    TIME,
    ReportTable,
    X,
    Y,
    create_report_table,
    get_own_report,
    update_report_table,
)
from mobinet_env.compiled.arrays import Floats, Ints
from mobinet_env.engine.signal import get_link_range
from mobinet_env.kernels import Struct, World, are_linked, battery_share, kernel, routine, send_control

BATTERY = 3  # The report column that holds the remaining battery fraction.


class TopologyMap(Struct):
    reports: ReportTable
    horizon: int  # Seconds after which a report is ignored.
    range_bytes: int  # A report lists its node's radio ranges, unless all nodes have the same.
    # The result of the last search. Each array is [node].
    unsettled: Ints  # The mapped nodes whose score is not final.
    score: Floats
    parent: Ints
    energy: Floats  # Spent along the path to the node, by senders and receivers.
    min_battery: Floats  # The minimum battery fraction among the path's relays.


def create_topology_map(world: World, horizon: int) -> TopologyMap:
    """Return an empty map, and register the step hook that exchanges reports. `horizon` is in seconds."""
    float_arrays: dict[str, Any] = {name: np.zeros(world.nodes) for name in ("score", "energy", "min_battery")}
    int_arrays: dict[str, Any] = {name: np.zeros(world.nodes, np.int32) for name in ("unsettled", "parent")}
    ranges = world.link_layer.ranges
    range_bytes = NUMBER_BYTES * ranges.shape[1] * (ranges != ranges[0]).any()
    topology = TopologyMap(
        range_bytes=range_bytes,
        reports=create_report_table(world, BATTERY + 1),
        horizon=horizon,
        **float_arrays,
        **int_arrays,
    )
    world.hooks.on_step.add(_exchange_reports, topology, World)
    return topology


@kernel
def _exchange_reports(world: World, topology: TopologyMap) -> None:
    update_report_table(world, topology.reports)
    for node in world.links.linked[: world.links.linked_count]:
        get_own_report(topology.reports, node)[BATTERY] = battery_share(world, node)
        send_control(world, node, topology.range_bytes * world.nodes)


@routine
def has_recent_report(world: World, topology: TopologyMap, node: int, other: int) -> bool:
    """Return whether `node` has a report of `other` that is at most `horizon` seconds old."""
    report = topology.reports.latest[node, other]
    return report != NEVER and world.time - topology.reports.log[report, TIME] <= topology.horizon


@kernel
def search_path(
    world: World,
    topology: TopologyMap,
    source: int,
    target: int,
    widest: bool,
    battery_threshold: float,
    battery_exponent: float,
) -> bool:
    """Run Dijkstra's algorithm on the map of `source`, and return whether it found a path to `target`.

    Only relays with a battery fraction of at least `battery_threshold` are used. If `widest`, the path maximises the
    minimum relay battery. Otherwise it minimises the sum of each hop's energy divided by its sender's battery
    fraction to the power of `battery_exponent`. The result is stored in `topology`.
    """
    log, latest, costs = topology.reports.log, topology.reports.latest[source], world.energy
    unsettled_count, node = 0, source
    for other in range(world.nodes):
        topology.unsettled[unsettled_count], topology.score[other] = other, math.inf
        if other != source and has_recent_report(world, topology, source, other):
            unsettled_count += other == target or log[latest[other], BATTERY] >= battery_threshold
    topology.score[source], topology.energy[source], topology.min_battery[source] = 0, 0, 1
    while node != target:
        report, best_index = log[latest[node]], 0
        min_battery = topology.min_battery[node] if node == source else min(topology.min_battery[node], report[BATTERY])
        weight = report[BATTERY] ** -battery_exponent if battery_exponent else 1.0
        for index in range(unsettled_count):
            other = topology.unsettled[index]
            dx, dy = log[latest[other], X] - report[X], log[latest[other], Y] - report[Y]
            squared_distance = (dx**2 + dy**2) / get_link_range(world, node, other) ** 2  # In ranges.
            if are_linked(world.links, source, other) if node == source else squared_distance <= 1:
                energy = (
                    costs.send_energy * min(1.0, squared_distance) ** (costs.energy_exponent / 2) + costs.receive_energy
                )
                score = 1 - min_battery if widest else topology.score[node] + weight * energy
                if score < topology.score[other]:
                    topology.score[other], topology.parent[other] = score, node
                    topology.energy[other], topology.min_battery[other] = topology.energy[node] + energy, min_battery
            if topology.score[other] < topology.score[topology.unsettled[best_index]]:
                best_index = index
        if not unsettled_count or topology.score[topology.unsettled[best_index]] == math.inf:
            return False
        unsettled_count -= 1
        node, topology.unsettled[best_index] = topology.unsettled[best_index], topology.unsettled[unsettled_count]
    return True
