"""The packets that the motion learners train on. They take only their endpoints and sizes from the scenario."""

import numpy as np

from mobinet_env import Message, Scenario
from mobinet_env.compiled.arrays import Array


def get_endpoints(scenario: Scenario) -> Array:
    """Return the nodes of the groups that have traffic, or all nodes if those are fewer than two."""
    endpoints = np.flatnonzero(scenario.node_table.has_traffic)
    return endpoints if len(endpoints) > 1 else np.arange(scenario.node_count)


def draw_message_sizes(scenario: Scenario, count: int, rng: np.random.Generator) -> list[int]:
    """Return `count` sizes in bytes, distributed as those of the scenario's own packets."""
    sizes = rng.integers(*(scenario.message_bytes or (1, 1)), count, endpoint=True).tolist()
    if not scenario.messages:
        return sizes
    listed_sizes = [scenario.messages[index].bytes for index in rng.integers(len(scenario.messages), size=count)]
    return [size if listed is None else listed for size, listed in zip(sizes, listed_sizes, strict=True)]


def draw_messages(
    scenario: Scenario, count: int, first_step: int, last_step: int, rng: np.random.Generator
) -> list[Message]:
    """Return `count` messages in order of time, with uniform endpoints, created from `first_step` to `last_step`."""
    ids = [scenario.node_ids[node] for node in get_endpoints(scenario)]
    times = np.sort(rng.integers(first_step, last_step + 1, count))
    sources = rng.integers(len(ids), size=count)
    destinations = (sources + rng.integers(1, len(ids), count)) % len(ids)
    sizes = draw_message_sizes(scenario, count, rng) if scenario.is_timed else [None] * count
    return [
        Message(scenario.origin + time, ids[source], ids[destination], bytes=size)
        for time, source, destination, size in zip(times, sources, destinations, sizes, strict=True)
    ]
