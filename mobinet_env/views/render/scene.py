"""One moment of a network, ready to be drawn. Coordinates run from 0 to 1, with y upwards."""

from collections.abc import Sequence
from typing import NamedTuple

from mobinet_env.compiled.arrays import Array
from mobinet_env.constants import Fate
from mobinet_env.simulation import Simulation
from mobinet_env.views.coordinates import Viewport, get_viewport

COLOURS = {
    "background": "#ffffff",
    "border": "#e3e6ea",
    "street": "#d9d5c8",
    "text": "#1f2933",
    "node": "#7b8794",
    "link": "#9fb3c8",
    "packet": "#d9480f",
    "range": "#fdebe2",
    "carried": "#f3b391",
    "destination": "#0b7285",
}


class PacketMarker(NamedTuple):
    holder: int
    destination: int
    trail: Array  # [point, (x, y, holder)]. The packet was forwarded where the holder changes.


class Scene(NamedTuple):
    viewport: Viewport
    positions: Array  # [node, (x, y)]; NaN where absent.
    links: Array  # [link, 2], each pair once.
    ranges: Array  # [node] the radio range; 0 on a contact trace.
    markers: Sequence[PacketMarker]
    title: str
    status: str


def get_link_pairs(simulation: Simulation) -> Array:
    """Return [link, 2] the linked nodes, each pair once."""
    links = simulation.step.links
    return links[links[:, 0] < links[:, 1]]


def get_scaled_ranges(simulation: Simulation) -> Array:
    """Return [node] each node's longest radio range, as a share of the viewport's side."""
    scenario = simulation.scenario
    return scenario.node_table.ranges.max(axis=1, initial=0) / get_viewport(scenario).side_m * scenario.has_positions


def describe_packet(fate: int, age: float, forwards: int) -> str:
    """Return a packet's status line. `age` is in seconds."""
    prefixes = {Fate.IN_FLIGHT: "in flight for", Fate.DELIVERED: "delivered after"}
    prefix = prefixes.get(Fate(fate), f"dropped ({Fate(fate).name.lower()}) after")
    return f"{prefix} {round(float(age), 2):.12g} s, {forwards} {'forward' if forwards == 1 else 'forwards'}"
