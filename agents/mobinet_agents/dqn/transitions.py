"""A run's decisions as semi-Markov transitions: each spans the seconds up to the packet's next decision."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from mobinet_env import Policy, Scenario, Simulation
from mobinet_env.compiled.arrays import Array
from mobinet_env.constants import Event, Fate
from mobinet_env.records import EVENT

# The paper's rewards. A drop's is TRANSMIT_REWARD / (1 - gamma).
STAY_REWARD, TRANSMIT_REWARD, DELIVERY_REWARD = -1.0, -2.0, 0.0


def expand_ranges(starts: Array, counts: Array) -> Array:
    """Return the concatenation of `arange(start, start + count)` for each start and count."""
    return np.repeat(starts - np.cumsum(counts) + counts, counts) + np.arange(counts.sum())


@dataclass(frozen=True)
class Transitions:
    """Each transition keeps all candidates of the next decision, so that its target can be recomputed."""

    chosen_rows: Array  # [transition, column] the features of the action.
    reward: Array  # [transition] discounted and summed up to the next decision.
    discount: Array  # [transition] gamma ** seconds to the next decision; 0 if the transition is terminal.
    next_counts: Array  # [transition] candidates in the next decision.
    next_shared: Array  # [transition, shared column] the features that those candidates have in common.
    next_specific: Array  # [next candidate, other column]

    def __len__(self) -> int:
        return len(self.reward)

    @property
    def next_start(self) -> Array:
        """[transition + 1] offsets into `next_specific`."""
        return np.concatenate([[0], np.cumsum(self.next_counts)])

    def get_all_rows(self) -> Array:
        """Return the [row, column] features of the chosen actions, followed by those of all next candidates."""
        next_rows = np.hstack([np.repeat(self.next_shared, self.next_counts, axis=0), self.next_specific])
        return np.vstack([self.chosen_rows, next_rows])

    def take(self, indices: Array) -> Self:
        """Return the transitions at `indices`."""
        specific_rows = expand_ranges(self.next_start[indices], self.next_counts[indices])
        arrays = {name: array[indices] for name, array in vars(self).items() if name != "next_specific"}
        return type(self)(**arrays, next_specific=self.next_specific[specific_rows])

    @classmethod
    def concatenate(cls, chunks: Sequence[Self]) -> Self:
        return cls(**{name: np.concatenate([getattr(chunk, name) for chunk in chunks]) for name in vars(chunks[0])})


class TransitionRecorder:
    """Records every packet's transitions in one run. A packet in flight at the end has no terminal transition."""

    def __init__(self, scenario: Scenario, policy: Policy, seed: int, gamma: float, shared_count: int) -> None:
        """`gamma` is the discount per second. A decision's rows agree in their first `shared_count` columns."""
        self._gamma, self._shared_count, self._is_timed = gamma, shared_count, scenario.is_timed
        self._events = [np.zeros(0, EVENT)]  # Of the current round. Only under a link rate.
        self.simulation = Simulation(scenario, policy, seed, on_events=self._events.append if self._is_timed else None)
        # The latest decision of each live packet: its (id, time, transmits), and the chosen row.
        self._pending = np.zeros((0, 3), np.int64)
        self._pending_rows = np.zeros((0, len(self.simulation.batch.columns)), np.float32)

    def record_until(self, end_step: int, recorded_choices: Array | None = None) -> tuple[Transitions, Array]:
        """Run to `end_step`, and return the transitions that were completed and the [decision] choices.

        Passing those choices as `recorded_choices` repeats the run, whatever the policy's weights are. If the
        run diverges from them, as under another release's network rules, the policy makes the remaining choices.
        """
        empty = np.zeros(0, np.int64)
        features, ids, times, counts, choices = [self._pending_rows[:0]], [empty], [empty], [empty], [empty]
        decision_count = 0
        for batch in self.simulation.batches(end_step):
            start = batch.start
            if recorded_choices is not None:
                batch_choices = recorded_choices[decision_count : decision_count + len(batch)]
                if len(batch_choices) == len(batch) and (batch_choices < np.diff(start)).all():
                    batch.choose(batch_choices)
                else:
                    recorded_choices = None
            decision_count += len(batch)
            features.append(batch.features)
            ids.append(batch.packets["id"])
            times.append(np.full(len(batch), batch.time))
            counts.append(start[1:] - start[:-1])
            choices.append(batch.choices)
        rows, all_counts, all_choices = np.concatenate(features), np.concatenate(counts), np.concatenate(choices)
        decisions = np.column_stack([np.concatenate(ids), np.concatenate(times), all_choices > 0])
        return self._build_transitions(decisions, rows, all_counts, all_choices), all_choices.astype(np.int32)

    def _build_transitions(self, new_decisions: Array, rows: Array, counts: Array, choices: Array) -> Transitions:
        """Join each decision to the same packet's next one, or to its delivery or drop."""
        starts, packets = np.cumsum(counts) - counts, self.simulation.result().packets
        events, self._events[1:] = np.concatenate(self._events), []
        if self._is_timed:  # A choice whose transfer does not start in its step costs the same as staying.
            started = events[events["event"] == Event.STARTED]
            start_keys = started["packet"] << 32 | started["time"].astype(np.int64)
            new_decisions[:, 2] &= np.isin(new_decisions[:, 0] << 32 | new_decisions[:, 1], start_keys)
        decisions = np.vstack([self._pending, new_decisions])
        chosen_rows = np.vstack([self._pending_rows, rows[starts + choices]])
        order = np.argsort(decisions[:, 0], kind="stable")
        delivery_times = packets["delivered"][decisions[order, 0]]
        order = order[(delivery_times < 0) | (decisions[order, 1] < delivery_times)]  # `keep_delivered` leaves a copy.
        packet, time, transmits = decisions[order].T
        has_next = packet == np.append(packet[1:], -1)
        record = packets[packet]
        delivered = ~has_next & (record["fate"] == Fate.DELIVERED)
        dropped = ~has_next & ~delivered & (record["copies"] == 0)
        terminal = delivered | dropped
        next_index = (np.roll(order, -1) - len(self._pending))[has_next]  # Into `new_decisions`.
        self._pending, self._pending_rows = (array[order[~has_next & ~terminal]] for array in (decisions, chosen_rows))

        # Without a link rate there is no event log, and a drop counts in the step of the packet's last decision.
        end_times, drops = packets["delivered"].copy(), events[events["event"] == Event.DROPPED]
        drops = drops[end_times[drops["packet"]] < 0]
        end_times[drops["packet"]] = drops["time"]
        last_step = np.maximum(np.ceil(end_times[packet]) - 1, time)
        gamma, seconds = self._gamma, np.where(has_next, np.roll(time, -1), last_step) - time
        reward = np.where(transmits, TRANSMIT_REWARD, STAY_REWARD)
        reward += STAY_REWARD * (gamma - gamma**seconds) / (1 - gamma) + delivered * gamma**seconds * DELIVERY_REWARD
        drop_reward = TRANSMIT_REWARD / (1 - gamma)
        reward[dropped] = np.where(seconds > 0, reward + gamma**seconds * drop_reward, drop_reward)[dropped]
        complete = has_next | terminal
        next_counts = np.zeros(complete.sum(), np.int64)
        next_shared = np.zeros((complete.sum(), self._shared_count), np.float32)
        next_counts[has_next[complete]] = counts[next_index]
        next_shared[has_next[complete]] = rows[starts[next_index], : self._shared_count]
        return Transitions(
            chosen_rows=chosen_rows[order[complete]],
            reward=reward[complete].astype(np.float32),
            discount=(has_next * gamma**seconds)[complete].astype(np.float32),
            next_counts=next_counts,
            next_shared=next_shared,
            next_specific=rows[expand_ranges(starts[next_index], counts[next_index]), self._shared_count :],
        )
