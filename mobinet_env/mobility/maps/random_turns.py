"""A random walk on a street map: The ONE's MapBasedMovement (Keränen et al., 2009)."""

from dataclasses import dataclass

import numpy as np

from mobinet_env.compiled.arrays import Ints
from mobinet_env.compiled.kernel import kernel
from mobinet_env.compiled.random import between, uniform
from mobinet_env.compiled.struct import Struct
from mobinet_env.mobility.legs import Walk
from mobinet_env.mobility.maps.model import MapMobility
from mobinet_env.mobility.maps.shortest_paths import Graph
from mobinet_env.mobility.trips import Trips, continue_trip, is_new_trip, move_to

_MIN_TRIP_EDGES, _MAX_TRIP_EDGES = 10, 99


class _TurnState(Struct):
    trips: Trips
    graph: Graph
    vertices: Ints  # [node] the latest waypoint
    previous_vertices: Ints  # [node] the waypoint before it; the same vertex at the start of a trip
    remaining_edges: Ints  # [node] in the current trip


@dataclass(frozen=True, kw_only=True)
class MapWalk(MapMobility):
    """A trip has 10 to 99 edges. At each vertex a node takes a uniform edge, and reverses only at a dead end."""

    def start(self, walk: Walk, rng: np.random.Generator) -> None:
        vertices, points = self.draw_start(rng, len(walk.legs))
        self.start_trips(
            walk,
            points,
            _start_next_leg,
            _TurnState,
            graph=self.get_subgraph().graph,
            vertices=vertices,
            previous_vertices=vertices.copy(),
            remaining_edges=np.zeros_like(vertices),
        )


@kernel
def _start_next_leg(walk: Walk, state: _TurnState) -> None:
    if continue_trip(walk, state.trips):
        return
    node, graph = walk.node, state.graph
    vertex, previous = state.vertices[node], state.previous_vertices[node]
    if is_new_trip(walk, state.trips):
        state.remaining_edges[node] = int(between(walk.streams, node, _MIN_TRIP_EDGES, _MAX_TRIP_EDGES + 1))
        next_vertex = vertex  # The first trip starts part of the way along an edge.
    else:
        state.remaining_edges[node] -= 1
        first, degree = graph.edge_offsets[vertex], graph.edge_offsets[vertex + 1] - graph.edge_offsets[vertex]
        next_vertex = previous
        while next_vertex == previous and degree > (previous != vertex):
            next_vertex = graph.neighbours[first + int(uniform(walk.streams, node) * degree)]
    state.previous_vertices[node], state.vertices[node] = vertex, next_vertex
    x, y = graph.points[next_vertex, 0], graph.points[next_vertex, 1]
    move_to(walk, state.trips, x, y, state.remaining_edges[node] == 0)
