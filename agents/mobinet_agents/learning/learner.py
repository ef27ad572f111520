"""The interface between the training loop and a learning algorithm."""

from typing import Any, NamedTuple, Protocol

import numpy as np

from mobinet_agents.networks.model import Model
from mobinet_env.compiled.arrays import Array

RoundMetrics = dict[str, Any]


class Round(NamedTuple):
    """The arguments of `Learner.run_round`."""

    stage: int
    index: int  # type: ignore[assignment]  # Within the stage.
    rng: np.random.Generator


class Learner(Protocol):
    """It is built from `(recipe, seed)`. All its randomness comes from that seed and from each round's generator."""

    def count_rounds(self, stage: int) -> int:
        """Return the number of rounds of `stage`, which counts from 0."""

    def run_round(self, stage: int, index: int, rng: np.random.Generator) -> RoundMetrics:
        """Collect the experience of round `index` of `stage`, update the model, and return the round's metrics."""

    def get_model(self) -> Model:
        """Return a copy of the current model."""

    def get_state(self) -> dict[str, Array]:
        """Return the arrays that a checkpoint stores."""

    def set_state(self, arrays: dict[str, Array], completed_rounds: list[Round]) -> None:
        """Load the arrays of `get_state`, which was called after `completed_rounds`."""
