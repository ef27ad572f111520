"""The ONE's message generators, as lists of messages."""

import itertools
import math
from collections.abc import Iterator
from typing import NamedTuple

from mobinet_env.scenario.one.java_random import JavaRandom
from mobinet_env.scenario.one.settings import Section

GENERATORS = ("MessageEventGenerator", "MessageBurstGenerator")
MAX_MESSAGE_COUNT = 5_000_000


class MessageEvent(NamedTuple):
    """The creation of one message."""

    time: float  # s
    id: str
    source: int  # Host address.
    destination: int
    size: int  # Bytes.
    location: str  # The file and line that caused it.


def generate_messages(section: Section, host_count: int, end_time: float, max_count: int) -> list[MessageEvent]:
    """Return the messages of the generator `section` up to `end_time` seconds, in order of time.

    Raises:
        InputError: A setting is invalid, or more than `max_count` messages are expected.
    """
    is_burst = section.get_choice("class", GENERATORS, "event generator") == "MessageBurstGenerator"
    sizes = section.check_range("size", section.get_integers("size", (1, 2), minimum=1))
    intervals = section.check_range("interval", section.get_integers("interval", (1, 2)))
    sources = _get_host_range(section, "hosts", host_count)
    destinations_name = "tohosts" if "tohosts" in section else "hosts"
    destinations = _get_host_range(section, destinations_name, host_count)
    start, stop = section.get_numbers("time", (2,)) if "time" in section else (0.0, math.inf)
    source_hosts, destination_hosts = _list_hosts(*sources), _list_hosts(*destinations)
    if len(destination_hosts) == 1 and destination_hosts[0] in source_hosts and not (is_burst and source_hosts[1:]):
        problem = f"host {destination_hosts[0]} is a source and the only destination; the upper end is excluded"
        raise section.make_error(destinations_name, problem)
    mean_interval = (intervals[0] + max(intervals[0], intervals[1] - 1)) / 2
    if not mean_interval:
        raise section.make_error("interval", "every interval would be 0 s; the upper end is excluded")
    event_count = max(1.0, (min(stop, end_time) - start) / mean_interval)
    expected_count = event_count * (len(source_hosts) * len(destination_hosts) if is_burst else 1)
    if expected_count > max_count:
        problem = f"about {expected_count:,.0f} messages would take the run past the limit of {MAX_MESSAGE_COUNT:,}"
        raise section.make_error("interval", problem)

    prefix, location = section.get_text("prefix"), section.get_entry("class").location
    rng, messages = JavaRandom(prefix), list[MessageEvent]()
    time = start + rng.draw_integer(*intervals)
    while time <= end_time:  # The first message is created even if it is after `stop`.
        if is_burst:
            pairs = _list_burst_pairs(source_hosts, destination_hosts, host_count)
        else:
            pairs = _draw_pair(rng, sources, destinations)
        for source, destination in itertools.islice(pairs, 1 if time > stop else None):
            size = rng.draw_integer(*sizes)
            messages.append(MessageEvent(time, f"{prefix}{len(messages) + 1}", source, destination, size, location))
        time += rng.draw_integer(*intervals)
        if time > stop:
            break
    return messages


def _get_host_range(section: Section, name: str, host_count: int) -> tuple[int, int]:
    low, high = section.check_range(name, section.get_integers(name, (2,)))
    if (last_host := _list_hosts(low, high)[-1]) >= host_count:
        raise section.make_error(name, f"the range includes host {last_host}, but the last host is {host_count - 1}")
    return low, high


def _list_hosts(low: int, high: int) -> range:
    return range(low, max(high, low + 1))


def _draw_pair(rng: JavaRandom, sources: tuple[int, int], destinations: tuple[int, int]) -> Iterator[tuple[int, int]]:
    source = destination = rng.draw_integer(*sources)
    while destination == source:
        destination = rng.draw_integer(*destinations)
    yield source, destination


def _list_burst_pairs(sources: range, destinations: range, host_count: int) -> Iterator[tuple[int, int]]:
    """Yield all pairs of different hosts, with The ONE's deviations at a source that is also the last destination."""
    for source in sources:
        yield from ((source, destination) for destination in destinations if destination != source)
        if source == destinations[-1]:
            if destinations[0] == 0 and source > 0:
                return
            if source + 1 < host_count:
                yield source, source + 1
