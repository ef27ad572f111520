"""Movement on street maps, on hand-built maps and against SciPy's shortest paths."""

import copy
import pickle
from pathlib import Path

import numpy as np
import pytest
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra

from mobinet_env import InputError
from mobinet_env.mobility import MapRoute, MapTrips, MapWalk, resolve_paths
from mobinet_env.mobility.maps.paths import PATH_CAPACITY
from mobinet_env.mobility.maps.shortest_paths import create_search, run_search
from mobinet_env.mobility.maps.wkt import parse_wkt

UNIT_SPEED = {"slow_speed": (1, 1), "warmup_s": 0}


def make_lines(*lines, name="map.wkt"):
    text = "\n".join(f"LINESTRING ({', '.join(f'{x} {y}' for x, y in line)})" for line in lines)
    return parse_wkt(text, Path(name))


def make_points(*points):
    return parse_wkt("\n".join(f"POINT ({x} {y})" for x, y in points), Path("pois.wkt"))


def sample_positions(model, nodes, steps):
    return model.walk(nodes, np.random.SeedSequence(1)).positions(0, steps)


ROAD = make_lines([(0, 0), (10, 0), (20, 0), (30, 0)], name="road.wkt")
FOOTPATH = make_lines([(0, 0), (0, 10), (30, 10), (30, 0)], name="footpath.wkt")


@pytest.mark.parametrize("seed", range(4))
def test_search_finds_shortest_paths(seed):
    rng = np.random.default_rng(seed)
    points = rng.integers(10 if seed % 2 else 10_000, size=(60, 2))  # A coarse grid has many ties.
    model = MapTrips(maps=[make_lines(points, *(points[rng.choice(60, 2)] for _ in range(10 * seed + 2)))])
    graph = model.get_subgraph().graph
    expected = dijkstra(csr_array((graph.lengths, graph.neighbours, graph.edge_offsets)))
    search = create_search(graph)
    for source, goal in rng.integers(len(graph.points), size=(100, 2)).tolist():
        run_search(search, source, goal)
        path = [goal]
        while path[-1] != source:
            path.append(search.parents[path[-1]])
        length = np.linalg.norm(np.diff(graph.points[path], axis=0), axis=1).sum()
        assert length == pytest.approx(expected[source, goal])


@pytest.mark.parametrize(
    ("route_type", "expected"),
    [("circular", [0, 10, 30, 0, 10, 30]), ("ping-pong", [0, 10, 30, 30, 10, 0, 10])],
)
def test_route_visits_stops_in_order(route_type, expected):
    route = make_lines([(0, 0), (10, 0), (30, 0)])
    model = MapRoute(maps=[ROAD], route=route, route_type=route_type, first_stop=0, pause_s=(5, 5), **UNIT_SPEED)
    departures = np.cumsum(5 + np.abs(np.diff(expected, prepend=0)))
    times = np.column_stack([departures - 5, departures]).ravel()
    x = sample_positions(model, 1, departures[-1])[:, 0, 0]
    np.testing.assert_allclose(x, np.interp(range(len(x)), times, np.repeat(expected, 2)), atol=1e-9)


def test_routes_are_assigned_in_turn_and_never_start_at_the_last_stop():
    model = MapRoute(maps=[ROAD], route=make_lines([(0, 0), (10, 0), (20, 0)], [(30, 0), (0, 0)]), **UNIT_SPEED)
    x = sample_positions(model, 40, 1)[0, 0]
    assert (set(x[::2]), set(x[1::2])) == ({0, 10}, {30})


@pytest.mark.parametrize("length", [PATH_CAPACITY - 1, PATH_CAPACITY, 3 * PATH_CAPACITY])
def test_path_longer_than_the_capacity_is_followed_to_its_end(length):
    street = make_lines([(x, 0) for x in range(length + 1)])
    model = MapRoute(maps=[street], route=make_lines([(0, 0), (length, 0)]), **UNIT_SPEED)
    x = sample_positions(model, 1, 2 * length + 1)[:, 0, 0]
    np.testing.assert_allclose(x, length - np.abs(np.arange(-length, length + 1)))


@pytest.mark.parametrize("model_class", [MapTrips, MapWalk])
def test_nodes_stay_on_allowed_maps(model_class):
    assert sample_positions(model_class(maps=[ROAD, FOOTPATH]), 20, 300)[:, 1].max() == 10
    track = sample_positions(model_class(maps=[ROAD, FOOTPATH], allowed_maps=[1]), 20, 300)
    assert (track[:, 0].min(), track[:, 0].max(), track[:, 1].max()) == pytest.approx((0, 30, 0), abs=0.2)


def test_map_walk_reverses_only_at_dead_ends_within_a_trip():
    x = sample_positions(MapWalk(maps=[ROAD], pause_s=(3, 3), slow_speed=(1, 1)), 1, 20_000)[:, 0, 0]
    velocity = np.diff(x)
    turning_points = x[1:-1][velocity[1:] * velocity[:-1] < -1e-9]
    assert len(turning_points) > 100
    assert (np.minimum(turning_points, 30 - turning_points) <= 1).all()
    assert (velocity == 0).mean() == pytest.approx(2 / (54.5 * 10 + 3), rel=0.3)  # A pause covers two whole seconds.


def test_points_of_interest_get_their_share_of_trips():
    pois = [{"file": make_points((10, 0)), "share": 0.6}]
    model = MapTrips(maps=[ROAD], pois=pois, pause_s=(10, 10), slow_speed=(1e4, 1e4))
    x = sample_positions(model, 200, 500)[5::10, 0]
    assert [(x == vertex).mean() for vertex in (0, 10, 20, 30)] == pytest.approx([0.1, 0.7, 0.1, 0.1], abs=0.02)


def test_trips_of_zero_length_do_not_stall_the_clock():
    model = MapTrips(maps=[ROAD], pois=[{"file": make_points((10, 0)), "share": 1}])
    assert (sample_positions(model, 2, 10)[:, 0] == 10).all()


def test_mirror_moves_the_map_to_the_origin():
    street = make_lines([(100, 50), (130, 90)])
    assert MapTrips(maps=[street]).get_bounds(2) == (100, 50, 130, 90)
    assert MapTrips(maps=[street], mirror=True).get_street_segments().tolist() == [[[0, 40], [30, 0]]]


def test_model_and_walk_can_be_copied_without_their_files(tmp_path):
    (tmp_path / "road.wkt").write_text("LINESTRING (0 0, 10 0, 20 0, 30 0)")
    model = MapTrips(**resolve_paths({"maps": ["road.wkt"]}, tmp_path))
    (tmp_path / "road.wkt").unlink()
    assert pickle.loads(pickle.dumps(model)).get_settings() == MapTrips(maps=[ROAD]).get_settings()
    assert model.get_settings()["maps"] == (ROAD.digest,)
    walk = model.walk(3, np.random.SeedSequence(1))
    chunks = [walk.positions(0, 50), copy.deepcopy(walk).positions(50, 50)]
    assert (np.concatenate(chunks) == sample_positions(model, 3, 100)).all()


@pytest.mark.parametrize(
    ("model_class", "settings", "message"),
    [
        (MapTrips, {"maps": ["absent.wkt"]}, "cannot read absent.wkt"),
        (MapTrips, {"maps": []}, "at least one"),
        (MapTrips, {"maps": [make_points((0, 0))]}, "no LINESTRING"),
        (
            MapTrips,
            {"maps": [ROAD, make_lines([(5, 5), (6, 6)])]},
            r"map.wkt, line 1: the map is not connected.*2 of 6",
        ),
        (
            MapTrips,
            {"maps": [ROAD, make_lines([(0, 0), (0, 5)], [(30, 0), (30, 5)])], "allowed_maps": [2]},
            "files .2.",
        ),
        (MapTrips, {"maps": [ROAD], "allowed_maps": [2]}, "exceeds the number of maps"),
        (MapTrips, {"maps": [ROAD], "side_m": 9}, "takes no side_m"),
        (MapTrips, {"maps": [ROAD], "pois": [{"file": make_points((0, 0)), "share": 0.6}] * 2}, "sum to at most 1"),
        (MapRoute, {"maps": [ROAD], "route": make_lines([(0, 0), (11, 1)])}, r"\(11 1\) is not .* nearest is \(10 0\)"),
        (
            MapRoute,
            {"maps": [ROAD, FOOTPATH], "route": FOOTPATH, "allowed_maps": [1]},
            r"\(0 10\) is not on a map file",
        ),
        (MapRoute, {"maps": [ROAD], "route": ROAD, "first_stop": 4}, "index 4 exceeds 3"),
    ],
)
def test_invalid_map_settings_are_refused(model_class, settings, message):
    with pytest.raises(InputError, match=message):
        model_class(**settings)
