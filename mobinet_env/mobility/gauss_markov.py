"""Gauss-Markov motion (Liang and Haas, 1999), in speed and direction as in Camp et al., 2002."""

import math
from dataclasses import dataclass

import numpy as np

from mobinet_env.compiled.arrays import Floats
from mobinet_env.compiled.kernel import kernel
from mobinet_env.compiled.random import draw_normal
from mobinet_env.compiled.struct import Struct
from mobinet_env.mobility.legs import Walk, start_reflected_leg
from mobinet_env.mobility.model import Mobility
from mobinet_env.options import NonNegativeFloat, UnitFloat


class _GaussMarkovState(Struct):
    mean_heading: Floats  # [node] radians
    heading_deviation: Floats  # [node] from the mean, in standard deviations
    speed_deviation: Floats  # [node] from the mean, in standard deviations
    alpha: float
    heading_std: float  # radians


@dataclass(frozen=True)
class GaussMarkov(Mobility):
    """Each second, speed and heading keep the fraction `alpha` of their deviation from the mean.

    The mean speed is the middle of the node's speed range, which spans four standard deviations and clips the speed.
    Nodes are reflected at the boundary.
    """

    alpha: UnitFloat = 0.9  # 0 is memoryless; 1 is linear motion.
    veer_rad: NonNegativeFloat = 0.8  # The standard deviation of the heading about the node's mean heading.

    def start(self, walk: Walk, rng: np.random.Generator) -> None:
        node_count = len(walk.legs)
        walk.legs["to_x"], walk.legs["to_y"] = walk.draw_points(rng, node_count)
        mean_heading = rng.uniform(0, math.tau, node_count)
        heading_deviation, speed_deviation = rng.standard_normal((2, node_count))
        state = _GaussMarkovState(
            mean_heading=mean_heading,
            heading_deviation=heading_deviation,
            speed_deviation=speed_deviation,
            alpha=self.alpha,
            heading_std=self.veer_rad,
        )
        walk.follow(_start_next_leg, state)


@kernel
def _start_next_leg(walk: Walk, state: _GaussMarkovState) -> None:
    node, noise_scale = walk.node, math.sqrt(1 - state.alpha**2)
    heading_deviation = state.alpha * state.heading_deviation[node] + noise_scale * draw_normal(walk.streams, node)
    speed_deviation = state.alpha * state.speed_deviation[node] + noise_scale * draw_normal(walk.streams, node)
    low, high = walk.low[node], walk.high[node]
    speed = min(max((low + high) / 2 + speed_deviation * (high - low) / 4, low), high)
    heading, parity = start_reflected_leg(walk, state.mean_heading[node] + heading_deviation * state.heading_std, speed)
    state.speed_deviation[node] = speed_deviation
    state.heading_deviation[node] = parity * heading_deviation
    state.mean_heading[node] = heading - state.heading_deviation[node] * state.heading_std
