"""From the arguments of `reset` to the seeds of an environment's networks."""

from collections.abc import Mapping
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from mobinet_env.errors import InputError
from mobinet_env.options import validate_value
from mobinet_env.seeds import EVALUATION_SEEDS, training_seed


def validate_seed(seed: Any) -> int:
    """Return `seed` as a non-negative integer of any size, as Gymnasium takes it."""
    return validate_value("seed", int(seed) if isinstance(seed, np.integer) else seed, Annotated[int, Field(ge=0)])


class NetworkSeeds:
    """The seeds of the successive networks after one `reset(seed=...)`.

    They are derived from `seed`, because learners pass seeds such as 0, which evaluations use too. Only with
    `options["evaluation"]` is the first network that of `mobinet run --seed`.
    """

    def __init__(self, seed: int | None, options: Mapping[str, Any] | None = None) -> None:
        self.is_evaluation = is_evaluation(options)
        self._seed = int(np.random.default_rng().integers(2**62)) if seed is None else validate_seed(seed)
        self._count = 0
        if self.is_evaluation and (seed is None or self._seed >= EVALUATION_SEEDS):
            raise InputError(f"options={{'evaluation': True}} needs a seed below {EVALUATION_SEEDS}, not {seed}")

    def draw_seed(self) -> int:
        """Return the next network's seed."""
        index, self._count = self._count, self._count + 1
        if self.is_evaluation and index == 0:
            return self._seed
        # NumPy splits a key into 32-bit words, so `(seed, index)` would equal `(seed + (index << 32), 0)`.
        return training_seed(self._seed % 2**32, index, self._seed >> 32)


def is_evaluation(options: Mapping[str, Any] | None) -> bool:
    """Return whether the `options` of `reset` ask for the network of `mobinet run --seed`."""
    return validate_value("evaluation", options["evaluation"], bool) if options and "evaluation" in options else False
