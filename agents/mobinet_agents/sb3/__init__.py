"""Stable-Baselines3 on MobiNet: a native `VecEnv`, policies that share weights across rows, per-second discounts."""

from mobinet_env.errors import import_optional

import_optional("stable_baselines3", "sb3")
import_optional("sb3_contrib", "sb3")

from mobinet_agents.sb3.discounting import TimedAdvantages, TimedReplayBuffer  # noqa: E402
from mobinet_agents.sb3.policies import RowActorCriticPolicy, RowDQNPolicy, RowMaskablePolicy  # noqa: E402
from mobinet_agents.sb3.settings import DQN_SETTINGS, PPO_SETTINGS  # noqa: E402
from mobinet_agents.sb3.vec_env import LanesVecEnv, make_vec_env  # noqa: E402

__all__ = [
    "DQN_SETTINGS",
    "PPO_SETTINGS",
    "LanesVecEnv",
    "RowActorCriticPolicy",
    "RowDQNPolicy",
    "RowMaskablePolicy",
    "TimedAdvantages",
    "TimedReplayBuffer",
    "make_vec_env",
]
