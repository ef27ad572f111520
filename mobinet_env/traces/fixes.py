"""The positions that a file lists, in any order, and their conversion to waypoints."""

import itertools
import math
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from mobinet_env.errors import InputError
from mobinet_env.traces.parsing.source import make_line_error, quote_text
from mobinet_env.traces.waypoints import Waypoints

MAX_ROWS = 100_000_000


class Fixes(NamedTuple):
    """Columns of one length: a node's position at a time, and the line of the file that gives it."""

    node: np.ndarray
    time: np.ndarray
    x: np.ndarray
    y: np.ndarray
    line: np.ndarray

    def take(self, selection: np.ndarray | slice) -> Fixes:
        return Fixes(*(column[selection] for column in self))


class NodeIndexer:
    """Assigns consecutive indices to node ids in order of appearance, so that a large id costs no memory."""

    def __init__(self) -> None:
        self.indices: dict[Any, int] = defaultdict(itertools.count().__next__)

    def get_indices(self, node_ids: Iterable[Hashable]) -> np.ndarray:
        return np.fromiter(map(self.indices.__getitem__, node_ids), np.int32)


def concatenate_batches(name: object, batches: Iterable[Sequence[np.ndarray]]) -> list[np.ndarray]:
    """Concatenate each column of the batches. Unlike `np.concatenate`, this never holds two full copies."""
    buffers: list[tuple[bytearray, np.dtype]] = []
    row_count = 0
    for batch in batches:
        row_count += len(batch[0])
        if row_count > MAX_ROWS:
            raise InputError(f"{name} holds more than {MAX_ROWS:,} rows; split it, or cut SUMO's with start= and end=")
        buffers = buffers or [(bytearray(), column.dtype) for column in batch]
        for (buffer, dtype), column in zip(buffers, batch, strict=True):
            buffer.extend(np.ascontiguousarray(column, dtype).data)
    return [np.frombuffer(buffer, dtype) for buffer, dtype in buffers]


def concatenate_contacts(name: object, batches: Iterable[Sequence[np.ndarray]]) -> list[np.ndarray]:
    """As `concatenate_batches`, but refuse a file with no rows."""
    if not (columns := concatenate_batches(name, batches)):
        raise InputError(f"{name} holds no contacts")
    return columns


def sort_by_node(nodes: np.ndarray, times: np.ndarray) -> np.ndarray:
    """Return the indices that stably sort rows by node index, and then by time."""
    return np.lexsort((times, nodes.astype(np.min_scalar_type(nodes.max()))))  # NumPy radix-sorts small integers.


def collect_fixes(name: object, batches: Iterable[Fixes]) -> Fixes:
    """Return all batches as one, sorted by node and time."""
    columns = concatenate_batches(name, batches)
    if not (columns and len(columns[0])):
        raise InputError(f"{name} holds no positions")
    order = sort_by_node(*columns[:2])
    return Fixes(*(columns.pop(0)[order] for _ in Fixes._fields))


def drop_duplicates(name: str, node_ids: Sequence[str], fixes: Fixes, keep: str | None) -> tuple[Fixes, list[str]]:
    """Return one fix for each node and time, and a note on the others. `keep` is the option `repeats`."""
    is_duplicate = (np.diff(fixes.node) == 0) & (np.diff(fixes.time) == 0)
    if not is_duplicate.any():
        return fixes, []
    is_conflict = is_duplicate & ((np.diff(fixes.x) != 0) | (np.diff(fixes.y) != 0))
    if is_conflict.any() and not keep:
        index = is_conflict.argmax()
        raise make_line_error(
            name,
            fixes.line[index + 1],
            f"node {quote_text(node_ids[fixes.node[index]])} is elsewhere at this time on line {fixes.line[index]}; "
            "check the node and time columns, or add repeats=first or repeats=last",
        )
    is_dropped = np.append(is_duplicate, False) if keep == "last" else np.append(False, is_duplicate)
    return fixes.take(~is_dropped), [f"{is_duplicate.sum()} rows that repeat a node and time are left out"]


def connect_fixes(fixes: Fixes, max_gap: float | np.ndarray | None = None) -> Waypoints:
    """Return waypoints with a leg between a node's fixes, unless they are more than `max_gap` seconds apart."""
    is_within_gap = np.diff(fixes.time) <= (math.inf if max_gap is None else max_gap + 1e-6)
    return Waypoints(*fixes[:4], np.append((np.diff(fixes.node) == 0) & is_within_gap, False))


def check_flat(name: str, heights: np.ndarray, lines: np.ndarray, flatten: bool) -> list[str]:
    """Refuse heights that differ, since ignoring them shortens distances. With `flatten`, return a note instead."""
    is_different = heights != heights[:1]
    if is_different.any() and not flatten:
        cause = "nodes differ in height, but links are found in the plane; add flatten=true to ignore heights"
        raise make_line_error(name, lines[is_different.argmax()], cause)
    return ["heights are ignored"] * bool(is_different.any())
