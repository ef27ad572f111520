"""Windows of a generated city, so that the city workflow runs with no download."""

import dataclasses
import tempfile
from pathlib import Path
from xml.etree.ElementTree import Element, ElementTree, SubElement

import numpy as np

from mobinet_env.errors import InputError
from mobinet_env.traces import Movement
from mobinet_experiments.cities.sumo import sumo_windows
from mobinet_experiments.cities.windows import WindowPlan

WARM_UP = 300  # Seconds in which pedestrians disperse and queues form.


def street_windows(
    seed: int, count: int = 1, *, nodes: int | None = None, length: int = 1000, side: float = 1500, walk: float = 400
) -> list[Movement]:
    """Generate a city, run it in SUMO, and return successive windows of it.

    Args:
        seed: Determines the city, together with the version of SUMO.
        count: The number of windows.
        nodes: The number of nodes. By default it is sampled from 40 to 250.
        length: Seconds in a window.
        side: The side of the city's square, in metres.
        walk: The distance scale of pedestrians' trips, in metres.
    """
    if seed < 0 or not 1 <= count * length <= 100_000 or count < 1 or not 2 <= (40 if nodes is None else nodes) <= 5000:
        raise InputError("a generated city needs seed >= 0, nodes from 2 to 5000, and count * length from 1 to 100000")
    if not (600 <= side <= 5000 and walk >= 100):
        raise InputError("a generated city needs side from 600 to 5000 m, and walk >= 100 m")
    plan = WindowPlan(starts=tuple(range(WARM_UP, WARM_UP + count * length, length)), length=length)
    with tempfile.TemporaryDirectory() as directory:
        windows = sumo_windows(write_city(Path(directory), seed, WARM_UP + count * length, nodes, side, walk), plan)
        return [dataclasses.replace(window, name=f"streets_{seed}_{window.origin}") for window in windows]


def write_city(directory: Path, seed: int, end: int, nodes: int | None, side: float = 1500, walk: float = 400) -> Path:
    """Write a SUMO scenario that lasts `end` seconds, and return its configuration."""
    from mobinet_experiments.cities.demand import sample_demand
    from mobinet_experiments.cities.network import sample_network, write_network

    rng = np.random.default_rng(seed)
    network, sampled_node_count = sample_network(rng, side), round(np.exp(rng.uniform(np.log(40), np.log(250))))
    ElementTree(sample_demand(network, nodes or sampled_node_count, end, walk, rng)).write(
        directory / "streets.rou.xml"
    )
    settings = {
        "net-file": write_network(network, directory).name,
        "route-files": "streets.rou.xml",
        "end": end,
        "seed": rng.integers(2**31),
        "time-to-teleport": -1,  # A teleport would create impossible contacts.
        "collision.action": "none",
        "ignore-junction-blocker": 20,
        "max-depart-delay": WARM_UP,
        "xml-validation": "never",
    }
    root = Element("configuration")
    for key, value in settings.items():
        SubElement(root, key, value=str(value))
    ElementTree(root).write(directory / "streets.sumocfg")
    return directory / "streets.sumocfg"
