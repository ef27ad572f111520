"""Links that an event file dictates, as a contact trace."""

import dataclasses

import numpy as np

from mobinet_env.scenario.one.event_files import LinkEvent
from mobinet_env.scenario.one.hosts import HostGroup
from mobinet_env.traces import Contacts, trace_from_contacts
from mobinet_env.traces.contacts import Intervals


def build_contact_trace(name: str, events: list[LinkEvent], host_count: int, steps: int) -> Contacts:
    """Return the contacts of `events` within `steps` seconds. All hosts are nodes, also those without a contact."""
    up_times: dict[tuple[int, int, str | None], float] = {}
    contacts = []
    for time, a, b, is_up, interface in sorted(events, key=lambda event: event.time):
        if is_up:
            up_times.setdefault((a, b, interface), time)
        elif (up := up_times.pop((a, b, interface), time)) < time:
            contacts.append((a, b, up, time))
    contacts += [(a, b, up, steps) for (a, b, _), up in up_times.items()]
    contacts = [(a, b, up, min(down, steps)) for a, b, up, down in contacts if up <= steps - 1]
    node_ids = tuple(map(str, range(host_count)))
    if not contacts:
        intervals = Intervals(*(np.zeros(0, dtype) for dtype in (np.int32, np.int32, np.int64, np.int64)))
        return Contacts(name=name, node_ids=node_ids, intervals=intervals, start=0.0, end=steps - 1.0)
    trace = trace_from_contacts(*zip(*contacts, strict=True), name=name)
    addresses = np.array(trace.node_ids).astype(np.int32)

    def renumber_nodes(intervals: Intervals) -> Intervals:
        return intervals._replace(a=addresses[intervals.a], b=addresses[intervals.b])

    return dataclasses.replace(
        trace,
        node_ids=node_ids,
        intervals=renumber_nodes(trace.intervals),
        fractional_intervals=trace.fractional_intervals and renumber_nodes(trace.fractional_intervals),
        notes=(),
        start=0.0,
        end=steps - 1.0,
    )


def resolve_interfaces(events: list[LinkEvent], groups: list[HostGroup]) -> tuple[list[LinkEvent], list[int]]:
    """Return `events` with each one's interface named, and each group's link rate in bytes/s.

    Raises:
        InputError: A host lacks an event's interface, or a group uses interfaces of different speeds.
    """
    group_indices = [index for index, group in enumerate(groups) for _ in group.addresses]
    used_rates: list[set[int]] = [set() for _ in groups]
    names: dict[tuple[int, int, str | None], str] = {}
    for key in {(group_indices[event.a], group_indices[event.b], event.interface) for event in events}:
        for index in key[:2]:
            matches = [interface for interface in groups[index].interfaces if key[2] in (None, interface.name)]
            if not matches:
                problem = f"an event file links these hosts on the interface {key[2] or 1}, which they lack"
                raise groups[index].section.make_error("nrofInterfaces", problem)
            used_rates[index].add(matches[0].link_rate)
            names.setdefault(key, matches[0].name)
    for group, rates in zip(groups, used_rates, strict=True):
        if len(rates) > 1:
            problem = "MobiNet does not support link events on several interfaces of different speeds"
            raise group.section.make_error("nrofInterfaces", problem)
    named_events = [
        event._replace(interface=names[group_indices[event.a], group_indices[event.b], event.interface])
        for event in events
    ]
    default_rates = [group.interfaces[0].link_rate if group.interfaces else 1 for group in groups]
    return named_events, [min(rates, default=rate) for rates, rate in zip(used_rates, default_rates, strict=True)]
