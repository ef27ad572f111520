"""PRoPHET (RFC 6693), with its GRTR and GRTRMax strategies and its suggested constants, and The ONE's two variants."""

import math
from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from mobinet_env.compiled.arrays import FloatTable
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
from mobinet_env.options import NonNegativeFloat, NonNegativeInt, PositiveFloat, UnitFloat

PositiveProbability = Annotated[float, Field(gt=0, le=1)]
Transitivity = Literal["max", "sum"]
Strategy = Literal["grtr", "grtr-max"]
ENTRY_BYTES = 4  # A 16-bit node index and a 16-bit predictability.
_TOLERANCE = 1e-9  # The relative difference below which two predictabilities are equal.


class _State(Struct):
    # [node, other] log P + time * decay. Ageing (equation 2) then needs no update, and no P underflows.
    level: FloatTable
    advertised_level: FloatTable  # The table that the node last sent. Each current neighbour has received it.
    exchange_time: FloatTable  # [node, other] the time of their last exchange.
    decay: float  # 1/s
    exchange_interval: float
    typical_interval: float
    encounter_max: float
    encounter_first: float
    first_threshold: float
    beta: float
    delta: float
    is_additive: bool
    forward_ties: bool
    advertise_updates: bool


@dataclass
class Prophet(Policy):
    """Copy a packet to each neighbour that advertised a higher probability of delivering it."""

    time_unit: PositiveFloat = 0.01  # Seconds in which predictabilities age by gamma. The RFC gives no value.
    typical_interval: NonNegativeFloat = 30.0  # I_typ, s. The RFC gives no value.
    encounter_max: PositiveProbability = 0.7
    encounter_first: PositiveProbability = 0.5
    first_threshold: UnitFloat = 0.1
    beta: UnitFloat = 0.9
    gamma: PositiveProbability = 0.999
    delta: UnitFloat = 0.01
    exchange_interval: NonNegativeInt = 30  # Seconds between exchanges during a contact. 0: only at its start.
    transitivity: Transitivity = "max"  # Equation 3, or the additive rule of the first version of PRoPHET.
    forward_ties: bool = False  # Also copy to a neighbour with an equal predictability.
    advertise_updates: bool = False  # Send the table again after each update.
    strategy: Strategy = "grtr"  # grtr-max first sends the packets for which a neighbour's predictability is highest.

    needs = Needs(copies=1)

    def compile(self, world: World) -> Compiled:
        level, advertised_level, exchange_time = (node_table(world.nodes, np.float64, -np.inf) for _ in range(3))
        state = _State(
            level=level,
            advertised_level=advertised_level,
            exchange_time=exchange_time,
            decay=-math.log(self.gamma) / self.time_unit,
            exchange_interval=self.exchange_interval or math.inf,
            typical_interval=self.typical_interval,
            encounter_max=self.encounter_max,
            encounter_first=self.encounter_first,
            first_threshold=self.first_threshold,
            beta=self.beta,
            delta=self.delta,
            is_additive=self.transitivity == "sum",
            forward_ties=self.forward_ties,
            advertise_updates=self.advertise_updates,
        )
        rank_sends = _rank_sends if self.strategy == "grtr-max" else None
        return Compiled(
            state, choose=_choose_next_hops, step=_exchange_tables, rank_sends=rank_sends, skips_holders=True
        )


@dataclass
class ProphetV1(Prophet):
    """A preset of prophet with the rules and constants of The ONE's ProphetRouter."""

    time_unit: PositiveFloat = 30.0
    typical_interval: NonNegativeFloat = 0.0
    encounter_max: PositiveProbability = 0.75
    first_threshold: UnitFloat = 0.0
    beta: UnitFloat = 0.25
    gamma: PositiveProbability = 0.98
    delta: UnitFloat = 0.0
    exchange_interval: NonNegativeInt = 0
    transitivity: Transitivity = "sum"
    advertise_updates: bool = True
    strategy: Strategy = "grtr-max"


@dataclass
class ProphetV2(ProphetV1):
    """A preset of prophet with the rules and constants of The ONE's ProphetV2Router."""

    typical_interval: NonNegativeFloat = 1800.0
    encounter_max: PositiveProbability = 0.5
    beta: UnitFloat = 0.9
    gamma: PositiveProbability = 0.999885791
    transitivity: Transitivity = "max"
    forward_ties: bool = True


@kernel
def _exchange_tables(world: World, state: _State) -> None:
    """All tables are sent before any is updated, so that no information crosses two links in a step."""
    links = world.links
    for node in links.linked[: links.linked_count]:
        peer_count = 0
        for link in range(links.start[node], links.start[node + 1]):
            peer_count += _is_exchange_due(world, state, link)
        if peer_count:
            _advertise_table(world, state, node, peer_count)
    for link in range(links.start[world.nodes]):
        if _is_exchange_due(world, state, link):
            _update_table(world, state, links.owner[link], links.neighbour[link])
    if state.advertise_updates:
        for node in links.linked[: links.linked_count]:
            for peer in links.neighbour[links.start[node] : links.start[node + 1]]:
                if state.exchange_time[node, peer] == world.time:
                    _advertise_table(world, state, node, 1)
                    break


@routine
def _is_exchange_due(world: World, state: _State, link: int) -> bool:
    links = world.links
    elapsed = world.time - state.exchange_time[links.owner[link], links.neighbour[link]]
    return links.fresh[link] or elapsed >= state.exchange_interval


@routine
def _advertise_table(world: World, state: _State, node: int, message_count: int) -> None:
    """Send the table of `node` in `message_count` messages. Neighbours that are not addressed overhear it."""
    send_control(world, node, message_count * ENTRY_BYTES * world.nodes)
    for other in range(world.nodes):
        state.advertised_level[node, other] = state.level[node, other]


@routine
def _update_table(world: World, state: _State, node: int, peer: int) -> None:
    """Apply equations 1 and 3 at `node`, for an exchange with `peer`."""
    level, peer_level, offset = state.level[node], state.advertised_level[peer], world.time * state.decay
    log_direct = math.log(_compute_direct_predictability(world, state, node, peer))
    state.exchange_time[node, peer] = world.time
    level[peer] = max(level[peer], log_direct + offset)
    log_factor = log_direct + math.log(state.beta)
    if state.is_additive:
        for other in range(world.nodes):
            old, transitive = math.exp(level[other] - offset), math.exp(peer_level[other] + log_factor - offset)
            if transitive > 0:
                level[other] = math.log(old + (1 - old) * transitive) + offset
    for other in range(world.nodes):  # After the additive rule, this changes only values that underflowed.
        level[other] = max(level[other], peer_level[other] + log_factor)


@routine
def _compute_direct_predictability(world: World, state: _State, node: int, peer: int) -> float:
    """Return the predictability of `node` for `peer` after equation 1."""
    old = math.exp(state.advertised_level[node, peer] - world.time * state.decay)
    if old < state.first_threshold:
        return state.encounter_first
    elapsed = world.time - state.exchange_time[node, peer]
    interval_fraction = elapsed / state.typical_interval if elapsed < state.typical_interval else 1.0
    return old + (1 - state.delta - old) * state.encounter_max * interval_fraction


@kernel
def _choose_next_hops(world: World, state: _State) -> None:
    batch = world.decisions
    for decision in range(batch.count):
        copy = copy_of(world, decision)
        holder_level = state.level[copy.holder, copy.destination]
        for row in range(batch.start[decision] + 1, batch.start[decision + 1]):
            neighbour = batch.candidate[row]
            level = state.advertised_level[neighbour, copy.destination]
            if level > holder_level + _TOLERANCE or (state.forward_ties and level >= holder_level - _TOLERANCE):
                batch.give[row] = not has_packet(world, neighbour, copy.packet)


@kernel
def _rank_sends(world: World, state: _State) -> None:
    """The priority of a relay is log P of its receiver, which is below the priority of a delivery."""
    for send in world.sends.records[: world.sends.count]:
        if send.receiver != send.destination:
            send.priority = state.advertised_level[send.receiver, send.destination] - world.time * state.decay
