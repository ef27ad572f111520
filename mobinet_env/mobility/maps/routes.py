"""Vehicles on fixed routes: The ONE's MapRouteMovement (Keränen et al., 2009)."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from pydantic import InstanceOf

from mobinet_env.compiled.arrays import Ints, Longs
from mobinet_env.compiled.kernel import kernel
from mobinet_env.compiled.struct import Struct
from mobinet_env.errors import InputError
from mobinet_env.mobility.legs import Walk
from mobinet_env.mobility.maps.model import MapMobility
from mobinet_env.mobility.maps.paths import Paths, create_paths, follow_path, plan_path
from mobinet_env.mobility.maps.wkt import WktFile, load_wkt
from mobinet_env.mobility.trips import Trips, continue_trip, is_new_trip
from mobinet_env.options import NonNegativeInt


class _RouteState(Struct):
    trips: Trips
    paths: Paths
    stops: Ints  # The vertices of one cycle of every route.
    successors: Longs  # [stop] the index of the next stop in the cycle
    stop_indices: Longs  # [node] the latest stop


@dataclass(frozen=True, kw_only=True)
class MapRoute(MapMobility):
    """Each trip takes the shortest path to the next stop. Node i follows line i of `route`, modulo their number."""

    route: InstanceOf[WktFile]  # Each LINESTRING lists the stops of a route. They must be points of the map.
    # "circular" goes from the last stop to the first. "ping-pong" pauses twice at the last stop, and reverses.
    route_type: Literal["circular", "ping-pong"] = "circular"
    first_stop: NonNegativeInt | None = None  # An index from 0. By default uniform over all stops but the last.

    def __post_init__(self) -> None:
        object.__setattr__(self, "route", load_wkt(self.route))
        super().__post_init__()
        for stops in self._find_routes():
            problem = f"the stops of {self.route.path} are not connected in map files {list(self.allowed_maps)}"
            self.get_street_map().check_connected(self.get_subgraph().graph, np.array(stops), problem)
            if (self.first_stop or 0) >= len(stops):
                raise InputError(
                    f"{self.route.path}: the first stop's index {self.first_stop} exceeds {len(stops) - 1}"
                )

    def start(self, walk: Walk, rng: np.random.Generator) -> None:
        routes, graph = self._find_routes(), self.get_subgraph().graph
        cycles = [stops + stops[:0:-1] if self.route_type == "ping-pong" else stops for stops in routes]
        offsets = np.cumsum([0, *map(len, cycles)])
        successors = np.arange(1, offsets[-1] + 1)
        successors[offsets[1:] - 1] = offsets[:-1]
        route_indices = np.arange(len(walk.legs)) % len(routes)
        random_stops = rng.integers(np.array([max(len(stops) - 1, 1) for stops in routes])[route_indices])
        stop_indices = offsets[route_indices] + (random_stops if self.first_stop is None else self.first_stop)
        stops = np.concatenate(cycles, dtype=np.int32)
        self.start_trips(
            walk,
            graph.points[stops[stop_indices]].T,
            _start_next_leg,
            _RouteState,
            paths=create_paths(graph, stops[stop_indices]),
            stops=stops,
            successors=successors,
            stop_indices=stop_indices,
        )

    def _find_routes(self) -> list[list[int]]:
        lines = self.route.select_geometries("LINESTRING") or self.route.select_geometries("MULTILINESTRING")
        if not lines:
            raise InputError(f"{self.route.path} has no LINESTRING to use as a route")
        return [self.get_street_map().find_vertices(self.route, line, self.get_subgraph(), "stop") for line in lines]


@kernel
def _start_next_leg(walk: Walk, state: _RouteState) -> None:
    if continue_trip(walk, state.trips):
        return
    if is_new_trip(walk, state.trips):
        node = walk.node
        state.stop_indices[node] = state.successors[state.stop_indices[node]]
        plan_path(state.paths, node, state.paths.destinations[node], state.stops[state.stop_indices[node]])
    follow_path(walk, state.trips, state.paths)
