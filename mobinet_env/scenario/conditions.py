"""The settings of a network that is not ideal. docs/links.md and docs/radio.md have the rules."""

import dataclasses
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from mobinet_env.errors import InputError
from mobinet_env.options import ByteCount, ByteRate, NonNegativeFloat, PositiveFloat, PositiveInt, UnitFloat, Validated


def _expand_range(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else (value, value)


def _check_range(bounds: tuple[int, int]) -> tuple[int, int]:
    if bounds[0] > bounds[1]:
        raise InputError("should be a size or [least, greatest]")
    return bounds


DropPolicy = Literal["newest", "oldest", "most-forwarded", "random"]
Exponent = Annotated[float, Field(ge=0, le=100)]
NodeSelection = UnitFloat | tuple[str, ...]  # A fraction of the nodes, drawn by the seed, or a list of their ids.
ByteRange = Annotated[tuple[ByteCount, ByteCount], BeforeValidator(_expand_range), AfterValidator(_check_range)]


@dataclass(frozen=True, kw_only=True)
class Conditions(Validated):
    """The part of a `Scenario` that makes the network less than ideal. By default all of it is off."""

    link_rate: ByteRate | None = None  # bytes/s. With it, a transfer lasts size / rate.
    message_bytes: ByteRange | None = None  # Each packet's size is uniform in this range.
    buffer_bytes: ByteCount | None = None
    send_limit: PositiveInt | None = None  # Transmissions that a node may start in a step, retries included.
    send_order: Literal["oldest", "random"] = "oldest"  # Among sends of equal priority.
    # Which idle node sends next: the one with the highest priority; or, after deliveries, the one that sent last.
    arbitration: Literal["priority", "last-sender"] = "priority"
    drop_policy: DropPolicy = "newest"  # Which copy a full buffer drops.
    make_room: Literal["arrival", "start"] = "arrival"  # When a receiver applies `drop_policy`.
    keep_delivered: bool = False  # A sender keeps its copy after delivering it.
    free_control: bool = False  # Control bytes take no link time.
    # s. A transfer's duration is rounded up to a multiple. It completes if its contact ends at most half of one early.
    transfer_resolution: PositiveFloat | None = None
    ttl_seconds: PositiveInt | None = None  # The longest delay that a packet may have.
    deadline_resolution: PositiveInt | None = None  # s. Deadlines are rounded down to a multiple of it.

    link_loss: UnitFloat = 0.0  # The probability that a transmission over the full range is lost.
    loss_exponent: Exponent = 2.0  # The probability is proportional to (distance / range) to this power.
    retries: Annotated[int, Field(ge=0, le=1000)] = 3  # Further attempts, while no acknowledgement comes.
    keep_failed: bool = True  # After the last retry the sender keeps the packet. Otherwise it drops it.

    battery: PositiveFloat | None = None  # Each node's initial energy, in the unit of the costs below.
    send_energy: PositiveFloat = 1.0  # Of a transmission over the full range.
    energy_exponent: Exponent = 0.0  # Power control: the energy is proportional to (distance / range) to this power.
    receive_energy: NonNegativeFloat = 0.5  # Of a transmission, to its receiver.
    beacon_energy: NonNegativeFloat = 0.001  # Of each step that a node is present.
    control_energy: NonNegativeFloat = 0.01  # Of a kB of control traffic, to its sender.

    selfish: NodeSelection = 0.0  # They drop some of the packets of others, and more as their charge falls.
    selfish_drop: UnitFloat = 0.5  # The probability, on a full battery.
    malicious: NodeSelection = 0.0  # They drop the packets of others.
    malicious_drop: UnitFloat = 1.0
    watch_error: Annotated[float, Field(ge=0, le=0.5)] = 0.0  # The probability that a witness misjudges a relay.

    @property
    def is_ideal(self) -> bool:
        """Whether all of these settings have their defaults."""
        return all(getattr(self, field.name) == field.default for field in dataclasses.fields(Conditions))
