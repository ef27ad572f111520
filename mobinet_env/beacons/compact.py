"""The exchange of motion reports in compact beacons: a hello, a digest, and the reports that a neighbour lacks.

The digests give each node the exact ages of its neighbours' reports. The simulator therefore reads those ages from the
neighbour's own row, and counts the bytes that a device sends to keep its copy of that row.
"""

from typing import Annotated, Any

import numpy as np
from numba import from_dtype
from numba.cpython.unsafe.numbers import trailing_zeros

from mobinet_env.beacons.freshness import NO_REPORT, WORD_BITS, select_listed, select_relayed
from mobinet_env.beacons.motion import (
    MEAN_SPEED,
    SAMPLE_WINDOW,
    MotionTables,
    create_motion_tables,
    update_contact_statistics,
    update_motion_tables,
    write_own_reports,
)
from mobinet_env.beacons.number_formats import create_rounding_table, round_report
from mobinet_env.beacons.position_reports import NEVER, TIME, X, Y
from mobinet_env.beacons.tables import node_table
from mobinet_env.beacons.wire_sizes import DIGEST_ENTRY_BYTES, HEADER_BYTES, HELLO_BYTES, REPORT_BYTES
from mobinet_env.compiled.arrays import Array, BitTable, FloatTable, Ints, IntTable
from mobinet_env.compiled.kernel import kernel, routine
from mobinet_env.compiled.simd import count_bits
from mobinet_env.compiled.struct import Struct
from mobinet_env.engine.signal import send_control
from mobinet_env.engine.state import World

# The reports that one link carries, of the 64 origins from `64 * word` on.
_SELECTION = np.dtype([("bits", "u8"), ("sender", "u2"), ("receiver", "u2"), ("word", "u2")], align=True)
_SELECTION_BLOCK = 256  # Selections that are collected before they are processed.
_TABLE_ENTRY = np.dtype([("node", "u2"), ("origin", "u2")], align=True)


class CompactTables(Struct):
    motion: MotionTables
    times: IntTable  # [node, origin] the time of the node's report of another node, or NO_REPORT.
    change_counts: Ints  # [node] the entries of its row that changed in its last step with a neighbour.
    relayed: BitTable  # [node, origin bit] the reports that it relays in this step.
    selections: Annotated[Array, from_dtype(_SELECTION)[::1]]
    received: Annotated[Array, from_dtype(_TABLE_ENTRY)[::1]]  # The entries of `motion.reports.scratch` in use.
    rounding: FloatTable


def create_compact_tables(world: World) -> CompactTables:
    """Return empty tables for one run."""
    motion, node_count = create_motion_tables(world), world.nodes
    word_count, motion.is_compact = -(-node_count // WORD_BITS), True
    motion.summaries["range_m"], motion.summaries["node_count"] = world.link_layer.ranges.max(axis=1), 1
    return CompactTables(
        motion=motion,
        times=node_table(node_count, np.int32, NO_REPORT),
        change_counts=np.zeros(node_count, np.int32),
        relayed=np.zeros((node_count, word_count), np.uint64),
        selections=np.zeros(_SELECTION_BLOCK + word_count + 1, _SELECTION),
        received=np.zeros(node_count**2, _TABLE_ENTRY),
        rounding=create_rounding_table(),
    )


def attach_motion_tables(world: World, compact: bool) -> MotionTables:
    """Return motion tables that `world` updates in every step, from compact beacons or else from whole tables.

    Compact beacons count their own bytes. For whole tables, declare the sizes of the `motion` feature set in `Needs`.
    """
    if compact:
        tables = create_compact_tables(world)
        world.hooks.on_step.add(update_compact_tables, tables, World)
        return tables.motion
    motion = create_motion_tables(world)
    world.hooks.on_step.add(update_motion_tables, motion, World)
    return motion


@kernel
def update_compact_tables(world: World, tables: CompactTables) -> None:
    """Step hook: exchange and count the hellos, digests and reports of all nodes."""
    create_own_reports(world, tables)
    update_contact_statistics(world, tables.motion)
    received_count = _exchange_reports(world, tables)
    _count_beacons(world, tables)
    _store_received_reports(tables, received_count)
    for index in range(world.links.linked_count):
        update_network_summary(world, tables, np.uint32(world.links.linked[index]))


@routine
def create_own_reports(world: World, tables: CompactTables) -> None:
    """Update every node's motion statistics, and give each linked node a report in the wire format's precision."""
    reports = tables.motion.reports
    write_own_reports(world, tables.motion)
    for index in range(reports.count - world.links.linked_count, reports.count):
        round_report(reports.log, index, tables.rounding)


@routine
def _exchange_reports(world: World, tables: CompactTables) -> int:
    """Pass each link's hello and relayed reports to its receiver. Returns the number of rows of `tables.received`.

    The number of reports on a link is unpredictable, so the loops are flat: they have no branch that depends on it.
    """
    links, latest, selections, time = world.links, tables.motion.reports.latest, tables.selections, world.time
    received_count = selection_count = 0
    link_count, word_count = links.start[world.nodes], tables.relayed.shape[1]
    for link in range(link_count):
        sender, receiver = np.uint32(links.owner[link]), np.uint32(links.neighbour[link])
        received_count = _receive_report(tables, received_count, receiver, sender, latest[sender, sender])
        for word in range(word_count):
            bits = select_relayed(tables.times, sender, receiver, word, time)
            tables.relayed[sender, word] |= bits
            selection = selections[np.uint32(selection_count)]
            selection.bits, selection.sender, selection.receiver, selection.word = bits, sender, receiver, word
            selection_count += bits != 0
        if selection_count > _SELECTION_BLOCK or link == link_count - 1:
            received_count, selection_count = _receive_selections(tables, received_count, selection_count), 0
    return received_count


@routine
def _receive_selections(tables: CompactTables, received_count: int, selection_count: int) -> int:
    latest, selections, position, bits = tables.motion.reports.latest, tables.selections, 0, tables.selections[0].bits
    while position < selection_count:
        selection, next_bits = selections[np.uint32(position)], selections[np.uint32(position + 1)].bits
        origin = np.uint32(selection.word * WORD_BITS + np.int64(trailing_zeros(bits)))
        index = latest[selection.sender, origin]
        received_count = _receive_report(tables, received_count, selection.receiver, origin, index)
        bits &= bits - np.uint64(1)
        position, bits = position + (bits == 0), bits | next_bits * np.uint64(bits == 0)
    return received_count


@routine
def _receive_report(tables: CompactTables, received_count: int, node: Any, origin: Any, index: int) -> int:
    """Keep the newest report that `node` receives of `origin`. Its table changes only after all nodes have sent."""
    pending, position = tables.motion.reports.scratch, np.uint32(received_count)
    previous = pending[node, origin]
    tables.received[position].node, tables.received[position].origin = node, origin
    pending[node, origin] = max(previous, index)
    return received_count + (previous == NEVER)


@routine
def _store_received_reports(tables: CompactTables, received_count: int) -> None:
    reports = tables.motion.reports
    for position in range(received_count):
        node, origin = tables.received[position].node, tables.received[position].origin
        index = np.uint32(reports.scratch[node, origin])
        reports.latest[node, origin], reports.scratch[node, origin] = index, NEVER
        tables.times[node, origin] = np.int32(reports.log[index, TIME])
        tables.change_counts[node] += 1


@routine
def _count_beacons(world: World, tables: CompactTables) -> None:
    """A digest lists the whole table for a new neighbour, and otherwise the last step's changes."""
    for index in range(world.links.linked_count):
        node, report_count = np.uint32(world.links.linked[index]), 0
        for word in range(tables.relayed.shape[1]):
            report_count += count_bits(tables.relayed[node, word])
            tables.relayed[node, word] = 0
        digest_count, tables.change_counts[node] = tables.change_counts[node], 0
        if tables.motion.new_contact_counts[node]:
            digest_count = 0
            for word in range(tables.relayed.shape[1]):
                digest_count += count_bits(select_listed(tables.times, node, word, world.time))
        header_bytes = HEADER_BYTES * (min(digest_count, 1) + min(report_count, 1))
        entry_bytes = DIGEST_ENTRY_BYTES * digest_count + REPORT_BYTES * report_count
        send_control(world, world.links.linked[index], HELLO_BYTES + header_bytes + entry_bytes)


@routine
def update_network_summary(world: World, tables: CompactTables, node: Any) -> None:
    """Add the linked node's whole table to its averages, at intervals that amortise to one entry a second.

    The sums are of rounded values, and so exact: they do not depend on the order of the nodes.
    """
    summary, latest, log = tables.motion.summaries[node], tables.motion.reports.latest, tables.motion.reports.log
    if world.time < summary.next_summary_time:
        return
    own_report = log[latest[node, node]]
    count, x_sum, y_sum, square_sum, age_sum, speed_sum = 1, 0.0, 0.0, 0.0, 0.0, own_report[MEAN_SPEED]
    for word in range(tables.relayed.shape[1]):
        bits = select_listed(tables.times, node, word, world.time)
        count += count_bits(bits)
        while bits:
            report = log[np.uint32(latest[node, word * WORD_BITS + np.int64(trailing_zeros(bits))])]
            x, y = report[X] - own_report[X], report[Y] - own_report[Y]
            x_sum, y_sum, square_sum = x_sum + x, y_sum + y, square_sum + x * x + y * y
            age_sum, speed_sum = age_sum + world.time - report[TIME], speed_sum + report[MEAN_SPEED]
            bits &= bits - np.uint64(1)
    summary.sample_count = min(summary.sample_count + count, SAMPLE_WINDOW)
    weight, x, y = min(1.0, count / summary.sample_count), x_sum / count, y_sum / count
    variance = max(0.0, square_sum / count - x * x - y * y)
    dx, dy = own_report[X] + x - summary.x, own_report[Y] + y - summary.y
    summary.x, summary.y = summary.x + weight * dx, summary.y + weight * dy
    summary.variance = (1 - weight) * (summary.variance + weight * (dx * dx + dy * dy)) + weight * variance
    summary.age += weight * (age_sum / count - summary.age)
    summary.mean_speed += weight * (speed_sum / count - summary.mean_speed)
    summary.node_count, summary.next_summary_time = count, world.time + count
