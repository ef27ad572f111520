"""One node's side of the exchange in `compact`: the entries of the beacons that it sends and receives."""

import math
from typing import Any

import numpy as np

from mobinet_env.beacons.compact import (
    CompactTables,
    create_compact_tables,
    create_own_reports,
    update_network_summary,
)
from mobinet_env.beacons.freshness import select_listed, select_relayed
from mobinet_env.beacons.motion import MotionTables, update_contact_statistics
from mobinet_env.beacons.position_reports import TIME, X
from mobinet_env.beacons.wire_format import Beacon
from mobinet_env.compiled.arrays import Words
from mobinet_env.compiled.kernel import kernel
from mobinet_env.engine.state import World


class LocalTable:
    """The reports that one node holds, and the times of its neighbours' reports as their digests gave them.

    In each step, call `start_step`, `create_hello`, `create_digest`, `create_reports` and `store_received_reports`
    in this order. The `receive_*` method for a beacon must come before the call that follows its `create_*`.

    Args:
        world: A world that only this node uses. This class writes its position and links.
        motion: Compact motion tables of that world.
        node: The node's index.
    """

    def __init__(self, world: World, motion: MotionTables, node: int) -> None:
        self.position: tuple[float, float] | None = None
        self.neighbours: set[int] = set()
        self._world, self._node, self._tables = world, node, create_compact_tables(world)
        self._tables.motion = motion
        self._received: dict[int, tuple[float, ...]] = {}  # Origin -> the newest report accepted in this step.
        self._changed_origins: list[int] = []
        world.links.required_capacity = 2 * world.nodes
        world.links.grow()

    def start_step(self, x: float, y: float) -> None:
        """Record the position in metres at `world.time`, or NaN for none, and forget the last step's neighbours."""
        world, node = self._world, self._node
        self.position = None if math.isnan(x) or math.isnan(y) else (x, y)
        self.neighbours, self._received = set(), {}
        world.x[node], world.y[node] = self.position or (math.nan, math.nan)
        world.links.linked[0], world.links.linked_count = node, int(self.position is not None)
        _create_own_reports(world, self._tables)

    def create_hello(self) -> list[tuple[Any, ...]]:
        return [(self._get_report(self._node)[X:],)] if self.position else []

    def receive_hello(self, beacon: Beacon) -> None:
        self.neighbours.add(beacon.sender)
        self._world.link_layer.ranges[beacon.sender] = beacon.range_m
        self._received[beacon.sender] = (self._world.time, *beacon.entries[0][0])

    def create_digest(self) -> list[tuple[Any, ...]]:
        """List the whole table if a neighbour is new, and otherwise the entries that changed in the last step."""
        world, node, tables = self._world, self._node, self._tables
        self._set_links()
        if not self.neighbours:
            return []
        origins = self._changed_origins
        if _count_new_contacts(world, tables, node):
            _select_listed(world, tables, node)
            origins = _list_set_bits(tables.relayed[node])
        return [(origin, world.time - int(tables.times[node, origin])) for origin in origins]

    def receive_digest(self, beacon: Beacon) -> None:
        times = self._tables.times[beacon.sender]
        for origin, age, *_ in beacon.entries:
            times[origin] = self._world.time - age

    def create_reports(self) -> list[tuple[Any, ...]]:
        times, origins = self._tables.times, set()
        for neighbour in self.neighbours:
            origins.update(self._list_relayed(self._node, neighbour))
        return [
            (origin, self._world.time - int(times[self._node, origin]), self._get_report(origin)[X:])
            for origin in sorted(origins)
        ]

    def receive_reports(self, beacon: Beacon) -> None:
        """Accept the reports that the sender would relay to this node alone, and ignore those meant for others."""
        self.receive_digest(beacon)  # The same times as in its digests, unless one was lost.
        accepted = set(self._list_relayed(beacon.sender, self._node))
        for origin, age, motion in beacon.entries:
            time = self._world.time - age
            if origin in accepted and (origin not in self._received or time > self._received[origin][TIME]):
                self._received[origin] = (time, *motion)

    def store_received_reports(self) -> None:
        """Put this step's hellos and reports into the table."""
        reports, node = self._tables.motion.reports, self._node
        for origin, report in self._received.items():
            reports.log[reports.count], reports.latest[node, origin] = report, reports.count
            self._tables.times[node, origin] = report[TIME]
            reports.count += 1
        self._changed_origins = sorted(self._received)
        if self.neighbours:
            _update_network_summary(self._world, self._tables, node)

    def _set_links(self) -> None:
        """Link this node to each neighbour, in both directions."""
        links, node = self._world.links, self._node
        pairs = sorted(pair for other in self.neighbours for pair in ((node, other), (other, node)))
        owners, neighbours = np.array(pairs, np.int32).reshape(-1, 2).T
        links.owner[: len(pairs)], links.neighbour[: len(pairs)] = owners, neighbours
        links.start[:] = owners.searchsorted(np.arange(len(links.start)))

    def _get_report(self, origin: int) -> list[float]:
        reports = self._tables.motion.reports
        return reports.log[reports.latest[self._node, origin]].tolist()

    def _list_relayed(self, sender: int, receiver: int) -> list[int]:
        _select_relayed(self._world, self._tables, sender, receiver)
        return _list_set_bits(self._tables.relayed[sender])


def _list_set_bits(words: Words) -> list[int]:
    return np.flatnonzero(np.unpackbits(words.astype("<u8").view(np.uint8), bitorder="little")).tolist()


@kernel
def _create_own_reports(world: World, tables: CompactTables) -> None:
    create_own_reports(world, tables)


@kernel
def _count_new_contacts(world: World, tables: CompactTables, node: int) -> int:
    update_contact_statistics(world, tables.motion)
    return tables.motion.new_contact_counts[node]


@kernel
def _select_listed(world: World, tables: CompactTables, node: int) -> None:
    for word in range(tables.relayed.shape[1]):
        tables.relayed[node, word] = select_listed(tables.times, node, word, world.time)


@kernel
def _select_relayed(world: World, tables: CompactTables, sender: int, receiver: int) -> None:
    for word in range(tables.relayed.shape[1]):
        tables.relayed[sender, word] = select_relayed(tables.times, sender, receiver, word, world.time)


@kernel
def _update_network_summary(world: World, tables: CompactTables, node: int) -> None:
    update_network_summary(world, tables, node)
