"""Movement along the streets of a grid of square blocks."""

from dataclasses import dataclass

import numpy as np

from mobinet_env.compiled.arrays import IntTable
from mobinet_env.compiled.kernel import kernel, routine
from mobinet_env.compiled.random import between, uniform
from mobinet_env.compiled.struct import Struct
from mobinet_env.mobility.legs import Walk, go
from mobinet_env.mobility.model import Bounds, Mobility
from mobinet_env.options import PositiveFloat, UnitFloat


class _GridState(Struct):
    # Integers keep coordinates exact, which matters when parallel streets lie at exactly the radio range.
    intersection: IntTable  # [node, (column, row)]
    heading: IntTable  # [node, (east, north)]
    last_column: int
    last_row: int
    block_length: float  # m
    turn_probability: float
    mirrors_turns: bool


@dataclass(frozen=True)
class Manhattan(Mobility):
    """At each intersection a node continues or turns, never reverses, and draws a new speed."""

    block_m: PositiveFloat = 50.0
    turn: UnitFloat = 0.5  # The probability of turning; ours.
    even: bool = True  # On the boundary, mirror an outward turn inwards. Otherwise the boundary has 1.5x the density.

    def get_bounds(self, nodes: int) -> Bounds:
        width, height = (
            max(1, round(length / self.block_m)) * self.block_m for length in super().get_bounds(nodes)[2:]
        )
        return 0.0, 0.0, width, height

    def start(self, walk: Walk, rng: np.random.Generator) -> None:
        node_count = len(walk.legs)
        last_column, last_row = round(walk.width / self.block_m), round(walk.height / self.block_m)
        intersection = rng.integers([last_column + 1, last_row + 1], size=(node_count, 2), dtype=np.int32)
        heading = rng.choice(np.array([[1, 0], [0, 1], [-1, 0], [0, -1]], np.int32), node_count)
        walk.legs["to_x"], walk.legs["to_y"] = intersection.T * self.block_m
        walk.legs["end"] = -rng.random(node_count) * self.block_m / walk.low  # Desynchronises the nodes.
        state = _GridState(
            intersection=intersection,
            heading=heading,
            last_column=last_column,
            last_row=last_row,
            block_length=self.block_m,
            turn_probability=self.turn,
            mirrors_turns=self.even,
        )
        walk.follow(_start_next_leg, state, burn_in=50 * self.block_m / walk.low.min())


@kernel
def _start_next_leg(walk: Walk, state: _GridState) -> None:
    node, turn_probability = walk.node, state.turn_probability
    while True:
        east, north = state.heading[node, 0], state.heading[node, 1]
        sample = uniform(walk.streams, node)
        if sample < turn_probability:
            east, north = (-north, east) if sample < turn_probability / 2 else (north, -east)
            if state.mirrors_turns and not _stays_on_grid(state, node, east, north):
                east, north = -east, -north
        if _stays_on_grid(state, node, east, north):
            break
        turn_probability = max(turn_probability, 1e-2)  # With turn=0, a node must still turn at the boundary.
    column, row = state.intersection[node, 0] + east, state.intersection[node, 1] + north
    state.heading[node, 0], state.heading[node, 1] = east, north
    state.intersection[node, 0], state.intersection[node, 1] = column, row
    speed = between(walk.streams, node, walk.low[node], walk.high[node])
    go(walk.legs[node], column * state.block_length, row * state.block_length, state.block_length / speed)


@routine
def _stays_on_grid(state: _GridState, node: int, east: int, north: int) -> bool:
    column, row = state.intersection[node, 0] + east, state.intersection[node, 1] + north
    return 0 <= column <= state.last_column and 0 <= row <= state.last_row
