"""The report about buffers."""

import math
from collections.abc import Iterator
from typing import ClassVar

import numpy as np

from mobinet_env.constants import Event
from mobinet_env.memory import require_memory
from mobinet_env.scenario.one import OneRun
from mobinet_experiments.one.report import Report, ReportOptions


class BufferOccupancyReport(Report):
    """At fixed intervals: the mean over hosts of the occupancy in percent, and its variance divided by 100."""

    bin_setting: ClassVar[tuple[str, float] | None] = ("occupancyInterval", 5.0)

    def __init__(self, run: OneRun, options: ReportOptions) -> None:
        super().__init__(run, options)
        self._interval = math.ceil(round(options.bin_seconds / run.update_interval, 6)) * run.update_interval
        self._capacities = np.array([group.buffer_bytes or math.inf for group in run.groups for _ in group.addresses])
        self._destinations = np.array([message.destination for message in run.messages], np.int64)
        self._used_bytes = np.zeros(len(self._capacities), np.int64)
        sample_count = math.floor(round(run.end_time / self._interval, 6))
        require_memory(100 * sample_count, f"{sample_count:,} samples of buffer occupancy")
        # [(percent, its square), sample]: the change since the previous sample, summed over hosts.
        self._changes = np.zeros((2, sample_count + 2))

    def add_events(self, events: np.ndarray) -> None:
        is_sent = events["event"] == Event.SENT
        is_added = (events["event"] == Event.CREATED) | (
            is_sent & (events["peer"] != self._destinations[events["packet"]])
        )
        is_deleted = (events["event"] == Event.DROPPED) | (is_sent & ~events["kept"])
        rows = np.append(np.flatnonzero(is_deleted), np.flatnonzero(is_added))
        nodes = np.append(events["node"][is_deleted], np.where(is_sent, events["peer"], events["node"])[is_added])
        sizes = np.append(-events["size"][is_deleted], events["size"][is_added])
        order = np.lexsort((events["time"][rows], nodes))
        times, nodes, sizes = events["time"][rows][order], nodes[order], sizes[order]
        totals = np.cumsum(sizes)
        used_bytes = self._used_bytes[nodes] + totals - (totals - sizes)[np.searchsorted(nodes, nodes)]
        np.add.at(self._used_bytes, nodes, sizes)
        before, after = (
            np.minimum(100 * used / self._capacities[nodes], 100) for used in (used_bytes - sizes, used_bytes)
        )
        samples = np.ceil(np.round(times / self._interval, 9)).astype(np.int64)
        np.add.at(self._changes[0], samples, after - before)
        np.add.at(self._changes[1], samples, after**2 - before**2)

    def format_lines(self) -> Iterator[str]:
        means, mean_squares = np.cumsum(self._changes, axis=1)[:, 1:-1].clip(0) / len(self._capacities)
        variances = (mean_squares - means**2).clip(0) / 100
        for sample, values in enumerate(zip(means.tolist(), variances.tolist(), strict=True), 1):
            yield " ".join(map(self.format_number, (sample * self._interval, *values)))
