"""Q-routing (Boyan and Littman, 1993) and its form for moving nodes, as the survey's 4.1 gives them."""

from dataclasses import dataclass

from mobinet_agents.routers.manet.common.control_messages import NUMBER_BYTES
from mobinet_agents.routers.manet.common.q_learning import (
    QTable,
    add_neighbour,
    create_q_table,
    estimate_delivery_time,
    select_epsilon_greedy_row,
    update_q_value,
)
from mobinet_env.kernels import Compiled, Needs, Policy, Struct, World, kernel, move, send_control
from mobinet_env.options import UnitFloat


class _State(Struct):
    table: QTable
    epsilon: float


@dataclass
class QRouting(Policy):
    """Send to the neighbour with the minimum learned delivery time."""

    rate: UnitFloat = 1.0  # The learning rate.
    epsilon: UnitFloat = 0.002  # The probability of a random neighbour.
    leave_rule: bool = False  # Ignore the Q-values of former neighbours.
    arrive_rule: bool = False  # Reset the Q-values of a new neighbour to 0.

    needs = Needs(header=1, contacts=True)

    def compile(self, world: World) -> Compiled:
        table = create_q_table(world, self.rate, self.leave_rule, self.arrive_rule)
        return Compiled(
            _State(table=table, epsilon=self.epsilon),
            choose=_choose_next_hops,
            step=_add_new_neighbours,
            sent=_process_sends,
        )


@dataclass
class MqRouting(QRouting):
    """Q-routing that ignores former neighbours, and initialises new ones optimistically."""

    rate: UnitFloat = 0.5
    epsilon: UnitFloat = 0.0
    leave_rule: bool = True
    arrive_rule: bool = True


@kernel
def _add_new_neighbours(world: World, state: _State) -> None:
    links = world.links
    for node in links.linked[: links.linked_count]:
        for link in range(links.start[node], links.start[node + 1]):
            if links.fresh[link]:
                add_neighbour(world, state.table, node, links.neighbour[link])


@kernel
def _choose_next_hops(world: World, state: _State) -> None:
    for decision in range(world.decisions.count):
        move(world, decision, select_epsilon_greedy_row(world, state.table.q, decision, state.epsilon))


@kernel
def _process_sends(world: World, state: _State) -> None:
    """Compute all estimates before any update, so that no information crosses two links in a step."""
    sends, estimates = world.sends.records[: world.sends.count], world.copies.header
    for send in sends:
        estimates[send.copy, 0] = estimate_delivery_time(world, state.table, send.receiver, send.destination)
    for send in sends:
        if send.acknowledged:
            send_control(world, send.receiver, NUMBER_BYTES)
            update_q_value(state.table, send, estimates[send.copy, 0])
