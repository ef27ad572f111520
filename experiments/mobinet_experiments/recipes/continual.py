"""Task sequences on which sequential training forgets, and their recipes. All are ours, chosen on validation seeds."""

from mobinet_agents.dqn.recipe import QRecipe
from mobinet_agents.learning.recipe import Stage
from mobinet_agents.motion.recipe import MotionRecipe
from mobinet_env.errors import make_unknown_name_error
from mobinet_env.scenario import TRAINING_LIMITS, Scenario, make_scenario

# Name -> each task's scenario and range in metres, at 25 nodes.
SEQUENCES = {
    "density": (("grid-mix3", 50), ("rwp-mix3", 20), ("rpgm-1", 80)),  # Sparse networks, then a connected one.
    "speed": (("rwp-slow", 80), ("rpgm-2", 20), ("rwp-fast", 20)),  # Relaying helps, and then it does not.
}


def make_training_stages(sequence: str) -> tuple[Stage, ...]:
    """Return one stage for each task of `sequence`."""
    tasks = _make_tasks(sequence, steps=12_000, cooldown=1000, flow_duration=500, **TRAINING_LIMITS)
    return tuple((task,) for task in tasks)


def make_evaluation_tasks(sequence: str) -> list[Scenario]:
    """Return the scenarios on which each stage is scored. A run has about 750 packets, in short flows."""
    return _make_tasks(sequence, steps=15_000, cooldown=5000, flow_duration=100, packet_rate=0.015)


def make_density_recipe() -> MotionRecipe:
    """A small delay network on the continual-learning sequence `density`."""
    stages = make_training_stages("density")
    return MotionRecipe(
        stages, rounds=12, rollouts=3, evaluations=30_000, pairs=4000, samples=30_000, batch_size=256, hidden=(64, 32)
    )


def make_speed_recipe() -> QRecipe:
    """The paper's Q-network on the continual-learning sequence `speed`."""
    return QRecipe(
        make_training_stages("speed"),
        epochs=4,
        batch_size=256,
        learning_rate=1e-3,
        final_rate=0.1,
        alpha=0.5,
        most_samples=8000,
        validation=0.0,
    )


def _make_tasks(sequence: str, **settings: float) -> list[Scenario]:
    if sequence not in SEQUENCES:
        raise make_unknown_name_error("sequence", sequence, SEQUENCES)
    return [make_scenario(name, nodes=25, range_m=range_m, **settings) for name, range_m in SEQUENCES[sequence]]
