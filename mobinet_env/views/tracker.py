"""The one kernel behind every view. It admits, rewards, observes and truncates the packets that agents control.

A `Tracker` drives one network. The Gymnasium views have one tracker for each environment, with one packet each. The
PettingZoo view has one tracker with many packets.
"""

from typing import Annotated

import numpy as np
from numba import from_dtype, types

from mobinet_env.compiled.arrays import Array, Longs, Singles, SingleTable
from mobinet_env.compiled.hooks import Hooks, call_hooks
from mobinet_env.compiled.kernel import kernel, routine
from mobinet_env.compiled.simd import load_vector, prefetch_line, store_vector
from mobinet_env.compiled.struct import Struct
from mobinet_env.constants import NO_INDEX
from mobinet_env.engine.decisions import copy_of
from mobinet_env.engine.loop import DONE, GATHERED, LINKED
from mobinet_env.engine.state import World
from mobinet_env.engine.stepper import SERVE, Stepper, get_next_event, set_stop_step, watch_packet
from mobinet_env.features.candidates import CandidateTable, EdgeMatrices, write_candidates, write_edges
from mobinet_env.features.sets import FeatureRequest, compute_features
from mobinet_env.views.actions import STAY, apply_action, is_valid_receiver, write_action_mask
from mobinet_env.views.tracked_packet import (
    TRACKED_PACKET,
    RewardRates,
    is_live,
    record_second,
    start_step,
    start_tracking,
)

# A tracker's task. Python sets RESET, ACT or ADVANCE, and the kernel runs until the task is IDLE. It stops earlier
# for Python to serve an event (ADVANCE), enlarge the arrays (ADMIT, OBSERVE) or replace the network (REBUILD).
IDLE, RESET, ACT, ADVANCE, ADMIT, OBSERVE, REBUILD = range(7)
FIRST_CHOICE_TIMEOUT = 5000  # s. A packet that has had no choice by this age is skipped.
_PREFETCHED_LINES = 20  # Cache lines of positions: three seconds of 25 nodes.
_VECTOR_WIDTH = 16  # float32 values.


class AgentTable(Struct):
    """The inputs and outputs of all trackers. Tracker i uses the entries from index i on, in order of packet id."""

    trackers: Hooks
    tasks: Longs  # [tracker]
    rates: RewardRates
    packets: Annotated[Array, from_dtype(TRACKED_PACKET)[::1]]  # [agent]
    actions: Longs  # [live agent]
    observations: SingleTable  # [agent, row * column]
    action_masks: Annotated[Array, types.int8[:, ::1]]  # [agent, action]
    edges: EdgeMatrices  # [agent, row, row]; no rows unless the observation has edges.
    candidate_records: CandidateTable  # [agent, row]; no rows unless there are feature functions.
    candidates: int  # K, the rows of an observation.
    fold: bool  # Seconds in which no agent has a choice are part of the preceding step.
    placeholder: float  # Every feature of a packet that was dropped at its source.
    stage: int = 0  # The index in the scenario sequence at which new episodes start.


class Tracker(Struct):
    index: int
    world: World
    stepper: Stepper
    request: FeatureRequest
    stage: int
    max_seconds: int
    end_step: int  # Of the network's run.
    is_sequential: bool = False  # It follows one packet after another, as the Gymnasium views do.
    idle_timeout: int = 0  # s without an observation, after which the network's run is treated as over.
    next_id: int = 0  # The packets from `next_id` to before `end_id` are yet to be admitted.
    end_id: int = 0
    count: int = 0  # Entries in use: the live packets, and those that ended in this step.
    is_searching: bool = False  # After RESET, until a packet has a choice.
    episode_count: int = 0
    required_rows: int = 0


@kernel
def run_trackers(table: AgentTable) -> bool:
    """Run every tracker's task, and return whether all are IDLE."""
    call_hooks(table.trackers, table)
    return are_all_idle(table)


@routine
def are_all_idle(table: AgentTable) -> bool:
    for task in table.tasks:
        if task != IDLE:
            return False
    return True


@kernel
def run_tracker(table: AgentTable, tracker: Tracker) -> None:
    task, world = table.tasks[tracker.index], tracker.world
    if task in (IDLE, REBUILD):
        return
    if task == ACT and tracker.is_sequential and not is_live(table.packets[tracker.index]):
        task = RESET  # Gymnasium's next-step autoreset.
    if task == RESET:
        task = _start_search(table, tracker)
    elif task == ACT:
        task = _apply_actions(table, tracker)
    while task not in (IDLE, REBUILD):
        if task == ADVANCE:
            event = get_next_event(tracker.stepper)
            if event == SERVE:
                break
            if event == GATHERED:
                task = ADMIT
            elif event in (LINKED, DONE):
                task = _end_second(table, tracker, event == DONE)
        elif not _has_capacity(table, tracker, task):
            break
        else:
            task = _start_second(table, tracker) if task == ADMIT else _observe_packets(table, tracker)
    table.tasks[tracker.index] = task
    if len(table.tasks) > 1:  # Trackers alternate too quickly for the hardware prefetcher.
        offset = (world.time + 1 - world.chunk.first) * 2 * world.nodes
        for line in range(_PREFETCHED_LINES):
            prefetch_line(world.chunk.positions, offset + 8 * line)


@routine
def count_new_packets(tracker: Tracker) -> int:
    """Return how many packets have been created and wait to be admitted."""
    return min(tracker.end_id, tracker.world.packets.created) - tracker.next_id


@routine
def _has_capacity(table: AgentTable, tracker: Tracker, task: int) -> bool:
    if task == ADMIT:
        return tracker.index + tracker.count + count_new_packets(tracker) <= len(table.packets)
    batch = tracker.world.decisions
    tracker.required_rows = batch.start[batch.count] + tracker.count
    return tracker.required_rows <= min(len(tracker.request.own), len(batch.candidate) - 1)


@routine
def _start_search(table: AgentTable, tracker: Tracker) -> int:
    """Begin to look for the next new packet that gets a choice."""
    tracker.is_searching = True
    _await_next_packet(tracker)
    set_stop_step(tracker.stepper, min(tracker.end_step, tracker.world.time + tracker.idle_timeout))
    return ADVANCE if tracker.stage == table.stage else REBUILD


@routine
def _await_next_packet(tracker: Tracker) -> None:
    tracker.count, tracker.next_id = 0, tracker.world.packets.created
    tracker.end_id = tracker.next_id + 1
    watch_packet(tracker.stepper, tracker.next_id)


@routine
def _apply_actions(table: AgentTable, tracker: Tracker) -> int:
    """Remove the packets that ended in the previous step, and apply the actions of the others."""
    world, end = tracker.world, tracker.index
    for index in range(tracker.index, tracker.index + tracker.count):
        if is_live(table.packets[index]):
            packet, action = table.packets[index], table.actions[end]
            start_step(world, packet, True)
            if packet.decision != NO_INDEX:
                action = action if table.action_masks[index, action] else STAY
                packet.receiver = apply_action(world, packet.decision, table.candidates, action)
            if end < index:
                _move_entry(table, index, end)
            end += 1
    tracker.count = end - tracker.index
    if not tracker.is_sequential:
        set_stop_step(tracker.stepper, min(tracker.end_step, world.time + tracker.idle_timeout))
    # Other copies of a packet may have decisions in the same second. Each is a step of its own, with no elapsed time.
    return OBSERVE if world.settings.multi_copy and _find_decisions(table, tracker) else ADVANCE


@routine
def _move_entry(table: AgentTable, source: int, target: int) -> None:
    """The observation moves too, because a packet that ends in this step repeats it."""
    table.packets[target] = table.packets[source]
    for column in range(table.observations.shape[1]):
        table.observations[target, column] = table.observations[source, column]
    for row in range(table.edges.shape[1]):
        for column in range(table.edges.shape[2]):
            table.edges[target, row, column] = table.edges[source, row, column]


@routine
def _end_second(table: AgentTable, tracker: Tracker, is_run_over: bool) -> int:
    """Reward the live packets, and end those that were delivered, dropped or cut off by the end of the run."""
    live_count = 0
    for index in range(tracker.index, tracker.index + tracker.count):
        packet = table.packets[index]
        if is_live(packet):
            record_second(tracker.world, table.rates, packet)
            packet.truncated = is_run_over and not packet.terminated
            if is_live(packet):
                live_count += 1
            else:
                _allow_only_stay(table.action_masks[index])
    if not tracker.is_searching:
        return IDLE if is_run_over or (live_count == 0 and tracker.next_id == tracker.end_id) else ADVANCE
    if live_count == 0 or table.packets[tracker.index].age >= FIRST_CHOICE_TIMEOUT:
        _await_next_packet(tracker)
    return REBUILD if is_run_over else ADVANCE


@routine
def _start_second(table: AgentTable, tracker: Tracker) -> int:
    """Admit the new packets, and decide whether the agents observe this second."""
    world = tracker.world
    for _ in range(count_new_packets(tracker)):
        packet = table.packets[tracker.index + tracker.count]
        start_tracking(world, packet, tracker.next_id)
        packet.stage, tracker.next_id, tracker.count = tracker.stage, tracker.next_id + 1, tracker.count + 1
    must_observe = False
    for index in range(tracker.index, tracker.index + tracker.count):
        packet = table.packets[index]
        packet.next_decision = 0
        if is_live(packet) and (not table.fold or world.time - packet.start_time >= tracker.max_seconds):
            must_observe = True
    has_choice = _find_decisions(table, tracker)
    if tracker.is_searching and has_choice:
        tracker.is_searching, tracker.episode_count = False, tracker.episode_count + 1
        table.packets[tracker.index].start_time = world.time
        start_step(world, table.packets[tracker.index], False)
        set_stop_step(tracker.stepper, tracker.end_step)
    return OBSERVE if has_choice or (must_observe and not tracker.is_searching) else ADVANCE


@routine
def _find_decisions(table: AgentTable, tracker: Tracker) -> bool:
    """Give each live packet its next decision of this second, if any. Return whether some packet has one."""
    world, decision, is_found = tracker.world, 0, False
    for index in range(tracker.index, tracker.index + tracker.count):
        packet = table.packets[index]
        if not is_live(packet):
            continue
        packet.decision, decision = NO_INDEX, max(decision, packet.next_decision)
        while decision < world.decisions.count and copy_of(world, decision).id <= packet.packet:
            decision += 1
            if copy_of(world, decision - 1).id == packet.packet:
                if _has_receiver(world, decision - 1, table.candidates):
                    packet.decision, packet.copy, is_found = decision - 1, world.decisions.copy[decision - 1], True
                    break
                apply_action(world, decision - 1, table.candidates, STAY)
        packet.next_decision = decision
    return is_found


@routine
def _has_receiver(world: World, decision: int, candidates: int) -> bool:
    for row in range(1, candidates):
        if is_valid_receiver(world, decision, row):
            return True
    return False


@routine
def _observe_packets(table: AgentTable, tracker: Tracker) -> int:
    """Write each live packet's observation, and truncate those that have reached `max_seconds`."""
    world, batch = tracker.world, tracker.world.decisions
    first, end, spare = batch.count, 0, batch.count  # Packets with no choice get stay-only decisions from `spare` on.
    for index in range(tracker.index, tracker.index + tracker.count):
        packet = table.packets[index]
        if is_live(packet) and packet.copy != NO_INDEX:
            decision = packet.decision
            if decision == NO_INDEX:
                decision, spare = spare, spare + 1
                batch.copy[decision], batch.start[decision + 1] = packet.copy, batch.start[decision] + 1
                batch.candidate[batch.start[decision]] = world.copies.records[packet.copy].holder
            first, end = min(first, decision), max(end, decision + 1)
    if first < end:
        compute_features(tracker.request, first, end)
    spare, live_count = batch.count, 0
    for index in range(tracker.index, tracker.index + tracker.count):
        packet = table.packets[index]
        if not is_live(packet):
            continue
        if packet.copy == NO_INDEX:
            _write_placeholder(table, index)
        else:
            decision = spare if packet.decision == NO_INDEX else packet.decision
            spare += packet.decision == NO_INDEX
            _write_observation(table, tracker, index, decision, batch.start[decision] - batch.start[first])
        packet.truncated = world.time - packet.start_time >= tracker.max_seconds
        live_count += not packet.truncated
    return IDLE if live_count or tracker.next_id == tracker.end_id else ADVANCE


@routine
def _write_observation(table: AgentTable, tracker: Tracker, index: int, decision: int, first_row: int) -> None:
    """Neighbours are listed in a random order, so those that fit are a random subset."""
    world, packet, rows = tracker.world, table.packets[index], tracker.request.own
    row_count = world.decisions.start[decision + 1] - world.decisions.start[decision]
    packet.row_count, packet.omitted = min(row_count, table.candidates), max(0, row_count - table.candidates)
    packet.next_holder, packet.forwards = copy_of(world, decision).holder, copy_of(world, decision).hops
    packet.has_new_observation, packet.sending = True, copy_of(world, decision).is_sending
    if not packet.has_acted:
        packet.holder = packet.next_holder
    if row_count == 1:  # Statistics over no neighbours are undefined.
        for column in range(rows.shape[1]):
            rows[first_row, column] = rows[first_row, column] if np.isfinite(rows[first_row, column]) else 0
    for row in range(table.candidates):
        _copy_row(rows, first_row + row * (row < row_count), table.observations[index], row)
    write_action_mask(world, decision, table.candidates, table.action_masks[index])
    write_edges(world, decision, table.edges[index])
    write_candidates(world, decision, table.candidate_records[index])


@routine
def _copy_row(rows: SingleTable, source: int, observation: Singles, target: int) -> None:
    width = rows.shape[1]
    if width < _VECTOR_WIDTH:
        for column in range(width):
            observation[target * width + column] = rows[source, column]
    else:
        for column in range(0, width, _VECTOR_WIDTH):
            column = min(column, width - _VECTOR_WIDTH)  # The last vector overlaps the previous one.
            store_vector(observation, target * width + column, load_vector(rows, source * width + column))


@routine
def _write_placeholder(table: AgentTable, index: int) -> None:
    _allow_only_stay(table.action_masks[index])
    for column in range(table.observations.shape[1]):
        table.observations[index, column] = table.placeholder
    for row in range(table.edges.shape[1]):
        for column in range(table.edges.shape[2]):
            table.edges[index, row, column] = 0


@routine
def _allow_only_stay(mask: Array) -> None:
    for action in range(len(mask)):
        mask[action] = action == STAY
