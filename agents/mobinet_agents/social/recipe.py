"""The settings with which `drl-social` is trained. All are ours."""

from dataclasses import dataclass
from typing import Annotated

from pydantic import Field

from mobinet_agents.learning.recipe import Recipe
from mobinet_env.options import PositiveFloat, PositiveInt


@dataclass(frozen=True)
class SocialRecipe(Recipe):
    """Trains `drl-social` on the contacts of its scenarios, with ideal links and unlimited buffers."""

    learner_class = "mobinet_agents.social.learner:SocialLearner"
    needs_positions = False

    rounds: PositiveInt = 360  # Per stage.
    runs: PositiveInt = 4  # Per round, cycling through the stage's scenarios.
    messages: PositiveInt = 700  # Per run. Each is sent as an antithetic pair of packets.
    # A run draws its deadline from these, in seconds, unless its scenario has `ttl_seconds`.
    deadlines: Annotated[tuple[PositiveInt, ...], Field(min_length=1)] = (3600, 10_800, 21_600, 21_600, 21_600, 43_200)
    max_nodes: PositiveInt = 260  # A run keeps a random half to all of the nodes, up to about this many.
    max_seconds: PositiveInt = 230_000  # A run on a longer scenario uses a random window of this length.
    max_step_seconds: PositiveInt = 20  # A run's time step is the median contact duration, up to this.
    noise: PositiveFloat = 0.1  # The standard deviation of a perturbation.
    learning_rate: PositiveFloat = 0.025  # It falls over the second half of each stage.
