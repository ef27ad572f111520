"""Shortest-path trips to random destinations: The ONE's ShortestPathMapBasedMovement (Keränen et al., 2009)."""

from dataclasses import dataclass

import numpy as np
from pydantic import InstanceOf

from mobinet_env.compiled.arrays import Floats, Ints
from mobinet_env.compiled.kernel import kernel
from mobinet_env.compiled.random import uniform
from mobinet_env.compiled.struct import Struct
from mobinet_env.errors import InputError
from mobinet_env.mobility.legs import Walk
from mobinet_env.mobility.maps.model import MapMobility
from mobinet_env.mobility.maps.paths import Paths, create_paths, follow_path, plan_path
from mobinet_env.mobility.maps.wkt import WktFile, load_wkt
from mobinet_env.mobility.trips import Trips, continue_trip, is_new_trip
from mobinet_env.options import UnitFloat, Validated, call_with_options


@dataclass(frozen=True)
class PointsOfInterest(Validated):
    """A WKT file of map points, and the share of trips that end at one of them."""

    file: InstanceOf[WktFile]
    share: UnitFloat

    def __post_init__(self) -> None:
        object.__setattr__(self, "file", load_wkt(self.file))
        super().__post_init__()


class _DestinationState(Struct):
    trips: Trips
    paths: Paths
    cumulative_shares: Floats  # [set]; the last set is all allowed vertices.
    set_offsets: Ints  # [set + 1] into `candidates`
    candidates: Ints  # Destination vertices.


@dataclass(frozen=True, kw_only=True)
class MapTrips(MapMobility):
    """Each trip takes the shortest path to a point of interest, or else to a uniform vertex of the map."""

    pois: tuple[InstanceOf[PointsOfInterest], ...] = ()  # Also as tables of `file` and `share`.

    def __post_init__(self) -> None:
        if isinstance(self.pois, list | tuple):
            pois = [
                call_with_options(PointsOfInterest, item, "pois setting") if isinstance(item, dict) else item
                for item in self.pois
            ]
            object.__setattr__(self, "pois", tuple(pois))
        super().__post_init__()
        if (total_share := sum(item.share for item in self.pois)) > 1 + 1e-9:
            raise InputError(f"the shares of pois must sum to at most 1, not {total_share:g}")
        problem = f"the part of the map in files {list(self.allowed_maps)} is not connected"
        self.get_street_map().check_connected(*self.get_subgraph(), problem)
        self._find_destination_sets()

    def start(self, walk: Walk, rng: np.random.Generator) -> None:
        vertices, points = self.draw_start(rng, len(walk.legs))
        destination_sets = self._find_destination_sets()
        self.start_trips(
            walk,
            points,
            _start_next_leg,
            _DestinationState,
            paths=create_paths(self.get_subgraph().graph, vertices),
            cumulative_shares=np.cumsum([*(item.share for item in self.pois), np.inf]),
            set_offsets=np.cumsum([0, *map(len, destination_sets)], dtype=np.int32),
            candidates=np.concatenate(destination_sets, dtype=np.int32),
        )

    def _find_destination_sets(self) -> list[np.ndarray]:
        street_map, subgraph, destination_sets = self.get_street_map(), self.get_subgraph(), []
        for file in (item.file for item in self.pois):
            points = file.select_geometries("POINT") or file.select_geometries("MULTIPOINT")
            if not points:
                raise InputError(f"{file.path} has no POINT to use as a point of interest")
            vertices = [street_map.find_vertices(file, point, subgraph, "point of interest") for point in points]
            destination_sets.append(np.concatenate(vertices))
        return [*destination_sets, subgraph.vertices]


@kernel
def _start_next_leg(walk: Walk, state: _DestinationState) -> None:
    if continue_trip(walk, state.trips):
        return
    if is_new_trip(walk, state.trips):
        node, set_index = walk.node, 0
        sample = uniform(walk.streams, node)
        while state.cumulative_shares[set_index] <= sample:
            set_index += 1
        first, stop = state.set_offsets[set_index], state.set_offsets[set_index + 1]
        destination = state.candidates[first + int(uniform(walk.streams, node) * (stop - first))]
        plan_path(state.paths, node, state.paths.destinations[node], destination)
    follow_path(walk, state.trips, state.paths)
