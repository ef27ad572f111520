"""Scenarios: the movement, radios and traffic of a run, without its seed or policy."""

import dataclasses
import functools
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
from pydantic import Field, InstanceOf

from mobinet_env.compiled.arrays import Array
from mobinet_env.constants import UNLIMITED_BYTES
from mobinet_env.errors import InputError
from mobinet_env.mobility import Mobility
from mobinet_env.options import NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt
from mobinet_env.scenario.conditions import Conditions
from mobinet_env.scenario.groups import (
    MAX_NODES,
    Membership,
    NodeGroup,
    NodeTable,
    assign_nodes,
    build_node_table,
)
from mobinet_env.scenario.messages import Message
from mobinet_env.scenario.movement import Bounds, MovementPart, split_movement
from mobinet_env.traces import Trace

UNLIMITED_STEPS = 2**40  # For a network that an environment keeps running.
StepCount = Annotated[int, Field(ge=1, le=UNLIMITED_STEPS)]
TRAINING_LIMITS = {"ttl": 300, "buffer": 200}  # The paper's; the defaults below are its limits for tests.


@dataclass(frozen=True)
class Scenario(Conditions):
    """Build one with `make_scenario`. The defaults are those of the paper's Table III."""

    name: str
    movement: InstanceOf[Mobility] | InstanceOf[Trace]
    nodes: Annotated[int, Field(ge=2, le=MAX_NODES)] = 100  # Requested; see `node_count`.
    range_m: PositiveFloat = 50.0
    steps: StepCount = 50_000  # Seconds.
    cooldown: NonNegativeInt = 20_000  # The last steps, in which no traffic is generated.
    ttl: PositiveInt = 3000  # Forwards that a packet may make.
    buffer: PositiveInt = 2000  # Copies that a node can hold.
    flows_per_node: Annotated[float, Field(ge=0, le=100)] = 0.2  # On average, at any time.
    flow_duration: Annotated[float, Field(ge=1, le=1e9)] = 5000.0  # Mean, s.
    packet_rate: Annotated[float, Field(ge=0, le=100)] = 0.01  # Of one flow, a second.
    messages: tuple[InstanceOf[Message], ...] | None = None  # In place of the flows.
    position_noise: NonNegativeFloat = 0.0  # Standard deviation of each coordinate that a node measures, m.
    delivery_news: bool = True  # Whether news of a delivery spreads and removes the other copies.
    groups: tuple[InstanceOf[NodeGroup], ...] = ()
    notes: tuple[str, ...] = dataclasses.field(default=(), compare=False)  # On the file that it was translated from.

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.cooldown >= self.steps:
            raise InputError(f"cooldown={self.cooldown} must be less than steps={self.steps}")
        if self.trace and self.steps > self.trace.steps:
            raise InputError(f"steps={self.steps} exceeds the length of {self.name}, {self.trace.steps}")
        if (self.trace or self.groups) and self.nodes != self.node_count:
            raise InputError(f"nodes={self.nodes} differs from the {self.node_count} nodes of {self.name}")
        if self.node_count < 2:
            raise InputError(f"nodes={self.nodes} leaves {self.name} with fewer than 2 nodes")
        if not self.has_positions:
            self._check_contact_trace()
        self._check_misbehaviour()
        self._check_links()

    def _check_contact_trace(self) -> None:
        for name, exponent in (("link_loss", "loss_exponent"), ("battery", "energy_exponent")):
            if getattr(self, name) and getattr(self, exponent):
                raise InputError(f"{self.name} lists only contacts, with no distances, so {name} needs {exponent}=0")
        if self.position_noise:
            raise InputError(f"{self.name} lists only contacts, with no positions, so it takes no position_noise")
        for group in self.groups:
            if group.range_m or any(radio.range_m for radio in group.radios):
                raise InputError(f"{self.name} lists its contacts, so group {group.name!r} takes no range_m")

    def _check_misbehaviour(self) -> None:
        selections = (self.selfish, self.malicious)
        selfish, malicious = (set(selection) if isinstance(selection, tuple) else set() for selection in selections)
        for node_id in selfish & malicious:
            raise InputError(f"node {node_id!r} cannot be both selfish and malicious")
        for node_id in (selfish or malicious) and (selfish | malicious) - set(self.node_ids):
            raise InputError(f"there is no node {node_id!r} to be selfish or malicious")
        fraction = sum(selection for selection in selections if not isinstance(selection, tuple))
        if fraction + len(selfish | malicious) / self.node_count > 1 + 1e-9:
            raise InputError("selfish and malicious together select more than all the nodes")

    def _check_links(self) -> None:
        table = self.node_table
        if self.make_room == "start" and not self.is_timed:
            raise InputError('make_room="start" needs a link_rate')
        if table.ttl_seconds.min() < (self.deadline_resolution or 0):
            raise InputError(f"deadline_resolution={self.deadline_resolution} exceeds ttl_seconds")
        if not self.is_timed and table.buffer_bytes.min() == UNLIMITED_BYTES:
            return
        sizes = [message.bytes for message in self.messages] if self.messages is not None else [None]
        if None in sizes and not self.message_bytes:
            setting = "link_rate" if self.is_timed else "buffer_bytes"
            raise InputError(f"{setting} needs packet sizes: set message_bytes, or give each message its bytes")
        default_size = self.message_bytes[1] if self.message_bytes else 0
        largest = max((default_size if size is None else size for size in sizes), default=0)
        if largest > (capacity := int(table.buffer_bytes.max())):
            raise InputError(f"a message of {largest} bytes is larger than every buffer: buffer_bytes is {capacity}")

    @property
    def trace(self) -> Trace | None:
        return self.movement if isinstance(self.movement, Trace) else None

    @property
    def node_count(self) -> int:
        """`nodes`, less those that a mobility model leaves over when it splits them into equal groups."""
        return len(self.node_ids)

    @property
    def node_ids(self) -> tuple[str, ...]:
        return self.membership.node_ids

    @functools.cached_property
    def membership(self) -> Membership:
        if self.groups or isinstance(self.movement, Trace):
            return assign_nodes(self.groups, self.movement)
        return Membership(tuple(map(str, range(self.movement.node_count(self.nodes)))), ())

    @functools.cached_property
    def node_table(self) -> NodeTable:
        names = ("buffer", "buffer_bytes", "ttl_seconds", "range_m", "link_rate")
        defaults = NodeGroup("default", **{name: getattr(self, name) for name in names})
        return build_node_table(defaults, self.groups, self.membership)

    @functools.cached_property
    def movement_parts(self) -> list[MovementPart]:
        return split_movement(self.movement, self.groups, self.membership, self.nodes)

    @property
    def mobility_models(self) -> list[Mobility]:
        return [part.source for part in self.movement_parts if isinstance(part.source, Mobility)]

    @property
    def origin(self) -> int:
        """The time of step 0, as users count it."""
        return self.trace.origin if self.trace else 0

    @property
    def has_positions(self) -> bool:
        return self.trace is None or self.trace.has_positions

    @property
    def is_timed(self) -> bool:
        """Whether links have a rate, so that transfers take time."""
        return bool(self.node_table.rates.any())

    @property
    def is_ideal(self) -> bool:
        return super().is_ideal and not self.groups

    def get_bounds(self) -> Bounds:
        """Return (x_min, y_min, x_max, y_max) of the area in which the nodes move, in metres."""
        x_min, y_min, x_max, y_max = zip(*(part.get_bounds() for part in self.movement_parts), strict=True)
        return min(x_min), min(y_min), max(x_max), max(y_max)

    def is_present(self, steps: Array, nodes: Array) -> Array:
        """Return whether `nodes[i]` takes part in `steps[i]`. Only the nodes of a trace can be absent."""
        is_present = np.ones(len(nodes), bool)
        if self.trace:
            in_trace = nodes < len(self.trace.node_ids)
            is_present[in_trace] = self.trace.present(steps[in_trace], nodes[in_trace])
        return is_present

    def settings(self) -> dict[str, Any]:
        """Return everything that a result depends on, as plain values."""
        values = {field.name: getattr(self, field.name) for field in dataclasses.fields(self) if field.compare}
        values["groups"] = [group.get_settings() for group in self.groups]
        values["messages"] = self.messages and [
            [message.time, message.source, message.destination, *[message.bytes] * (message.bytes is not None)]
            for message in self.messages
        ]
        if isinstance(self.movement, Trace):
            return values | {"movement": {"trace": self.movement.digest}}
        return values | {"movement": self.movement.get_settings()}
