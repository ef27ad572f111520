"""RLlib's PPO on a cohort of packets. It needs `pip install "ray[rllib]"`.

Usage: python rllib_ppo.py [ITERATIONS]
"""

import sys

import torch
from ray.rllib.algorithms.ppo import PPOConfig
from ray.rllib.core import Columns
from ray.rllib.core.rl_module.apis import ValueFunctionAPI
from ray.rllib.core.rl_module.rl_module import RLModuleSpec
from ray.rllib.core.rl_module.torch import TorchRLModule
from ray.rllib.env.wrappers.pettingzoo_env import ParallelPettingZooEnv
from ray.tune import register_env

from mobinet_agents.adapters import save_model
from mobinet_agents.networks.rows import RowNetwork
from mobinet_env import parallel_env

ITERATIONS, WIDTH = int(sys.argv[1]) if len(sys.argv) > 1 else 30, 63
REWARDS = {"stay": -0.01, "transmit": -0.02, "drop": -2.0}  # The paper's, scaled to suit the critic.


class CohortEnv(ParallelPettingZooEnv):
    def step(self, action_dict):
        """The stock wrapper misses the end when some packets are terminated as the rest are truncated."""
        observations, rewards, terminated, truncated, infos = super().step(action_dict)
        truncated["__all__"] = not self.par_env.agents and not terminated["__all__"]
        return observations, rewards, terminated, truncated, infos


class SharedRows(TorchRLModule, ValueFunctionAPI):
    def setup(self):
        self.actor, self.critic = RowNetwork(WIDTH), RowNetwork(WIDTH)

    def _forward(self, batch, **_):
        scores, used = self.actor.candidates(batch[Columns.OBS]["observation"])
        return {Columns.ACTION_DIST_INPUTS: scores.masked_fill(~used, -1e8)}

    def compute_values(self, batch, embeddings=None):
        return self.critic(batch[Columns.OBS]["observation"][:, :WIDTH])


torch.set_num_threads(1)
register_env("mobinet", lambda _: CohortEnv(parallel_env("rwp-mix2", cohort=32, max_seconds=100, rewards=REWARDS)))
algorithm = (
    PPOConfig()
    .environment("mobinet")
    .env_runners(num_env_runners=0, batch_mode="complete_episodes")
    .multi_agent(policies={"shared"}, policy_mapping_fn=lambda *_, **__: "shared", count_steps_by="agent_steps")
    .rl_module(rl_module_spec=RLModuleSpec(SharedRows))
    .training(train_batch_size_per_learner=1500, minibatch_size=512, num_epochs=4, lr=1e-3, lambda_=0.9)
    .debugging(seed=0)
    .build_algo()
)
for _ in range(ITERATIONS):
    print(f"the cohort's mean return is {algorithm.train()['env_runners']['episode_return_mean']:.1f}")
save_model(algorithm.get_module("shared").actor, "rllib_ppo.safetensors")
algorithm.stop()
