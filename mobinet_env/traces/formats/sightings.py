"""Periodic scans, as in SocioPatterns and Bluetooth logs: a row of time, node and peer covers the period up to it."""

import dataclasses
import re
from collections.abc import Iterable

import numpy as np

from mobinet_env.errors import InputError
from mobinet_env.traces import plausibility
from mobinet_env.traces.contacts import Contacts, Intervals, build_contacts, merge_intervals, sort_by_pair
from mobinet_env.traces.fixes import NodeIndexer, concatenate_contacts
from mobinet_env.traces.options import TraceOptions
from mobinet_env.traces.parsing.cells import CellFormat, Rows
from mobinet_env.traces.parsing.names import normalise_name, quote_names
from mobinet_env.traces.parsing.table import Table
from mobinet_env.traces.parsing.times import parse_times

_SCAN_COLUMN = re.compile("rssi|signal|power|dist|class|role|group|date|day|^[cs][ij]$|^$")

_END_OR_STATE = re.compile(r"(?i)\d[-+\d.,:/TZ ]*|up|down|on|off|true|false|start|end|(dis)?connect(ed)?")


def assemble_trace(
    name: str,
    table: Table,
    columns: dict[str, int],
    batches: Iterable[Rows],
    cell_format: CellFormat,
    options: TraceOptions,
) -> Contacts:
    """Build contacts from the rows. Negative ids mark empty scans and unknown devices, and are not nodes."""
    unknown = [
        cell
        for index, cell in enumerate(table.header)
        if index not in columns.values() and not _SCAN_COLUMN.search(normalise_name(cell))
        if any(map(_END_OR_STATE.fullmatch, table.get_sample(index)))
    ]
    if unknown and not (options.format or options.period):
        advice = "give down= or duration= if one ends a contact, or format=sightings if each row is a periodic scan"
        raise InputError(f"{name}: the meaning of the columns {quote_names(unknown)} is unclear; {advice}")
    nodes = NodeIndexer()
    a, b, times = concatenate_contacts(name, (_parse_sightings(rows, nodes) for rows in batches))
    plausibility.check_times(name, times, cell_format, options)
    if plausibility.is_unit_assumed(cell_format):
        plausibility.check_contact_milliseconds(name, times)
    a, b = np.minimum(a, b), np.maximum(a, b)
    is_node = np.array([not re.fullmatch(r"[-\N{MINUS SIGN}]\d+", node_id) for node_id in nodes.indices])
    is_kept = is_node[a] & is_node[b]
    period = options.period or _infer_period(name, a[is_kept], b[is_kept], times[is_kept], times)
    notes = cell_format.notes
    notes[f"each row covers the {period:g} s that end at its time; period= sets that length"] = not options.period
    notes["{} rows with a negative id are left out"] = int(np.count_nonzero(~is_kept))
    listed = Intervals(a, b, np.round(times - period, 6), np.round(times, 6)).take(is_kept & (a != b))
    notes["{} rows that link a node to itself are left out"] = int(np.count_nonzero(is_kept & (a == b)))
    indices = np.cumsum(is_node, dtype=np.int32) - 1
    listed = merge_intervals(listed._replace(a=indices[listed.a], b=indices[listed.b]))
    node_ids = [node_id for node_id, index in nodes.indices.items() if is_node[index]]
    trace = build_contacts(name, node_ids, listed, options, notes=cell_format.list_notes())
    return dataclasses.replace(trace, time_base=cell_format.get_time_base())


def _parse_sightings(rows: Rows, nodes: NodeIndexer) -> tuple[np.ndarray, ...]:
    return *(nodes.get_indices(rows.parse_node_ids(end)) for end in ("node", "peer")), parse_times(rows, "time")


def _infer_period(name: str, a: np.ndarray, b: np.ndarray, times: np.ndarray, scan_times: np.ndarray) -> float:
    """Return the usual step between scans, if a pair's consecutive sightings confirm it."""
    order = sort_by_pair(a, b, times)
    is_same_pair = (np.diff(a[order]) == 0) & (np.diff(b[order]) == 0)
    pair_steps = np.diff(times[order])[is_same_pair]
    pair_step, repeat_count = _find_mode(pair_steps)
    scan_steps = np.diff(np.unique(scan_times))
    step = _find_mode(scan_steps)[0]
    is_grid = step > 1 and repeat_count < 3 and not (scan_steps % step).any()
    is_confirmed = 2 * np.count_nonzero(pair_steps.round(3) == step) >= repeat_count > 0
    if not step or not (is_confirmed or is_grid):
        hint = f"; a pair's rows are most often {pair_step:g} s apart" * bool(pair_step)
        raise InputError(f"{name}: the time between scans is unclear; give period=SECONDS{hint}")
    return step


def _find_mode(steps: np.ndarray) -> tuple[float, int]:
    """Return the most frequent positive step and its count, or zeros."""
    values, counts = np.unique(steps[steps > 1e-3].round(3), return_counts=True)
    return (float(values[counts.argmax()]), int(counts.max())) if len(values) else (0.0, 0)
