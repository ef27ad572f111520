"""Control messages that take one step for each hop."""

from typing import Annotated

import numpy as np
from numba import from_dtype

from mobinet_env.compiled.arrays import Array, IntTable
from mobinet_env.kernels import Struct, World, routine

HEADER_BYTES, NUMBER_BYTES = 12, 4  # The size of a message header, and of each number in the payload.
OUTBOX_CAPACITY = 64  # Messages that a node can send in a step. Further messages are dropped.
BROADCAST = -1
MESSAGE = np.dtype(
    [
        ("time", np.int64),  # The step in which the origin issued the message.
        ("receiver", np.int32),  # A neighbour, or BROADCAST.
        ("kind", np.int32),  # Defined by the protocol.
        ("origin", np.int32),
        ("target", np.int32),
    ]
)


class Outbox(Struct):
    """A double buffer, indexed by the parity of the step: a message enqueued in one step is sent in the next."""

    messages: Annotated[Array, from_dtype(MESSAGE)[:, :, ::1]]  # [parity, node, message]
    counts: IntTable  # [parity, node]


def create_outbox(world: World) -> Outbox:
    """Return an empty outbox for every node."""
    return Outbox(
        messages=np.zeros((2, world.nodes, OUTBOX_CAPACITY), MESSAGE), counts=np.zeros((2, world.nodes), np.int32)
    )


@routine
def enqueue_message(
    world: World, outbox: Outbox, node: int, receiver: int, kind: int, origin: int, target: int, time: int
) -> None:
    """Enqueue a `MESSAGE` at `node` for the next step, unless its outbox is full."""
    parity = (world.time + 1) & 1
    if outbox.counts[parity, node] < OUTBOX_CAPACITY:
        message = outbox.messages[parity, node, outbox.counts[parity, node]]
        message.receiver, message.kind, message.time = receiver, kind, time
        message.origin, message.target = origin, target
        outbox.counts[parity, node] += 1


@routine
def dequeue_messages(world: World, outbox: Outbox, node: int) -> Array:
    """Remove and return the messages that `node` sends in this step. Call it for every node in every step."""
    parity = world.time & 1
    count, outbox.counts[parity, node] = outbox.counts[parity, node], 0
    return outbox.messages[parity, node, :count]
