"""The recipes that adapt a trained model to one scenario."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from mobinet_agents.dqn.recipe import QRecipe
from mobinet_agents.learning.recipe import Recipe
from mobinet_agents.motion.recipe import MotionRecipe, SprayRecipe
from mobinet_agents.networks.model import load_model
from mobinet_agents.social.recipe import SocialRecipe
from mobinet_env import InputError, Scenario

FINETUNING_STEPS = 2000  # The paper's.
_RECIPES_BY_KIND: dict[str, Callable[..., Recipe]] = {
    "q": partial(QRecipe, round_steps=50),
    "delay": partial(MotionRecipe, rounds=24, rollouts=8, samples=150_000, learning_rate=5e-4),
    "spray": partial(SprayRecipe, rounds=20, runs=4, learning_rate=0.01),
    "social": partial(SocialRecipe, rounds=30, learning_rate=0.01),
}


def make_finetuning_recipe(source: str | Path, scenario: Scenario) -> Recipe:
    """Return the recipe that adapts a model to `scenario`. `source` is its name, file or training directory."""
    model = load_model(source)
    if model.kind not in _RECIPES_BY_KIND:
        raise InputError(f"{source} is a {model.kind!r} model, which cannot be fine-tuned")
    if model.kind == "q" and not model.has_q_values:
        output = model.provenance.get("output", "imported scores, such as a PPO actor's logits")
        raise InputError(
            f"finetune needs Q-values, and {source} outputs {output}; continue with its own learner, "
            f"or use it as initial weights with: mobinet train --set start_from={source}"
        )
    return _RECIPES_BY_KIND[model.kind](((scenario,),), start_from=source)
