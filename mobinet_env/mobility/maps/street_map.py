"""The street graph of some WKT files. Lines are joined where they have a point with equal coordinates."""

import functools
import itertools
from typing import NamedTuple

import numpy as np

from mobinet_env.errors import InputError
from mobinet_env.mobility.maps.shortest_paths import LANDMARK_COUNT, Graph, compute_distances, select_landmarks
from mobinet_env.mobility.maps.wkt import Geometry, WktFile


class Subgraph(NamedTuple):
    """The part of a map that a model may use."""

    graph: Graph  # With the map's vertex indices, and only the edges between allowed vertices.
    vertices: np.ndarray  # int32 indices of the allowed vertices.


class StreetMap:
    """A connected street graph.

    Args:
        files: The map files. Their numbers count from 1.
        mirror: Negate y and move the bounding box to (0, 0), as The ONE does.
    """

    def __init__(self, files: tuple[WktFile, ...], mirror: bool) -> None:
        self._files = files
        self._indices: dict[tuple[float, float], int] = {}
        self._file_vertices: list[list[int]] = []
        self._subgraphs: dict[tuple[int, ...], Subgraph] = {}
        edges: list[tuple[int, int]] = []
        for file in files:
            self._file_vertices.append([])
            for line in _get_lines(file):
                vertices = [self._indices.setdefault(point, len(self._indices)) for point in line.points]
                self._file_vertices[-1] += vertices
                edges += itertools.pairwise(vertices)
        if len(self._indices) < 2:
            raise InputError(
                f"{', '.join(str(file.path) for file in files)}: the map has no LINESTRING with two points"
            )
        self.points = np.array(list(self._indices))  # [vertex, (x, y)] m
        if mirror:
            self.points[:, 1] *= -1
            self.points -= self.points.min(axis=0)
        pairs = np.array(edges, np.int64).reshape(-1, 2)
        pairs = pairs[pairs[:, 0] != pairs[:, 1]]
        keys = np.unique(np.vstack([pairs, pairs[:, ::-1]]) @ [len(self.points), 1])
        self._edges = np.column_stack(np.divmod(keys, len(self.points)))  # Sorted, in both directions.
        self.graph = self._build_graph(self._edges)
        self.check_connected(self.graph, np.arange(len(self.points)), "the map is not connected")

    def get_segments(self) -> np.ndarray:
        """Return the streets as [segment, (start, end), (x, y)] in metres."""
        return self.points[self._edges[self._edges[:, 0] < self._edges[:, 1]]]

    def get_subgraph(self, map_numbers: tuple[int, ...]) -> Subgraph:
        """Return the subgraph induced by the vertices of these map files, or of all if `map_numbers` is empty."""
        if map_numbers not in self._subgraphs:
            is_allowed = np.full(len(self.points), not map_numbers)
            for number in map_numbers:
                is_allowed[self._file_vertices[number - 1]] = True
            if not is_allowed.any():
                raise InputError(f"{self._files[map_numbers[0] - 1].path} has no LINESTRING for nodes to move on")
            graph = self._build_graph(self._edges[is_allowed[self._edges].all(axis=1)])
            select_landmarks(graph, int(is_allowed.argmax()))
            self._subgraphs[map_numbers] = Subgraph(graph, np.flatnonzero(is_allowed).astype(np.int32))
        return self._subgraphs[map_numbers]

    def find_vertices(self, file: WktFile, geometry: Geometry, subgraph: Subgraph, role: str) -> list[int]:
        """Return the vertex of each point of `geometry`, or raise InputError naming the point as a `role`."""
        vertices = []
        for x, y in geometry.points:
            subject = f"{file.path}, line {geometry.line_number}: the {role} ({x:.12g} {y:.12g})"
            if (vertex := self._indices.get((x, y))) is None:
                near_x, near_y = min(self._indices, key=lambda point: (point[0] - x) ** 2 + (point[1] - y) ** 2)
                raise InputError(f"{subject} is not a point of the map; the nearest is ({near_x:.12g} {near_y:.12g})")
            if subgraph.vertices[np.searchsorted(subgraph.vertices[:-1], vertex)] != vertex:
                raise InputError(f"{subject} is not on a map file that these nodes may use")
            vertices.append(vertex)
        return vertices

    def check_connected(self, graph: Graph, vertices: np.ndarray, problem: str) -> None:
        """Raise InputError, stating `problem`, unless `graph` has a path between any two of `vertices`."""
        is_unreachable = np.isinf(compute_distances(graph, int(vertices[0]))[vertices])
        if is_unreachable.any():
            points = list(self._indices)
            start, end = points[vertices[0]], points[vertices[is_unreachable.argmax()]]
            file, line = next((file, line) for file in self._files for line in _get_lines(file) if end in line.points)
            raise InputError(
                f"{file.path}, line {line.line_number}: {problem}: no path leads from ({start[0]:.12g} {start[1]:.12g})"
                f" to ({end[0]:.12g} {end[1]:.12g}); {is_unreachable.sum()} of {len(vertices)} points are unreachable"
            )

    def _build_graph(self, edges: np.ndarray) -> Graph:
        return Graph(
            points=self.points,
            edge_offsets=np.searchsorted(edges[:, 0], np.arange(len(self.points) + 1)).astype(np.int32),
            neighbours=edges[:, 1].astype(np.int32),
            lengths=np.linalg.norm(self.points[edges[:, 0]] - self.points[edges[:, 1]], axis=1),
            landmark_distances=np.zeros((len(self.points), LANDMARK_COUNT)),
        )


@functools.lru_cache(maxsize=16)
def build_street_map(files: tuple[WktFile, ...], mirror: bool) -> StreetMap:
    """Return `StreetMap(files, mirror)`, shared by all models on the same map."""
    return StreetMap(files, mirror)


def _get_lines(file: WktFile) -> list[Geometry]:
    return file.select_geometries("LINESTRING", "MULTILINESTRING")
