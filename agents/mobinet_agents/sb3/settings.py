"""Keywords for SB3's learners that suit 64 environments. They are ours, checked on validation seeds and not tuned."""

from typing import Any

from stable_baselines3.common.utils import LinearSchedule

from mobinet_agents.sb3.discounting import TimedReplayBuffer

DQN_SETTINGS: dict[str, Any] = {
    "buffer_size": 100_000,  # 400 MB. SB3's default is ten times that.
    "replay_buffer_class": TimedReplayBuffer,
    "learning_starts": 20_000,
    "learning_rate": LinearSchedule(1e-3, 2e-5, 1),
    "batch_size": 256,
    "train_freq": 2,
    "target_update_interval": 4096,
    "exploration_initial_eps": 0.5,
    "exploration_final_eps": 0.1,
    "exploration_fraction": 0.3,
}
PPO_SETTINGS: dict[str, Any] = {
    "n_steps": 128,
    "batch_size": 1024,
    "n_epochs": 3,
    "learning_rate": LinearSchedule(1e-3, 2e-5, 1),
    "gae_lambda": 0.8,
    "ent_coef": 0.003,
}
