"""Node groups, and the table of each node's own settings that they give."""

import dataclasses
import math
from collections import Counter
from dataclasses import dataclass
from typing import Annotated, Any, NamedTuple

import numpy as np
from pydantic import Field, InstanceOf

from mobinet_env.compiled.arrays import Array
from mobinet_env.constants import UNLIMITED_BYTES
from mobinet_env.errors import InputError, make_unknown_name_error
from mobinet_env.mobility import Mobility
from mobinet_env.options import ByteCount, ByteRate, PositiveFloat, PositiveInt, Validated
from mobinet_env.traces import Trace

MAX_NODES = 100_000


@dataclass(frozen=True)
class Radio(Validated):
    """Two nodes link on radios of the same name, at the lesser of their ranges and of their rates.

    Attributes:
        name: The radio's type.
        range_m: In metres. By default the group's.
        link_rate: In bytes a second, such as "250k". By default the group's.
    """

    name: str = "default"
    range_m: PositiveFloat | None = None
    link_rate: ByteRate | None = None


@dataclass(frozen=True)
class NodeGroup(Validated):
    """Nodes with their own movement, buffer and radios. A setting that is None is the scenario's.

    Attributes:
        name: Unique in the scenario.
        nodes: How many. On a trace, a group with no `mobility`, `nodes` or `ids` takes all remaining nodes.
        ids: Their ids. On a trace, without `mobility`, these select the trace's nodes.
        mobility: Their own mobility model. On a trace, it makes them additional nodes.
        buffer: Copies that each can hold.
        buffer_bytes: Bytes that each can hold.
        ttl_seconds: The longest delay of the packets that they create.
        range_m: Of their radios, in metres.
        link_rate: Of their radios, in bytes a second.
        radios: By default one, named "default".
        traffic: If false, generated flows neither start nor end at them.
    """

    name: str
    nodes: Annotated[int, Field(ge=1, le=MAX_NODES)] | None = None
    ids: Annotated[tuple[str, ...], Field(min_length=1)] | None = None
    mobility: InstanceOf[Mobility] | None = None
    buffer: PositiveInt | None = None
    buffer_bytes: ByteCount | None = None
    ttl_seconds: PositiveInt | None = None
    range_m: PositiveFloat | None = None
    link_rate: ByteRate | None = None
    radios: tuple[InstanceOf[Radio], ...] = (Radio(),)
    traffic: bool = True

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.ids and self.nodes not in (None, len(self.ids)):
            raise InputError(f"group {self.name!r} has nodes={self.nodes} and {len(self.ids)} ids")
        _check_unique([radio.name for radio in self.radios], f"radio name of group {self.name!r}")

    def get_settings(self) -> dict[str, Any]:
        """Return the group as plain values."""
        values = {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}
        radios = [dataclasses.asdict(radio) for radio in self.radios]
        return values | {"mobility": self.mobility and self.mobility.get_settings(), "radios": radios}


class Membership(NamedTuple):
    """Which nodes there are. A trace's nodes come first, in its order; the others follow in the order of groups."""

    node_ids: tuple[str, ...]
    members: tuple[Array, ...]  # [group] the indices of its nodes.


class NodeTable(NamedTuple):
    """Each node's own settings. All arrays are indexed by node first."""

    buffer: Array  # int64 copies
    buffer_bytes: Array  # int64; `UNLIMITED_BYTES` for none.
    ttl_seconds: Array  # float64; infinite for none.
    has_traffic: Array  # bool
    radio_names: tuple[str, ...]
    ranges: Array  # [node, radio] m; 0 if the node lacks the radio.
    rates: Array  # [node, radio] bytes/s; 0 without a link rate.


def assign_nodes(groups: tuple[NodeGroup, ...], movement: Mobility | Trace) -> Membership:
    """Return the nodes of a scenario with these groups, and this movement for the groups that have none."""
    _check_unique([group.name for group in groups], "group name")
    trace = movement if isinstance(movement, Trace) else None
    node_ids = list(trace.node_ids) if trace else []
    members = _select_trace_nodes(groups, trace) if trace else {}
    for group in groups:
        model = group.mobility or movement
        if isinstance(model, Mobility):
            requested_count = len(group.ids) if group.ids else group.nodes or 0
            count = model.node_count(requested_count)
            if not count:
                raise InputError(f"group {group.name!r} needs nodes= or ids=")
            if requested_count not in (0, count):
                raise InputError(f"group {group.name!r} has {requested_count} nodes, and its mobility gives {count}")
            if len(node_ids) + count > MAX_NODES:
                raise InputError(f"the groups exceed the limit of {MAX_NODES} nodes")
            members[group.name] = indices = np.arange(len(node_ids), len(node_ids) + count)
            node_ids += group.ids or [f"{group.name}{k}" if trace else str(node) for k, node in enumerate(indices)]
    _check_unique(node_ids, "node id")
    return Membership(tuple(node_ids), tuple(members[group.name] for group in groups))


def build_node_table(defaults: NodeGroup, groups: tuple[NodeGroup, ...], membership: Membership) -> NodeTable:
    """Return each node's settings: its group's, or else those of `defaults`, which also covers ungrouped nodes."""
    assert defaults.buffer is not None
    node_count = len(membership.node_ids)
    is_ungrouped = np.ones(node_count, bool)
    for members in membership.members:
        is_ungrouped[members] = False
    parts = list(zip(groups, membership.members, strict=True))
    parts += [(defaults, np.flatnonzero(is_ungrouped))] * bool(is_ungrouped.any())
    radio_names = tuple(dict.fromkeys(radio.name for group, _ in parts for radio in group.radios))
    (buffer, buffer_bytes), ttl_seconds = np.zeros((2, node_count), np.int64), np.zeros(node_count)
    ranges, rates = np.zeros((2, node_count, len(radio_names)))
    table = NodeTable(buffer, buffer_bytes, ttl_seconds, np.zeros(node_count, bool), radio_names, ranges, rates)
    for group, members in parts:
        buffer[members], table.has_traffic[members] = group.buffer or defaults.buffer, group.traffic
        buffer_bytes[members] = group.buffer_bytes or defaults.buffer_bytes or UNLIMITED_BYTES
        ttl_seconds[members] = group.ttl_seconds or defaults.ttl_seconds or math.inf
        for radio in group.radios:
            ranges[members, radio_names.index(radio.name)] = radio.range_m or group.range_m or defaults.range_m
            rates[members, radio_names.index(radio.name)] = (
                radio.link_rate or group.link_rate or defaults.link_rate or 0
            )
    if rates.any():
        for node, radio_index in np.argwhere((ranges > 0) & (rates == 0))[:1]:
            name, node_id = radio_names[radio_index], membership.node_ids[node]
            raise InputError(f"radio {name!r} of node {node_id!r} has no link_rate, though other radios have one")
    return table


def _select_trace_nodes(groups: tuple[NodeGroup, ...], trace: Trace) -> dict[str, Array]:
    """Listed ids are assigned first, then counts in the trace's order, then the remainder."""
    members, is_free = {}, np.ones(len(trace.node_ids), bool)
    for group in sorted(groups, key=lambda group: (not group.ids, not group.nodes)):
        if group.mobility:
            if not trace.has_positions:
                raise InputError(f"{trace.name} lists only contacts, so group {group.name!r} cannot have a mobility")
            continue
        for node_id in set(group.ids or ()) - set(trace.node_ids):
            raise make_unknown_name_error(f"node of group {group.name!r}", node_id, trace.node_ids[:20])
        free = np.flatnonzero(is_free)
        indices = np.array([trace.index(node_id) for node_id in group.ids]) if group.ids else free[: group.nodes]
        if len(indices) < (group.nodes or 1):
            raise InputError(f"{trace.name} has only {len(free)} nodes left for group {group.name!r}")
        for node in indices[~is_free[indices]]:
            raise InputError(f"node {trace.node_ids[node]!r} is in two groups")
        members[group.name], is_free[indices] = indices, False
    return members


def _check_unique(names: list[str], kind: str) -> None:
    for name, count in Counter(names).most_common(1):
        if count > 1:
            raise InputError(f"the {kind} {name!r} is used {count} times")
