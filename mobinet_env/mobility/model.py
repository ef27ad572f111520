"""The base class of mobility models: a rectangular area, and two speed classes."""

import dataclasses
import math
from dataclasses import dataclass
from typing import Annotated, ClassVar, Self

import numpy as np
from pydantic import Field

from mobinet_env.compiled.hooks import Hooks
from mobinet_env.compiled.random import create_streams
from mobinet_env.errors import InputError
from mobinet_env.mobility.legs import LEG, PositionSource, Walk
from mobinet_env.options import PositiveFloat, UnitFloat, Validated

MAX_SPEED = 1e4  # m/s
MAX_PAUSE = 1e9  # s
MAX_COORDINATE = 1e9  # m

type Bounds = tuple[float, float, float, float]
Coordinate = Annotated[float, Field(ge=-MAX_COORDINATE, le=MAX_COORDINATE)]


@dataclass(frozen=True)
class Mobility(Validated):
    """A mobility model's settings. The defaults are the paper's (V-B)."""

    takes_area: ClassVar[bool] = True  # False if other settings, such as a map, determine the area.

    fast_share: UnitFloat = 0.0  # The share of nodes that move at `fast_speed`. They have the highest indices.
    slow_speed: tuple[PositiveFloat, PositiveFloat] = (1.0, 5.0)  # [minimum, maximum], m/s
    fast_speed: tuple[PositiveFloat, PositiveFloat] = (13.0, 17.0)
    side_m: PositiveFloat | None = None  # By default 100 m x sqrt(nodes): 500 m for 25 nodes, 1000 m for 100.
    # [width, height], instead of `side_m`. Keyword-only, so that subclasses' fields keep their positions.
    area_m: tuple[PositiveFloat, PositiveFloat] | None = dataclasses.field(default=None, kw_only=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        check_range("slow_speed", self.slow_speed, MAX_SPEED, "m/s")
        check_range("fast_speed", self.fast_speed, MAX_SPEED, "m/s")
        if self.side_m is not None and self.side_m < 1:
            raise InputError(f"side_m must be at least 1, not {self.side_m}")
        if self.area_m is not None and min(self.area_m) < 1:
            raise InputError(f"area_m must be [width, height], each at least 1, not {list(self.area_m)}")
        if self.side_m is not None and self.area_m is not None:
            raise InputError("give only one of side_m and area_m")
        if not self.takes_area and (self.side_m or self.area_m):
            raise InputError(f"{type(self).__name__} determines its own area, so it takes no side_m or area_m")

    def node_count(self, nodes: int) -> int:
        """Return the actual number of nodes for a requested number `nodes`."""
        return nodes

    @property
    def has_own_area(self) -> bool:
        """Whether the settings fix the area, so that a default area does not apply."""
        return not self.takes_area or self.side_m is not None or self.area_m is not None

    def with_default_area(self, area_m: tuple[float, float]) -> Self:
        """Return this model with `area_m` = (width, height) in metres, unless it `has_own_area`."""
        return self if self.has_own_area else dataclasses.replace(self, area_m=area_m)

    def get_bounds(self, nodes: int) -> Bounds:
        """Return (x_min, y_min, x_max, y_max) in metres of a rectangle that contains all movement of `nodes` nodes."""
        side = self.side_m or 100 * math.sqrt(nodes)
        return (0.0, 0.0, *(self.area_m or (side, side)))

    def get_area(self, nodes: int) -> tuple[float, float]:
        """Return the (width, height) of `get_bounds`, in metres."""
        x_min, y_min, x_max, y_max = self.get_bounds(nodes)
        return x_max - x_min, y_max - y_min

    def get_street_segments(self) -> np.ndarray:
        """Return the streets to draw, as [segment, (start, end), (x, y)] in metres. Empty without a map."""
        return np.zeros((0, 2, 2))

    def get_settings(self) -> dict[str, object]:
        """Return the class name and every field as plain values. Maps and routes appear as digests of their content."""
        fields = {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}
        return {"model": type(self).__name__, **{name: _to_plain(value) for name, value in fields.items()}}

    def is_fast(self, nodes: int) -> np.ndarray:
        """Return [node] whether each node is in the fast class. For analysis: policies may not use it."""
        count = self.node_count(nodes)
        return np.arange(count) >= count - math.floor(self.fast_share * count + 0.5)

    def walk(self, nodes: int, seed: np.random.SeedSequence) -> PositionSource:
        """Return the movement of one run, for a requested number `nodes`."""
        low, high = np.where(self.is_fast(nodes)[:, None], self.fast_speed, self.slow_speed).T.copy()
        legs_seed, start_seed = seed.spawn(2)
        width, height = self.get_area(nodes)
        walk = Walk(
            legs=np.zeros(len(low), LEG),
            streams=create_streams(legs_seed, len(low)),
            low=low,
            high=high,
            width=width,
            height=height,
            side=min(width, height),
            next_leg=Hooks(),
        )
        self.start(walk, np.random.default_rng(start_seed))
        return walk

    def start(self, walk: Walk, rng: np.random.Generator) -> None:
        """Set each node's initial position (`to_x` and `to_y` of its leg) using `rng`, and call `walk.follow`."""
        raise NotImplementedError


def check_range(name: str, bounds: tuple[float, float], limit: float, unit: str) -> None:
    """Raise InputError unless the setting `name` has minimum <= maximum <= `limit`."""
    if not bounds[0] <= bounds[1] <= limit:
        raise InputError(f"{name} must be [minimum, maximum], up to {limit:g} {unit}, not {list(bounds)}")


def compute_bounds(points: np.ndarray) -> Bounds:
    """Return the bounding box of `points` [point, (x, y)], extended to at least 1 m in each direction."""
    x_min, y_min = points.min(axis=0).tolist()
    x_max, y_max = points.max(axis=0).tolist()
    return x_min, y_min, max(x_max, x_min + 1), max(y_max, y_min + 1)


def _to_plain(value: object) -> object:
    if isinstance(value, tuple):
        return tuple(map(_to_plain, value))
    if isinstance(value, Mobility):
        return value.get_settings()
    if hasattr(value, "digest"):
        return value.digest
    if dataclasses.is_dataclass(value):
        return {field.name: _to_plain(getattr(value, field.name)) for field in dataclasses.fields(value)}
    return value
