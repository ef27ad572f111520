"""Generated face-to-face contact traces. The model and its ranges of parameters are ours.

Each person has a home position on a line, among those of a group. The day is divided into sessions, in each of which
a person is near home or visits another position. Contacts join people who are close in that session's order.
"""

import numpy as np

from mobinet_env.compiled.arrays import Array
from mobinet_env.traces import Trace, trace_from_contacts
from mobinet_env.traces.contacts import Intervals, merge_intervals

SLOT_SECONDS = 20  # The resolution of the real traces.
_HOUR, _DAY = 3600, 86_400


def generate_population_trace(index: int) -> Trace:
    """Return the trace number `index`: 50 to 300 people, for two to four days."""
    rng = np.random.default_rng([index, SLOT_SECONDS])

    def draw_log_uniform(low: float, high: float) -> float:
        return low * (high / low) ** rng.random()

    node_count = int(draw_log_uniform(50, 300))
    group_count = max(1, round(node_count / draw_log_uniform(12, 60)))
    home = rng.integers(group_count, size=node_count) + 0.7 * rng.random(node_count)
    sociability = rng.lognormal(0, rng.uniform(0.3, 1.1), node_count)
    sociability /= sociability.mean()
    visit_probability = (draw_log_uniform(0.02, 0.7) * sociability ** rng.uniform(0, 1.5)).clip(max=0.95)
    home_spread, break_spread = draw_log_uniform(0.05, 0.4), draw_log_uniform(0.3, 4)  # In groups.
    contact_rate, mean_offset = draw_log_uniform(2, 30) / _HOUR, draw_log_uniform(1.5, 6)  # Per person; in ranks.
    break_probability, break_activity = rng.uniform(0.1, 0.4), draw_log_uniform(1, 6)
    attendance, day_length = 1 - draw_log_uniform(0.02, 0.5), rng.uniform(7, 12) * _HOUR
    arrival_spread = draw_log_uniform(0.1, 4) * _HOUR
    usual_arrival = rng.normal(0, arrival_spread, node_count)

    parts = []
    for day in range(rng.integers(2, 5)):
        arrival = day * _DAY + usual_arrival + rng.normal(0, arrival_spread / 2, node_count)
        departure = np.where(rng.random(node_count) < attendance, arrival + day_length, arrival)
        time = arrival.min()
        while time < departure.max():
            seconds, is_break = draw_log_uniform(600, _HOUR), rng.random() < break_probability
            position = home + rng.normal(0, break_spread if is_break else home_spread, node_count)
            position = np.where(rng.random(node_count) < visit_probability, rng.permutation(position), position)
            present = np.flatnonzero((arrival <= time) & (time < departure))
            rate = contact_rate * (break_activity if is_break else 1) / (1 + break_probability * (break_activity - 1))
            a, b = _draw_pairs(present[np.argsort(position[present])], sociability, rate * seconds, mean_offset, rng)
            parts.append(np.stack([a, b, (time + seconds * rng.random(len(a))) // SLOT_SECONDS]))
            time += seconds
    a, b, first_slot = np.concatenate(parts, axis=1)
    first_slot -= first_slot.min()
    slot_count = np.minimum(rng.zipf(2.3, len(a)), 180)
    up, down = SLOT_SECONDS * first_slot, SLOT_SECONDS * (first_slot + slot_count)
    intervals = merge_intervals(Intervals(a.astype(np.int32), b.astype(np.int32), up, down))
    return trace_from_contacts(*intervals, name=f"population-{index}")


def _draw_pairs(
    order: Array, sociability: Array, contacts_per_node: float, mean_offset: float, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Return the two ends of a session's contacts. `order` lists the people who are present, by position."""
    first = np.repeat(np.arange(len(order)), rng.poisson(contacts_per_node * sociability[order]))
    second = first + rng.choice([-1, 1], len(first)) * rng.geometric(1 / mean_offset, len(first))
    is_valid = (second >= 0) & (second < len(order))
    a, b = order[first[is_valid]], order[second[is_valid]]
    is_accepted = rng.random(len(a)) < sociability[b] / (1 + sociability[b])
    return a[is_accepted], b[is_accepted]
