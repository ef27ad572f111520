"""Building the `World` of a run, with the hooks that its conditions call for."""

import math
import typing
from typing import Any

import numpy as np

from mobinet_env.beacons.summary_vectors import count_summary_bytes
from mobinet_env.compiled.arrays import Array, enlarge_array
from mobinet_env.compiled.hooks import Hooks
from mobinet_env.compiled.random import create_streams
from mobinet_env.compiled.struct import Struct
from mobinet_env.constants import UNLIMITED_BYTES
from mobinet_env.engine.delivery_news import spread_news
from mobinet_env.engine.energy import drain_batteries, unlink_dead_nodes
from mobinet_env.engine.event_log import FLUSH_COUNT
from mobinet_env.engine.eviction import evict_copies, expire_copies, list_evictions
from mobinet_env.engine.flood import flood_slotted, flood_timed
from mobinet_env.engine.neighbour_search import allocate_coordinates
from mobinet_env.engine.priority_queue import PriorityQueues
from mobinet_env.engine.slotted_link import attempt_sends
from mobinet_env.engine.state.packets import Buffers, Copies, Decisions, Evictions, Packets, Sends
from mobinet_env.engine.state.radio import (
    MALICIOUS,
    SELFISH,
    ControlTraffic,
    Energy,
    LinkLayer,
    Misbehaviour,
    Transfers,
)
from mobinet_env.engine.state.topology import Chunk, Links
from mobinet_env.engine.state.world import Counters, EngineHooks, EventLog, LoopControl, Settings, World
from mobinet_env.engine.timed_link import publish_results, resume_transfers, run_transfers
from mobinet_env.policy import Needs
from mobinet_env.records import EVENT, EVICTION
from mobinet_env.scenario import Scenario
from mobinet_env.scenario.conditions import Conditions, DropPolicy
from mobinet_env.seeds import RunSeeds


def create_world(scenario: Scenario, needs: Needs, column_count: int, seeds: RunSeeds, *, logs_events: bool) -> World:
    """Return the state before step 0, with no hooks yet.

    A flood keeps only the deadlines and the link rates. The rest can only slow a packet, so the Oracle is a bound.
    """
    node_count, multi_copy, floods = scenario.node_count, needs.copies is not None, needs.flooding
    conditions = Conditions() if floods else scenario
    link_seed, role_seed, watch_seed = seeds.radio.spawn(3)
    transfer_count = node_count * (scenario.is_timed and not floods)
    return World(
        nodes=node_count,
        range_m=scenario.range_m,
        x=allocate_coordinates(node_count),
        y=allocate_coordinates(node_count),
        settings=_create_settings(scenario, needs),
        loop=LoopControl(until=scenario.steps),
        hooks=EngineHooks(**{name: Hooks() for name in EngineHooks.__annotations__}),
        counters=Counters(),
        chunk=Chunk(),
        links=Links(node_count),
        packets=Packets(node_count, multi_copy=multi_copy, floods=floods, is_timed=scenario.is_timed),
        copies=Copies(node_count, needs.header),
        buffers=_create_buffers(scenario, floods),
        evictions=Evictions(records=np.zeros(0, EVICTION)),
        decisions=Decisions(column_count),
        sends=Sends(transfer_count),
        link_layer=LinkLayer(
            has_random_order=conditions.send_order == "random",
            favours_last_sender=conditions.arbitration == "last-sender",
            makes_room_at_start=conditions.make_room == "start",
            ranges=scenario.node_table.ranges.copy(),
            streams=create_streams(link_seed, node_count),
            queues=PriorityQueues(),
            **_select_settings(conditions, LinkLayer),
        ),
        transfers=Transfers(transfer_count),
        control=ControlTraffic(pending_bytes=np.zeros(node_count), step_bytes=np.zeros(node_count)),
        energy=Energy(
            charge=np.full(node_count, float(conditions.battery or 0)),
            spent=np.zeros((node_count, 4)),
            dead=np.zeros(node_count, bool),
            **_select_settings(conditions, Energy),
        ),
        misbehaviour=Misbehaviour(
            is_enabled=bool(conditions.selfish or conditions.malicious),
            conduct=_assign_conduct(scenario, role_seed),
            watch_key=_generate_key(watch_seed),
            **_select_settings(conditions, Misbehaviour),
        ),
        events=EventLog(records=np.zeros(0, EVENT), is_enabled=logs_events),
        policy_streams=create_streams(seeds.policy, node_count),
        noise_streams=create_streams(seeds.noise, node_count),
        order_key=_generate_key(seeds.candidate_order),
    )


def add_engine_hooks(world: World, *, ranks_drops: bool) -> None:
    """Add the engine's own hooks. Call it after the policy's `on_step` hooks, and before those on overflows."""
    hooks, settings, link_layer, transfers = world.hooks, world.settings, world.link_layer, world.transfers
    has_transfers, has_batteries = len(transfers.radios) > 0, world.energy.battery > 0
    limits_attempts = link_layer.send_limit or link_layer.link_loss or has_batteries
    world.buffers.evicts |= ranks_drops
    for is_needed, hook_list, hook, state in (
        (has_batteries, hooks.on_links, unlink_dead_nodes, world.energy),
        (has_transfers, hooks.on_step, resume_transfers, transfers),
        (settings.spreads_news, hooks.on_step, spread_news, world.packets),
        (limits_attempts and not settings.is_timed, hooks.on_attempt, attempt_sends, link_layer),
        (has_transfers, hooks.on_transmit, run_transfers, transfers),
        (settings.floods, hooks.on_transmit, flood_timed if settings.is_timed else flood_slotted, world.packets),
        (np.isfinite(settings.ttl_seconds).any(), hooks.on_deadline, expire_copies, world.packets),
        (has_batteries, hooks.on_transmitted, drain_batteries, world.energy),
        (has_transfers, hooks.on_transmitted, publish_results, transfers),
        (world.buffers.evicts, hooks.on_overflow, list_evictions, world.evictions),
        (world.buffers.evicts, hooks.on_evict, evict_copies, world.evictions),
    ):
        if is_needed:
            hook_list.add(hook, state, World)


def add_summary_vectors(world: World) -> None:
    """Count the summary vectors of a multi-copy policy, before its own beacons."""
    if world.settings.multi_copy:
        world.hooks.on_step.add(count_summary_bytes, world.packets, World)


def grow_world(world: World) -> None:
    """Enlarge the arrays that lack room, and those whose size follows from theirs."""
    for part in (world.links, world.packets, world.copies, world.decisions, world.sends):
        part.grow()
    copy_count, send_count, link_count = len(world.copies.records), len(world.sends.records), len(world.links.owner)
    if len(world.transfers.radios):
        world.transfers.reserve(send_count, link_count)
        world.link_layer.queues.reserve(send_count, link_count)
    elif len(world.hooks.on_attempt.addresses):
        world.link_layer.queues.reserve(send_count, world.nodes)
    if world.buffers.evicts and copy_count > len(world.evictions.records):
        world.evictions.records = enlarge_array(world.evictions.records, copy_count)
    # In one step each copy is created and dropped at most once, and each attempt starts and ends.
    attempt_count = 1 + world.link_layer.retries * bool(world.link_layer.link_loss)
    event_count = FLUSH_COUNT + 2 * copy_count + send_count * (2 * attempt_count + 2)
    if world.events.is_enabled and event_count > len(world.events.records):
        world.events.records = enlarge_array(world.events.records, event_count)


def _create_settings(scenario: Scenario, needs: Needs) -> Settings:
    table = scenario.node_table
    has_one_range = table.ranges.shape[1] == 1 and (table.ranges == scenario.range_m).all()
    return Settings(
        ttl=scenario.ttl,
        buffer=scenario.buffer,
        ttl_seconds=table.ttl_seconds.copy(),
        deadline_resolution=scenario.deadline_resolution or 0,
        position_noise=scenario.position_noise,
        has_positions=scenario.has_positions,
        uses_contacts=scenario.is_timed or not scenario.has_positions or not has_one_range,
        is_timed=scenario.is_timed,
        auto_deliver=needs.auto_deliver,
        tokens=needs.copies or 1,
        multi_copy=needs.copies is not None,
        spreads_news=needs.copies is not None and scenario.delivery_news,
        floods=needs.flooding,
    )


def _create_buffers(scenario: Scenario, floods: bool) -> Buffers:
    table, node_count = scenario.node_table, scenario.node_count
    unlimited = np.full(node_count, UNLIMITED_BYTES)
    return Buffers(
        copy_capacity=unlimited if floods else table.buffer.copy(),
        byte_capacity=unlimited if floods else table.buffer_bytes.copy(),
        used_bytes=np.zeros(node_count, np.int64),
        incoming_bytes=np.full(node_count, -1),
        first_copy=np.full(node_count, -1, np.int32),
        overflowing=np.zeros(node_count, np.int32),
        overflow_time=np.zeros(node_count),
        drop_policy=typing.get_args(DropPolicy).index(scenario.drop_policy),
        evicts=scenario.drop_policy != "newest" and not floods,
    )


def _select_settings(conditions: Conditions, struct: type[Struct]) -> dict[str, Any]:
    """Return the conditions that are fields of `struct`, with 0 for None."""
    return {
        name: getattr(conditions, name) or 0 for name in Conditions.__annotations__ if name in struct.__annotations__
    }


def _generate_key(seed: np.random.SeedSequence) -> int:
    return int(seed.generate_state(1, np.uint64)[0] >> 2)


def _assign_conduct(scenario: Scenario, seed: np.random.SeedSequence) -> Array:
    """Listed nodes first. Fractions come from the two ends of one shuffle, so a larger one includes a smaller one."""
    node_count = scenario.node_count
    conduct = np.zeros(node_count, np.int32)
    roles = ((SELFISH, scenario.selfish, 1), (MALICIOUS, scenario.malicious, -1))
    for role, selection, _ in roles:
        if isinstance(selection, tuple):
            conduct[np.isin(scenario.node_ids, selection)] = role
    for role, selection, direction in roles:
        if selection and not isinstance(selection, tuple):
            order = np.random.default_rng(seed).permutation(node_count)[::direction]
            conduct[order[conduct[order] == 0][: math.floor(selection * node_count + 0.5)]] = role
    return conduct
