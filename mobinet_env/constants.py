"""Enumerations that the engine, the views and the reports share. Kernels store their integer values."""

from enum import IntEnum


class Fate(IntEnum):
    """The status of a packet. The values after `DELIVERED` are drop causes."""

    IN_FLIGHT = 0
    DELIVERED = 1
    TTL = 2  # The hop count reached `ttl`.
    BUFFER = 3
    POLICY = 4
    EXPIRED = 5  # The packet's age reached `ttl_seconds`.
    LINK = 6  # Every retry was lost.
    BATTERY = 7  # The holder's battery is empty.
    SELFISH = 8
    MALICIOUS = 9


(
    IN_FLIGHT,
    DELIVERED,
    DROPPED_TTL,
    DROPPED_BUFFER,
    DROPPED_POLICY,
    DROPPED_EXPIRED,
    DROPPED_LINK,
    DROPPED_BATTERY,
    DROPPED_SELFISH,
    DROPPED_MALICIOUS,
) = map(int, Fate)


class Event(IntEnum):
    """The kinds of row in the event log."""

    CREATED = 0
    STARTED = 1
    SENT = 2
    ABORTED = 3
    DROPPED = 4
    DELIVERED = 5


EVENT_CREATED, EVENT_STARTED, EVENT_SENT, EVENT_ABORTED, EVENT_DROPPED, EVENT_DELIVERED = map(int, Event)

# An event's cause is 0 for none, a `Fate`, or one of these. A copy that is dropped with the cause `DELIVERED` was
# removed by news of its packet's delivery.
CAUSE_LINK_DOWN, CAUSE_LOSS, CAUSE_DUPLICATE = range(len(Fate), len(Fate) + 3)
FATE_NAMES = tuple(fate.name.lower() for fate in Fate)
CAUSE_NAMES = ("", *FATE_NAMES[1:], "link_down", "loss", "duplicate")

VISITED_LENGTH = 5  # Holders that a copy records, the current one first.
NO_INDEX = -1
UNLIMITED_BYTES = 2**62
