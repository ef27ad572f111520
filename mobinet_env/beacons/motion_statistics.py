"""Statistics of each node's own movement, computed from its past positions. A leg is the path between two turns."""

import math

import numpy as np

from mobinet_env.compiled.arrays import Floats
from mobinet_env.compiled.kernel import routine
from mobinet_env.compiled.struct import Struct
from mobinet_env.engine.state import World

MIN_MOVING_SPEED = 0.1  # m/s
MIN_STRAIGHT_COSINE = 0.985  # cos(10 degrees). A larger angle between the velocity and the leg is a turn.
# The windows of the moving averages.
VELOCITY_WINDOW = 30  # s
SPEED_WINDOW = 200  # s
LEG_WINDOW = 8  # Legs.


class MotionStatistics(Struct):
    """Each array is [node]. The velocity of a node that was absent restarts at zero."""

    x: Floats  # The position in the previous step, m.
    y: Floats
    vx: Floats  # Over the last step, m/s.
    vy: Floats
    mean_vx: Floats  # The velocity, averaged over VELOCITY_WINDOW.
    mean_vy: Floats
    mean_speed: Floats  # The speed, averaged over SPEED_WINDOW.
    leg_x: Floats  # The displacement since the last turn, m.
    leg_y: Floats
    leg_seconds: Floats  # Time in motion since the last turn.
    mean_leg_seconds: Floats  # The mean of `leg_seconds` over recent legs.
    leg_count: Floats  # Completed legs, up to LEG_WINDOW.
    stationary_seconds: Floats  # Seconds since the node last moved.
    present_seconds: Floats


def create_motion_statistics(world: World) -> MotionStatistics:
    """Return the statistics of nodes with no recorded position."""
    statistics = MotionStatistics(**{name: np.zeros(world.nodes) for name in MotionStatistics.__annotations__})
    statistics.x[:] = statistics.y[:] = np.nan
    return statistics


@routine
def update_motion_statistics(world: World, statistics: MotionStatistics) -> None:
    """Add this step's positions. Call it every step."""
    for node in range(world.nodes):
        vx, vy = world.x[node] - statistics.x[node], world.y[node] - statistics.y[node]
        statistics.x[node], statistics.y[node] = world.x[node], world.y[node]
        if math.isnan(vx):
            statistics.vx[node] = statistics.vy[node] = statistics.mean_vx[node] = statistics.mean_vy[node] = 0.0
            continue
        speed = math.sqrt(vx * vx + vy * vy)
        statistics.present_seconds[node] += 1
        statistics.vx[node], statistics.vy[node] = vx, vy
        weight = 1 / min(statistics.present_seconds[node], SPEED_WINDOW)
        statistics.mean_speed[node] += (speed - statistics.mean_speed[node]) * weight
        statistics.mean_vx[node] += (vx - statistics.mean_vx[node]) * max(weight, 1 / VELOCITY_WINDOW)
        statistics.mean_vy[node] += (vy - statistics.mean_vy[node]) * max(weight, 1 / VELOCITY_WINDOW)
        if speed < MIN_MOVING_SPEED:
            statistics.stationary_seconds[node] += 1
            continue
        leg_x, leg_y = statistics.leg_x[node], statistics.leg_y[node]
        dot_product = vx * leg_x + vy * leg_y
        if dot_product * abs(dot_product) < (MIN_STRAIGHT_COSINE * speed) ** 2 * (leg_x * leg_x + leg_y * leg_y):
            if statistics.leg_seconds[node] > 1:  # The single step that spans a corner is not a leg.
                statistics.leg_count[node] = min(statistics.leg_count[node] + 1, LEG_WINDOW)
                statistics.mean_leg_seconds[node] += (
                    statistics.leg_seconds[node] - statistics.mean_leg_seconds[node]
                ) / statistics.leg_count[node]
            leg_x = leg_y = statistics.leg_seconds[node] = 0.0
        statistics.leg_x[node], statistics.leg_y[node] = leg_x + vx, leg_y + vy
        statistics.leg_seconds[node] += 1
        statistics.stationary_seconds[node] = 0
