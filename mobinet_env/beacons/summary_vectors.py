"""The control traffic that every multi-copy policy pays for its summary vectors."""

from mobinet_env.compiled.kernel import kernel
from mobinet_env.compiled.simd import count_bits
from mobinet_env.engine.signal import send_control
from mobinet_env.engine.state import World
from mobinet_env.engine.state.packets import Packets

ID_BYTES = 4


@kernel
def count_summary_bytes(world: World, packets: Packets) -> None:
    """Each node with a neighbour lists the packets that it holds, and the deliveries that it knows of."""
    for index in range(world.links.linked_count):
        node, id_count = world.links.linked[index], 0
        for word in range(packets.holds.shape[1]):
            id_count += count_bits(packets.holds[node, word] | packets.news[node, word])
        send_control(world, node, ID_BYTES * id_count)
