"""Small networks for tests: movement that is written out, and the runs on it."""

from dataclasses import dataclass

import numpy as np

from mobinet_env import Message, make_scenario
from mobinet_env.mobility import Mobility

ABSENT = np.nan


@dataclass(frozen=True)
class ScriptedMobility(Mobility):
    script: object = None  # [step, (x, y), node]

    def walk(self, nodes, seed):
        return self

    def positions(self, first, count):
        return np.ascontiguousarray(self.script[first : first + count], float)


def make_scripted_scenario(positions, messages=(), **settings):
    """A scenario from [step, (x, y), node] positions and (time, source, destination) messages."""
    return make_scenario(
        mobility=ScriptedMobility(script=positions),
        nodes=positions.shape[2],
        steps=len(positions),
        cooldown=0,
        messages=tuple(Message(*message) for message in messages),
        **settings,
    )


def make_line_scenario(steps, messages=(), **settings):
    """A scenario from each step's list of x coordinates. The range is 50 m."""
    x = np.array(steps, float)
    return make_scripted_scenario(np.stack([x, 0 * x], axis=1), messages, **settings)


def get_chain_coordinates(nodes):
    """Coordinates that link each node to the next, and to no other."""
    return [40 * node for node in range(nodes)]


def get_cluster_coordinates(nodes, *groups):
    """Coordinates that link the nodes within each group, and no others."""
    x = [1000 * node for node in range(nodes)]
    for group in groups:
        for node in group:
            x[node] = 1000 * group[0]
    return x


def draw_positions(seed, nodes, steps, side, absences=False):
    """Positions of nodes that drift at many speeds, without the package's mobility models."""
    rng = np.random.default_rng(seed)
    heading = rng.uniform(0, 2 * np.pi, nodes) + rng.normal(0, 0.2, (steps, nodes)).cumsum(axis=0)
    moves = rng.uniform(1, 15, nodes) * np.stack([np.cos(heading), np.sin(heading)], axis=1)
    positions = np.abs((rng.uniform(0, 2 * side, (2, nodes)) + moves.cumsum(axis=0)) % (2 * side) - side)
    for node in range(0, nodes, 3) if absences else ():
        left = rng.integers(steps)
        positions[max(0, left - 20) : left + 20, :, node] = ABSENT
    return positions


def draw_messages(seed, nodes, steps, count):
    rng = np.random.default_rng(seed)
    times = np.sort(rng.integers(steps, size=count)).tolist()
    return [(time, *rng.choice(nodes, 2, replace=False).tolist()) for time in times]


def compute_link_matrix(positions, range_m=50):
    """[..., node, node] by brute force."""
    squared = ((positions[..., :, None] - positions[..., None, :]) ** 2).sum(axis=-3)
    return (squared <= range_m**2) & ~np.eye(positions.shape[-1], dtype=bool)


def list_outcomes(result, *fields):
    return result.packets[list(fields or ("delivered", "forwards", "transmissions"))].tolist()
