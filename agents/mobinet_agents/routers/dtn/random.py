"""A random walk over the links."""

from dataclasses import dataclass

from mobinet_env.kernels import Compiled, Policy, Stateless, World, copy_of, kernel, move, uniform


@dataclass
class Random(Policy):
    """Stay or move to a neighbour, all equally likely."""

    def compile(self, world: World) -> Compiled:
        return Compiled(Stateless(), choose=_choose_next_hops)


@kernel
def _choose_next_hops(world: World, state: Stateless) -> None:
    start = world.decisions.start
    for decision in range(world.decisions.count):
        draw = uniform(world.policy_streams, copy_of(world, decision).holder)
        move(world, decision, start[decision] + int(draw * (start[decision + 1] - start[decision])))
