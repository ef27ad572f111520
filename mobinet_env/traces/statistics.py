"""What `mobinet trace info` reports. Everything is counted at whole seconds, as a simulation sees it."""

from typing import Any

import numpy as np

from mobinet_env.traces.contacts import Contacts
from mobinet_env.traces.movement import Movement
from mobinet_env.traces.trace import Trace


def describe_trace(trace: Trace, contacts: Contacts | None = None) -> dict[str, Any]:
    """Return JSON-ready statistics of `trace` and, if given, of its `contacts`, in seconds and metres."""
    arrivals, departures = get_presence_intervals(trace)
    node_steps = int((departures - arrivals).sum())
    summary: dict[str, Any] = {
        "name": trace.name,
        "nodes": len(trace.node_ids),
        "start": trace.start,
        "end": trace.end,
        "steps": trace.steps,
        "mean_present": node_steps / trace.steps,
        "present_throughout": int(np.count_nonzero(departures - arrivals == trace.steps)),
    }
    if isinstance(trace, Movement):
        points = trace.waypoints
        metres, seconds = np.hypot(np.diff(points.x), np.diff(points.y)), np.diff(points.time)
        is_leg = points.joined[:-1] & (seconds > 0)
        summary["area"] = [float(bound(axis)) for bound in (np.min, np.max) for axis in (points.x, points.y)]
        summary["mean_speed"] = float(metres[is_leg].sum() / seconds[is_leg].sum()) if is_leg.any() else None
    if contacts is not None:
        lengths = compute_contact_times(contacts)
        summary["mean_degree"] = 2 * int(lengths.sum()) / max(1, node_steps)
        summary["contacts"] = len(lengths)
        for name, times in (("contact_time", lengths), ("inter_contact_time", compute_inter_contact_times(contacts))):
            summary[f"mean_{name}"] = float(times.mean()) if len(times) else None
            summary[f"median_{name}"] = float(np.median(times)) if len(times) else None
    return summary | {"notes": list(trace.notes)}


def get_presence_intervals(trace: Trace) -> tuple[np.ndarray, np.ndarray]:
    """Return, for each interval in which a node is present, its first whole second and the one after its last."""
    if not isinstance(trace, Movement):
        arrivals = np.full(len(trace.node_ids), trace.origin)
        return arrivals, arrivals + trace.steps
    first, last = trace.waypoints.get_presence_ranges()
    return np.ceil(trace.waypoints.time[first]), np.floor(trace.waypoints.time[last]) + 1


def compute_contact_times(contacts: Contacts) -> np.ndarray:
    """Return each contact's duration in seconds, truncated at the trace's start and end."""
    return contacts.intervals.down - contacts.intervals.up


def compute_inter_contact_times(contacts: Contacts) -> np.ndarray:
    """Return the seconds from the end of a contact to the same pair's next one."""
    listed = contacts.intervals
    a, b, up, down = listed.take(np.lexsort((listed.up, listed.b, listed.a)))
    return (up[1:] - down[:-1])[(a[1:] == a[:-1]) & (b[1:] == b[:-1])]
