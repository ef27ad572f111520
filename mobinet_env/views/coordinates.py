"""True positions, scaled to the unit square, for the global state and for rendering."""

import weakref
from dataclasses import dataclass

import numpy as np

from mobinet_env.compiled.arrays import Array
from mobinet_env.engine.state import World
from mobinet_env.scenario import Scenario
from mobinet_env.simulation import Simulation


@dataclass(frozen=True, eq=False)
class Viewport:
    """The smallest square that contains a scenario's area, with the area at its centre."""

    origin: Array  # [(x, y)] m
    side_m: float
    area: Array  # [(least, greatest), (x, y)], scaled.
    streets: Array  # [segment, (start, end), (x, y)], scaled.


_viewports: dict[int, Viewport] = {}  # By the scenario's id: its hash would cover every message, at every frame.


def get_viewport(scenario: Scenario) -> Viewport:
    if id(scenario) not in _viewports:
        _viewports[id(scenario)] = _compute_viewport(scenario)
        weakref.finalize(scenario, _viewports.pop, id(scenario))
    return _viewports[id(scenario)]


def _compute_viewport(scenario: Scenario) -> Viewport:
    bounds = np.reshape(scenario.get_bounds() if scenario.has_positions else (0.0, 0.0, 1.0, 1.0), (2, 2))
    side_m = max(float(np.ptp(bounds, axis=0).max()), 1.0)
    origin = bounds.mean(axis=0) - side_m / 2
    streets = np.concatenate(
        [np.zeros((0, 2, 2)), *(model.get_street_segments() for model in scenario.mobility_models)]
    )
    return Viewport(origin, side_m, (bounds - origin) / side_m, (np.unique(streets, axis=0) - origin) / side_m)


def get_scaled_positions(simulation: Simulation) -> Array:
    """Return [node, (x, y)] from 0 to 1 within the viewport; NaN if absent. A contact trace is laid out as a circle."""
    world = simulation.world
    if not simulation.scenario.has_positions:
        angles = np.linspace(0, 2 * np.pi, world.nodes, endpoint=False)
        return 0.5 + 0.5 * np.column_stack([np.cos(angles), np.sin(angles)])
    viewport = get_viewport(simulation.scenario)
    return ((world.chunk.positions[get_chunk_index(world)].T - viewport.origin) / viewport.side_m).clip(0, 1)


def get_chunk_index(world: World) -> int:
    """Return the index of the present step in `world.chunk`; after the run, that of its last step."""
    return min(world.time, world.chunk.end - 1) - world.chunk.first
