"""The state of radios, batteries and misbehaving nodes. Scalar settings are those of `Conditions`, with 0 for None."""

from typing import Annotated

import numpy as np
from numba import from_dtype

from mobinet_env.compiled.arrays import Array, Bools, Floats, FloatTable, Ints, Words, enlarge_array
from mobinet_env.compiled.struct import Struct
from mobinet_env.engine.priority_queue import PriorityQueues
from mobinet_env.records import SEND, SendArray

HONEST, SELFISH, MALICIOUS = range(3)
SENDING, RECEIVING, BEACONS, CONTROL = range(4)  # The uses of energy.

# What one node's radio is doing.
RADIO_STATE = np.dtype(
    [
        ("end_time", "f8"),  # s: when its transfer would be complete.
        ("abort_time", "f8"),  # s: when the contact ends or the packet expires.
        ("rate", "f8"),  # bytes/s
        ("idle_time", "f8"),  # s: when its control traffic is over.
        ("sent_time", "f8"),  # s: when its last transfer as a sender ended.
        ("airtime", "f8"),  # s: of this step's control traffic.
        ("linked_step", "i8"),  # The last step with a neighbour.
        ("counted_step", "i8"),  # The step that `attempt_count` refers to.
        ("eviction_step", "i8"),  # The last step in which it made room for a transfer, or -1.
        ("eviction_peer", "i8"),  # The sender of that transfer.
        ("attempt_count", "i8"),
        ("peer", "i4"),  # The other end of its transfer, or -1.
        ("radio", "i4"),
        ("is_sender", "?"),
    ],
    align=True,
)


class LinkLayer(Struct):
    send_limit: int
    link_loss: float
    loss_exponent: float
    retries: int
    keep_failed: bool
    keep_delivered: bool
    free_control: bool
    transfer_resolution: float  # s; 0 for none.
    has_random_order: bool  # `send_order` is "random".
    favours_last_sender: bool  # `arbitration` is "last-sender".
    makes_room_at_start: bool  # `make_room` is "start".
    ranges: FloatTable  # [node, radio] m; 0 if the node lacks the radio.
    streams: Words  # [node]
    queues: PriorityQueues  # Of intended sends: one for each sender, or under a link rate for each link.


class Transfers(Struct):
    """Transfers that take time. Without a link rate, it is empty."""

    radios: Annotated[Array, from_dtype(RADIO_STATE)[::1]]  # [node]
    current: SendArray  # [sender]
    results: SendArray  # The first `result_count` ended in this step.
    first_contact: Ints  # [link from the lesser node] an active contact of the pair.
    is_offered: Bools  # [link] its first send is in `offers`.
    offers: PriorityQueues  # The first send of each link that may be able to start.
    timers: PriorityQueues  # The events that remain in this step.
    now: float = 0.0  # s
    active_count: int = 0
    result_count: int = 0
    is_running: bool = False  # The step's events are being processed.

    def __init__(self, node_count: int) -> None:
        radios = np.zeros(node_count, RADIO_STATE)
        radios["peer"] = radios["sent_time"] = radios["eviction_step"] = -1
        Struct.__init__(
            self,
            radios=radios,
            current=np.zeros(node_count, SEND),
            results=np.zeros(node_count, SEND),
            first_contact=np.zeros(0, np.int32),
            is_offered=np.zeros(0, bool),
            offers=PriorityQueues(),
            timers=PriorityQueues(),
        )

    def reserve(self, send_count: int, link_count: int) -> None:
        for name, length in (("results", send_count), ("first_contact", link_count), ("is_offered", link_count)):
            if length > len(getattr(self, name)):
                setattr(self, name, enlarge_array(getattr(self, name), length))
        self.offers.reserve(link_count)
        self.timers.reserve(2 * send_count + link_count + 3 * len(self.radios))


class ControlTraffic(Struct):
    """Which node sent which control bytes, for batteries and link time."""

    pending_bytes: Floats  # [node] counted by `send_control` since the last attribution.
    step_bytes: Floats  # [node] attributed in this step.
    beacon_bytes: float = 0.0  # Sent in each step by each node with a neighbour.
    attributed_bytes: float = 0.0  # Of `Counters.control_bytes`.


class Energy(Struct):
    battery: float
    send_energy: float
    energy_exponent: float
    receive_energy: float
    beacon_energy: float
    control_energy: float
    charge: Floats  # [node] energy left.
    spent: FloatTable  # [node, use]
    dead: Bools  # [node]
    deaths: int = 0
    first_death: int = 0  # The first step with a dead node.


class Misbehaviour(Struct):
    is_enabled: bool
    selfish_drop: float
    malicious_drop: float
    watch_error: float
    conduct: Ints  # [node] HONEST, SELFISH or MALICIOUS. No policy may read it.
    watch_key: int  # Seeds the errors of witnesses.
    relays: int = 0  # Packets handed to a node that is not their destination.
    bad_relays: int = 0  # Of those, to a selfish or malicious node.
