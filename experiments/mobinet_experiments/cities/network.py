"""A random street network: an irregular, distorted grid with missing streets, a few main roads and traffic lights."""

from dataclasses import dataclass
from pathlib import Path
from xml.etree.ElementTree import Element, ElementTree, SubElement

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import minimum_spanning_tree

from mobinet_experiments.cities.sumo import run_program

SIDE = 1500.0  # m, by default.


@dataclass(frozen=True)
class Network:
    junctions: np.ndarray  # [junction, (x, y)], m
    streets: np.ndarray  # [street, (from, to)]. Street s is SUMO's edge "s", and s ^ 1 its other direction.
    is_main: np.ndarray  # [street], bool
    has_signal: np.ndarray  # [junction], bool
    side: float  # m

    @property
    def midpoints(self) -> np.ndarray:
        return self.junctions[self.streets].mean(axis=1)


def sample_network(rng: np.random.Generator, side: float) -> Network:
    grid_size = max(5, round(rng.integers(8, 14) * side / SIDE))
    x, y = np.meshgrid(*(np.cumsum(rng.uniform(0.6, 1.5, grid_size)) for _ in "xy"))
    bend = rng.uniform(0, 0.8, 2) * np.sin(np.stack([y, x], axis=-1) / rng.uniform(2, 4) + rng.uniform(0, 6.3, 2))
    coordinates = (np.stack([x, y], axis=-1) + bend + rng.uniform(-0.14, 0.14, bend.shape)).reshape(-1, 2)
    junctions = (coordinates - coordinates.min(axis=0)) / np.ptp(coordinates, axis=0) * (side - 40) + 20

    grid = np.arange(grid_size * grid_size).reshape(grid_size, grid_size)
    pairs, main_flags = [], []
    for rows in (grid, grid.T):
        main_rows = rng.choice(np.arange(1, grid_size - 1), rng.integers(1, 4), replace=False)
        pairs.append(np.stack([rows[:, :-1], rows[:, 1:]], axis=-1).reshape(-1, 2))
        main_flags.append(np.isin(np.arange(grid_size), main_rows).repeat(grid_size - 1))
    ends, is_main = np.concatenate(pairs), np.concatenate(main_flags)

    # A spanning tree is kept, so that the network is connected.
    indices = tuple(ends.T)
    weights = coo_array((np.where(is_main, 0.5, 1 + rng.random(len(ends))), indices), (grid.size,) * 2)
    in_tree = minimum_spanning_tree(weights).toarray()[ends[:, 0], ends[:, 1]] > 0
    kept = in_tree | is_main | (rng.random(len(ends)) < rng.uniform(0.35, 0.85))
    ends, is_main = ends[kept], is_main[kept]

    degrees, main_degrees = (
        np.bincount(street_ends.ravel(), minlength=grid.size) for street_ends in (ends, ends[is_main])
    )
    has_signal = (degrees >= 3) & (
        rng.random(grid.size) < np.select([main_degrees > 2, main_degrees > 0], [1, 0.5], 0.08)
    )
    streets = np.stack([ends, ends[:, ::-1]], axis=1).reshape(-1, 2)
    return Network(junctions, streets, is_main.repeat(2), has_signal, side)


def write_network(network: Network, directory: Path) -> Path:
    """Write the SUMO network, to which netconvert adds sidewalks, crossings and signal plans, and return its path."""
    nodes, edges = Element("nodes"), Element("edges")
    for index, (x, y) in enumerate(network.junctions):
        kind = "traffic_light" if network.has_signal[index] else "priority"
        SubElement(nodes, "node", id=f"c{index}", x=f"{x:.1f}", y=f"{y:.1f}", type=kind)
    for index, ((start, end), is_main) in enumerate(zip(network.streets, network.is_main, strict=True)):
        road = {"speed": "13.9", "priority": "2"} if is_main else {"speed": "8.3", "priority": "1"}
        SubElement(
            edges,
            "edge",
            {"id": str(index), "from": f"c{start}", "to": f"c{end}", "sidewalkWidth": "2.5"} | road,
        )
    settings = {"crossings.guess": "true", "offset.disable-normalization": "true", "xml-validation": "never"}
    for option, root in (("node-files", nodes), ("edge-files", edges)):
        settings[option] = str(directory / f"{root.tag}.xml")
        ElementTree(root).write(settings[option])
    with run_program("netconvert", settings | {"output-file": str(directory / "streets.net.xml")}) as output:
        output.read()
    return directory / "streets.net.xml"
