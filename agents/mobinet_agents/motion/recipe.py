"""The settings with which the delay network and the spraying head are trained. All are ours."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from pydantic import Field

from mobinet_agents.learning.recipe import GradientRecipe, Recipe
from mobinet_env.options import NonNegativeFloat, PositiveFloat, PositiveInt, UnitFloat


@dataclass(frozen=True)
class MotionRecipe(GradientRecipe):
    """Trains the delay network of `drl-motion`."""

    learner_class = "mobinet_agents.motion.learner:DelayLearner"

    reservoir: PositiveInt | None = 900_000  # Pairs kept per stage: the newest, since returns are on-policy.
    rounds: PositiveInt = 240  # Per stage.
    rollouts: PositiveInt = 21  # Per round, cycling through the stage's scenarios.
    evaluations: PositiveInt = 90_000  # Forward passes per rollout.
    pairs: PositiveInt = 7000  # Drawn per rollout.
    samples: PositiveInt = 400_000  # Pairs of each stage that a round's fit uses.
    batch_size: PositiveInt = 1024
    learning_rate: PositiveFloat = 3e-3  # It falls over the last two thirds of each stage.
    hidden: tuple[PositiveInt, ...] = (96, 64, 32)  # Layer widths.
    hop_cost: NonNegativeFloat = 0.02  # Higher than the policy's, which keeps the delays of linked nodes apart.
    trace: PositiveFloat = 0.07  # A lambda-return's time constant, as a share of the delay to go.
    pair_weight: NonNegativeFloat = 45.0  # Of the error in the difference between two neighbours' delays.
    close_call: PositiveFloat = 0.08  # The relative difference of delays at which that error's weight halves.
    horizon: PositiveFloat | None = None  # The discount's time constant, as a share of the scenario's length.
    without: tuple[str, ...] = ()  # Groups of features to leave out; see `features.motion.GROUPS`.


@dataclass(frozen=True)
class SprayRecipe(Recipe):
    """Trains the head only. It keeps no experience: with `replay`, each round runs the earlier stages again."""

    learner_class = "mobinet_agents.motion.spray_learner:SprayLearner"

    start_from: str | Path | None = "drl-motion"  # The delay network; or a spraying model, to fine-tune it.
    rounds: PositiveInt = 400
    runs: PositiveInt = 8  # Per round, cycling through the stage's scenarios.
    messages: PositiveInt = 100  # Per run.
    # Each run draws its copy budget from these.
    budgets: Annotated[tuple[PositiveInt, ...], Field(min_length=1)] = (8, 16, 64, 64, 64, 64, 64)
    noise: PositiveFloat = 0.07  # The standard deviation of a perturbation.
    learning_rate: PositiveFloat = 0.02
    # The objective is the logarithm of the mean delay, less this share of the Oracle's, plus the two costs.
    floor_share: UnitFloat = 0.9
    transmission_price: NonNegativeFloat = 0.1  # One more transmission a packet must save this share of that delay.
    transmission_cost: NonNegativeFloat = 0.0  # One percent more transmissions must save this many percent of it.
