"""The recipes of `drl-motion` and `drl-spray`."""

from mobinet_agents.motion.recipe import MotionRecipe, SprayRecipe
from mobinet_experiments.recipes.paper import make_paper_stages
from mobinet_experiments.recipes.training_mix import draw_training_mix


def make_motion_recipe() -> MotionRecipe:
    """The delay network of `drl-motion`, on random networks and generated cities. Needs SUMO."""
    return MotionRecipe((draw_training_mix(),), rounds=320, hop_cost=0.025, pair_weight=90.0, close_call=0.03)


def make_short_motion_recipe() -> MotionRecipe:
    """A twentieth of `motion`, with no cities and so no SUMO. The ablations use it."""
    scenarios = draw_training_mix(size=210, city_count=0, even_grids=False)
    return MotionRecipe((scenarios,), rounds=36, rollouts=8, samples=130_000, batch_size=512)


def make_paper_motion_recipe() -> MotionRecipe:
    """The learner of `drl-motion`, on the paper's three scenarios in turn and nothing else."""
    return MotionRecipe(make_paper_stages(100_000, 40_000), rounds=36, rollouts=8, samples=80_000, batch_size=512)


def make_spray_recipe() -> SprayRecipe:
    """The head of `drl-spray`, on the shipped delay network or on `start_from`. Needs SUMO."""
    return SprayRecipe((draw_training_mix(),))
