"""First-visit on-policy Monte Carlo (the survey's Figure 3), with a packet's path as the episode.

Each node records its action for each packet. After the delivery, a receipt travels the reverse path at one hop per
step and gives each node its return. A node that receives no receipt within the timeout treats the packet as lost.
"""

from typing import Annotated, Any

import numpy as np
from numba import from_dtype

from mobinet_agents.routers.manet.common.control_messages import HEADER_BYTES, NUMBER_BYTES
from mobinet_env.compiled.arrays import Array, Longs, SingleTable
from mobinet_env.constants import DELIVERED
from mobinet_env.kernels import Struct, World, are_linked, kernel, routine, send_control

# Header columns: the (state, action) pair that the holder chose, and 1 + the index of the packet's last visit.
STATE_ACTION, LAST_VISIT = range(2)
VISIT_CAPACITY = 256  # Visits that a node stores. On overflow, the oldest is closed as a failure.
# A visit is open while its `state_action` is not negative. `previous` is the packet's previous visit, or -1.
VISIT = np.dtype([("id", np.int64), ("time", np.int64), ("previous", np.int32), ("state_action", np.int32)])
# A receipt is at `node`, which forwarded the packet at `time`. `visit` is its next hop, `arrival` the delivery time.
RECEIPT = np.dtype([(name, np.int64) for name in ("id", "time", "arrival", "node", "visit")])


class ReturnAverages(Struct):
    value: SingleTable  # [node, state_action] the mean return.
    count: SingleTable
    min_rate: float  # The lower bound of the learning rate. Above 0, old returns decay.


@routine
def update_average(averages: ReturnAverages, node: int, state_action: int, episode_return: float) -> None:
    """Add `episode_return` to the mean of `state_action` at `node`."""
    averages.count[node, state_action] += 1
    rate = max(averages.min_rate, 1 / averages.count[node, state_action])
    averages.value[node, state_action] += rate * (episode_return - averages.value[node, state_action])


class Episodes(Struct):
    """The return of a visit s seconds before the delivery is `reward * discount ** s + reward_per_second * s`."""

    averages: ReturnAverages
    visits: Annotated[Array, from_dtype(VISIT)[::1]]  # [node * VISIT_CAPACITY + visit number % VISIT_CAPACITY]
    visit_count: Longs  # [node]
    first_open: Longs  # [node] the visits before this number are closed.
    receipts: Annotated[Array, from_dtype(RECEIPT)[::1]]
    timeout: int
    failure_return: float  # The return of a lost packet.
    reward: float = 0.0
    discount: float = 1.0
    reward_per_second: float = 0.0
    receipt_count: int = 0


def create_episodes(world: World, averages: ReturnAverages, **settings: Any) -> Episodes:
    """Return an empty visit log that updates `averages`. `settings` holds the scalar fields of `Episodes`."""
    visits, receipts = (np.zeros(world.nodes * VISIT_CAPACITY, dtype) for dtype in (VISIT, RECEIPT))
    visit_count, first_open = np.zeros((2, world.nodes), np.int64)
    return Episodes(
        averages=averages, visits=visits, visit_count=visit_count, first_open=first_open, receipts=receipts, **settings
    )


@routine
def _close_visit(episodes: Episodes, index: int, episode_return: float) -> None:
    visit = episodes.visits[index]
    if visit.state_action >= 0:
        update_average(episodes.averages, index // VISIT_CAPACITY, visit.state_action, episode_return)
        visit.state_action = -1


@routine
def _is_first_visit(episodes: Episodes, index: int) -> bool:
    """Return whether no open visit of the same packet to the same node has the same `state_action`."""
    visit = later = episodes.visits[index]
    while later.previous >= 0:
        earlier = episodes.visits[later.previous]
        if earlier.id != visit.id or not visit.time - episodes.timeout <= earlier.time < later.time:
            break
        if later.previous // VISIT_CAPACITY == index // VISIT_CAPACITY and earlier.state_action == visit.state_action:
            return False
        later = earlier
    return True


@kernel
def record_visits(world: World, episodes: Episodes) -> None:
    """Sent hook: record a visit for each relayed packet, and create a receipt for each delivered packet."""
    for send in world.sends.records[: world.sends.count]:
        header, node = world.copies.header[send.copy], send.sender
        if send.fate == DELIVERED and header[LAST_VISIT] and episodes.receipt_count < len(episodes.receipts):
            receipt = episodes.receipts[episodes.receipt_count]
            receipt.id, receipt.time, receipt.arrival = send.id, world.time, world.time + 1
            receipt.node, receipt.visit = node, header[LAST_VISIT] - 1
            episodes.receipt_count += 1
        elif send.receiver != send.destination and (send.acknowledged or send.fate):
            index = node * VISIT_CAPACITY + episodes.visit_count[node] % VISIT_CAPACITY
            if episodes.visit_count[node] - episodes.first_open[node] == VISIT_CAPACITY:
                _close_visit(episodes, index, episodes.failure_return)
                episodes.first_open[node] += 1
            episodes.visit_count[node] += 1
            visit = episodes.visits[index]
            visit.id, visit.time = send.id, world.time
            visit.previous, visit.state_action = header[LAST_VISIT] - 1, header[STATE_ACTION]
            header[LAST_VISIT] = index + 1
            if not _is_first_visit(episodes, index):
                visit.state_action = -1


@kernel
def process_receipts(world: World, episodes: Episodes) -> None:
    """Step hook: forward each receipt one hop, or drop it if its link is down. Then close the timed-out visits."""
    pending_count = 0
    for receipt in episodes.receipts[: episodes.receipt_count]:
        visit, node = episodes.visits[receipt.visit], receipt.visit // VISIT_CAPACITY
        if not are_linked(world.links, receipt.node, node):
            continue
        send_control(world, receipt.node, HEADER_BYTES + 2 * NUMBER_BYTES)
        if visit.id == receipt.id and visit.time < receipt.time:
            seconds = receipt.arrival - visit.time
            episode_return = episodes.reward * episodes.discount**seconds + episodes.reward_per_second * seconds
            _close_visit(episodes, receipt.visit, episode_return)
            receipt.node, receipt.time, receipt.visit = node, visit.time, visit.previous
            episodes.receipts[pending_count] = receipt
            pending_count += visit.previous >= 0
    episodes.receipt_count = pending_count
    for node in range(world.nodes):
        while episodes.first_open[node] < episodes.visit_count[node]:
            index = node * VISIT_CAPACITY + episodes.first_open[node] % VISIT_CAPACITY
            if world.time - episodes.visits[index].time < episodes.timeout:
                break
            _close_visit(episodes, index, episodes.failure_return)
            episodes.first_open[node] += 1


def register_episode_hooks(world: World, episodes: Episodes) -> None:
    """Register the hooks that update `episodes`. The policy must write the header's `STATE_ACTION` for each choice."""
    world.hooks.on_sent.add(record_visits, episodes, World)
    world.hooks.on_step.add(process_receipts, episodes, World)
