"""What happened in one run, and its metrics."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from mobinet_env.compiled.arrays import Array
from mobinet_env.constants import Fate
from mobinet_env.engine.state import World
from mobinet_env.errors import InputError
from mobinet_env.metrics import DROP_METRICS, Metrics, compute_mean
from mobinet_env.records import PACKET
from mobinet_env.scenario import Scenario

if TYPE_CHECKING:
    from pandas import DataFrame

# Without a link rate, times are whole steps.
_SLOTTED_PACKET = np.dtype([(name, "i8" if name in ("created", "delivered") else kind) for name, kind in PACKET.descr])


class RadioMetrics(NamedTuple):
    """None where there are no batteries, or no misbehaving nodes."""

    energy: float | None = None
    network_lifetime: int | None = None  # Steps to the first death; all of them if no node died.
    dead_nodes: int | None = None
    bad_relay_share: float | None = None


@dataclass(frozen=True)
class Result:
    """What happened in one run. Times in its arrays are seconds from step 0, and nodes are indices."""

    packets: Array  # `records.PACKET` in order of id. `created` and `delivered` are integers without a link rate.
    events: Array | None  # `records.EVENT` in order of time, if the log was kept.
    steps: int
    cpu_seconds: float
    peak_buffer: int | None  # None for the Oracle, which has no queues and no beacons.
    contacts: int  # Links that came up. Not counted in a run that has no control traffic.
    control_bytes: float | None
    completed: int  # Transmissions that arrived.
    aborted: int  # Transmissions that started and did not arrive.
    radio: RadioMetrics
    node_ids: tuple[str, ...]
    origin: int  # The trace's time at step 0.

    @property
    def nodes(self) -> int:
        return len(self.node_ids)

    @property
    def delays(self) -> Array:
        """Of the delivered packets, in seconds."""
        delivered = self.packets[self.packets["delivered"] >= 0]
        return delivered["delivered"] - delivered["created"]

    def metrics(self) -> Metrics:
        """Return the run's metrics, None where undefined. docs/model.md and docs/radio.md define them."""
        packets, control_bytes, delays = self.packets, self.control_bytes, self.delays
        is_delivered = packets["fate"] == Fate.DELIVERED
        fate_counts = np.bincount(packets["fate"], minlength=len(Fate)).tolist()
        delivered, in_flight = fate_counts[Fate.DELIVERED], fate_counts[Fate.IN_FLIGHT]
        steps, energy = max(1, self.steps), self.radio.energy
        end_times = np.where(is_delivered, packets["delivered"], np.minimum(packets["deadline"], self.steps))
        median, p95 = np.percentile(delays, [50, 95]).tolist() if delivered else (None, None)
        return {
            "created": len(packets),
            "delivered": delivered,
            "dropped": len(packets) - delivered - in_flight,
            "in_flight": in_flight,
            "delivery_rate": compute_mean(is_delivered),
            "delay": compute_mean(delays),
            "delay_all": compute_mean(end_times - packets["created"]),
            "delay_median": median,
            "delay_p95": p95,
            "forwards": compute_mean(packets["forwards"][is_delivered]),
            "transmissions": compute_mean(packets["transmissions"]),
            "aborted": self.aborted,
            "overhead_ratio": (self.completed - delivered) / delivered if delivered else None,
            "peak_buffer": self.peak_buffer,
            "control_bytes_per_contact": control_bytes and (control_bytes / self.contacts if self.contacts else None),
            "control_bytes_per_second": control_bytes and control_bytes / steps / self.nodes,
            "throughput": delivered / steps,
            **{name: fate_counts[fate] for name, fate in DROP_METRICS.items()},
            **self.radio._asdict(),
            "energy_per_delivery": energy / delivered if energy is not None and delivered else None,
            "cpu_seconds": self.cpu_seconds,
        }

    def get_packet_table(self) -> DataFrame:
        """Return a row for each packet, with the columns of `--packets`, and the trace's times and node ids."""
        from mobinet_env.tables import create_packet_table  # It imports pandas.

        return create_packet_table(self.packets, self.node_ids, self.origin)

    def get_event_table(self) -> DataFrame:
        """Return a row for each event, with the columns of `--events`, and the trace's times and node ids."""
        from mobinet_env.tables import create_event_table

        if self.events is None:
            raise InputError("the run kept no event log; pass events=True to simulate or Simulation")
        return create_event_table(self.events, self.node_ids, self.origin)


def create_result(
    scenario: Scenario,
    world: World,
    finished_packets: Sequence[Array],
    *,
    events: Array | None,
    control_bytes: float,
    cpu_seconds: float,
) -> Result:
    """Return the result of the run so far."""
    records, floods = world.packets.records, world.settings.floods
    live_packets = records[records["copies"] > 0]
    # The engine records each dropped copy's cause as the fate, in case that copy proves to be the last.
    copies = world.copies.records[world.copies.order[: world.copies.allocated]]
    is_buffered = np.isin(live_packets["id"], copies["id"][copies["tokens"] > 0])
    live_packets["fate"][is_buffered & (live_packets["delivered"] < 0)] = Fate.IN_FLIGHT
    packets = np.concatenate([*finished_packets, live_packets])
    return Result(
        packets=packets[np.argsort(packets["id"])].astype(PACKET if scenario.is_timed else _SLOTTED_PACKET),
        events=events,
        steps=world.time,
        cpu_seconds=cpu_seconds,
        peak_buffer=None if floods else world.buffers.peak_queue,
        contacts=world.counters.contacts,
        control_bytes=None if floods else control_bytes,
        completed=world.counters.completed,
        aborted=world.counters.aborted,
        radio=_compute_radio_metrics(world),
        node_ids=scenario.node_ids,
        origin=scenario.origin,
    )


def _compute_radio_metrics(world: World) -> RadioMetrics:
    energy, misbehaviour = world.energy, world.misbehaviour
    is_defined = misbehaviour.relays and misbehaviour.conduct.any()
    bad_relay_share = misbehaviour.bad_relays / misbehaviour.relays if is_defined else None
    if not energy.battery:
        return RadioMetrics(bad_relay_share=bad_relay_share)
    return RadioMetrics(float(energy.spent.sum()), energy.first_death or world.time, energy.deaths, bad_relay_share)
