"""The time of each node's last direct contact with each other node."""

import numpy as np

from mobinet_env.beacons.tables import node_table
from mobinet_env.compiled.arrays import FloatTable
from mobinet_env.compiled.kernel import routine
from mobinet_env.engine.state import World


def create_encounter_table(world: World) -> FloatTable:
    """Return a [node, other] table of contact times in seconds, filled with -inf (no contact)."""
    return node_table(world.nodes, np.float64, -np.inf)


@routine
def update_encounters(world: World, encounter_times: FloatTable) -> None:
    """Set `encounter_times[node, neighbour]` to the current time for every link."""
    links = world.links
    for link in range(links.start[world.nodes]):
        encounter_times[links.owner[link], links.neighbour[link]] = world.time


@routine
def count_contacts_since(encounter_times: FloatTable, node: int, time: float) -> int:
    """Count the distinct nodes in contact with `node` at `time` or later: the paper's dynamic connectivity."""
    count = 0
    for other in range(encounter_times.shape[1]):
        count += encounter_times[node, other] >= time
    return count
