"""Q-routing's states, actions and rewards with Monte Carlo updates: ours, to compare the two methods."""

from dataclasses import dataclass

from mobinet_agents.routers.manet.common.monte_carlo import (
    STATE_ACTION,
    ReturnAverages,
    create_episodes,
    register_episode_hooks,
)
from mobinet_agents.routers.manet.common.q_learning import allocate_neighbour_table, select_epsilon_greedy_row
from mobinet_env.compiled.arrays import SingleCube
from mobinet_env.kernels import Compiled, Needs, Policy, Struct, World, copy_of, header_of, kernel, move
from mobinet_env.options import PositiveInt, UnitFloat


class _State(Struct):
    averages: ReturnAverages
    epsilon: float


@dataclass
class McRouting(Policy):
    """Q-routing that learns from complete paths by Monte Carlo, in place of its neighbours' estimates."""

    epsilon: UnitFloat = 0.01  # The probability of a random neighbour.
    least_rate: UnitFloat = 0.1  # The lower bound of the learning rate.
    timeout: PositiveInt = 60  # Seconds to wait for a receipt, and the delivery time charged if none arrives.

    needs = Needs(header=2)

    def compile(self, world: World) -> Compiled:
        value, count = (allocate_neighbour_table(world).reshape(world.nodes, -1) for _ in range(2))
        averages = ReturnAverages(value=value, count=count, min_rate=self.least_rate)
        episodes = create_episodes(
            world, averages, timeout=self.timeout, failure_return=self.timeout, reward_per_second=1
        )
        register_episode_hooks(world, episodes)
        return Compiled(_State(averages=averages, epsilon=self.epsilon), choose=_choose_next_hops)


@kernel
def _choose_next_hops(world: World, state: _State) -> None:
    nodes = world.nodes
    delivery_times: SingleCube = state.averages.value.reshape(nodes, nodes, nodes)
    for decision in range(world.decisions.count):
        row = select_epsilon_greedy_row(world, delivery_times, decision, state.epsilon)
        neighbour, destination = world.decisions.candidate[row], copy_of(world, decision).destination
        header_of(world, decision)[STATE_ACTION] = neighbour * nodes + destination
        move(world, decision, row)
