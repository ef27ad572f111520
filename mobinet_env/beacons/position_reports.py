"""The newest position report that each node has received from or about each other node.

Reports are stored once, in a chronological log, and the tables hold indices into it. The newest report therefore has
the greatest index, and the cost of an exchange is independent of the report size. Compaction removes the reports
that no table references.
"""

import numpy as np

from mobinet_env.beacons.tables import node_table
from mobinet_env.compiled.arrays import Array, FloatTable, Ints, IntTable, allocate_aligned
from mobinet_env.compiled.kernel import routine
from mobinet_env.compiled.struct import Struct
from mobinet_env.engine.gossip import spread
from mobinet_env.engine.state import World

TIME, X, Y = range(3)  # A report's first columns. A feature set may add more.
NEVER = 0  # The index that means "no report received".
_MIN_COMPACTION_INTERVAL = 64  # Steps.


class ReportTable(Struct):
    latest: IntTable  # [node, other] an index into `log`.
    scratch: IntTable
    log: FloatTable  # [report, column]
    new_index: Ints  # [report] scratch for compaction.
    old_index: Ints
    compaction_threshold: int  # The `count` above which the log is compacted.
    count: int = 1  # Rows of `log` in use.


def create_report_table(world: World, columns: int = 3) -> ReportTable:
    """Return empty tables for reports of `columns` numbers each."""
    nodes = world.nodes
    latest, scratch = node_table(nodes, np.int32), node_table(nodes, np.int32)
    # The capacity covers the worst case. Only the rows in use occupy physical memory.
    capacity = nodes * (nodes + _MIN_COMPACTION_INTERVAL + 1) + 1
    log, new_index = allocate_aligned((capacity, columns), np.float64), allocate_aligned((capacity,), np.int32)
    return ReportTable(
        latest=latest,
        scratch=scratch,
        log=log,
        new_index=new_index,
        old_index=allocate_aligned((capacity,), np.int32),
        compaction_threshold=nodes * _MIN_COMPACTION_INTERVAL,
    )


@routine
def update_report_table(world: World, reports: ReportTable) -> None:
    """Append a report for each linked node, and exchange tables. The caller may then set further columns of each."""
    append_own_reports(world, reports)
    exchange_tables(world, reports)


@routine
def append_own_reports(world: World, reports: ReportTable) -> None:
    """Append a report of the time and its position for each linked node, in the order of `links.linked`."""
    compact_log(world, reports)
    first = reports.count
    for index in range(world.links.linked_count):
        node, report = np.uint32(world.links.linked[index]), np.uint32(first + index)
        reports.log[report, TIME] = world.time
        reports.log[report, X], reports.log[report, Y] = world.x[node], world.y[node]
        reports.latest[node, node] = report
    reports.count += world.links.linked_count


@routine
def exchange_tables(world: World, reports: ReportTable) -> None:
    """Give each node the newest of its own and its neighbours' reports of every node."""
    spread(world, reports.latest, reports.scratch, 0, 0)


@routine
def get_own_report(reports: ReportTable, node: int) -> Array:
    """Return a writable view of the report that the linked `node` sends in this step."""
    return reports.log[reports.latest[node, node]]


@routine
def compact_log(world: World, reports: ReportTable) -> None:
    """If the log is past its threshold, remove unreferenced reports. Afterwards each node can append one report."""
    if reports.count <= reports.compaction_threshold:
        return
    latest, new_index, live_count = reports.latest, reports.new_index, 1
    for report in range(reports.count):
        new_index[report] = 0
    for node in range(world.nodes):
        for other in range(world.nodes):
            new_index[np.uint32(latest[node, other])] = 1
    new_index[NEVER] = NEVER
    for report in range(1, reports.count):  # Without a branch, which could not be predicted.
        is_live, new_index[report], reports.old_index[np.uint32(live_count)] = new_index[report], live_count, report
        live_count += is_live
    for report in range(1, live_count):
        old_index = np.uint32(reports.old_index[report])
        for column in range(reports.log.shape[1]):
            reports.log[report, column] = reports.log[old_index, column]
    for node in range(world.nodes):
        for other in range(world.nodes):
            latest[node, other] = new_index[np.uint32(latest[node, other])]
    reports.count = live_count
    reports.compaction_threshold = min(
        2 * live_count + world.nodes * _MIN_COMPACTION_INTERVAL, len(new_index) - world.nodes
    )
