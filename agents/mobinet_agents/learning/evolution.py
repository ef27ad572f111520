"""The schedule that the learners by evolution strategies share: each round's runs and learning rate."""

import numpy as np

from mobinet_agents.learning.recipe import Recipe
from mobinet_env import Scenario
from mobinet_env.seeds import training_seed


def list_round_runs(recipe: Recipe, seed: int, stage: int, index: int, run_count: int) -> list[tuple[Scenario, int]]:
    """Return the scenario and seed of each run in round `index`: `run_count` for each stage that is trained on."""
    stages = recipe.stages[: stage + 1] if recipe.replay else recipe.stages[stage : stage + 1]
    return [
        (scenarios[run % len(scenarios)], training_seed(seed, stage, run))
        for scenarios in stages
        for run in range(index * run_count, (index + 1) * run_count)
    ]


def decay_learning_rate(initial_rate: float, progress: float) -> float:
    """Return `initial_rate` until `progress` is 0.5, then a rate that falls linearly to 5% of it."""
    return float(initial_rate * np.clip(2 * (1 - progress), 0.05, 1))
