"""Time windows in which nodes move, or in which their radios are on."""

import itertools
import math
from dataclasses import dataclass
from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field, InstanceOf

from mobinet_env.compiled.arrays import FloatCube, Floats
from mobinet_env.compiled.kernel import routine
from mobinet_env.compiled.struct import Struct
from mobinet_env.errors import InputError
from mobinet_env.mobility.legs import PositionSource
from mobinet_env.mobility.model import Bounds, Mobility
from mobinet_env.options import NonNegativeInt

type _Model = InstanceOf[Mobility]
_Time = Annotated[float, Field(allow_inf_nan=False)]
Windows = tuple[tuple[_Time, _Time], ...]  # ([start, end], ...) in seconds. Empty means always.
Period = Annotated[float, Field(ge=1, le=1e9)]  # s
TIME_TOLERANCE = 1e-6  # s. A window with less time left counts as ended, so that rounding cannot stall a node.


class Schedule(Struct):
    """Sorted, disjoint windows, which repeat if `period` is positive."""

    starts: Floats  # [window] s
    ends: Floats
    period: float  # s


def create_schedule(windows: Windows, period: float | None) -> Schedule:
    """Return the schedule of the settings `active_s` and `active_period_s`, or raise InputError."""
    times = list(itertools.chain.from_iterable(windows))
    if times != sorted(times):
        raise InputError(f"active_s must be [start, end] pairs in increasing order, not {list(map(list, windows))}")
    if period and not (times and times[-1] - times[0] <= period):
        raise InputError(f"active_period_s={period:g} needs active_s windows that fit in one period")
    starts, ends = np.array(windows or [(-math.inf, math.inf)], np.float64).T.copy()
    return Schedule(starts=starts, ends=ends, period=period or 0.0)


@routine
def find_window(schedule: Schedule, time: float) -> tuple[float, float]:
    """Return (start, end) of the first window that ends after `time`; both are infinite if there is none."""
    time, shift = time + TIME_TOLERANCE, 0.0
    if schedule.period > 0:
        shift = (math.floor((time - schedule.ends[-1]) / schedule.period) + 1) * schedule.period
    low, high = 0, len(schedule.ends)
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if schedule.ends[middle] + shift <= time else (low, middle)
    if low < len(schedule.ends):
        return schedule.starts[low] + shift, schedule.ends[low] + shift
    if schedule.period > 0:  # Reached only through rounding.
        return schedule.starts[0] + shift + schedule.period, schedule.ends[0] + shift + schedule.period
    return math.inf, math.inf


@dataclass(frozen=True, kw_only=True)
class DutyCycled(Mobility):
    """Nodes move by `movement`, and are absent, with no links, in each second that starts outside `active_s`."""

    takes_area: ClassVar[bool] = False

    movement: _Model
    active_s: Windows
    active_period_s: Period | None = None
    jitter_s: NonNegativeInt = 0  # Each node's windows are earlier by a uniform integer below this.

    def __post_init__(self) -> None:
        super().__post_init__()
        create_schedule(self.active_s, self.active_period_s)

    def node_count(self, nodes: int) -> int:
        return self.movement.node_count(nodes)

    def get_bounds(self, nodes: int) -> Bounds:
        return self.movement.get_bounds(nodes)

    def get_street_segments(self) -> np.ndarray:
        return self.movement.get_street_segments()

    def walk(self, nodes: int, seed: np.random.SeedSequence) -> PositionSource:
        source = self.movement.walk(nodes, seed)
        offsets = np.random.default_rng(seed.spawn(1)[0]).integers(max(self.jitter_s, 1), size=self.node_count(nodes))
        return _MaskedPositions(source, create_schedule(self.active_s, self.active_period_s), offsets)


@dataclass
class _MaskedPositions:
    source: PositionSource
    schedule: Schedule
    offsets: np.ndarray  # [node] s

    def positions(self, first_step: int, count: int) -> FloatCube:
        starts, ends, period = self.schedule.starts, self.schedule.ends, self.schedule.period
        times = np.arange(first_step, first_step + count, dtype=np.float64)[:, None] + self.offsets
        if period:
            times = (times - starts[0]) % period + starts[0]
        is_active = np.searchsorted(starts, times, "right") > np.searchsorted(ends, times, "right")
        return np.where(is_active[:, None], self.source.positions(first_step, count), np.nan)
