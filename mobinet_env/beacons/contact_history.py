"""Contact history: decaying counts of each node's contacts, its contacts' contacts, and the ages of its information.

Two neighbours exchange tables when their link comes up and then every `EXCHANGE_INTERVAL`, and each then broadcasts
its updated table. A table changes at no other time, so a node's neighbours always have its current one.
"""

import math

import numpy as np

from mobinet_env.beacons.encounters import create_encounter_table
from mobinet_env.compiled.arrays import FloatTable, Longs, SingleCube, SingleTable, allocate_aligned, pad_length
from mobinet_env.compiled.kernel import kernel, routine
from mobinet_env.compiled.struct import Struct
from mobinet_env.engine.signal import send_control
from mobinet_env.engine.state import World
from mobinet_env.memory import require_memory

# The planes of a node's table, each with an entry per destination. SHORT and LONG are the two decay times.
(
    DIRECT_SHORT,  # Exchanges with the destination.
    DIRECT_LONG,
    TWO_HOP_SHORT,  # Over the node's exchanges, the sum of the peer's saturated DIRECT count.
    TWO_HOP_LONG,
    THREE_HOP,  # Likewise, of the peer's TWO_HOP_LONG as a fraction of its activity.
    ROUTE_AGE,  # Seconds since a chain of contacts left the destination, plus HOP_PENALTY for each relay in it.
    HEARD_AGE,  # The same with no penalty.
) = range(7)
PLANE_COUNT = 7
SHORT, LONG = range(2)
DECAY_SECONDS = (1800.0, 172_800.0)
EXCHANGE_INTERVAL = 60  # s
HOP_PENALTY = 1800.0  # s
MAX_AGE = 1e6  # s
_MIN_COUNT = 1e-12  # Keeps decayed counts from becoming subnormal, which is slow.
_ENTRY_BYTES = 1  # Entries are sent on a logarithmic scale.
_MESSAGE_PLANE_COUNT = PLANE_COUNT - TWO_HOP_SHORT  # The planes that a peer's first message updates.


class ContactHistory(Struct):
    """Every node's table, as of its last exchange."""

    tables: SingleCube  # [node, plane, destination]
    messages: SingleCube  # [node, plane, destination] scratch: the node's input to each of its peers' planes.
    activity: SingleTable  # [node, (SHORT, LONG)] exchanges, each weighted by 1 / (1 + DIRECT count of its peer).
    update_step: Longs  # [node] the step of its last exchange.
    exchange_step: FloatTable  # [node, peer]
    link_step: FloatTable  # [node, peer] the last step in which they were linked.
    step_seconds: int = 1  # Training runs on traces whose time is compressed by this factor.


def create_contact_history(world: World) -> ContactHistory:
    """Return tables with no contacts."""
    exchange_step, link_step = create_encounter_table(world), create_encounter_table(world)
    shape = (world.nodes, PLANE_COUNT, pad_length(world.nodes, np.float32))
    require_memory(8 * math.prod(shape), f"the contact history of {world.nodes} nodes")
    tables = allocate_aligned(shape, np.float32)
    tables[:, ROUTE_AGE:] = MAX_AGE
    return ContactHistory(
        tables=tables,
        messages=allocate_aligned(shape, np.float32),
        activity=np.zeros((world.nodes, 2), np.float32),
        update_step=np.full(world.nodes, -1),
        exchange_step=exchange_step,
        link_step=link_step,
    )


@kernel
def update_contact_history(world: World, history: ContactHistory) -> None:
    """Step hook. All messages are written before any is received, so that no entry crosses two links in a step."""
    links = world.links
    for link in range(links.start[world.nodes]):
        node, peer = links.owner[link], links.neighbour[link]
        elapsed = (world.time - history.exchange_step[node, peer]) * history.step_seconds
        if elapsed >= EXCHANGE_INTERVAL or history.link_step[node, peer] < world.time - 1:
            history.exchange_step[node, peer] = world.time
            if history.update_step[node] != world.time:
                _age_table(world, history, node)
                _write_message(history, node)
                send_control(world, node, _ENTRY_BYTES * ((_MESSAGE_PLANE_COUNT + PLANE_COUNT) * world.nodes + 2))
        history.link_step[node, peer] = world.time
    for link in range(links.start[world.nodes]):
        if history.exchange_step[links.owner[link], links.neighbour[link]] == world.time:
            _receive_message(history, links.owner[link], links.neighbour[link])


@routine
def _age_table(world: World, history: ContactHistory, node: int) -> None:
    elapsed = np.float32((world.time - history.update_step[node]) * history.step_seconds)
    short = np.float32(math.exp(-elapsed / DECAY_SECONDS[SHORT]))
    long = np.float32(math.exp(-elapsed / DECAY_SECONDS[LONG]))
    history.update_step[node] = world.time
    history.activity[node, SHORT] *= short
    history.activity[node, LONG] *= long
    for plane in range(PLANE_COUNT):
        row, factor = history.tables[node, plane], short if plane in (DIRECT_SHORT, TWO_HOP_SHORT) else long
        factor, increment = (factor, np.float32(_MIN_COUNT)) if plane < ROUTE_AGE else (np.float32(1), elapsed)
        for destination in range(len(row)):
            row[destination] = row[destination] * factor + increment


@routine
def _write_message(history: ContactHistory, node: int) -> None:
    table, message, one = history.tables[node], history.messages[node], np.float32(1)
    inverse_activity = one / (one + history.activity[node, LONG])
    for plane, source in ((TWO_HOP_SHORT, DIRECT_SHORT), (TWO_HOP_LONG, DIRECT_LONG)):
        counts, out = table[source], message[plane]
        for destination in range(len(out)):
            out[destination] = counts[destination] / (one + counts[destination])
    for plane, source, factor, increment in (
        (THREE_HOP, TWO_HOP_LONG, inverse_activity, np.float32(0)),
        (ROUTE_AGE, ROUTE_AGE, one, np.float32(HOP_PENALTY)),
        (HEARD_AGE, HEARD_AGE, one, np.float32(0)),
    ):
        values, out = table[source], message[plane]
        for destination in range(len(out)):
            out[destination] = values[destination] * factor + increment


@routine
def _receive_message(history: ContactHistory, node: int, peer: int) -> None:
    """A peer that the node meets often has a low weight, so the sums approximate counts of distinct peers."""
    table, message, one = history.tables[node], history.messages[peer], np.float32(1)
    short, long = one / (one + table[DIRECT_SHORT, peer]), one / (one + table[DIRECT_LONG, peer])
    history.activity[node, SHORT] += short
    history.activity[node, LONG] += long
    for plane, weight in ((TWO_HOP_SHORT, short), (TWO_HOP_LONG, long), (THREE_HOP, long)):
        row, received = table[plane], message[plane]
        for destination in range(len(row)):
            row[destination] += weight * received[destination]
    for plane in (ROUTE_AGE, HEARD_AGE):
        row, received = table[plane], message[plane]
        for destination in range(len(row)):
            row[destination] = received[destination] if received[destination] < row[destination] else row[destination]
        row[peer] = 0
    table[DIRECT_SHORT, peer] += 1
    table[DIRECT_LONG, peer] += 1
