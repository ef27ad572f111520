"""Selfish and malicious nodes, which drop packets that they should relay."""

from mobinet_env.compiled.kernel import routine
from mobinet_env.compiled.random import uniform
from mobinet_env.constants import DROPPED_MALICIOUS, DROPPED_SELFISH, IN_FLIGHT
from mobinet_env.engine.signal import battery_share
from mobinet_env.engine.state import World
from mobinet_env.engine.state.radio import HONEST, MALICIOUS, SELFISH


@routine
def get_drop_probability(world: World, node: int) -> float:
    """Return the probability that the node drops a packet which it should relay. It is not local knowledge."""
    misbehaviour = world.misbehaviour
    if misbehaviour.conduct[node] == SELFISH:
        return 1 - (1 - misbehaviour.selfish_drop) * battery_share(world, node)
    return misbehaviour.malicious_drop if misbehaviour.conduct[node] == MALICIOUS else 0.0


@routine
def draw_relay_drop(world: World, relay: int, slot: int) -> int:
    """Count a packet that was handed to `relay`. Returns the cause if the relay drops it, else `IN_FLIGHT`."""
    misbehaviour, probability = world.misbehaviour, get_drop_probability(world, relay)
    misbehaviour.relays += 1
    misbehaviour.bad_relays += misbehaviour.conduct[relay] != HONEST
    is_foreign = relay != world.packets.records[slot].source
    if probability and is_foreign and uniform(world.link_layer.streams, relay) < probability:
        return DROPPED_MALICIOUS if misbehaviour.conduct[relay] == MALICIOUS else DROPPED_SELFISH
    return IN_FLIGHT
