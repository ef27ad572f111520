"""The ONE's movement models, as our mobility models."""

import itertools
from pathlib import Path
from typing import Any

from mobinet_env import mobility
from mobinet_env.errors import InputError
from mobinet_env.mobility import Mobility
from mobinet_env.mobility.maps.street_map import build_street_map
from mobinet_env.mobility.maps.wkt import WktFile, load_wkt
from mobinet_env.mobility.model import MAX_COORDINATE, MAX_PAUSE, MAX_SPEED
from mobinet_env.mobility.recorded import Recorded
from mobinet_env.mobility.schedule import DutyCycled
from mobinet_env.scenario.one.settings import MAX_INTEGER, MAX_SECTION_COUNT, Section, Settings, parse_number
from mobinet_env.traces import Movement, load_trace

_AREA_MODELS = {
    "RandomWaypoint": mobility.UniformWaypoint,
    "RandomWalk": mobility.RandomSteps,
    "RandomDirection": mobility.RandomDirection,
}
_MAP_MODELS = ("ShortestPathMapBasedMovement", "MapBasedMovement", "MapRouteMovement")
_OTHER_MODELS = ("ClusterMovement", "LinearMovement", "StationaryMovement", "ExternalMovement")
MOVEMENT_MODELS = (*_MAP_MODELS, *_AREA_MODELS, *_OTHER_MODELS)
_MIN_SPEED = 1e-9  # m/s. It replaces a speed of 0, which our models do not take.


class MovementTranslator:
    """Translates groups in order. They share the maps and the external movement file."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._common = settings.get_section("MovementModel")
        self._maps: tuple[WktFile, ...] = ()
        self._external: dict[str, Any] = {}
        self._unused_trace_ids: list[str] = []

    def translate_group(self, group: Section, host_count: int) -> Mobility:
        """Return the model of `host_count` hosts of `group`, or raise InputError."""
        model = self._create_model(group, host_count)
        radio = self._settings.get_section(*(f"{namespace}.net" for namespace in group.namespaces))
        if schedule := _read_schedule(radio):
            jitter = radio.get_integer("activenessOffsetJitter", 0)
            return DutyCycled(movement=model, jitter_s=jitter, **schedule)
        return model

    def _create_model(self, group: Section, host_count: int) -> Mobility:
        name = group.get_choice("movementModel", MOVEMENT_MODELS, "movement model")
        if name == "StationaryMovement":
            return mobility.Static(points=(_read_point(group, "nodeLocation"),) * host_count)
        if name == "ExternalMovement":
            return self._create_external_model(host_count)
        options: dict[str, Any] = _read_schedule(group) | {"slow_speed": (1.0, 1.0)}
        if "speed" in group:
            speeds = group.check_range("speed", group.get_numbers("speed", (2,), maximum=MAX_SPEED))
            options["slow_speed"] = tuple(max(speed, _MIN_SPEED) for speed in speeds)
        if name == "LinearMovement":
            return mobility.Linear(
                start_point=_read_point(group, "LinearMovement.startLocation"),
                end_point=_read_point(group, "LinearMovement.endLocation"),
                layout="even" if group.get_integer("LinearMovement.initLocType") == 1 else "random",
                target="far-end" if group.get_integer("LinearMovement.targetType") else "even",
                **options,
            )
        if "waitTime" in group:
            options["pause_s"] = group.check_range("waitTime", group.get_numbers("waitTime", (2,), maximum=MAX_PAUSE))
        options["warmup_s"] = max(0.0, self._common.get_number("warmup", 0.0, -1e7, 1e7))
        if name == "ClusterMovement":
            centre = _read_point(group, "clusterCenter") if "clusterCenter" in group else (100.0, 100.0)
            radius = group.get_number("clusterRange", 100.0, maximum=MAX_COORDINATE)
            return mobility.Cluster(centre=centre, radius_m=radius, **options)
        if name in _MAP_MODELS:
            return self._create_map_model(group, name, options)
        width, height = self._read_world_size()
        if name == "RandomDirection" and width > height:  # The ONE takes the height as the right boundary's x.
            options["right_boundary_m"] = height
        elif name == "RandomDirection" and width < height:
            self._settings.add_note("RandomDirection keeps hosts inside worldSize; in The ONE they leave a tall world")
        return _AREA_MODELS[name](area_m=(width, height), **options)

    def _read_world_size(self) -> list[float]:
        return self._common.get_numbers("worldSize", (2,), 1, MAX_COORDINATE)

    def _create_map_model(self, group: Section, name: str, options: dict[str, Any]) -> Mobility:
        self._maps = self._maps or self._load_maps()
        options |= {"maps": self._maps, "mirror": True}
        if "okMaps" in group:
            options["allowed_maps"] = tuple(group.get_integers("okMaps", minimum=1, maximum=len(self._maps)))
        if name == "MapRouteMovement":
            route_type = ("circular", "ping-pong")[group.get_integer("routeType", minimum=1, maximum=2) - 1]
            first_stop = group.get_integer("routeFirstStop", -1, minimum=-MAX_INTEGER)
            options |= {"route_type": route_type, "first_stop": first_stop if first_stop >= 0 else None}
            route = group.get_input_path("routeFile")
            with group.locate_errors("routeFile"):
                return mobility.MapRoute(route=route, **options)  # type: ignore[arg-type]
        if name == "MapBasedMovement":
            with group.locate_errors("okMaps" if "okMaps" in group else "movementModel"):
                return mobility.MapWalk(**options)
        pois = self._load_pois(group) if "pois" in group else ()
        with group.locate_errors(next(key for key in ("pois", "okMaps", "movementModel") if key in group)):
            return mobility.MapTrips(pois=pois, **options)

    def _load_maps(self) -> tuple[WktFile, ...]:
        section = self._settings.get_section("MapBasedMovement")
        file_count = section.get_integer("nrofMapFiles", minimum=1, maximum=MAX_SECTION_COUNT)
        loaded_files, errors = [], []
        for number in range(1, file_count + 1):
            try:
                loaded_files.append(load_wkt(section.get_input_path(f"mapFile{number}")))
            except InputError as error:
                errors.append(error)
                self._settings.add_problem(error)
        if errors:
            raise errors[0]
        files = tuple(loaded_files)
        width, height = build_street_map(files, True).points.max(axis=0)
        world_width, world_height = self._read_world_size()
        if width > world_width or height > world_height:
            raise self._common.make_error("worldSize", f"the map needs {width:.12g} by {height:.12g} m")
        return files

    def _load_pois(self, group: Section) -> tuple[mobility.PointsOfInterest, ...]:
        values, files = group.get_numbers("pois"), self._settings.get_section("PointsOfInterest")
        numbers, shares = values[::2], values[1::2]
        if len(numbers) != len(shares) or max(shares) > 1 or not all(number.is_integer() for number in numbers):
            raise group.make_error("pois", "expected pairs of a file number and a probability")
        return tuple(
            mobility.PointsOfInterest(load_wkt(files.get_input_path(f"poiFile{number:.0f}")), share)
            for number, share in zip(numbers, shares, strict=True)
        )

    def _create_external_model(self, host_count: int) -> Mobility:
        if not self._external:
            path = self._settings.get_section("ExternalMovement").get_input_path("file")
            trace = load_trace(path, format="one")
            assert isinstance(trace, Movement)
            header, self._unused_trace_ids = _read_first_timestep(path)
            self._external = {"trace": trace, "start_time": header[0], "origin": (header[2], header[4])}
            if late_count := len(trace.node_ids) - len(self._unused_trace_ids):
                self._settings.add_note(f"{path}: {late_count} nodes are not in the first timestep, and are ignored")
        trace_ids, self._unused_trace_ids = self._unused_trace_ids[:host_count], self._unused_trace_ids[host_count:]
        if missing_count := host_count - len(trace_ids):
            self._settings.add_note(f"{missing_count} hosts have no node in ExternalMovement.file, and stay at (0, 0)")
        return Recorded(trace_ids=(*trace_ids, *[None] * missing_count), **self._external)


def _read_first_timestep(path: Path) -> tuple[list[float], list[str]]:
    """Return the header of a valid external movement file, and the node ids of its first timestep, in file order."""
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        rows = (words for line in file if (words := line.split()) and not words[0].startswith("#"))
        try:
            header = [parse_number(word) for word in next(rows)]
            _, first_rows = next(itertools.groupby(rows, lambda words: parse_number(words[0])))
            return header, list(dict.fromkeys(words[1] for words in first_rows))
        except InputError as error:
            raise InputError(f"{path}: {error}") from None


def _read_point(section: Section, name: str) -> tuple[float, float]:
    x, y = section.get_numbers(name, (2,), -MAX_COORDINATE, MAX_COORDINATE)
    return x, y


def _read_schedule(section: Section) -> dict[str, Any]:
    """Return `activeTimes` or `activePeriods` as the settings `active_s` and `active_period_s`."""
    if "activeTimes" in section:
        times = section.get_numbers("activeTimes", minimum=-1e12, maximum=1e12)
        if len(times) % 2 or times != sorted(times):
            raise section.make_error("activeTimes", "expected pairs of start and end times, in increasing order")
        return {"active_s": tuple(itertools.batched(times, 2, strict=True))}
    if "activePeriods" in section:
        active, inactive = section.get_integers("activePeriods", (2,), maximum=10**8)
        start = -section.get_integer("activePeriodsOffset", 0, minimum=-MAX_INTEGER) - 0.5
        if inactive > 1:  # The ONE rounds the time to seconds, and includes both ends of the active period.
            return {"active_s": ((start, start + active + 1),), "active_period_s": active + inactive}
    return {}
