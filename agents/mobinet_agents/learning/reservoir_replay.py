"""Experience replay from a small reservoir of each earlier task."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from mobinet_agents.learning.method import ContinualMethod
from mobinet_agents.learning.replay import Reservoir
from mobinet_env.options import PositiveInt, Validated


@dataclass
class ReservoirReplay(ContinualMethod, Validated):
    """Trains on the learner's own draw from the latest task, and on a fixed uniform sample of each earlier task.

    That sample is repeated, so that every task has the same weight. It needs `replay`, and one scenario per stage.
    """

    capacity: PositiveInt = 500  # Samples of each earlier task.

    def draw_samples(self, reservoirs: Sequence[Reservoir[Any]], draws: list[Any]) -> list[Any]:
        # An earlier task's buffer no longer changes, so a fixed seed selects the same samples in every round.
        memories = [
            reservoir.draw_samples(min(self.capacity, len(reservoir)), np.random.default_rng(index))
            for index, reservoir in enumerate(reservoirs[:-1])
            if len(reservoir)
        ]
        return [*(memory.take(np.arange(len(draws[-1])) % len(memory)) for memory in memories), draws[-1]]
