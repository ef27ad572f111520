"""Shortest paths by A* search with landmark lower bounds (Goldberg and Harrelson, 2005)."""

import math

import numpy as np

from mobinet_env.compiled.arrays import Floats, FloatTable, Ints, Longs
from mobinet_env.compiled.kernel import kernel, routine
from mobinet_env.compiled.struct import Struct

LANDMARK_COUNT = 12
ALL_VERTICES = -1  # As the goal of a search.
_NO_VERTEX = -1


class Graph(Struct):
    """An undirected graph in compressed sparse rows. It is read-only, and shared between runs."""

    points: FloatTable  # [vertex, (x, y)] m
    edge_offsets: Ints  # [vertex + 1]
    neighbours: Ints  # [edge]
    lengths: Floats  # [edge] m
    landmark_distances: FloatTable  # [vertex, landmark] m; 0 where the landmark is unreachable.


class Search(Struct):
    """The scratch arrays and the result of the latest search."""

    graph: Graph
    distances: Floats  # [vertex] from the source, m. Valid where `stamps` equals `stamp`.
    parents: Ints  # [vertex] the next vertex towards the source.
    stamps: Longs  # [vertex] the last search that reached the vertex, negated once it is settled.
    heap_keys: Floats  # A binary min-heap with lazy deletion.
    heap_vertices: Ints
    stamp: int = 0


def create_search(graph: Graph) -> Search:
    """Allocate the arrays for searches in `graph`."""
    vertex_count, heap_capacity = len(graph.points), len(graph.neighbours) + 1
    return Search(
        graph=graph,
        distances=np.zeros(vertex_count),
        parents=np.zeros(vertex_count, np.int32),
        stamps=np.zeros(vertex_count, np.int64),
        heap_keys=np.zeros(heap_capacity),
        heap_vertices=np.zeros(heap_capacity, np.int32),
    )


def compute_distances(graph: Graph, source: int) -> Floats:
    """Return [vertex] the shortest distance from `source` in metres; infinite where there is no path."""
    search = create_search(graph)
    run_search(search, source, ALL_VERTICES)
    return np.where(search.stamps != 0, search.distances, math.inf)


def select_landmarks(graph: Graph, vertex: int) -> None:
    """Fill `graph.landmark_distances`. Each landmark is the vertex farthest from `vertex` and the earlier landmarks."""
    nearest = compute_distances(graph, vertex)
    is_reachable = np.isfinite(nearest)
    for landmark in range(LANDMARK_COUNT):
        distances = compute_distances(graph, int(np.where(is_reachable, nearest, -1).argmax()))
        graph.landmark_distances[is_reachable, landmark] = distances[is_reachable]
        nearest = np.minimum(nearest, distances) if landmark else distances


@kernel
def run_search(search: Search, source: int, goal: int) -> None:
    """Search from `source` until `goal` is settled. `search.parents` then leads from `goal` to `source`."""
    graph = search.graph
    search.stamp += 1
    stamp = search.stamp
    search.stamps[source], search.distances[source], search.parents[source] = stamp, 0.0, source
    heap_size = _push_vertex(search, 0, 0.0, source)
    while heap_size:
        vertex = search.heap_vertices[0]
        heap_size = _pop_vertex(search, heap_size)
        if vertex == goal:
            return
        if search.stamps[vertex] != stamp:
            continue
        search.stamps[vertex] = -stamp
        for edge in range(graph.edge_offsets[vertex], graph.edge_offsets[vertex + 1]):
            end = _relax_chain(search, vertex, edge, goal)
            if end != _NO_VERTEX:
                heap_size = _push_vertex(
                    search, heap_size, search.distances[end] + _estimate_distance(graph, end, goal), end
                )


@routine
def _relax_chain(search: Search, vertex: int, edge: int, goal: int) -> int:
    """Relax `edge`, and continue through vertices of degree 2, which are most of a street map and need no heap entry.

    Returns the junction or goal whose distance has decreased, if any.
    """
    graph, distance = search.graph, search.distances[vertex]
    while True:
        neighbour, distance = graph.neighbours[edge], distance + graph.lengths[edge]
        stamp = search.stamps[neighbour]
        if stamp == -search.stamp or (stamp == search.stamp and distance >= search.distances[neighbour]):
            return _NO_VERTEX
        search.stamps[neighbour], search.distances[neighbour], search.parents[neighbour] = (
            search.stamp,
            distance,
            vertex,
        )
        first_edge = graph.edge_offsets[neighbour]
        degree = graph.edge_offsets[neighbour + 1] - first_edge
        if degree != 2 or neighbour == goal:
            return neighbour if degree > 2 or neighbour == goal else _NO_VERTEX
        edge, vertex = first_edge + (graph.neighbours[first_edge] == vertex), neighbour


@routine
def _estimate_distance(graph: Graph, vertex: int, goal: int) -> float:
    """Return a lower bound on the distance, by the triangle inequality."""
    bound = 0.0
    if goal != ALL_VERTICES:
        for landmark in range(LANDMARK_COUNT):
            difference = abs(graph.landmark_distances[vertex, landmark] - graph.landmark_distances[goal, landmark])
            bound = difference if difference > bound else bound
    return bound


@routine
def _push_vertex(search: Search, heap_size: int, key: float, vertex: int) -> int:
    keys, vertices, index = search.heap_keys, search.heap_vertices, heap_size
    while index > 0:
        parent = (index - 1) >> 1
        if keys[parent] <= key:
            break
        keys[index], vertices[index], index = keys[parent], vertices[parent], parent
    keys[index], vertices[index] = key, vertex
    return heap_size + 1


@routine
def _pop_vertex(search: Search, heap_size: int) -> int:
    keys, vertices, last, index = search.heap_keys, search.heap_vertices, heap_size - 1, 0
    key, vertex = keys[last], vertices[last]
    while 2 * index + 1 < last:
        child = 2 * index + 1
        child += keys[child + 1] < keys[child]  # At index `last`, this reads `key`, which ends the loop.
        if keys[child] >= key:
            break
        keys[index], vertices[index], index = keys[child], vertices[child], child
    keys[index], vertices[index] = key, vertex
    return last
