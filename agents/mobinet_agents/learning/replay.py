"""The balanced replay buffer of the paper's Section V-A: the same number of samples from every scenario so far."""

import math
from collections.abc import Sequence
from typing import Protocol, Self

import numpy as np

from mobinet_env.compiled.arrays import Array


class Samples(Protocol):
    """A learner's experience, as a table of samples."""

    def __len__(self) -> int: ...

    def take(self, indices: Array) -> Self:
        """Return the samples at `indices`."""

    @classmethod
    def concatenate(cls, chunks: Sequence[Self]) -> Self: ...


class Reservoir[SampleType: Samples]:
    """One scenario's experience: all of it, or a uniform sample of at most `capacity` samples."""

    def __init__(self, capacity: int | None = None) -> None:
        self.capacity = capacity
        self.chunks: list[SampleType] = []
        self.seen_count = 0  # Samples added so far, including those that were discarded.

    def __len__(self) -> int:
        return sum(map(len, self.chunks))

    def add_samples(self, samples: SampleType, rng: np.random.Generator) -> None:
        """Add `samples`, so that the content stays a uniform sample of everything added."""
        if self.capacity is not None and len(self) + len(samples) > self.capacity:
            new_count = int(rng.hypergeometric(len(samples), self.seen_count, self.capacity))
            new_samples = samples.take(rng.choice(len(samples), new_count, replace=False))
            old_samples = [self.draw_samples(self.capacity - new_count, rng)] if self.chunks else []
            self.chunks = [samples.concatenate([*old_samples, new_samples])]
        elif len(samples):
            self.chunks.append(samples)
        self.seen_count += len(samples)

    def append_chunk(self, samples: SampleType, max_chunks: int, max_samples: int | None) -> int:
        """Add `samples` first in, first out, for on-policy experience. Return the number of chunks that remain."""
        self.chunks = [*self.chunks, samples][-max_chunks:]
        while max_samples is not None and len(self) > max_samples and len(self.chunks) > 1:
            del self.chunks[0]
        self.seen_count = len(self)
        return len(self.chunks)

    def draw_samples(self, count: int, rng: np.random.Generator) -> SampleType:
        """Return `count` samples, drawn uniformly without replacement, oldest first."""
        ends = np.cumsum([len(chunk) for chunk in self.chunks])
        indices = np.sort(rng.choice(ends[-1], count, replace=False))
        by_chunk = zip(self.chunks, np.split(indices, indices.searchsorted(ends[:-1])), ends, strict=True)
        return self.chunks[0].concatenate([chunk.take(rows - (end - len(chunk))) for chunk, rows, end in by_chunk])


def draw_balanced[SampleType: Samples](
    reservoirs: Sequence[Reservoir[SampleType]], alpha: float, max_count: int | None, rng: np.random.Generator
) -> list[SampleType]:
    """Draw the same number of samples from each non-empty reservoir.

    That number is `alpha` times the largest `seen_count`, capped by the smallest reservoir's size and by `max_count`.
    """
    non_empty = [reservoir for reservoir in reservoirs if len(reservoir)]
    if not non_empty:
        return []
    largest_count = max(reservoir.seen_count for reservoir in non_empty)
    count = min(math.ceil(alpha * largest_count), *map(len, non_empty), max_count or 2**62)
    return [reservoir.draw_samples(count, rng) for reservoir in non_empty]


def split_indices(draws: Sequence[Samples]) -> list[Array]:
    """Return each draw's indices in the concatenation of `draws`."""
    ends = np.cumsum([len(draw) for draw in draws])
    return np.split(np.arange(ends[-1]), ends[:-1])


def make_shuffled_batches(groups: Sequence[Array], batch_size: int, rng: np.random.Generator) -> list[Array]:
    """Split each scenario's indices in `groups` into random batches, and shuffle all the batches together."""
    batches = [
        batch
        for group in groups
        for batch in np.split(rng.permutation(group), range(batch_size, len(group), batch_size))
    ]
    return [batches[index] for index in rng.permutation(len(batches))]
