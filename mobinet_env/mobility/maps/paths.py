"""Following a path of map vertices, one leg for each edge."""

import numpy as np

from mobinet_env.compiled.arrays import Ints, IntTable
from mobinet_env.compiled.kernel import routine
from mobinet_env.compiled.struct import Struct
from mobinet_env.mobility.legs import Walk
from mobinet_env.mobility.maps.shortest_paths import Graph, Search, create_search, run_search
from mobinet_env.mobility.trips import Trips, move_to

PATH_CAPACITY = 1024  # Vertices stored for each node. A longer path is searched again from the last of them.


class Paths(Struct):
    """The next vertices of each node's trip."""

    search: Search
    vertices: IntTable  # [node, index]
    lengths: Ints  # [node] the number of valid entries in `vertices`
    cursors: Ints  # [node] the index of the next waypoint
    destinations: Ints  # [node] the last vertex of the trip


def create_paths(graph: Graph, start_vertices: np.ndarray) -> Paths:
    """Return empty paths for nodes at `start_vertices` [node]."""
    node_count = len(start_vertices)
    return Paths(
        search=create_search(graph),
        vertices=np.zeros((node_count, min(len(graph.points), PATH_CAPACITY)), np.int32),
        lengths=np.zeros(node_count, np.int32),
        cursors=np.zeros(node_count, np.int32),
        destinations=start_vertices.astype(np.int32),
    )


@routine
def plan_path(paths: Paths, node: int, start: int, destination: int) -> None:
    """Store the shortest path from `start` to `destination`, both included, as the path of `node`."""
    run_search(paths.search, np.int64(destination), np.int64(start))  # type: ignore[arg-type]
    vertex, length = start, 1
    paths.vertices[node, 0] = start
    while vertex != destination and length < PATH_CAPACITY:
        vertex = paths.search.parents[vertex]
        paths.vertices[node, length] = vertex
        length += 1
    paths.lengths[node], paths.cursors[node], paths.destinations[node] = length, 0, destination


@routine
def follow_path(walk: Walk, trips: Trips, paths: Paths) -> None:
    """Start the leg of `walk.node` to the next vertex of its path."""
    node, points = walk.node, paths.search.graph.points
    if paths.cursors[node] == PATH_CAPACITY:
        plan_path(paths, node, paths.vertices[node, PATH_CAPACITY - 1], paths.destinations[node])
    vertex = paths.vertices[node, paths.cursors[node]]
    paths.cursors[node] += 1
    ends_trip = paths.cursors[node] == paths.lengths[node] and vertex == paths.destinations[node]
    move_to(walk, trips, points[vertex, 0], points[vertex, 1], ends_trip)
