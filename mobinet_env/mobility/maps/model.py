"""The base class of mobility models on a street map."""

from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

import numpy as np
from pydantic import InstanceOf

from mobinet_env.errors import InputError
from mobinet_env.mobility.maps.street_map import StreetMap, Subgraph, build_street_map
from mobinet_env.mobility.maps.wkt import WktFile, load_wkt
from mobinet_env.mobility.model import Bounds, compute_bounds
from mobinet_env.mobility.trips import TripMobility
from mobinet_env.options import PositiveInt


@dataclass(frozen=True, kw_only=True)
class MapMobility(TripMobility):
    """Files are given as paths, and are read at once: a model holds their content."""

    takes_area: ClassVar[bool] = False

    maps: tuple[InstanceOf[WktFile], ...]  # WKT files of streets, in metres. Together they must be connected.
    allowed_maps: tuple[PositiveInt, ...] = ()  # The numbers, from 1, of the files that nodes may use. Empty means all.
    mirror: bool = False  # Negate y and move the map to (0, 0), as The ONE does.

    def __post_init__(self) -> None:
        paths = self.maps if isinstance(self.maps, list | tuple) else [self.maps]
        object.__setattr__(self, "maps", tuple(map(load_wkt, paths)))
        super().__post_init__()
        if not self.maps:
            raise InputError("maps must list at least one WKT file")
        if max(self.allowed_maps, default=0) > len(self.maps):
            raise InputError(f"allowed_maps={list(self.allowed_maps)} exceeds the number of maps, {len(self.maps)}")
        self.get_subgraph()

    def get_street_map(self) -> StreetMap:
        """Return the graph of all map files."""
        return build_street_map(self.maps, self.mirror)

    def get_subgraph(self) -> Subgraph:
        """Return the part of the map that these nodes may use."""
        return self.get_street_map().get_subgraph(self.allowed_maps)

    def get_bounds(self, nodes: int) -> Bounds:
        return compute_bounds(self.get_street_map().points)

    def get_street_segments(self) -> np.ndarray:
        return self.get_street_map().get_segments()

    def draw_start(self, rng: np.random.Generator, node_count: int) -> tuple[np.ndarray, np.ndarray]:
        """Return [node] uniform allowed vertices, and [(x, y), node] a uniform point on an edge at each of them."""
        graph, vertices = self.get_street_map().graph, rng.choice(self.get_subgraph().vertices, node_count)
        neighbours = graph.neighbours[rng.integers(graph.edge_offsets[vertices], graph.edge_offsets[vertices + 1])]
        start, end = graph.points[vertices].T, graph.points[neighbours].T
        return vertices, start + rng.random(node_count) * (end - start)


def resolve_paths(settings: dict[str, object], directory: Path) -> dict[str, object]:
    """Return a table of mobility settings with its relative file paths taken from `directory`."""

    def resolve_value(value: object) -> object:
        if isinstance(value, list):
            return list(map(resolve_value, value))
        if isinstance(value, dict):
            return resolve_paths(value, directory)
        return str(directory / value) if isinstance(value, str) else value

    return settings | {
        key: resolve_value(settings[key]) for key in ("maps", "route", "pois", "file") if key in settings
    }
