"""Mobility models. A new one is a short file and a line in `MODELS`."""

from mobinet_env.mobility.gauss_markov import GaussMarkov
from mobinet_env.mobility.group import Group
from mobinet_env.mobility.manhattan import Manhattan
from mobinet_env.mobility.maps.model import resolve_paths
from mobinet_env.mobility.maps.random_turns import MapWalk
from mobinet_env.mobility.maps.routes import MapRoute
from mobinet_env.mobility.maps.shortest_path_trips import MapTrips, PointsOfInterest
from mobinet_env.mobility.model import Mobility
from mobinet_env.mobility.open_area import Cluster, Linear, RandomDirection, RandomSteps, UniformWaypoint
from mobinet_env.mobility.random_walk import RandomWalk
from mobinet_env.mobility.static import Static
from mobinet_env.mobility.waypoint import Waypoint

MODELS: dict[str, type[Mobility]] = {
    "waypoint": Waypoint,
    "group": Group,
    "manhattan": Manhattan,
    "gauss-markov": GaussMarkov,
    "random-walk": RandomWalk,
    "static": Static,
    "map": MapTrips,
    "map-walk": MapWalk,
    "map-route": MapRoute,
    "uniform-waypoint": UniformWaypoint,
    "random-direction": RandomDirection,
    "random-steps": RandomSteps,
    "cluster": Cluster,
    "linear": Linear,
}

__all__ = [
    "MODELS",
    "Cluster",
    "GaussMarkov",
    "Group",
    "Linear",
    "Manhattan",
    "MapRoute",
    "MapTrips",
    "MapWalk",
    "Mobility",
    "PointsOfInterest",
    "RandomDirection",
    "RandomSteps",
    "RandomWalk",
    "Static",
    "UniformWaypoint",
    "Waypoint",
    "resolve_paths",
]
