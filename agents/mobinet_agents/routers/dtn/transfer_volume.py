"""Each node's record of the volume that its recent contacts carried: bytes, or packets if those have no size."""

import numpy as np

from mobinet_env.compiled.arrays import FloatTable, Longs
from mobinet_env.kernels import Struct, World, are_linked, node_table, routine

SAMPLE_COUNT = 10  # Contacts in the mean, as in The ONE.
_NO_CONTACT = -1.0


class TransferVolumes(Struct):
    """A contact becomes a sample when its node's next link comes up."""

    current: FloatTable  # [node, peer] the volume of a contact that is not a sample yet, in both directions.
    samples: FloatTable  # [node, sample] a ring buffer.
    sample_count: Longs  # [node]


def create_transfer_volumes(world: World) -> TransferVolumes:
    """Return a record with no contacts."""
    return TransferVolumes(
        current=node_table(world.nodes, np.float64, _NO_CONTACT),
        samples=np.zeros((world.nodes, SAMPLE_COUNT)),
        sample_count=np.zeros(world.nodes, np.int64),
    )


@routine
def update_contacts(world: World, volumes: TransferVolumes) -> None:
    """Open a contact for each new link, and turn that node's finished contacts into samples."""
    links = world.links
    for link in range(links.start[world.nodes]):
        if links.fresh[link]:
            node, peer = links.owner[link], links.neighbour[link]
            for other in range(world.nodes):
                volume = volumes.current[node, other]
                if volume != _NO_CONTACT and (other == peer or not are_linked(links, node, other)):
                    volumes.samples[node, volumes.sample_count[node] % SAMPLE_COUNT] = volume
                    volumes.sample_count[node] += 1
                    volumes.current[node, other] = _NO_CONTACT
            volumes.current[node, peer] = 0


@routine
def record_transfers(world: World, volumes: TransferVolumes) -> None:
    """Add the sends that ended in this step, including the transmitted part of an aborted one."""
    for send in world.sends.records[: world.sends.count]:
        for node, peer in ((send.sender, send.receiver), (send.receiver, send.sender)):
            if volumes.current[node, peer] != _NO_CONTACT:
                volumes.current[node, peer] += send.sent_bytes if send.size else send.acknowledged


@routine
def compute_mean_volume(volumes: TransferVolumes, node: int) -> float:
    """Return the mean of the node's nonzero samples, or 0 if it has none."""
    return volumes.samples[node].sum() / max(1, np.count_nonzero(volumes.samples[node]))
