"""The recipes of `drl-cl`."""

from mobinet_agents.dqn.recipe import QRecipe
from mobinet_agents.learning.recipe import Stage
from mobinet_env.scenario import TRAINING_LIMITS, make_scenario

PAPER_CURRICULUM = (("rpgm-1", 50), ("rwp-slow", 50), ("rwp-mix2", 20))  # Scenario and range in metres, at 25 nodes.


def make_paper_stages(steps: int, cooldown: int) -> tuple[Stage, ...]:
    """Return the paper's three scenarios, each `steps` seconds long, of which the last `cooldown` have no traffic."""
    return tuple(
        (make_scenario(name, nodes=25, range_m=range_m, steps=steps, cooldown=cooldown, **TRAINING_LIMITS),)
        for name, range_m in PAPER_CURRICULUM
    )


def make_paper_recipe() -> QRecipe:
    """The literal recipe of the paper's Section V, which made `drl-cl`."""
    return QRecipe(make_paper_stages(100_000, 40_000))


def make_fast_recipe() -> QRecipe:
    """The paper's learner and scenarios, with larger batches and fewer, smaller fits."""
    return QRecipe(
        make_paper_stages(24_000, 2000),
        round_steps=2000,
        epochs=4,
        batch_size=256,
        learning_rate=1e-3,
        final_rate=0.1,
        alpha=0.5,
        most_samples=20_000,
        validation=0.0,
    )
