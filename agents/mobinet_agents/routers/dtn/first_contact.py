"""First contact (Jain, Fall and Patra, 2004), with The ONE's rule against loops."""

from dataclasses import dataclass

from mobinet_agents.routers.dtn.node_sets import add_node, allocate_node_sets, contains_node, count_node_set_bytes
from mobinet_env.kernels import Compiled, Needs, Policy, Struct, World, header_of, kernel, move


class _State(Struct):
    refuses_late: bool


@dataclass
class FirstContact(Policy):
    """Move to a random neighbour that the packet has never visited."""

    # As in The ONE, a node that the packet has visited makes room for it before refusing it. Only under a link rate.
    refuse_late: bool = False

    needs = Needs(beacon_bytes=4)

    def compile(self, world: World) -> Compiled:
        allocate_node_sets(world, 1)
        state = _State(refuses_late=self.refuse_late and world.settings.is_timed)
        rank_sends = _mark_refused_sends if state.refuses_late else None
        return Compiled(state, choose=_choose_next_hops, sent=count_node_set_bytes, rank_sends=rank_sends)


@kernel
def _choose_next_hops(world: World, state: _State) -> None:
    batch = world.decisions
    for decision in range(batch.count):
        visited, stay_row = header_of(world, decision), batch.start[decision]
        add_node(visited, batch.candidate[stay_row])
        chosen_row = stay_row + state.refuses_late
        for row in range(stay_row + 1, batch.start[decision + 1]):  # Neighbours are shuffled.
            if not contains_node(visited, batch.candidate[row]):
                chosen_row = row
                break
        move(world, decision, chosen_row)


@kernel
def _mark_refused_sends(world: World, state: _State) -> None:
    for send in world.sends.records[: world.sends.count]:
        send.is_refused = contains_node(world.copies.header[send.copy], send.receiver)
