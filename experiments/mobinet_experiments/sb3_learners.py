"""The SB3 learners that we measure, made as docs/algorithms.md makes them."""

from typing import Any

from sb3_contrib import MaskablePPO
from stable_baselines3 import DQN, PPO

from mobinet_agents import sb3

LEARNERS: dict[str, tuple[Any, Any, dict[str, Any]]] = {
    "DQN": (DQN, sb3.RowDQNPolicy, sb3.DQN_SETTINGS),
    "PPO": (PPO, sb3.RowActorCriticPolicy, sb3.PPO_SETTINGS),
    "MaskablePPO, MlpPolicy": (MaskablePPO, "MlpPolicy", sb3.PPO_SETTINGS),
}


def create_learner(name: str, seed: int) -> tuple[Any, list[Any]]:
    """Return a model on 64 environments of MobiNet-RWPmix-v0, and the callbacks for its `learn`."""
    algorithm, policy, settings = LEARNERS[name]
    model = algorithm(policy, sb3.make_vec_env(), seed=seed, device="cpu", **settings)
    return model, [] if algorithm is DQN else [sb3.TimedAdvantages()]
