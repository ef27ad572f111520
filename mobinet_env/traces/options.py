"""How a trace is read and cut."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from datetime import datetime
from typing import Any, Literal

from mobinet_env.errors import InputError, make_unknown_name_error
from mobinet_env.options import Validated
from mobinet_env.traces.parsing.dates import parse_time

SECONDS_PER_UNIT = {"ns": 1e-9, "us": 1e-6, "ms": 1e-3, "s": 1.0, "min": 60.0, "h": 3600.0, "day": 86400.0}
SECONDS_PER_UNIT["serial"] = 86400.0  # A spreadsheet's days since 1899-12-30.
METRES_PER_UNIT = {"mm": 1e-3, "cm": 1e-2, "m": 1.0, "km": 1e3, "ft": 0.3048, "mi": 1609.344, "nmi": 1852.0}
COLUMN_OPTIONS = ("time", "node", "x", "y", "lat", "lon", "peer", "up", "down", "duration")


@dataclass(frozen=True, kw_only=True)
class TraceOptions(Validated):
    """The keywords of `load_trace`, which are also the keys of `--trace FILE,key=value`."""

    format: str | None = None  # By default it is detected from the content.

    # Cutting.
    start: float | str | datetime | None = None  # A file time or an ISO date. Both ends are included.
    end: float | str | datetime | None = None
    area: tuple[float, float, float, float] | None = None  # West, south, east, north: metres, or degrees.
    throughout: bool = False  # Keep only the nodes that are present all the time, as the paper does.
    drop_standing: bool = False  # Leave out the nodes that never move.

    # Positions.
    gap: float | None = None  # A node is absent between fixes more than this many seconds apart.
    units: Literal["mm", "cm", "m", "km", "ft", "mi", "nmi", "degrees"] | None = None  # In degrees, x is the longitude.
    repeats: Literal["first", "last"] | None = None  # Which holds, of two positions of a node at one time.
    flatten: bool = False  # Ignore heights.
    only: Literal["vehicle", "person"] | None = None  # SUMO.
    riders: bool = True  # SUMO: false makes persons absent while they are in a vehicle.
    activity: str | None = None  # ns-2: the file of start and stop times.
    dimensions: Literal[2, 3] | None = None  # BonnMotion: coordinates in a waypoint.

    # Tables. A column is given by its name, or by its number from 1.
    node: str | None = None
    time: str | None = None
    x: str | None = None
    y: str | None = None
    lat: str | None = None
    lon: str | None = None
    peer: str | None = None  # Contacts: the other node, the start and the end.
    up: str | None = None
    down: str | None = None
    duration: str | None = None  # Contacts: in place of `down`.
    date: str | None = None  # The column that dates the times of day, or "none".
    period: float | None = None  # Sightings: the seconds that a row covers.
    point_order: Literal["lon_lat", "lat_lon"] | None = None  # Of the coordinates in POINT(a b).
    decimal: Literal["point", "comma"] | None = None
    time_unit: Literal["ns", "us", "ms", "s", "min", "h", "day", "serial"] | None = None
    time_format: str | None = None  # For dates, in the codes of strptime.

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.gap is not None and not self.gap > 0:
            raise InputError(f"gap must be above 0 seconds, not {self.gap}")
        if self.period is not None and not 0 < self.period <= 1e9:
            raise InputError(f"period must be above 0 and at most 1e9 seconds, not {self.period}")
        if self.area and not (self.area[0] < self.area[2] and self.area[1] < self.area[3]):
            raise InputError(f"area must be [west,south,east,north], not {list(self.area)}")
        if not self.time_range[0] <= self.time_range[1]:
            raise InputError(f"start ({self.start}) must not be after end ({self.end})")

    @property
    def time_range(self) -> tuple[float, float]:
        """`start` and `end` in seconds, infinite where not given."""
        return _parse_bound("start", self.start, -math.inf), _parse_bound("end", self.end, math.inf)

    def clip_span(self, name: str, first: float, last: float) -> tuple[float, float, list[str]]:
        """Return the start and end of the cut, for a file with times from `first` to `last`, and notes on it."""
        start, end = float(max(first, self.time_range[0])), float(min(last, self.time_range[1]))
        if start > end:
            raise InputError(f"{name}: the cut misses the file's times, {first:.12g} to {last:.12g} s")
        is_truncated = any(math.isfinite(requested) and requested not in (start, end) for requested in self.time_range)
        return start, end, [f"the file covers only {start:.12g} to {end:.12g} s of the cut"] * is_truncated

    def check_supported(self, subject: str, *names: str) -> None:
        """Refuse all options except `names` and those that every format supports."""
        common = ("format", "start", "end", "area", "throughout", "drop_standing", "units")
        self.check_unused(subject, *{field.name for field in fields(self)} - {*common, *names})

    def check_unused(self, subject: str, *names: str) -> None:
        """Refuse the options in `names`, which would have no effect on `subject`."""
        for field in fields(self):
            if field.name in names and getattr(self, field.name) != field.default:
                raise InputError(f"the option {field.name} does not apply to {subject}")


def make_options(keywords: Mapping[str, Any], base: TraceOptions | None = None) -> TraceOptions:
    """Return `base`, or the defaults, overridden by `keywords`."""
    known = [field.name for field in fields(TraceOptions)]
    for keyword in keywords.keys() - known:
        raise make_unknown_name_error("trace option", keyword, known)
    return replace(base or TraceOptions(), **keywords)


def _parse_bound(name: str, time: float | str | datetime | None, default: float) -> float:
    try:
        return default if time is None else parse_time(str(time))
    except ValueError:
        raise InputError(f"{name} must be seconds or a date like 2016-05-30T13:00Z, not {time!r}") from None
