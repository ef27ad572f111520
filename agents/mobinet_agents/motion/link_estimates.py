"""What a node can estimate about a hop from its neighbour's beacons and its own radio."""

import math

from mobinet_env.beacons.answers import get_fullness
from mobinet_env.beacons.motion import VX, VY, MotionTables
from mobinet_env.beacons.position_reports import X, Y
from mobinet_env.constants import NO_INDEX
from mobinet_env.engine.signal import get_link_range
from mobinet_env.engine.step_contacts import get_first_contact
from mobinet_env.kernels import World, link_quality, routine

PRESSURE_THRESHOLD = 0.1  # The fullness up to which a buffer counts as empty.


@routine
def get_pressure(world: World, node: int) -> float:
    """Return the node's fullness, rescaled to 0 up to `PRESSURE_THRESHOLD` and 1 for a full buffer."""
    return max(0.0, get_fullness(world, node) - PRESSURE_THRESHOLD) / (1 - PRESSURE_THRESHOLD)


@routine
def estimate_loss(world: World, node: int, other: int) -> tuple[float, float]:
    """Return the probabilities that one transmission is lost, and that the link drops the packet after all retries."""
    loss, link_layer = 1 - link_quality(world, node, other), world.link_layer
    return loss, 0.0 if link_layer.keep_failed or not loss else loss ** (link_layer.retries + 1)


@routine
def estimate_transfer(world: World, motion: MotionTables, node: int, other: int, size: int) -> tuple[float, float]:
    """Return two values from 0 to 1 for sending `size` bytes to a neighbour. Both are 0 without a link rate.

    The first rises with the transfer's duration, and is 1/2 at 1 s. The second, the shortfall, is 1/2 if the link is
    expected to last exactly as long as the transfer, at constant velocities, and tends to 1 for a shorter link.
    """
    if not world.settings.is_timed:
        return 0.0, 0.0
    index, rate = get_first_contact(world, node, other), 1e-9
    while index != NO_INDEX:
        rate, index = max(rate, world.chunk.contacts[index].rate), world.chunk.next_parallel[index]
    report, statistics = motion.reports.log[motion.reports.latest[node, other]], motion.statistics
    dx, dy = report[X] - world.x[node], report[Y] - world.y[node]
    vx, vy = report[VX] - statistics.vx[node], report[VY] - statistics.vy[node]
    squared_speed, along = vx * vx + vy * vy + 1e-9, dx * vx + dy * vy
    discriminant = along * along + squared_speed * (get_link_range(world, node, other) ** 2 - dx * dx - dy * dy)
    half_chord = math.sqrt(max(0.0, discriminant))
    # A contact that begins later in this step lasts for the whole chord.
    link_seconds = max(0.0, min(half_chord - along, 2 * half_chord)) / squared_speed
    transfer_seconds = size / rate
    return transfer_seconds / (transfer_seconds + 1), 1 / (1 + (link_seconds / (transfer_seconds + 1e-9)) ** 4)
