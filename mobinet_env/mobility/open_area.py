"""Models without a map whose trips are single straight legs. They follow The ONE's definitions."""

import math
from dataclasses import dataclass
from typing import ClassVar, Literal

import numpy as np

from mobinet_env.compiled.arrays import Bools, FloatTable
from mobinet_env.compiled.kernel import kernel
from mobinet_env.compiled.random import between, uniform
from mobinet_env.compiled.struct import Struct
from mobinet_env.errors import InputError
from mobinet_env.mobility.legs import Walk, go
from mobinet_env.mobility.model import Bounds, Coordinate, compute_bounds
from mobinet_env.mobility.trips import TripMobility, Trips, Warmup, continue_trip, move_to
from mobinet_env.options import PositiveFloat


class _WaypointState(Struct):
    trips: Trips


@dataclass(frozen=True, kw_only=True)
class UniformWaypoint(TripMobility):
    """Random waypoint from uniform initial positions. `Waypoint` is the same model in steady state."""

    def start(self, walk: Walk, rng: np.random.Generator) -> None:
        self.start_trips(walk, walk.draw_points(rng, len(walk.legs)), _start_waypoint_leg, _WaypointState)


@kernel
def _start_waypoint_leg(walk: Walk, state: _WaypointState) -> None:
    if not continue_trip(walk, state.trips):
        x, y = between(walk.streams, walk.node, 0, walk.width), between(walk.streams, walk.node, 0, walk.height)
        move_to(walk, state.trips, x, y, True)


class _DirectionState(Struct):
    trips: Trips
    right_boundary: float  # m


@dataclass(frozen=True, kw_only=True)
class RandomDirection(TripMobility):
    """Each trip goes in a uniform direction to the boundary (Royer, Melliar-Smith and Moser, 2001)."""

    # A trip that would end on the right edge ends at this x instead, or is redrawn. By default the width.
    right_boundary_m: PositiveFloat | None = None

    def start(self, walk: Walk, rng: np.random.Generator) -> None:
        points, boundary = walk.draw_points(rng, len(walk.legs)), min(self.right_boundary_m or math.inf, walk.width)
        self.start_trips(walk, points, _start_direction_leg, _DirectionState, right_boundary=boundary)


@kernel
def _start_direction_leg(walk: Walk, state: _DirectionState) -> None:
    if continue_trip(walk, state.trips):
        return
    leg, distance, east, north = walk.legs[walk.node], 0.0, 0.0, 0.0
    while not distance > 1e-6:  # From the boundary, outward directions are redrawn.
        heading = between(walk.streams, walk.node, 0, math.tau)
        east, north = math.cos(heading), math.sin(heading)
        x_gap = walk.width - leg.to_x if east > 0 else leg.to_x
        y_gap = walk.height - leg.to_y if north > 0 else leg.to_y
        distance = min(x_gap / abs(east), y_gap / abs(north))
        if east > 0 and distance == x_gap / east:
            distance = (state.right_boundary - leg.to_x) / east
    move_to(walk, state.trips, leg.to_x + distance * east, leg.to_y + distance * north, True)


class _StepState(Struct):
    trips: Trips
    max_step: float  # m


@dataclass(frozen=True, kw_only=True)
class RandomSteps(TripMobility):
    """A random walk whose trips have a uniform direction and length. One that would leave the area is redrawn."""

    max_step_m: PositiveFloat = 50.0

    def start(self, walk: Walk, rng: np.random.Generator) -> None:
        max_step = min(self.max_step_m, math.hypot(walk.width, walk.height))  # Longer steps would all be redrawn.
        self.start_trips(walk, walk.draw_points(rng, len(walk.legs)), _start_step_leg, _StepState, max_step=max_step)


@kernel
def _start_step_leg(walk: Walk, state: _StepState) -> None:
    if continue_trip(walk, state.trips):
        return
    leg, x, y = walk.legs[walk.node], -1.0, -1.0
    while not (0 <= x <= walk.width and 0 <= y <= walk.height):
        heading = between(walk.streams, walk.node, 0, math.tau)
        distance = between(walk.streams, walk.node, 0, state.max_step)
        x, y = leg.to_x + distance * math.cos(heading), leg.to_y + distance * math.sin(heading)
    move_to(walk, state.trips, x, y, True)


class _ClusterState(Struct):
    trips: Trips
    centre_x: float  # m
    centre_y: float
    radius: float


@dataclass(frozen=True, kw_only=True)
class Cluster(TripMobility):
    """Random waypoint inside a disc."""

    takes_area: ClassVar[bool] = False

    centre: tuple[Coordinate, Coordinate] = (100.0, 100.0)  # m
    radius_m: Coordinate = 100.0

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.radius_m < 0:
            raise InputError(f"radius_m must be at least 0, not {self.radius_m:g}")

    def get_bounds(self, nodes: int) -> Bounds:
        return compute_bounds(np.add(self.centre, [[-self.radius_m], [self.radius_m]]))

    def start(self, walk: Walk, rng: np.random.Generator) -> None:
        x, y = self.centre
        angle, offset = rng.uniform(0, math.tau, len(walk.legs)), self.radius_m * np.sqrt(rng.random(len(walk.legs)))
        points = np.array([x + offset * np.cos(angle), y + offset * np.sin(angle)])
        self.start_trips(walk, points, _start_cluster_leg, _ClusterState, centre_x=x, centre_y=y, radius=self.radius_m)


@kernel
def _start_cluster_leg(walk: Walk, state: _ClusterState) -> None:
    if not continue_trip(walk, state.trips):
        angle = between(walk.streams, walk.node, 0, math.tau)
        offset = state.radius * math.sqrt(uniform(walk.streams, walk.node))
        x, y = state.centre_x + offset * math.cos(angle), state.centre_y + offset * math.sin(angle)
        move_to(walk, state.trips, x, y, True)


class _LinearState(Struct):
    trips: Trips
    targets: FloatTable  # [node, (x, y)] m
    has_started: Bools  # [node]


@dataclass(frozen=True, kw_only=True)
class Linear(TripMobility):
    """Each node makes one trip along the line from `start_point` to `end_point`, and then stays."""

    takes_area: ClassVar[bool] = False

    start_point: tuple[Coordinate, Coordinate] = (0.0, 0.0)  # m
    end_point: tuple[Coordinate, Coordinate] = (1000.0, 0.0)
    # "even": node i of n starts at the fraction i / n of the line. "random": uniform in the line's bounding box.
    layout: Literal["even", "random"] = "even"
    target: Literal["far-end", "even"] = "far-end"  # The more distant end, or the node's point in the even layout.
    warmup_s: Warmup = 0.0

    def get_bounds(self, nodes: int) -> Bounds:
        return compute_bounds(np.array([self.start_point, self.end_point]))

    def start(self, walk: Walk, rng: np.random.Generator) -> None:
        node_count, start, end = len(walk.legs), np.array(self.start_point), np.array(self.end_point)
        targets = start + np.arange(node_count)[:, None] / node_count * (end - start)
        points = targets if self.layout == "even" else start + rng.random((node_count, 2)) * (end - start)
        if self.target == "far-end":
            is_start_farther = np.linalg.norm(points - start, axis=1) > np.linalg.norm(points - end, axis=1)
            targets = np.where(is_start_farther[:, None], start, end)
        has_started = np.zeros(node_count, np.bool_)
        self.start_trips(walk, points.T, _start_linear_leg, _LinearState, targets=targets, has_started=has_started)


@kernel
def _start_linear_leg(walk: Walk, state: _LinearState) -> None:
    node, leg = walk.node, walk.legs[walk.node]
    if continue_trip(walk, state.trips):
        return
    if state.has_started[node]:
        go(leg, leg.to_x, leg.to_y, math.inf)
    else:
        state.has_started[node] = True
        move_to(walk, state.trips, state.targets[node, 0], state.targets[node, 1], True)
