"""Watchdog reputation: each node's observations of whether its neighbours keep or drop the packets that they relay."""

from typing import Any

import numpy as np

from mobinet_env.beacons.tables import node_table
from mobinet_env.compiled.arrays import SingleTable
from mobinet_env.compiled.kernel import kernel, routine
from mobinet_env.compiled.random import mix_bits
from mobinet_env.compiled.struct import Struct
from mobinet_env.constants import DROPPED_TTL
from mobinet_env.engine.links import are_linked
from mobinet_env.engine.state import World

OBSERVATION_DECAY = 0.95  # The factor applied to a relay's earlier observations at each new one.


class Watchdog(Struct):
    handoff_count: SingleTable  # [observer, relay] the discounted count of packets observed being sent to the relay.
    kept_count: SingleTable  # [observer, relay] the subset that the relay was observed to keep.


def create_watchdog(world: World) -> Watchdog:
    """Return empty tables, and register a hook that updates them after every transmission."""
    watchdog = Watchdog(
        handoff_count=node_table(world.nodes, np.float32), kept_count=node_table(world.nodes, np.float32)
    )
    world.hooks.on_sent.add(_observe_relays, watchdog, World)
    return watchdog


@routine
def get_reputation(watchdog: Watchdog, observer: int, relay: int) -> float:
    """Return the estimated probability that `relay` keeps the next packet, by Laplace's rule (0.5 with no data)."""
    return (watchdog.kept_count[observer, relay] + 1) / (watchdog.handoff_count[observer, relay] + 2)


@routine
def is_relay_handoff(send: Any) -> bool:
    """Return whether the receiver of the record `send` got the packet and is expected to relay it."""
    return send.acknowledged != 0 and send.receiver != send.destination and send.fate != DROPPED_TTL


@routine
def is_observed_kept(world: World, observer: int, send: Any) -> bool:
    """Return whether `observer` judges that the receiver of `send` kept the packet.

    The judgement is inverted with probability `watch_error`, and is the same in repeated calls. A buffer overflow is
    indistinguishable from a deliberate drop.
    """
    hash_value = mix_bits(np.uint64(world.misbehaviour.watch_key + (world.time << 20) + observer))
    hash_value = mix_bits(hash_value + np.uint64(send.receiver + (send.id << 20)))
    return (send.result >= 0) != (np.int64(hash_value >> np.uint64(11)) * 2.0**-53 < world.misbehaviour.watch_error)


@kernel
def _observe_relays(world: World, watchdog: Watchdog) -> None:
    """Update the tables of the sender, and of the nodes in range of both the sender and the relay."""
    links = world.links
    for index in range(world.sends.count):
        send = world.sends.records[index]
        if is_relay_handoff(send):
            _record_observation(world, watchdog, send.sender, send)
            for link in range(links.start[send.receiver], links.start[send.receiver + 1]):
                if are_linked(links, links.neighbour[link], send.sender):
                    _record_observation(world, watchdog, links.neighbour[link], send)


@routine
def _record_observation(world: World, watchdog: Watchdog, observer: int, send: Any) -> None:
    relay, is_kept = send.receiver, is_observed_kept(world, observer, send)
    watchdog.handoff_count[observer, relay] = OBSERVATION_DECAY * watchdog.handoff_count[observer, relay] + 1
    watchdog.kept_count[observer, relay] = OBSERVATION_DECAY * watchdog.kept_count[observer, relay] + is_kept
