"""The true state of the whole network, for a centralised critic."""

import numpy as np
from gymnasium.spaces import Box

from mobinet_env.compiled.arrays import Array
from mobinet_env.constants import IN_FLIGHT, NO_INDEX
from mobinet_env.simulation import Simulation
from mobinet_env.views.coordinates import get_chunk_index, get_scaled_positions

NODE_STATE = ("present", "x", "y", "vx", "vy", "degree", "queue", "awaited")
AGENT_STATE = ("live", "x", "y", "destination_x", "destination_y")
_HALF_COUNT = 4  # A count n is scaled to n / (n + 4).


def create_state_space(node_count: int, cohort_size: int) -> Box:
    return Box(-1, 1, (node_count * len(NODE_STATE) + cohort_size * len(AGENT_STATE),), np.float32)


def compute_global_state(simulation: Simulation, packets: Array, first_id: int, space: Box, cohort_size: int) -> Array:
    """Return `NODE_STATE` for each node, zeros for the nodes of larger stages, and `AGENT_STATE` for a cohort.

    Args:
        simulation: The network.
        packets: The `TRACKED_PACKET` records of the agents.
        first_id: The packet id of the first agent.
        space: The state space.
        cohort_size: The number of agents in the cohort, or 0.
    """
    world, positions = simulation.world, get_scaled_positions(simulation)
    recent = world.chunk.positions[max(0, get_chunk_index(world) - 1) :][:2]
    velocities = (recent[-1] - recent[0]).T / world.range_m if len(recent) else np.zeros_like(positions)
    destinations = simulation.get_copies()["destination"]
    counts = (np.diff(world.links.start), world.copies.queue, np.bincount(destinations, minlength=world.nodes))
    scaled_counts = (count / (count + _HALF_COUNT) for count in counts)
    nodes = np.column_stack([~np.isnan(positions[:, 0]), positions, velocities.clip(-1, 1), *scaled_counts])
    state = np.zeros(space.shape, np.float32)
    state[: nodes.size] = nodes.ravel()
    if cohort_size:
        live = packets[(packets["fate"] == IN_FLIGHT) & (packets["copy"] != NO_INDEX)]
        agents = state[len(state) - cohort_size * len(AGENT_STATE) :].reshape(cohort_size, -1)
        agents[live["packet"] - first_id] = np.column_stack(
            [np.ones(len(live)), positions[live["next_holder"]], positions[live["destination"]]]
        )
    return np.nan_to_num(state, copy=False)
