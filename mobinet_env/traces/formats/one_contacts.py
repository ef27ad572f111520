"""The ONE's connection events: lines of `time CONN a b up` and `time CONN a b down`, with an optional interface."""

import itertools
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np

from mobinet_env.errors import InputError
from mobinet_env.traces.contacts import Contacts, Intervals, build_contacts, sort_by_pair
from mobinet_env.traces.fixes import NodeIndexer
from mobinet_env.traces.options import TraceOptions
from mobinet_env.traces.parsing.cells import Rows
from mobinet_env.traces.parsing.one_events import find_host_addresses, read_events
from mobinet_env.traces.parsing.times import parse_times

_NEVER = -1  # In place of the index of the event that closes a link.


def read(path: Path, options: TraceOptions) -> Contacts:
    """A pair is linked while any of its interfaces is up, in either direction. Events apply in order of time."""
    rows, other_counts = read_events(path, "CONN")
    if not len(rows):
        raise InputError(f"{path} holds no contacts")
    states = {state: {"up": 1, "down": 0}.get(state.lower(), -1) for state in set(rows.cells["state"])}
    is_up = np.fromiter(map(states.__getitem__, rows.cells["state"]), np.int8)
    rows.check_cells("state", is_up < 0, "is invalid: expected 'up' or 'down'")
    times, (node_ids, source, target) = parse_times(rows, "time"), _index_hosts(rows)
    keys = (source > target).astype(np.uint8)
    if any(rows.cells["interface"]):  # Index 0 means that the event names no interface.
        keys = keys + 2 * NodeIndexer().get_indices(["", *rows.cells["interface"]])[1:]
    closers, ignored_count = _find_closing_events(
        np.minimum(source, target), np.maximum(source, target), keys, times, is_up == 1
    )
    opens = np.flatnonzero(is_up)
    down = np.where(closers[opens] == _NEVER, np.inf, times[closers[opens]])
    counts = {
        "message events are not contacts; pass the file as --messages to use them": other_counts.total(),
        "events that leave a link as it was are ignored": ignored_count,
        "contacts that are never closed last to the end": int(np.isinf(down).sum()),
    }
    notes = [f"{count} {description}" for description, count in counts.items() if count]
    listed, span = Intervals(source[opens], target[opens], times[opens], down), (times.min(), times.max())
    return build_contacts(str(path), node_ids, listed, options, lines=rows.lines[opens], span=span, notes=notes)


def _index_hosts(rows: Rows) -> tuple[list[str], np.ndarray, np.ndarray]:
    """Return the ids, and each event's two indices into them. Beside bare numbers, `p3` is host `3`."""
    nodes = NodeIndexer()
    source, target = (nodes.get_indices(rows.cells[role]) for role in "ab")
    if not any(node_id.isdecimal() for node_id in nodes.indices):
        return list(nodes.indices), source, target
    hosts, addresses = NodeIndexer(), find_host_addresses(nodes.indices)
    indices = hosts.get_indices(node_id if node_id.isdecimal() else addresses[node_id] for node_id in nodes.indices)
    return list(hosts.indices), indices[source], indices[target]


def _find_closing_events(
    a: np.ndarray, b: np.ndarray, keys: np.ndarray, times: np.ndarray, is_up: np.ndarray
) -> tuple[np.ndarray, int]:
    """Return the index of the `down` that closes each `up`, and the number of events without effect.

    An event is between the nodes a < b. Its key is twice its interface's index, plus 1 if it names `b` first.
    """
    order, closers = sort_by_pair(a, b, times), np.full(len(a), _NEVER)
    pairs = np.zeros(len(a), np.int32)
    pairs[order[1:]] = np.cumsum((np.diff(a[order]) != 0) | (np.diff(b[order]) != 0))
    # In most files, up and down alternate within each interface of a pair, or else within each key.
    for links in (keys // 2, keys):
        events = order[np.lexsort((links[order], pairs[order]))] if links.any() else order
        is_continued = (np.diff(pairs[events], append=-1) == 0) & (links[events] == np.roll(links[events], -1))
        closers[events] = np.where(is_continued, np.roll(events, -1), _NEVER)
        is_irregular = is_up[events] == np.roll(is_continued & is_up[events], 1)
        order = order[np.isin(pairs[order], pairs[events[is_irregular]])]
    matches, ignored_count = _match_events(pairs[order].tolist(), keys[order].tolist(), is_up[order].tolist())
    closers[order] = np.where(matches == _NEVER, _NEVER, order[matches])
    return closers, ignored_count


def _match_events(pairs: list[int], keys: list[int], is_up: list[bool]) -> tuple[np.ndarray, int]:
    """As `_find_closing_events`, for irregular events that are sorted by pair and time.

    The ONE's reports name no interface. So a second `up` with one key is a second interface if a second `down`
    follows, and otherwise a repeat.
    """
    closers, repeats, counts = np.full(len(pairs), _NEVER), dict[int, int](), Counter[str]()
    for _, events in itertools.groupby(range(len(pairs)), pairs.__getitem__):
        stacks: dict[int, list[int]] = defaultdict(list)
        for index in events:
            key = keys[index]
            if is_up[index]:
                stacks[key].append(index)
                continue
            # A `down` may name the hosts in the other order, and either event may omit the interface.
            stack = stacks[key] or stacks[key ^ 1]
            if not (stack := stack or next((s for other, s in stacks.items() if s and min(key, other) < 2), [])):
                counts["unmatched"] += 1
                continue
            closers[opener := stack.pop()] = index
            if repeats.pop(opener, None):
                counts["nested"] += 1
            for earlier in reversed(stack):
                if repeats.setdefault(earlier, index) != index:
                    break
    if counts["nested"] > len(repeats):  # The file counts interfaces, and these are still up at its end.
        return closers, counts["unmatched"]
    closers[list(repeats)] = list(repeats.values())
    return closers, counts["unmatched"] + len(repeats)
