"""The reports about links."""

from collections import Counter
from collections.abc import Iterator
from typing import ClassVar

import numpy as np

from mobinet_experiments.one.report import Report, format_fixed


class _ContactReport(Report):
    needs_contacts: ClassVar[bool] = True

    def list_link_events(self, contacts: np.ndarray) -> Iterator[tuple[float, bool, int, int]]:
        """Yield (time, is_up, a, b) in order of time, up to the run's end. At equal times, `down` comes first."""
        times, is_up = np.append(contacts["down"], contacts["up"]), np.arange(2 * len(contacts)) >= len(contacts)
        order = np.argsort(times, kind="stable")[: np.count_nonzero(times <= self.run.end_time)]
        columns = (times, is_up, np.tile(contacts["a"], 2), np.tile(contacts["b"], 2))
        return zip(*(column[order].tolist() for column in columns), strict=True)


class ConnectivityONEReport(_ContactReport):
    """Each link's `up` and `down`, in the format of an event file."""

    def format_lines(self) -> Iterator[str]:
        for time, is_up, a, b in self.list_link_events(self.contacts[self.contacts["up"] >= self.options.warmup]):
            yield f"{format_fixed(time, 2)} CONN {a} {b} {'up' if is_up else 'down'}"


class ContactTimesReport(_ContactReport):
    """A histogram of the durations of contacts that ended."""

    bin_setting: ClassVar[tuple[str, float] | None] = ("granularity", 1.0)
    starts_at_up: ClassVar[bool] = True  # Which event starts a measured interval. The other ends it.

    def format_lines(self) -> Iterator[str]:
        start_times: dict[tuple[int, int], float] = {}
        counts, bin_count = Counter[int](), 0
        for time, is_up, a, b in self.list_link_events(self.contacts):
            if is_up != self.starts_at_up and (a, b) in start_times:
                index = int(round((time - start_times.pop((a, b))) / self.options.bin_seconds, 6))
                counts[index] += 1
                bin_count = index + 2 if index >= bin_count else bin_count  # The ONE's file has as many lines.
            elif is_up == self.starts_at_up and time >= self.options.warmup:
                start_times[a, b] = time
        for index in range(bin_count):
            yield f"{index * self.options.bin_seconds} {counts[index]}"


class InterContactTimesReport(ContactTimesReport):
    """A histogram of the times between two contacts of a pair."""

    starts_at_up: ClassVar[bool] = False
