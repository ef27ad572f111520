"""dLife (Moreira, Mendes and Sargento, 2012): contact durations by time of day, and node importance."""

from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from mobinet_agents.routers.dtn.defaults import make_default, resolve_options
from mobinet_env.compiled.arrays import Floats, FloatTable, SingleCube, SingleTable
from mobinet_env.kernels import (
    Compiled,
    Needs,
    Policy,
    Struct,
    World,
    copy_of,
    has_packet,
    kernel,
    node_table,
    routine,
    send_control,
)
from mobinet_env.memory import require_memory
from mobinet_env.options import UnitFloat

DAY_SECONDS = 86_400
_MAX_IMPORTANCE = 1e100  # Importance diverges among nodes that are always in contact.


class _State(Struct):
    contact_seconds: SingleTable  # [node, peer] TCT: in the current daily sample.
    mean_seconds: SingleCube  # [node, daily sample, peer] AD: the mean of that over the past days.
    weight: SingleTable  # [node, peer] TECD, in units of a sample's length.
    importance: Floats  # [node] TECDi.
    peer_importance: FloatTable  # [node, peer] as last received.
    damping: float
    always_uses_importance: bool


@dataclass
class DLife(Policy):
    """Copy to a neighbour that usually spends more of the coming hours with the destination, or is more important."""

    samples_per_day: Annotated[int, Field(ge=1, le=288)] = make_default(24, on_contact_trace=96)
    damping: UnitFloat = make_default(0.8, on_contact_trace=0.2)
    # When importance decides: whenever the neighbour's weight is not higher, or only if both weights are 0.
    fallback: Literal["always", "unknown"] = "always"

    needs = Needs(copies=1)

    def compile(self, world: World) -> Compiled:
        options, contact_seconds = resolve_options(self, world), node_table(world.nodes, np.float32)
        shape = (world.nodes, options["samples_per_day"], world.nodes)
        require_memory(4 * np.prod(shape), f"dlife's daily samples for {world.nodes} nodes")
        state = _State(
            contact_seconds=contact_seconds,
            mean_seconds=np.zeros(shape, np.float32),
            weight=node_table(world.nodes, np.float32),
            importance=np.full(world.nodes, 1.0 - options["damping"]),
            peer_importance=node_table(world.nodes, np.float64),
            damping=options["damping"],
            always_uses_importance=options["fallback"] == "always",
        )
        return Compiled(state, choose=_choose_next_hops, step=_update_tables, skips_holders=True)


@kernel
def _update_tables(world: World, state: _State) -> None:
    """A node sends its weights and importance on each new link, and on every link when a daily sample ends."""
    links, sample_count = world.links, state.mean_seconds.shape[1]
    finished_count = world.time * sample_count // DAY_SECONDS
    is_boundary = world.time > 0 and finished_count > (world.time - 1) * sample_count // DAY_SECONDS
    for node in range(world.nodes if is_boundary else 0):
        _finish_sample(world, state, node, finished_count - 1)
    for link in range(links.start[world.nodes]):
        node, peer = links.owner[link], links.neighbour[link]
        state.contact_seconds[node, peer] += 1
        if is_boundary or links.fresh[link]:
            state.peer_importance[node, peer] = state.importance[peer]
            send_control(world, peer, 4 + 4 * int(np.count_nonzero(state.weight[peer])))


@routine
def _finish_sample(world: World, state: _State, node: int, index: int) -> None:
    """End the run's daily sample number `index`, and compute the node's weights and importance for the next."""
    means, weight, seconds = state.mean_seconds[node], state.weight[node], state.contact_seconds[node]
    sample_count = len(means)
    day, sample = divmod(index, sample_count)
    for peer in range(world.nodes):
        means[sample, peer] = (seconds[peer] + day * means[sample, peer]) / (day + 1)
        weight[peer] = 0
    for offset in range(sample_count):
        factor = np.float32(sample_count / (sample_count + offset) * sample_count / DAY_SECONDS)
        row = means[(sample + 1 + offset) % sample_count]
        for peer in range(world.nodes):
            weight[peer] += factor * row[peer]
    total, peer_count = 0.0, 0
    for peer in range(world.nodes):
        if seconds[peer]:
            total, peer_count = total + weight[peer] * state.peer_importance[node, peer], peer_count + 1
            seconds[peer] = 0
    state.importance[node] = min(1 - state.damping + state.damping * total / max(1, peer_count), _MAX_IMPORTANCE)


@kernel
def _choose_next_hops(world: World, state: _State) -> None:
    batch = world.decisions
    for decision in range(batch.count):
        copy = copy_of(world, decision)
        holder_weight = state.weight[copy.holder, copy.destination]
        uses_importance = state.always_uses_importance or holder_weight == 0
        for row in range(batch.start[decision] + 1, batch.start[decision + 1]):
            neighbour = batch.candidate[row]
            if not has_packet(world, neighbour, copy.packet):
                is_more_important = uses_importance and state.importance[neighbour] > state.importance[copy.holder]
                batch.give[row] = is_more_important or state.weight[neighbour, copy.destination] > holder_weight
