"""Cutting a stream of floating car data into the paper's windows (VII), holding one window at a time."""

import dataclasses
import itertools
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import IO

import numpy as np

from mobinet_env.errors import InputError
from mobinet_env.traces import Movement, TraceOptions
from mobinet_env.traces.cutting import EmptyCutError, cut_movement
from mobinet_env.traces.fixes import Fixes, NodeIndexer
from mobinet_env.traces.formats import sumo

_GRID_SPACING = 100.0  # Metres between the candidate corners of a square.


@dataclass(frozen=True, kw_only=True)
class WindowPlan:
    """Which windows to cut. Each keeps the nodes that are present, and in its area, all the time."""

    starts: tuple[int, ...] = ()  # By default, one window after another.
    length: int = 1000  # Steps.
    area: tuple[float, float, float, float] | None = None
    square: float | None = None  # In place of an area: the square of this side that keeps most nodes.
    drop_standing: bool = False

    def __post_init__(self) -> None:
        if self.length < 2 or min(self.starts, default=0) < 0:
            raise InputError("a window must start at 0 or later, and last at least 2 s")
        if self.square is not None and (self.area or not 0 < self.square < math.inf):
            raise InputError("give either an area, or a square with a side above 0")
        self.make_options(0)

    def make_options(self, start: int) -> TraceOptions:
        end = start + self.length - 1
        return TraceOptions(
            start=start, end=end, area=self.area, throughout=True, drop_standing=self.drop_standing, units="m"
        )


def cut_windows(
    stream: IO[bytes], name: str, plan: WindowPlan, progress: Callable[[float], None] = lambda time: None
) -> Iterator[Movement]:
    """Yield each window as soon as the stream has passed it. Without `starts`, those with no nodes are skipped."""
    nodes, buffered = NodeIndexer(), list[Fixes]()
    starts = iter(sorted(set(plan.starts))) if plan.starts else itertools.count(0, plan.length)
    start, current_time = next(starts), -math.inf
    for batch in itertools.chain(sumo.stream_fixes(stream, name, nodes, TraceOptions()), [None]):
        if batch is not None:
            buffered.append(batch)
            progress(current_time := float(batch.time[-1]))
        # A timestep may continue in the next batch, so a window is complete only once a later one has begun.
        while (end := start + plan.length - 1) < current_time or (batch is None and end == current_time):
            try:
                yield _build_window(f"window_{start}", nodes, buffered, start, plan)
            except EmptyCutError:
                if plan.starts:
                    raise
            if (start := next(starts, -1)) < 0:
                return
        buffered = [fixes for fixes in buffered if fixes.time[-1] >= start]
    if plan.starts:
        raise InputError(f"{name} ends or empties too early: the window from {start} s is not whole")


def _build_window(name: str, nodes: NodeIndexer, buffered: list[Fixes], start: int, plan: WindowPlan) -> Movement:
    options = plan.make_options(start)
    # Most rows are of nodes that cannot be present throughout. Filtering them first saves memory.
    nodes_at_ends = [np.concatenate([f.node[f.time == time] for f in buffered]) for time in options.time_range]
    candidates = np.intersect1d(nodes_at_ends[0], nodes_at_ends[1])
    if not len(candidates):
        times = np.unique(np.concatenate([fixes.time for fixes in buffered]))
        if (times % 1).any() or (len(times) > 2 and np.diff(times).min() > 1):
            raise InputError("SUMO's steps must fall on every whole second; change its step-length or begin")
        raise EmptyCutError(f"{name}: no node is present throughout")
    window = sumo.assemble_trace(name, nodes, (f.take(np.isin(f.node, candidates)) for f in buffered), options)
    if plan.square:
        window = cut_movement(window, TraceOptions(area=_find_best_square(window, plan.square), throughout=True))
    return dataclasses.replace(window, notes=())


def _find_best_square(window: Movement, side: float) -> tuple[float, float, float, float]:
    first = window.waypoints.get_node_ranges()[0]
    corners, fits = [], []
    for axis in (window.waypoints.x, window.waypoints.y):
        low, high = np.minimum.reduceat(axis, first), np.maximum.reduceat(axis, first)
        corners.append(np.unique(low // _GRID_SPACING * _GRID_SPACING))
        fits.append((corners[-1][:, None] <= low) & (high <= corners[-1][:, None] + side))
    node_counts = fits[0].astype(np.float32) @ fits[1].T.astype(np.float32)
    column, row = np.unravel_index(node_counts.argmax(), node_counts.shape)
    west, south = float(corners[0][column]), float(corners[1][row])
    return west, south, west + side, south + side
