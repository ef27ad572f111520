"""News of deliveries, which removes the remaining copies of a packet."""

import numpy as np

from mobinet_env.compiled.kernel import kernel, routine
from mobinet_env.constants import DELIVERED, NO_INDEX
from mobinet_env.engine.bitsets import get_bit
from mobinet_env.engine.buffers import drop_copy
from mobinet_env.engine.gossip import spread
from mobinet_env.engine.state import World
from mobinet_env.engine.state.packets import Packets


@kernel
def spread_news(world: World, packets: Packets) -> None:
    """The news travels one hop, and the copies that it reaches are dropped."""
    if packets.delivered_count:
        spread(world, packets.news, packets.news_before, 0, 0)
        checks_all_nodes, packets.has_obsolete_copy = packets.has_obsolete_copy, False
        for index in range(world.nodes if checks_all_nodes else world.links.linked_count):
            _drop_obsolete_copies(world, packets, index if checks_all_nodes else world.links.linked[index])


@routine
def _drop_obsolete_copies(world: World, packets: Packets, node: int) -> None:
    obsolete = np.uint64(0)
    for word in range(packets.holds.shape[1]):
        obsolete |= packets.holds[node, word] & packets.news[node, word]
    index = world.buffers.first_copy[node] if obsolete else NO_INDEX
    while index != NO_INDEX:
        copy = world.copies.records[index]
        if get_bit(packets.news, node, copy.packet):
            if copy.is_sending:
                packets.has_obsolete_copy = True
            else:
                drop_copy(world, index, DELIVERED, 1.0 * world.time)
        index = copy.next
