"""A trace of contacts, with no positions."""

import functools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from mobinet_env.errors import InputError
from mobinet_env.traces.options import TraceOptions
from mobinet_env.traces.parsing.source import format_location
from mobinet_env.traces.trace import Trace, check_span, sort_node_ids


class Intervals(NamedTuple):
    """Columns of one length: nodes `a` and `b` are linked during [up, down), in seconds of file time."""

    a: np.ndarray  # int32
    b: np.ndarray
    up: np.ndarray
    down: np.ndarray

    def take(self, selection: np.ndarray) -> Intervals:
        return Intervals(*(column[selection] for column in self))


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Contacts(Trace):
    """Links between nodes that are present throughout.

    In both sets of intervals, a < b, rows are sorted by `up`, and a pair's intervals neither overlap nor touch.
    """

    has_positions: ClassVar[bool] = False

    intervals: Intervals  # int64 times: the whole seconds at which each pair is linked.
    fractional_intervals: Intervals | None = None  # None if the exact times are those of `intervals`.

    @functools.cached_property
    def exact_intervals(self) -> Intervals:
        """The contacts with float64 times, not rounded to whole seconds."""
        a, b, up, down = self.fractional_intervals or self.intervals
        return Intervals(a, b, up.astype(np.float64, copy=False), down.astype(np.float64, copy=False))

    def pairs(self, first_step: int, count: int) -> tuple[np.ndarray, np.ndarray]:
        first = self.origin + first_step
        candidates = Intervals(*map(np.concatenate, zip(*self._find_candidates(first, first + count), strict=True)))
        a, b, up, down = candidates.take(np.lexsort((candidates.b, candidates.a)))
        up = (up - first).clip(0, count)
        lengths = (down - first).clip(0, count) - up
        rows = np.repeat(np.arange(len(up)), lengths)
        steps = np.arange(len(rows)) + (up + lengths - np.cumsum(lengths))[rows]
        offsets = np.append(0, np.cumsum(np.bincount(steps, minlength=count)))
        return offsets, np.column_stack((a, b))[rows[np.argsort(steps, kind="stable")]]

    def present(self, steps: ArrayLike, nodes: ArrayLike) -> np.ndarray:
        steps = np.asarray(steps)
        return (steps >= 0) & (steps < self.steps)

    def get_arrays(self) -> Sequence[np.ndarray]:
        return (*self.intervals, *(self.fractional_intervals or ()))

    def _find_candidates(self, first: int, stop: int) -> Iterator[Intervals]:
        """Yield a superset of the intervals that overlap [first, stop)."""
        yield self.intervals.take(np.arange(0))
        for max_length, bucket in self._length_buckets:
            yield bucket.take(np.arange(*np.searchsorted(bucket.up, (first - max_length, stop))))

    @functools.cached_property
    def _length_buckets(self) -> list[tuple[int, Intervals]]:
        """Contacts grouped by length, so that one long contact does not widen every search."""
        powers = np.ceil(np.log2(self.intervals.down - self.intervals.up) / 2).astype(int)
        return [(4**power, self.intervals.take(powers == power)) for power in np.unique(powers).tolist()]


def build_contacts(
    name: str,
    node_ids: Sequence[str],
    listed: Intervals,
    options: TraceOptions,
    *,
    lines: np.ndarray | None = None,
    span: tuple[float, float] | None = None,
    notes: Sequence[str] = (),
    exact: Intervals | None = None,
) -> Contacts:
    """Validate, cut, round and merge contacts. Every reader of contacts calls this.

    Args:
        name: The file, for error messages.
        node_ids: The id of each node index in `listed`.
        listed: Contacts in any order, with times in seconds. `down` may be infinite.
        options: The cut.
        lines: Each contact's line in the file.
        span: The file's first and last time, if they lie outside its contacts.
        notes: The reader's notes.
        exact: The exact times, if those of `listed` are already rounded.
    """
    options.check_unused("a trace of contacts", "area", "drop_standing", "gap", "units")
    if self_contact_count := int(np.count_nonzero(listed.a == listed.b)):
        is_pair = listed.a != listed.b
        listed, lines = listed.take(is_pair), None if lines is None else lines[is_pair]
    if not len(listed.a):
        raise InputError(f"{name} holds no contacts")
    for index in np.flatnonzero(~(listed.down >= listed.up))[:1]:
        location = f"{name}, contact {index}" if lines is None else format_location(name, lines[index])
        advice = "; if its end is a length, give that column as duration=" * (lines is not None)
        raise InputError(f"{location}: this contact ends before it starts{advice}")

    up, down = np.ceil(listed.up), np.ceil(listed.down)
    subsecond_count, down = np.count_nonzero(up == down), np.maximum(down, up + 1)
    ends = np.where(np.isfinite(listed.down), np.maximum(listed.down, up), up)
    span = (listed.up.min(), ends.max()) if span is None else (span[0], max(span[1], ends.max()))
    start, end, cut_notes = options.clip_span(name, *span)
    check_span(name, start, end, "" if lines is None else f" (lines {lines[up.argmin()]} and {lines[ends.argmax()]})")
    up, down = np.maximum(up, np.ceil(start)), np.minimum(down, np.floor(end) + 1)
    kept = Intervals(listed.a, listed.b, up, down).take(up < down)
    if not len(kept.a):
        raise InputError(f"{name} holds no contacts between {start:.12g} and {end:.12g} s")

    sorted_ids, indices = sort_node_ids(node_ids, np.append(kept.a, kept.b))
    intervals = merge_intervals(
        Intervals(indices[kept.a], indices[kept.b], kept.up.astype(np.int64), kept.down.astype(np.int64))
    )
    fractional, exact = None, exact or listed
    if any((times != np.ceil(times)).any() for times in (exact.up, exact.down)):
        exact = exact._replace(up=np.maximum(exact.up, start), down=np.minimum(exact.down, np.floor(end) + 1))
        is_kept = np.bincount(np.append(kept.a, kept.b), minlength=len(node_ids)) > 0
        exact = exact.take((exact.up < exact.down) & is_kept[exact.a] & is_kept[exact.b])
        fractional = merge_intervals(exact._replace(a=indices[exact.a], b=indices[exact.b]))
    counts = {
        "contacts that link a node to itself are left out": self_contact_count,
        "contacts that hold no whole second count for the next one": subsecond_count,
        "contacts that overlap or touch another of the same pair are merged": len(kept.a) - len(intervals.a),
        "nodes with no contact in the cut are left out": len(node_ids) - len(sorted_ids),
    }
    return Contacts(
        name=name,
        node_ids=sorted_ids,
        start=start,
        end=end,
        intervals=intervals,
        fractional_intervals=fractional,
        cut_range=options.time_range,
        notes=(*notes, *cut_notes, *(f"{count} {description}" for description, count in counts.items() if count)),
    )


def sort_by_pair(a: np.ndarray, b: np.ndarray, times: np.ndarray) -> np.ndarray:
    """Return the indices that stably sort rows by the node indices `a` and `b`, and then by `times`."""
    dtype = np.min_scalar_type(max(a.max(initial=0), b.max(initial=0)))  # NumPy radix-sorts integers of up to 16 bits.
    return np.lexsort((times, b.astype(dtype), a.astype(dtype)))


def merge_intervals(intervals: Intervals) -> Intervals:
    """Return the union of each pair's intervals, with a <= b and sorted by `up`."""
    if not len(intervals.a):
        return intervals
    a, b = np.minimum(intervals.a, intervals.b), np.maximum(intervals.a, intervals.b)
    order = sort_by_pair(a, b, intervals.up)
    a, b, up, down = (column[order] for column in (a, b, *intervals[2:]))
    # With a pair's ends sorted too, a contact ends exactly where the next start lies beyond an end.
    is_new_pair = (a[1:] != a[:-1]) | (b[1:] != b[:-1])
    if (~is_new_pair & (down[1:] < down[:-1])).any():
        down = down[sort_by_pair(a, b, down)]
    is_break = is_new_pair | (up[1:] > down[:-1])
    first, last = np.append(True, is_break), np.append(is_break, True)
    return Intervals(a[first], b[first], up[first], down[last]).take(np.argsort(up[first], kind="stable"))
