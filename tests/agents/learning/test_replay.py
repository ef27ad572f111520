from dataclasses import dataclass

import numpy as np
import pytest
from scipy.stats import chisquare

from mobinet_agents.learning.replay import Reservoir, draw_balanced, make_shuffled_batches


@dataclass
class IntegerSamples:
    values: np.ndarray

    def __len__(self):
        return len(self.values)

    def take(self, indices):
        return IntegerSamples(self.values[indices])

    @classmethod
    def concatenate(cls, chunks):
        return cls(np.concatenate([chunk.values for chunk in chunks]))


def fill_reservoir(sizes, rng, capacity=None):
    """Return a reservoir to which 0, 1, 2... were added in chunks of these sizes."""
    reservoir = Reservoir(capacity)
    for chunk in np.split(np.arange(sum(sizes)), np.cumsum(sizes)[:-1]):
        reservoir.add_samples(IntegerSamples(chunk), rng)
    return reservoir


@pytest.mark.parametrize(
    ("sizes", "max_count", "expected"),
    [
        ([1000], None, [100]),
        ([1000, 3000, 500], None, [300, 300, 300]),  # A tenth of the largest.
        ([1000, 3000, 40], None, [40, 40, 40]),  # The newest has too few.
        ([50, 3000, 400], None, [50, 50, 50]),  # So has the oldest.
        ([1000, 3000], 120, [120, 120]),
        ([1000, 0], None, [100]),
        ([0], None, []),
    ],
)
def test_draw_balanced_returns_equal_counts_of_distinct_samples(sizes, max_count, expected):
    rng = np.random.default_rng(0)
    draws = draw_balanced([fill_reservoir([size // 2, size - size // 2], rng) for size in sizes], 0.1, max_count, rng)
    assert [len(draw) for draw in draws] == [len(set(draw.values)) for draw in draws] == expected


def test_draw_size_depends_on_seen_count_up_to_capacity():
    rng = np.random.default_rng(0)
    assert [len(draw_balanced([fill_reservoir([500] * 4, rng, size)], 0.1, None, rng)[0]) for size in (300, 150)] == [
        200,
        150,
    ]


@pytest.mark.parametrize("capacity", [None, 12])
def test_reservoir_sample_is_uniform(capacity):
    rng, counts = np.random.default_rng(1), np.zeros(60)
    for _ in range(500):
        reservoir = fill_reservoir([5, 0, 20, 1, 30, 4], rng, capacity)
        assert len(reservoir) == (capacity or 60)
        counts[reservoir.draw_samples(10, rng).values] += 1
    assert counts.sum() == 5000
    assert chisquare(counts).pvalue > 0.01


def test_batches_have_one_scenario_each_and_are_shuffled():
    batches = make_shuffled_batches([np.arange(100), np.arange(100, 200)], 8, np.random.default_rng(0))
    scenario_sets = [set(batch // 100) for batch in batches]
    assert sorted(np.concatenate(batches)) == list(range(200))
    assert sorted(map(len, batches)) == [4, 4] + [8] * 24
    assert {len(owner) for owner in scenario_sets} == {1}
    assert set.union(*scenario_sets[:13]) == set.union(*scenario_sets[13:]) == {0, 1}
