"""The reports about messages. They leave out those created before `warmup`."""

import bisect
import math
from collections import Counter
from collections.abc import Iterator

import numpy as np

from mobinet_env.constants import CAUSE_DUPLICATE, Event, Fate
from mobinet_env.scenario.one import OneRun
from mobinet_experiments.one.report import Report, ReportOptions

type _Path = tuple[int, _Path | None]  # A holder, and the path to the previous one.


class _MessageReport(Report):
    def __init__(self, run: OneRun, options: ReportOptions) -> None:
        super().__init__(run, options)
        self.first_packet = bisect.bisect_left(run.messages, float(options.warmup), key=lambda message: message.time)
        self.created_count = len(run.messages) - self.first_packet
        self.delays: list[float] = []  # s, in order of delivery
        self.hop_counts: list[int] = []
        self.host_names = [f"{group.group_id}{address}" for group in run.groups for address in group.addresses]
        self.ttl_minutes = [group.ttl_minutes for group in run.groups for _ in group.addresses]

    def add_events(self, events: np.ndarray) -> None:
        events = events[events["packet"] >= self.first_packet]
        deliveries = events[events["event"] == Event.DELIVERED]
        self.delays += [
            time - self.run.messages[packet].time for time, packet in deliveries[["time", "packet"]].tolist()
        ]
        self.hop_counts += deliveries["hops"].tolist()
        self.add_counted_events(events)

    def add_counted_events(self, events: np.ndarray) -> None:
        """Take the events of the messages created after the warm-up."""

    def format_ttl(self, source: int, age: float) -> str:
        """Return the whole minutes that a message of `source` has left at `age` seconds."""
        minutes = self.ttl_minutes[source]
        return "n/a" if minutes is None else str(int((60 * minutes - age) / 60))


class MessageStatsReport(_MessageReport):
    """Totals, and statistics of latency, hops and the time that deleted copies spent in buffers."""

    def __init__(self, run: OneRun, options: ReportOptions) -> None:
        super().__init__(run, options)
        self._counts = Counter[str]()
        self._buffer_times = [np.zeros(0)]

    def add_counted_events(self, events: np.ndarray) -> None:
        is_sent, is_deleted = events["event"] == Event.SENT, events["event"] == Event.DROPPED
        is_removed = (is_sent & ~events["kept"]) | (is_deleted & (events["cause"] == Fate.DELIVERED))
        is_dropped = is_deleted & ~is_removed & (events["cause"] != CAUSE_DUPLICATE)
        masks = {
            "started": events["event"] == Event.STARTED,
            "relayed": is_sent,
            "aborted": events["event"] == Event.ABORTED,
            "dropped": is_dropped,
            "removed": is_removed,
        }
        self._counts.update({name: int(mask.sum()) for name, mask in masks.items()})
        self._buffer_times.append((events["time"] - events["received"])[is_dropped | is_removed])

    def format_lines(self) -> Iterator[str]:
        delivered_count, buffer_times = len(self.delays), np.concatenate(self._buffer_times)
        overhead_ratio = (self._counts["relayed"] - delivered_count) / delivered_count if delivered_count else math.nan
        values = {
            "sim_time": float(self.run.end_time),
            "created": self.created_count,
            **{name: self._counts[name] for name in ("started", "relayed", "aborted", "dropped", "removed")},
            "delivered": delivered_count,
            "delivery_prob": delivered_count / max(self.created_count, 1),
            "response_prob": 0.0,
            "overhead_ratio": overhead_ratio,
            "latency_avg": _compute_mean(self.delays),
            "latency_med": _compute_upper_median(self.delays),
            "hopcount_avg": _compute_mean(self.hop_counts),
            "hopcount_med": int(_compute_upper_median(self.hop_counts or [0])),
            "buffertime_avg": _compute_mean(buffer_times),
            "buffertime_med": _compute_upper_median(buffer_times),
            "rtt_avg": math.nan,
            "rtt_med": math.nan,
        }
        yield f"Message stats for scenario {self.run.scenario.name}"
        for name, value in values.items():
            yield f"{name}: {value if isinstance(value, int) else self.format_number(value)}"


class CreatedMessagesReport(_MessageReport):
    """One line for each message."""

    def format_lines(self) -> Iterator[str]:
        yield "# time  ID  size  fromHost  toHost  TTL  isResponse"
        for time, message_id, source, destination, size, _ in self.run.messages[self.first_packet :]:
            hosts = f"{self.host_names[source]} {self.host_names[destination]}"
            yield f"{self.format_number(time)} {message_id} {size} {hosts} {self.format_ttl(source, 0)} N "


class DeliveredMessagesReport(_MessageReport):
    """One line for each delivery, with the path of the delivered copy."""

    def __init__(self, run: OneRun, options: ReportOptions) -> None:
        super().__init__(run, options)
        self._paths: dict[tuple[int, int], _Path] = {}  # By (packet, holder).
        self._lines = ["# time  ID  size  hopcount  deliveryTime  fromHost  toHost  remainingTtl  isResponse  path"]

    def add_counted_events(self, events: np.ndarray) -> None:
        events = events[np.isin(events["event"], [Event.CREATED, Event.SENT, Event.DELIVERED])]
        for time, kind, packet, node, peer in events[["time", "event", "packet", "node", "peer"]].tolist():
            if kind == Event.CREATED:
                self._paths[packet, node] = (node, None)
            elif kind == Event.SENT:
                self._paths[packet, peer] = (peer, self._paths[packet, node])
            else:
                self._lines.append(self._format_delivery(time, packet))

    def _format_delivery(self, time: float, packet: int) -> str:
        created, message_id, source, destination, size, _ = self.run.messages[packet]
        names = []
        path: _Path | None = self._paths[packet, destination]
        while path:
            holder, path = path
            names.append(self.host_names[holder])
        return (
            f"{self.format_number(time)} {message_id} {size} {len(names) - 1} {self.format_number(time - created)}"
            f" {names[-1]} {names[0]} {self.format_ttl(source, time - created)} N {'->'.join(reversed(names))}"
        )

    def format_lines(self) -> Iterator[str]:
        return iter(self._lines)


class MessageDelayReport(_MessageReport):
    """The cumulative distribution of latency, over all created messages."""

    def format_lines(self) -> Iterator[str]:
        yield "# messageDelay  cumulativeProbability"
        if not self.delays:
            yield f"# no messages delivered in sim time {self.format_number(self.run.end_time)}"
        for rank, delay in enumerate(sorted(self.delays), 1):
            yield f"{self.format_number(delay)} {self.format_number(rank / self.created_count)}"


def _compute_mean(values: list[float] | list[int] | np.ndarray) -> float:
    return float(np.mean(values)) if len(values) else math.nan


def _compute_upper_median(values: list[float] | list[int] | np.ndarray) -> float:
    return float(np.sort(values)[len(values) // 2]) if len(values) else math.nan
