"""The record types of the engine. Times are seconds from step 0, and sizes are bytes."""

from typing import Annotated

import numpy as np
from numba import from_dtype

from mobinet_env.compiled.arrays import Array
from mobinet_env.constants import VISITED_LENGTH

# A packet that is yet to be created.
MESSAGE = np.dtype([("time", "f8"), ("size", "i8"), ("source", "i4"), ("destination", "i4")], align=True)

PACKET = np.dtype(
    [
        ("id", "i8"),
        ("created", "f8"),  # s
        ("delivered", "f8"),  # s: the first arrival, or -1.
        ("source", "i4"),
        ("destination", "i4"),
        ("forwards", "i4"),  # Hops of the delivered copy.
        ("transmissions", "i4"),  # Attempts that started, of all copies.
        ("copies", "i4"),  # Copies that have not been released. The slot is free when this is 0.
        ("fate", "i4"),  # A `Fate`.
        ("size", "i8"),  # bytes
        ("deadline", "f8"),  # s; infinite without `ttl_seconds`.
    ],
    align=True,
)

COPY = np.dtype(
    [
        ("id", "i8"),  # Of the packet.
        ("holder", "i4"),
        ("destination", "i4"),
        ("tokens", "i4"),  # The copy budget. 0 means that the copy is in no buffer.
        ("packet", "i4"),  # The slot in `Packets.records`.
        ("hops", "i4"),
        ("failures", "i4"),  # Consecutive attempts that were lost.
        ("arrived", "i8"),  # The first step at this holder.
        ("received", "f8"),  # s: when it entered this buffer.
        ("deadline", "f8"),  # s
        ("size", "i8"),  # bytes
        ("serial", "i8"),  # Orders the copies of one packet by allocation.
        ("offered", "i8"),  # Tokens that the last decision assigned, less those that have left since.
        ("retained", "i4"),  # Tokens that the last decision assigned to the holder.
        ("next", "i4"),  # The holder's buffer is a doubly linked list of copy indices.
        ("previous", "i4"),
        ("visited", "i4", VISITED_LENGTH),
        ("is_sending", "?"),
        ("is_listed_as_removed", "?"),
        ("is_released", "?"),
    ],
    align=True,
)

# One copy on its way to one neighbour.
SEND = np.dtype(
    [
        ("id", "i8"),  # Of the packet.
        ("waited", "i8"),  # Steps that the copy had spent in the sender's buffer, before the current one.
        ("size", "i8"),  # bytes
        ("deadline", "f8"),  # s
        ("priority", "f8"),  # The highest starts first.
        ("energy", "f8"),  # That its attempts cost both nodes; 0 without batteries.
        ("sent_bytes", "i8"),  # Of the last attempt: less than `size` if the contact ended first.
        ("copy", "i4"),  # The sender's copy.
        ("sender", "i4"),
        ("receiver", "i4"),
        ("destination", "i4"),
        ("hops", "i4"),  # Before this one.
        ("tokens", "i4"),
        ("result", "i4"),  # The receiver's copy; the sender's if it was kept unacknowledged; else -1.
        ("fate", "i4"),  # A `Fate`: delivery, or the cause if the transmitted copy was dropped.
        ("attempts", "i4"),
        ("acknowledged", "i4"),
        ("link", "i4"),  # Index in `Links.neighbour`. Only under a link rate.
        ("is_refused", "?"),  # Set by `rank_sends`: the receiver makes room, then refuses it. Only under a link rate.
        ("is_duplicate", "?"),  # The receiver had the packet at the decision. Only under a link rate.
    ],
    align=True,
)

# A copy that an overfull buffer may drop. The lowest priority is dropped first.
EVICTION = np.dtype([("priority", "f8"), ("copy", "i8")], align=True)

# Nodes a < b are linked during [up, down).
CONTACT = np.dtype(
    [
        ("up", "f8"),  # s
        ("down", "f8"),  # s; infinite while it is not known yet.
        ("rate", "f8"),  # bytes/s; 0 without a link rate.
        ("a", "i4"),
        ("b", "i4"),
        ("radio", "i4"),  # Index in `NodeTable.radio_names`.
    ],
    align=True,
)

EVENT = np.dtype(
    [
        ("time", "f8"),  # s
        ("received", "f8"),  # s: when the copy entered the buffer of `node`.
        ("packet", "i8"),  # Its id.
        ("size", "i8"),  # bytes
        ("node", "i4"),
        ("peer", "i4"),  # -1 if there is none.
        ("hops", "i4"),  # Of the copy, after the event.
        ("event", "i1"),  # An `Event`.
        ("cause", "i1"),  # Index in `CAUSE_NAMES`.
        ("kept", "?"),  # After `SENT`: the sender still has its copy.
    ],
    align=True,
)

MessageArray = Annotated[Array, from_dtype(MESSAGE)[::1]]
PacketArray = Annotated[Array, from_dtype(PACKET)[::1]]
CopyArray = Annotated[Array, from_dtype(COPY)[::1]]
SendArray = Annotated[Array, from_dtype(SEND)[::1]]
EvictionArray = Annotated[Array, from_dtype(EVICTION)[::1]]
ContactArray = Annotated[Array, from_dtype(CONTACT)[::1]]
EventArray = Annotated[Array, from_dtype(EVENT)[::1]]
