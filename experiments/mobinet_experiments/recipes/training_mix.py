"""The random networks on which `drl-motion` and `drl-spray` train. Gauss-Markov motion is held out."""

from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from platformdirs import user_cache_path

from mobinet_agents.learning.recipe import Stage
from mobinet_env import InputError, Scenario, Trace, load_trace, make_scenario
from mobinet_env.seeds import training_seed

_FAMILIES = ("waypoint", "manhattan", "city", "waypoint", "manhattan", "group", "city", "manhattan", "waypoint", "city")
_CITY_SECONDS = 1000
_CITY_SIDE, _CITY_WALK, _CITY_RANGE = (800, 1900), (300, 3000), (35, 160)  # m, bounds of log-uniform draws.


def draw_training_mix(size: int = 420, city_count: int = 63, even_grids: bool = True) -> Stage:
    """Return a fixed sample of networks from the paper's families and from generated cities.

    Args:
        size: The number of networks, of which three in ten are cities.
        city_count: The number of distinct cities. With 0, the city networks are left out and SUMO is not needed.
        even_grids: The `even` setting of the Manhattan grids.
    """
    rng, cities = np.random.default_rng(training_seed(0)), [_load_city(index) for index in range(city_count)]
    families = [family for family in _FAMILIES * (size // len(_FAMILIES)) if cities or family != "city"]
    return tuple(_draw_scenario(family, cities, even_grids, rng) for family in families)


def _draw_scenario(family: str, cities: list[Trace], even_grids: bool, rng: np.random.Generator) -> Scenario:
    draw = partial(_draw_log_uniform, rng)
    noise = draw(0.5, 6) if rng.random() < 0.06 else 0
    if family == "city":
        trace = cities[rng.integers(len(cities))]
        return make_scenario(trace=trace, range_m=draw(*_CITY_RANGE), position_noise=noise)
    mobility: dict[str, Any] = {"model": family} | ({"even": even_grids} if family == "manhattan" else {})
    if family == "group":
        mobility["groups"] = int(rng.integers(1, 3))
    else:
        mobility["fast_share"] = float(rng.choice([0, 0, 0.2, 0.2, 0.5, 0.8, 1]))
    nodes = 100
    if rng.random() < 0.3:  # Vary the paper's node count and speeds.
        nodes, scale = round(draw(25, 120 if family == "group" else 300)), draw(0.4, 1.6)
        mobility |= {"slow_speed": (scale, 5 * scale), "fast_speed": (13 * scale, 17 * scale)}
        pause, block = draw(1, 200), draw(40, 200)
        if family == "waypoint":
            mobility["pause_s"] = (0, pause)
        if family == "manhattan":
            mobility["block_m"] = block
    return make_scenario(name=family, mobility=mobility, nodes=nodes, range_m=draw(17, 95), position_noise=noise)


def _load_city(index: int) -> Trace:
    """SUMO takes seconds per city, so each is cached, in a directory that is keyed by the generator's source."""
    from mobinet_env.files import compute_file_digest
    from mobinet_env.traces import save_trace
    from mobinet_experiments.cities import streets
    from mobinet_experiments.runs.identity import compute_digest

    rng = np.random.default_rng(training_seed(index, 1))
    side, walk = _draw_log_uniform(rng, *_CITY_SIDE), _draw_log_uniform(rng, *_CITY_WALK)
    sources = sorted(map(compute_file_digest, Path(streets.__file__).parent.glob("*.py")))
    directory = user_cache_path("mobinet") / "cities" / compute_digest([side, walk, _CITY_SECONDS, *sources])
    path = directory / f"streets-{index}.mntrace"  # Checkpoints record this name, so it must never change.
    with suppress(InputError):  # The file is missing or damaged.
        return load_trace(path)
    (window,) = streets.street_windows(training_seed(index), length=_CITY_SECONDS, side=side, walk=walk)
    save_trace(window, path, overwrite=True)
    return load_trace(path)


def _draw_log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return round(float(np.exp(rng.uniform(np.log(low), np.log(high)))), 2)
