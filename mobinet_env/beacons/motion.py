"""Motion reports: nodes gossip their position and motion statistics, and summarise the reports that they receive."""

from typing import Annotated

import numpy as np
from numba import from_dtype

from mobinet_env.beacons.encounters import create_encounter_table
from mobinet_env.beacons.motion_statistics import MotionStatistics, create_motion_statistics, update_motion_statistics
from mobinet_env.beacons.position_reports import (
    NEVER,
    TIME,
    ReportTable,
    X,
    Y,
    append_own_reports,
    create_report_table,
    exchange_tables,
)
from mobinet_env.compiled.arrays import Array, FloatTable, Ints
from mobinet_env.compiled.kernel import kernel, routine
from mobinet_env.compiled.simd import prefetch_line
from mobinet_env.compiled.struct import Struct
from mobinet_env.engine.links import degree
from mobinet_env.engine.state import World

# The columns of a report after TIME, X and Y.
REPORT_COLUMNS = 12
VX, VY, MEAN_VX, MEAN_VY, MEAN_SPEED, LEG_SECONDS, MEAN_LEG_SECONDS, STATIONARY_SECONDS, MEAN_DEGREE = range(3, 12)

SAMPLES_PER_STEP = 2
SAMPLE_WINDOW = 150  # Samples in the moving averages over a node's report table.
DEGREE_WINDOW = 200  # s, of the moving averages of a node's degree and contact rate.
_PREFETCH_ROWS = 96
_SAMPLE_STRIDE = (5**0.5 - 1) / 2  # A golden-ratio stride covers a table of any length evenly.

NETWORK_SUMMARY = np.dtype(
    [
        ("range_m", np.float64),  # With compact beacons the node's own longest range, else the scenario's.
        ("node_count", np.float64),  # With compact beacons the nodes in its table, else all nodes.
        # Moving averages over the node's report table.
        ("x", np.float64),  # The centroid of the reported positions, m.
        ("y", np.float64),
        ("variance", np.float64),  # Their mean squared distance from it, m^2.
        ("age", np.float64),  # s
        ("mean_speed", np.float64),  # m/s
        ("sample_count", np.float64),  # Up to SAMPLE_WINDOW.
        ("cursor", np.float64),  # The next entry to sample, as a fraction of the table's length. Whole tables only.
        ("next_summary_time", np.float64),  # s: when the table is next added to them. Compact beacons only.
        # Moving averages over the node's own links, as of `last_link_time`.
        ("mean_degree", np.float64),
        ("meetings", np.float64),  # New contacts per second.
        ("last_link_time", np.float64),  # s
    ]
)


class MotionTables(Struct):
    statistics: MotionStatistics
    reports: ReportTable
    met: FloatTable  # [node, other] the time of the last direct contact.
    summaries: Annotated[Array, from_dtype(NETWORK_SUMMARY)[::1]]  # [node]
    new_contact_counts: Ints  # [node] its links that are new in this step.
    is_compact: bool = False  # The reports come from compact beacons.


def create_motion_tables(world: World) -> MotionTables:
    """Return empty tables for one run."""
    reports, summaries = create_report_table(world, REPORT_COLUMNS), np.zeros(world.nodes, NETWORK_SUMMARY)
    summaries["range_m"], summaries["node_count"] = world.range_m, world.nodes
    return MotionTables(
        statistics=create_motion_statistics(world),
        reports=reports,
        met=create_encounter_table(world),
        summaries=summaries,
        new_contact_counts=np.zeros(world.nodes, np.int32),
    )


@kernel
def update_motion_tables(world: World, motion: MotionTables) -> None:
    """Step hook: update each node's statistics, exchange whole tables, and update the summaries."""
    write_own_reports(world, motion)
    exchange_tables(world, motion.reports)
    # A report excludes this step's links, so the summaries are updated after the reports are written.
    update_contact_statistics(world, motion)
    for index in range(world.links.linked_count):
        _sample_table(world, motion, world.links.linked[index])


@routine
def write_own_reports(world: World, motion: MotionTables) -> None:
    """Update every node's motion statistics, and append each linked node's report to the log."""
    statistics = motion.statistics
    update_motion_statistics(world, statistics)
    append_own_reports(world, motion.reports)
    log, first = motion.reports.log, motion.reports.count - world.links.linked_count
    for index in range(world.links.linked_count):
        node, report = np.uint32(world.links.linked[index]), log[np.uint32(first + index)]
        for column in (0, REPORT_COLUMNS // 2):  # The rows that the next steps write have left the cache.
            prefetch_line(log, (first + index + _PREFETCH_ROWS) * REPORT_COLUMNS + column)
        report[VX], report[VY] = statistics.vx[node], statistics.vy[node]
        report[MEAN_SPEED] = statistics.mean_speed[node]
        report[MEAN_VX], report[MEAN_VY] = statistics.mean_vx[node], statistics.mean_vy[node]
        report[LEG_SECONDS] = statistics.leg_seconds[node]
        report[MEAN_LEG_SECONDS] = statistics.mean_leg_seconds[node]
        report[STATIONARY_SECONDS] = statistics.stationary_seconds[node]
        report[MEAN_DEGREE] = motion.summaries[node].mean_degree


@routine
def update_contact_statistics(world: World, motion: MotionTables) -> None:
    """Record this step's links, and set `motion.new_contact_counts` for the linked nodes."""
    links, time, counts = world.links, world.time, motion.new_contact_counts
    for node in range(len(counts)):
        counts[node] = 0
    for link in range(links.start[world.nodes]):
        owner, neighbour = np.uint32(links.owner[link]), np.uint32(links.neighbour[link])
        counts[owner] += motion.met[owner, neighbour] < time - 1
        motion.met[owner, neighbour] = time
    weight = 1 / min(time + 1, DEGREE_WINDOW)
    for index in range(links.linked_count):
        owner = np.uint32(links.linked[index])
        summary = motion.summaries[owner]
        decay = 1 / (1 + (time - summary.last_link_time) * weight)  # Includes the seconds with no link.
        summary.mean_degree = (summary.mean_degree + degree(links, links.linked[index]) * weight) * decay
        summary.meetings = (summary.meetings + counts[owner] * weight) * decay
        summary.last_link_time = time


@routine
def _sample_table(world: World, motion: MotionTables, node: int) -> None:
    """Add `SAMPLES_PER_STEP` entries to the averages, so that their cost is independent of the node count."""
    summary = motion.summaries[node]
    for _ in range(SAMPLES_PER_STEP):
        index = motion.reports.latest[node, int(summary.cursor * world.nodes)]
        summary.cursor += _SAMPLE_STRIDE
        summary.cursor -= summary.cursor >= 1
        if index != NEVER:
            report = motion.reports.log[index]
            summary.sample_count = min(summary.sample_count + 1, SAMPLE_WINDOW)
            weight, dx, dy = 1 / summary.sample_count, report[X] - summary.x, report[Y] - summary.y
            summary.x, summary.y = summary.x + weight * dx, summary.y + weight * dy
            summary.variance = (1 - weight) * (summary.variance + weight * (dx * dx + dy * dy))
            summary.age += weight * (world.time - report[TIME] - summary.age)
            summary.mean_speed += weight * (report[MEAN_SPEED] - summary.mean_speed)
