"""Seeds: the random streams of a run, and training and tuning seeds that no evaluation can reach."""

from typing import NamedTuple

import numpy as np

EVALUATION_SEEDS = 2**32  # Every seed that a command accepts is below this.


class RunSeeds(NamedTuple):
    """Independent seeds, so that a change in one part of a run leaves the others as they are."""

    movement: np.random.SeedSequence
    traffic: np.random.SeedSequence
    policy: np.random.SeedSequence
    noise: np.random.SeedSequence
    candidate_order: np.random.SeedSequence
    radio: np.random.SeedSequence


def split_seed(seed: int) -> RunSeeds:
    return RunSeeds(*np.random.SeedSequence(seed).spawn(len(RunSeeds._fields)))


def training_seed(*key: int) -> int:
    """A seed for one training run, named by any few integers."""
    return 2**60 + int(np.random.SeedSequence(key).generate_state(1, np.uint64)[0] >> 4)


def validation_seed(index: int) -> int:
    """The seed of the index-th run for tuning and model selection."""
    return 2**59 + index
