"""Lambda-returns for every node, by one backward pass over the choices of a rollout."""

import math

import numpy as np

from mobinet_env.compiled.arrays import Array, FloatTable, Ints
from mobinet_env.kernels import kernel, routine

DELIVERS = -1
# One node, for one destination, in one step.
ENTRY = np.dtype(
    [
        ("node", np.int32),
        ("next_node", np.int32),  # The choice for a packet at `node`, or `DELIVERS`.
        ("extra_steps", np.int32),  # That the hop takes after this step. Only under a link rate.
        ("gap", np.int32),  # s since the node's previous entry.
        ("delay", np.float32),  # s, the network's prediction.
        ("cost", np.float32),  # s, the return.
    ]
)


@kernel
def compute_returns(
    entries: Array, first: Ints, arrival: FloatTable, node_index: Ints, trace: float, hop_cost: float, horizon: float
) -> None:
    """Set each entry's `cost` to its lambda-return.

    Args:
        entries: `ENTRY` records, ordered by step, target and node.
        first: [step + 1] offsets into `entries`.
        arrival: [target, node] scratch.
        node_index: [node] scratch.
        trace: The return's time constant, as a share of the predicted delay.
        hop_cost: The share by which a hop increases the cost.
        horizon: The discount's time constant, s. It may be infinite.
    """
    arrival[:] = np.nan  # [target, node] for a packet that is there at the start of the step after this one.
    for step in range(len(first) - 2, -1, -1):
        count = (first[step + 1] - first[step]) // len(arrival)
        for target in range(len(arrival)):
            start = first[step] + target * count
            for index in range(start, start + count):
                entry = entries[index]
                node_index[entry.node], wait = index, arrival[target, entry.node] - step
                entry.cost = (
                    _compute_expected_cost(entry.delay, horizon) if math.isnan(wait) else _apply_discount(wait, horizon)
                )
            for index in range(start, start + count):
                entry, cost = entries[index], 1.0
                if entry.next_node != DELIVERS:
                    chosen_index = node_index[entry.next_node]
                    if entry.extra_steps:  # Both nodes are linked until then, so the receiver has an entry.
                        end_step = min(step + entry.extra_steps, len(first) - 2)
                        chosen_index = _find_entry(entries, first, len(arrival), end_step, target, entry.next_node)
                    chosen = entries[chosen_index]
                    lambda_weight = trace * chosen.delay / (trace * chosen.delay + entry.gap)
                    predicted_cost = _compute_expected_cost(chosen.delay, horizon)
                    cost = lambda_weight * chosen.cost + (1 - lambda_weight) * predicted_cost
                    cost *= 1 + hop_cost * (entry.next_node != entry.node) * (1 - cost / horizon)
                    cost = _invert_discount(cost, horizon)
                arrival[target, entry.node] = step + entry.extra_steps + cost


@routine
def _find_entry(entries: Array, first: Ints, target_count: int, step: int, target: int, node: int) -> int:
    """Return the index of the node's entry for a step and a target, by binary search."""
    count = (first[step + 1] - first[step]) // target_count
    low, high = first[step] + target * count, first[step] + (target + 1) * count - 1
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if entries[middle].node < node else (low, middle)
    return low


@routine
def _compute_expected_cost(mean: float, horizon: float) -> float:
    """Return the discounted cost of an exponential delay with this mean."""
    return mean / (1 + mean / horizon)


@routine
def _apply_discount(seconds: float, horizon: float) -> float:
    return seconds if math.isinf(horizon) else -horizon * math.expm1(-seconds / horizon)


@routine
def _invert_discount(cost: float, horizon: float) -> float:
    return cost if math.isinf(horizon) else -horizon * math.log1p(-min(cost / horizon, 1 - 1e-7))
