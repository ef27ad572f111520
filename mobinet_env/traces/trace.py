"""The interface of a trace, whether it holds positions or only contacts."""

import dataclasses
import functools
import hashlib
import json
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from mobinet_env.errors import InputError, make_unknown_name_error

MAX_DAYS = 400


class TimeBase(NamedTuple):
    """How a trace's file wrote its times. A message table for the trace is read likewise."""

    unit: str = "s"  # Of numbers.
    kind: str = "number"  # Or "clock", for times of day without a date, or "date".
    time_format: str | None = None
    is_zoned: bool | None = None


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Trace:
    """An immutable recording. Simulation step s is file time `origin + s`, and node i is `node_ids[i]`."""

    has_positions: ClassVar[bool]

    name: str
    node_ids: tuple[str, ...]  # As in the file, in natural order: "2" before "10".
    start: float  # File times, in seconds; dates count from 1970 UTC.
    end: float
    notes: tuple[str, ...] = ()  # What reading merged, left out or assumed.
    time_base: TimeBase = TimeBase()  # noqa: RUF009 - It is immutable.
    cut_range: tuple[float, float] = (-math.inf, math.inf)  # Contacts outside these file times were cut away.

    def __post_init__(self) -> None:
        for array in self.get_arrays():
            array.flags.writeable = False

    @property
    def origin(self) -> int:
        """The file time of step 0."""
        return math.ceil(self.start)

    @property
    def steps(self) -> int:
        """The number of whole seconds from `origin` to `end`, both included."""
        return math.floor(self.end) - self.origin + 1

    @functools.cached_property
    def digest(self) -> str:
        """A hash of the content. It excludes the name, the notes, `time_base` and `cut_range`."""
        content = hashlib.sha256(json.dumps([self.node_ids, float(self.start), float(self.end)]).encode())
        for array in self.get_arrays():
            content.update(np.ascontiguousarray(array).data)
        return content.hexdigest()

    def extend(self, start: float, end: float) -> Self:
        """Return the same trace over a span that also covers `start` to `end`, in seconds of file time.

        The added time has no contacts and no positions.
        """
        start, end = float(min(start, self.start)), float(max(end, self.end))
        check_span(self.name, start, end)
        return self if (start, end) == (self.start, self.end) else dataclasses.replace(self, start=start, end=end)

    def index(self, node_id: str | int) -> int:
        """Return the node's index in a simulation."""
        if str(node_id) not in self._indices:
            raise make_unknown_name_error("node", str(node_id), self.node_ids[:20])
        return self._indices[str(node_id)]

    def position(self, node_id: str | int, time: float) -> tuple[float, float]:
        """Return (x, y) in metres at a file time; NaN where the node is absent."""
        raise InputError(f"{self.name} holds contacts, not positions")

    def positions(self, first_step: int, count: int) -> np.ndarray:
        """Return float64 [count, (x, y), node] in metres, from `first_step` on; NaN where a node is absent."""
        raise InputError(f"{self.name} holds contacts, not positions")

    def pairs(self, first_step: int, count: int) -> tuple[np.ndarray, np.ndarray]:
        """Return offsets [count + 1] and int32 pairs [M, 2]: step i links `pairs[offsets[i]:offsets[i + 1]]`."""
        raise InputError(f"{self.name} holds positions, so its links depend on a range")

    def present(self, steps: ArrayLike, nodes: ArrayLike) -> np.ndarray:
        """Return whether node index `nodes[i]` is present at `steps[i]`, for each i."""
        raise NotImplementedError

    def get_arrays(self) -> Sequence[np.ndarray]:
        """Return the content, in the order in which it is stored."""
        raise NotImplementedError

    @functools.cached_property
    def _indices(self) -> dict[str, int]:
        return {node_id: index for index, node_id in enumerate(self.node_ids)}

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Trace) and self.digest == other.digest

    def __hash__(self) -> int:
        return hash(self.digest)

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        self.__post_init__()

    def __repr__(self) -> str:
        span = f"{self.start:.12g} to {self.end:.12g} s"
        return f"<{type(self).__name__} {self.name!r}: {len(self.node_ids)} nodes, {span}>"


def sort_node_ids(node_ids: Sequence[str], used_indices: np.ndarray) -> tuple[tuple[str, ...], np.ndarray]:
    """Return the ids that `used_indices` refers to, in natural order, and the new index of each old one.

    Sorting makes results independent of the order of rows, and of the format.
    """

    def make_sort_key(node: int) -> tuple[list[Any], str]:
        parts: list[Any] = re.split(r"([0-9]{1,30})", node_ids[node])
        parts[1::2] = map(int, parts[1::2])
        return parts, node_ids[node]

    order = sorted(np.flatnonzero(np.bincount(used_indices)).tolist(), key=make_sort_key)
    indices = np.zeros(len(node_ids), np.int32)
    indices[order] = np.arange(len(order))
    return tuple(node_ids[node] for node in order), indices


def check_span(name: object, start: float, end: float, location: str = "") -> None:
    """Refuse a trace with no step, or one longer than `MAX_DAYS`."""
    span = f"{name}: times run from {start:.12g} to {end:.12g} s{location}"
    if not end - start <= MAX_DAYS * 86400 or max(-start, end) > 1e11:
        raise InputError(f"{span}, past the limit of {MAX_DAYS} days; correct the outlier, or cut with start= and end=")
    if math.ceil(start) > end:
        raise InputError(f"{span}, which includes no whole second; is time_unit= right?")
