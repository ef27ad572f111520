"""The delay network's training samples."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from mobinet_env.compiled.arrays import Array


@dataclass(frozen=True)
class Pairs:
    """A holder and one of its neighbours, in one step and for one destination. An isolated node is both."""

    rows: Array  # [pair, 2, column] float16
    costs: Array  # [pair, 2] the return of being at each of them a step later, s.
    horizons: Array  # [pair] the time constant of that return's discount, s; infinite if it is undiscounted.

    def __len__(self) -> int:
        return len(self.costs)

    def take(self, indices: Array) -> Self:
        """Return the pairs at `indices`."""
        return type(self)(*(array.take(indices, axis=0) for array in vars(self).values()))

    @classmethod
    def concatenate(cls, chunks: Sequence[Self]) -> Self:
        return cls(*map(np.concatenate, zip(*(vars(chunk).values() for chunk in chunks), strict=True)))
