"""Named training recipes. A new one is a function that returns a `Recipe`, and a line in `RECIPES`."""

from collections.abc import Callable

from mobinet_agents.learning.recipe import Recipe
from mobinet_experiments.recipes import continual, motion, paper

RECIPES: dict[str, Callable[[], Recipe]] = {
    "paper": paper.make_paper_recipe,
    "fast": paper.make_fast_recipe,
    "motion": motion.make_motion_recipe,
    "motion-short": motion.make_short_motion_recipe,
    "motion-paper": motion.make_paper_motion_recipe,
    "spray": motion.make_spray_recipe,
    "continual-density": continual.make_density_recipe,
    "continual-speed": continual.make_speed_recipe,
}
