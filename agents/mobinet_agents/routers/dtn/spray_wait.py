"""Spray and wait (Spyropoulos, Psounis and Raghavendra, 2005)."""

from dataclasses import dataclass
from typing import Literal

from mobinet_env.kernels import Compiled, Needs, Policy, Struct, World, copy_of, has_packet, kernel, routine
from mobinet_env.options import PositiveInt


class _State(Struct):
    binary: bool


@dataclass
class SprayWait(Policy):
    """Distribute a fixed number of copies, each of which then waits for the destination."""

    copies: PositiveInt = 8
    mode: Literal["binary", "source"] = "binary"  # Give half of the tokens at a time, or one.

    @property
    def needs(self) -> Needs:
        return Needs(copies=self.copies)

    def compile(self, world: World) -> Compiled:
        state = _State(binary=self.mode == "binary")
        return Compiled(state, choose=_choose_next_hops, min_tokens=2, skips_holders=True)


@routine
def distribute_tokens(world: World, decision: int, binary: bool) -> None:
    """Give tokens to the neighbours that lack the packet, in their shuffled order, until the holder has one.

    Each gets half of the remaining tokens if `binary`, and otherwise one.
    """
    batch, stay_row = world.decisions, world.decisions.start[decision]
    for row in range(stay_row + 1, batch.start[decision + 1]):
        if batch.give[stay_row] > 1 and not has_packet(world, batch.candidate[row], copy_of(world, decision).packet):
            batch.give[row] = batch.give[stay_row] // 2 if binary else 1
            batch.give[stay_row] -= batch.give[row]


@kernel
def _choose_next_hops(world: World, state: _State) -> None:
    for decision in range(world.decisions.count):
        distribute_tokens(world, decision, state.binary)
