"""Periodic distance-vector routing. It has DSDV's sequence numbers, but no triggered updates or settling time."""

from dataclasses import dataclass

from mobinet_agents.routers.manet.common.distance_vectors import (
    DistanceVectors,
    create_distance_vectors,
    select_nearest_row,
)
from mobinet_env.kernels import Compiled, Policy, Struct, World, kernel, move
from mobinet_env.options import PositiveInt


class _State(Struct):
    vectors: DistanceVectors
    spread_ties: bool


@dataclass
class DistanceVector(Policy):
    """Fewest hops, by tables that all nodes advertise periodically. With no route, the packet waits."""

    period: PositiveInt = 1  # Seconds between advertisements.
    spread_ties: bool = True  # Break ties between next hops at random.

    def compile(self, world: World) -> Compiled:
        state = _State(vectors=create_distance_vectors(world, self.period), spread_ties=self.spread_ties)
        return Compiled(state, choose=_choose_next_hops)


@kernel
def _choose_next_hops(world: World, state: _State) -> None:
    for decision in range(world.decisions.count):
        move(world, decision, select_nearest_row(world, state.vectors, decision, state.spread_ties))
