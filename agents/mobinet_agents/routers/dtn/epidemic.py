"""Epidemic routing (Vahdat and Becker, 2000)."""

from dataclasses import dataclass

import numpy as np

from mobinet_env.beacons.summary_vectors import ID_BYTES
from mobinet_env.compiled.arrays import Longs
from mobinet_env.kernels import Compiled, Needs, Policy, Struct, World, copy_of, has_packet, kernel, send_control


class _Requests(Struct):
    packet: Longs  # [node] the id of the last packet that it requested in this step.


@dataclass
class Epidemic(Policy):
    """Each node requests every packet that it lacks from one of the neighbours that have it."""

    needs = Needs(copies=1)

    def compile(self, world: World) -> Compiled:
        return Compiled(_Requests(packet=np.full(world.nodes, -1)), choose=_choose_next_hops, skips_holders=True)


@kernel
def _choose_next_hops(world: World, requests: _Requests) -> None:
    batch = world.decisions
    for index in range(world.links.linked_count):
        requests.packet[world.links.linked[index]] = -1
    for decision in range(batch.count):  # The copies of a packet are consecutive.
        copy = copy_of(world, decision)
        for row in range(batch.start[decision] + 1, batch.start[decision + 1]):
            neighbour = batch.candidate[row]
            if has_packet(world, neighbour, copy.packet):
                continue
            is_first_holder = requests.packet[neighbour] != copy.id
            if is_first_holder:
                requests.packet[neighbour] = copy.id
                send_control(world, neighbour, ID_BYTES)
            # Under a link rate a node receives one transfer at a time, so the first idle holder answers the request.
            batch.give[row] = is_first_holder or world.settings.is_timed
