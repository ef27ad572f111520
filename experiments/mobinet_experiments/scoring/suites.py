"""The suites of `mobinet score`. A new one is a function that returns its cells, and a line in `SUITES`."""

from collections.abc import Callable
from typing import NamedTuple

from mobinet_env import Scenario, make_scenario
from mobinet_experiments.reproduce.study import RANGES, read_published_table
from mobinet_experiments.reproduce.town import SETTINGS_PATH

_BASELINES = ("spray-wait", "direct", "utility-tuned", "spray-focus", "prophet", "epidemic")


class Suite(NamedTuple):
    make_cells: Callable[[bool], list[Scenario]]  # From `quick`. Cells differ in their name or range.
    baselines: tuple[str, ...] = ()  # Simulated with the scored policies. The first is the reference of the ratios.


def make_table3_cells(quick: bool) -> list[Scenario]:
    """Return the 36 cells of the paper's Table III. `quick` takes each of its 12 scenarios at one range, in turn."""
    names = read_published_table("table3")["scenario"].unique()
    return [
        make_scenario(name, range_m=range_m)
        for index, name in enumerate(names)
        for range_m in ([RANGES[index % len(RANGES)]] if quick else RANGES)
    ]


def make_load_cells(quick: bool) -> list[Scenario]:
    """Return two of Table III's scenarios with finite links and buffers, at 0.2, 0.6 and 2 packets per second."""
    links = {"link_rate": "1M", "message_bytes": ["100k", "300k"], "buffer_bytes": "4M", "drop_policy": "oldest"}
    traffic = {"steps": 5000, "cooldown": 2000, "ttl_seconds": 2000, "flow_duration": 100}
    return [
        make_scenario(name, name=f"{name} x{load}", packet_rate=load / 100, **links, **traffic)
        for name in (["rwp-mix3"] if quick else ["rwp-mix3", "grid-mix2"])
        for load in (1, 3, 10)
    ]


def make_town_cells(quick: bool) -> list[Scenario]:
    """Return the shipped town at several buffer sizes."""
    town = make_scenario(SETTINGS_PATH)
    sizes = ["4M"] if quick else ["2M", "4M", "16M"]
    return [make_scenario(town, name=f"town {size}", buffer_bytes=size) for size in sizes]


SUITES = {
    "table3": Suite(make_table3_cells),
    "load": Suite(make_load_cells, _BASELINES),
    "town": Suite(make_town_cells, _BASELINES),
}
