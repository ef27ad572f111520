"""Transfer durations and aborts for a rollout's hypothetical packets, which never wait for a busy radio."""

import dataclasses

import numpy as np

from mobinet_agents.motion.returns import DELIVERS
from mobinet_env import Scenario
from mobinet_env.compiled.arrays import Array
from mobinet_env.contacts import find_contacts
from mobinet_env.engine.timed_link import TIME_TOLERANCE


def apply_transfer_times(
    entries: Array, first: Array, destinations: Array, sizes: list[int], scenario: Scenario, seed: int, first_step: int
) -> None:
    """Set the `extra_steps` of each hop in a rollout, and turn a hop that would be aborted into staying.

    Args:
        entries: `returns.ENTRY` records, ordered by step, target and node.
        first: [step + 1] offsets into `entries`.
        destinations: [target] node indices.
        sizes: [target] the size of the packets for each destination, in bytes.
        scenario: That of the rollout. It has a link rate.
        seed: That of the rollout.
        first_step: The time of the rollout's first step.
    """
    step_count, counts = len(first) - 1, np.diff(first)
    steps = np.repeat(np.arange(step_count), counts)
    targets = (np.arange(len(entries)) - first[steps]) // (counts[steps] // len(destinations))
    receivers = np.where(entries["next_node"] == DELIVERS, destinations[targets], entries["next_node"])
    hops = np.flatnonzero(receivers != entries["node"])
    times, hop_sizes = first_step + steps[hops], np.array(sizes)[targets[hops]]

    # Twice the rollout's length, so that its last transfers see their contacts end.
    end_step = min(scenario.steps, first_step + 2 * step_count)
    contacts = find_contacts(dataclasses.replace(scenario, steps=end_step, cooldown=0), seed)
    end_times = _compute_end_times(contacts, entries["node"][hops], receivers[hops], times, hop_sizes, end_step)
    is_aborted = np.isinf(end_times)
    entries["next_node"][hops[is_aborted]] = entries["node"][hops[is_aborted]]
    entries["extra_steps"][hops[~is_aborted]] = (np.ceil(end_times - TIME_TOLERANCE) - 1 - times)[~is_aborted].clip(0)


def _compute_end_times(
    contacts: Array, senders: Array, receivers: Array, times: Array, sizes: Array, end_step: int
) -> Array:
    """Return when each transfer ends, in seconds, if it starts in the step `times`; infinity if it is aborted."""

    def encode_pairs(a: Array, b: Array) -> Array:
        return np.minimum(a, b).astype(np.int64) << 32 | np.maximum(a, b)

    end_times, pairs = np.full(len(times), np.inf), encode_pairs(senders, receivers)
    for radio in np.unique(contacts["radio"]):
        rows = contacts[contacts["radio"] == radio]
        known_pairs, ranks = np.unique(encode_pairs(rows["a"], rows["b"]), return_inverse=True)
        keys = ranks * end_step + np.floor(rows["up"]).astype(np.int64)
        order = np.argsort(keys, kind="stable")
        # The pair's last contact that begins in or before the step.
        latest = rows[order[keys[order].searchsorted(known_pairs.searchsorted(pairs) * end_step + times, "right") - 1]]
        ends = np.maximum(latest["up"], times) + sizes / latest["rate"]
        completes = (encode_pairs(latest["a"], latest["b"]) == pairs) & (latest["up"] < times + 1)
        completes &= ends <= latest["down"] + TIME_TOLERANCE
        end_times = np.where(completes, np.minimum(end_times, ends), end_times)
    return end_times
