"""From longitude and latitude to metres."""

import functools
from typing import Any

import numpy as np

from mobinet_env.traces.fixes import Fixes
from mobinet_env.traces.waypoints import Waypoints

# An azimuthal equidistant map stretches distances by (r / 6371 km)^2 / 6 at r from its centre: 0.08% here.
MAX_RADIUS_KM = 450
METRES_PER_DEGREE = 111_195  # Of latitude, on a sphere.


@functools.lru_cache(maxsize=8)
def get_projection(centre: tuple[float, float]) -> Any:
    from pyproj import Proj

    return Proj(proj="aeqd", ellps="WGS84", lon_0=centre[0], lat_0=centre[1])


def find_centre(points: Waypoints | Fixes) -> tuple[float, float]:
    """Return the median longitude and latitude."""
    shifted_lon = np.where(points.x < 0, points.x + 360, points.x)  # Continuous across the date line.
    axes = (shifted_lon if np.std(shifted_lon) < np.std(points.x) / 2 else points.x, points.y)
    lon, lat = (float(np.quantile(axis, 0.5, method="lower")) for axis in axes)
    return lon, lat


def project_waypoints(points: Waypoints, centre: tuple[float, float]) -> Waypoints:
    """Return the waypoints in metres east and north of `centre`."""
    x, y = get_projection(centre)(points.x, points.y)
    return points._replace(x=np.atleast_1d(x), y=np.atleast_1d(y))


def measure_offsets(
    lon: np.ndarray | float, lat: np.ndarray | float, to_lon: np.ndarray, to_lat: np.ndarray
) -> np.ndarray:
    """Return approximate displacements in metres, as complex numbers: east + north * 1j."""
    east = ((to_lon - lon + 180) % 360 - 180) * np.cos(np.radians((lat + to_lat) / 2))
    return (east + 1j * (to_lat - lat)) * METRES_PER_DEGREE


def is_too_far(centre: tuple[float, float], lon: np.ndarray, lat: np.ndarray) -> np.ndarray:
    """Return a mask of the positions that are too far from `centre` for distances to be accurate to 0.1%."""
    is_far = np.abs(measure_offsets(*centre, lon, lat)) > 900 * MAX_RADIUS_KM  # A cheap, generous first pass.
    is_far[is_far] = ~(np.hypot(*get_projection(centre)(lon[is_far], lat[is_far])) <= 1000 * MAX_RADIUS_KM)
    return is_far


def is_in_degrees(points: Waypoints) -> bool:
    """Return whether x and y are valid degrees and, read as metres, would move by millimetres a second."""
    x, y = (max(axis.max(), -axis.min()) for axis in (points.x, points.y))
    if max(x, y) > 180 or min(x, y) > 90:
        return False
    distance, seconds = np.hypot(np.diff(points.x), np.diff(points.y)), np.diff(points.time)
    is_move = (np.diff(points.node) == 0) & (distance > 0) & (seconds > 0)
    if not is_move.any():
        return bool(0 < max(np.ptp(points.x), np.ptp(points.y)) < 0.5)
    return bool(np.median(distance[is_move] / seconds[is_move]) < 0.003 and np.median(distance[is_move]) < 0.1)
