"""Random walk: straight segments in uniform directions, reflected at the boundary (Camp et al., 2002)."""

import math
from dataclasses import dataclass

import numpy as np

from mobinet_env.compiled.arrays import Floats, Longs
from mobinet_env.compiled.kernel import kernel
from mobinet_env.compiled.random import between
from mobinet_env.compiled.struct import Struct
from mobinet_env.mobility.legs import Walk, start_reflected_leg
from mobinet_env.mobility.model import Mobility
from mobinet_env.options import PositiveInt


class _RandomWalkState(Struct):
    heading: Floats  # [node] radians
    speed: Floats  # [node] m/s
    seconds_to_turn: Longs  # [node]
    turn_interval: int  # s


@dataclass(frozen=True)
class RandomWalk(Mobility):
    """Every `turn_s` seconds a node draws a new heading and speed. Positions stay uniform."""

    turn_s: PositiveInt = 20

    def start(self, walk: Walk, rng: np.random.Generator) -> None:
        node_count = len(walk.legs)
        walk.legs["to_x"], walk.legs["to_y"] = walk.draw_points(rng, node_count)
        state = _RandomWalkState(
            heading=rng.uniform(0, math.tau, node_count),
            speed=rng.uniform(walk.low, walk.high),
            seconds_to_turn=rng.integers(self.turn_s, size=node_count),  # Desynchronises the turns.
            turn_interval=self.turn_s,
        )
        walk.follow(_start_next_leg, state)


@kernel
def _start_next_leg(walk: Walk, state: _RandomWalkState) -> None:
    node = walk.node
    if state.seconds_to_turn[node] == 0:
        state.seconds_to_turn[node] = state.turn_interval
        state.heading[node] = between(walk.streams, node, 0, math.tau)
        state.speed[node] = between(walk.streams, node, walk.low[node], walk.high[node])
    state.seconds_to_turn[node] -= 1
    state.heading[node] = start_reflected_leg(walk, state.heading[node], state.speed[node])[0]
