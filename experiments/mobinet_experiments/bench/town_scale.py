"""Ten times the nodes of a settings file at the same density, on adjacent copies of its street map."""

import dataclasses
import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np

from mobinet_env import Scenario, make_scenario
from mobinet_env.mobility import MapRoute, MapTrips
from mobinet_env.mobility.maps.model import MapMobility
from mobinet_env.mobility.maps.wkt import Geometry, WktFile
from mobinet_env.scenario.one import load_one_settings
from mobinet_experiments.bench.cases import Case, Options, simulating
from mobinet_experiments.reproduce.town import SETTINGS_PATH

type _Tile = tuple[int, int]  # (column, row)
_TILES = list(itertools.product(range(5), range(2)))
_TILE_COUNT = len(_TILES)
_ROADS_BETWEEN_TILES = 4
_MAX_COST_GROWTH = 15


def cases(options: Options) -> Iterator[Case]:
    path = options.one_settings or SETTINGS_PATH
    end_time = options.size(int(load_one_settings(path, directory=path.parent, with_router=False).end_time))
    overrides = {"Group.router": "DirectDeliveryRouter", "Scenario.endTime": end_time}
    scenario = load_one_settings(path, overrides=overrides, directory=path.parent).router_scenario
    if not all(isinstance(group.mobility, MapMobility) for group in scenario.groups):
        return
    baseline, work = f"{scenario.node_count:,} nodes", scenario.node_count * scenario.steps
    yield Case(baseline, simulating(scenario, "direct"), work, "node-steps")
    for name, is_connected, target in (
        ("ten towns", False, _TILE_COUNT / _MAX_COST_GROWTH),
        ("ten connected towns", True, None),
    ):
        timer = simulating(tile_scenario(scenario, is_connected=is_connected), "direct")
        yield Case(name, timer, _TILE_COUNT * work, "node-steps", baseline, target)


def tile_scenario(scenario: Scenario, *, is_connected: bool) -> Scenario:
    """Return `_TILE_COUNT` times the nodes and messages of `scenario`, whose groups must all move on a map.

    Args:
        scenario: A translated settings file.
        is_connected: Join the copies by roads, so that trips cross the whole map and crowd its through roads.
            Otherwise nodes stay on their own copy, and have as many contacts as in `scenario`.
    """
    groups = []
    for group in scenario.groups:
        assert isinstance(group.mobility, MapMobility) and group.nodes
        for tiles in [_TILES] if is_connected else [[tile] for tile in _TILES]:
            name, model = f"{group.name} {tiles[0]}", _tile_model(group.mobility, tiles)
            groups.append(dataclasses.replace(group, name=name, nodes=group.nodes * len(tiles), mobility=model))
    copies = {  # A node's id -> that of its copy on each tile.
        str(node): range(node + (_TILE_COUNT - 1) * members[0], _TILE_COUNT * (members[-1] + 1), len(members))
        for members in scenario.membership.members
        for node in members
    }
    messages = tuple(
        dataclasses.replace(message, source=source, destination=destination)
        for message in scenario.messages or ()
        for source, destination in zip(copies[str(message.source)], copies[str(message.destination)], strict=True)
    )
    return make_scenario(scenario, groups=groups, messages=messages)


def _tile_model(model: MapMobility, tiles: list[_Tile]) -> MapMobility:
    tile_size = np.array(model.get_area(1))

    def tile_file(file: WktFile) -> WktFile:
        geometries = [
            geometry._replace(points=_list_points(geometry.points + tile_size * tile))
            for tile in tiles
            for geometry in file.geometries
        ]
        return WktFile(file.path, geometries)

    first_map, *other_maps = map(tile_file, model.maps)
    first_map = WktFile(first_map.path, [*first_map.geometries, *_connect_tiles(model.maps[0], tiles, tile_size)])
    changes: dict[str, Any] = {"maps": (first_map, *other_maps), "mirror": False}
    if isinstance(model, MapRoute):
        changes["route"] = tile_file(model.route)
    if isinstance(model, MapTrips):
        changes["pois"] = tuple(dataclasses.replace(item, file=tile_file(item.file)) for item in model.pois)
    return dataclasses.replace(model, **changes)


def _connect_tiles(file: WktFile, tiles: list[_Tile], tile_size: np.ndarray) -> Iterator[Geometry]:
    """Yield roads between adjacent tiles: in each of several bands, between the points of `file` nearest the border."""
    lines = file.select_geometries("LINESTRING", "MULTILINESTRING")
    points = np.array([point for line in lines for point in line.points])
    for axis, step in enumerate(np.eye(2, dtype=int)):
        for band in np.array_split(points[np.argsort(points[:, 1 - axis])], min(_ROADS_BETWEEN_TILES, len(points))):
            start, end = band[band[:, axis].argmax()], band[band[:, axis].argmin()]
            for tile in tiles:
                if tuple(tile + step) in tiles:
                    road = np.array([start + tile_size * tile, end + tile_size * (tile + step)])
                    yield Geometry("LINESTRING", 0, _list_points(road))


def _list_points(points: np.ndarray) -> list[tuple[float, float]]:
    return [(x, y) for x, y in points.tolist()]
