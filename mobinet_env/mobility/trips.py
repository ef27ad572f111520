"""The base of models in which a node alternates between a pause and a trip at one speed, as in The ONE.

A model's kernel calls `continue_trip`, and if that returns False, chooses a waypoint and calls `move_to`.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
from numba import from_dtype
from pydantic import Field

from mobinet_env.compiled.arrays import Array
from mobinet_env.compiled.kernel import routine
from mobinet_env.compiled.random import between
from mobinet_env.compiled.struct import Struct
from mobinet_env.mobility.legs import Walk, distance_to, go
from mobinet_env.mobility.model import MAX_PAUSE, Mobility, check_range
from mobinet_env.mobility.schedule import TIME_TOLERANCE, Period, Schedule, Windows, create_schedule, find_window
from mobinet_env.options import NonNegativeFloat

Warmup = Annotated[float, Field(ge=0, le=1e7)]  # s
_MIN_TRIP_INTERVAL = 0.1  # s between the starts of a node's trips, so that trips of zero length take time.

_TRIP = np.dtype(
    [
        ("start_time", np.float64),  # s
        ("speed", np.float64),  # m/s
        ("target_x", np.float64),  # The waypoint that the node is moving to, m.
        ("target_y", np.float64),
        ("is_under_way", np.bool_),  # The trip has waypoints after the target.
        ("is_interrupted", np.bool_),  # The current leg ends before the target, because of the schedule.
        ("has_paused", np.bool_),  # The pause before the next trip has been taken.
    ],
    align=True,
)


class Trips(Struct):
    """Each node's current trip."""

    records: Annotated[Array, from_dtype(_TRIP)[::1]]
    schedule: Schedule
    min_pause: float  # s
    max_pause: float


@dataclass(frozen=True, kw_only=True)
class TripMobility(Mobility):
    """Each node starts with a pause, `warmup_s` seconds before time 0. It is not in steady state at first."""

    pause_s: tuple[NonNegativeFloat, NonNegativeFloat] = (0.0, 0.0)  # Uniform, before each trip.
    warmup_s: Warmup = 1000.0
    active_s: Windows = ()  # Outside these [start, end] windows, nodes stand still with their radios on.
    active_period_s: Period | None = None  # The windows repeat with this period.

    def __post_init__(self) -> None:
        super().__post_init__()
        check_range("pause_s", self.pause_s, MAX_PAUSE, "s")
        create_schedule(self.active_s, self.active_period_s)

    def start_trips(
        self, walk: Walk, points: Array, next_leg: Callable[[Any, Any], None], state_class: type[Struct], **fields: Any
    ) -> None:
        """Start the nodes at `points` [(x, y), node], moved by `next_leg` with `state_class(trips=..., **fields)`."""
        records = np.zeros(len(walk.legs), _TRIP)
        records["start_time"] = -np.inf
        schedule = create_schedule(self.active_s, self.active_period_s)
        trips = Trips(records=records, schedule=schedule, min_pause=self.pause_s[0], max_pause=self.pause_s[1])
        walk.legs["to_x"], walk.legs["to_y"] = points
        walk.follow(next_leg, state_class(trips=trips, **fields), self.warmup_s)


@routine
def continue_trip(walk: Walk, trips: Trips) -> bool:
    """Start a pause or resume an interrupted leg, if one is due. Return False if a new waypoint is needed."""
    leg, trip = walk.legs[walk.node], trips.records[walk.node]
    if trip.is_interrupted:
        _move_towards_target(walk, trips)
        return True
    if trip.is_under_way or trip.has_paused:
        return False
    pause = between(walk.streams, walk.node, trips.min_pause, trips.max_pause)
    go(leg, leg.to_x, leg.to_y, max(pause, trip.start_time + _MIN_TRIP_INTERVAL - leg.end))
    trip.has_paused = True
    return True


@routine
def is_new_trip(walk: Walk, trips: Trips) -> bool:
    """Return whether the next waypoint of `walk.node` is the first of a trip."""
    return not trips.records[walk.node].is_under_way


@routine
def move_to(walk: Walk, trips: Trips, x: float, y: float, ends_trip: bool) -> None:
    """Start the leg of `walk.node` to the waypoint (x, y). The first leg of a trip draws its speed."""
    node, trip = walk.node, trips.records[walk.node]
    if not trip.is_under_way:
        trip.start_time = walk.legs[node].end
        trip.speed = between(walk.streams, node, walk.low[node], walk.high[node])
    trip.target_x, trip.target_y, trip.is_under_way, trip.has_paused = x, y, not ends_trip, False
    _move_towards_target(walk, trips)


@routine
def _move_towards_target(walk: Walk, trips: Trips) -> None:
    leg, trip = walk.legs[walk.node], trips.records[walk.node]
    window_start, window_end = find_window(trips.schedule, leg.end)
    seconds = distance_to(leg, trip.target_x, trip.target_y) / trip.speed
    trip.is_interrupted = True
    if window_start > leg.end + TIME_TOLERANCE:
        go(leg, leg.to_x, leg.to_y, window_start - leg.end)
    elif leg.end + seconds > window_end:
        share = (window_end - leg.end) / seconds
        x, y = leg.to_x + share * (trip.target_x - leg.to_x), leg.to_y + share * (trip.target_y - leg.to_y)
        go(leg, x, y, window_end - leg.end)
    else:
        trip.is_interrupted = False
        go(leg, trip.target_x, trip.target_y, seconds)
