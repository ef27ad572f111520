"""The settings of Q-learning. The defaults are the paper's (V-B), unless marked as ours."""

from dataclasses import dataclass
from typing import Annotated

from pydantic import Field

from mobinet_agents.learning.recipe import GradientRecipe
from mobinet_env.options import PositiveFloat, PositiveInt, UnitFloat


@dataclass(frozen=True)
class QRecipe(GradientRecipe):
    """Trains the Q-network of `drl-cl`."""

    learner_class = "mobinet_agents.dqn.learner:QLearner"

    round_steps: PositiveInt = 1000  # Seconds simulated between two fits.
    epochs: PositiveInt = 10  # Per fit. Targets are recomputed for each.
    batch_size: PositiveInt = 32
    learning_rate: PositiveFloat = 1e-4  # Adam's.
    alpha: Annotated[float, Field(gt=0, le=1)] = 0.1  # The share of the largest data set that a fit draws from each.
    gamma: Annotated[float, Field(gt=0, lt=1)] = 0.99  # The discount per second.
    epsilon: UnitFloat = 0.1  # The probability of a random action.
    validation: Annotated[float, Field(ge=0, le=0.9)] = 0.2  # The share of a draw that is held out.
    new_features: bool = True  # False leaves out connectivity, dispersion and AoI: 38 inputs.
    early_stop: bool = True  # Ours: a fit ends with the first epoch that does not lower the validation loss.
    reward_scale: PositiveFloat = 0.05  # Ours: it multiplies the rewards.
    most_samples: PositiveInt | None = None  # Ours: a cap on a fit's draw from each scenario.
    final_rate: PositiveFloat = 1.0  # Ours: over a stage's last half, the learning rate falls to this share.
