"""Train SB3's PPO, then: mobinet run rwp-mix2 --nodes 25 --policy utility --policy ppo.safetensors

Usage: python sb3_ppo.py [STEPS]
"""

import sys

from stable_baselines3 import PPO

from mobinet_agents import sb3
from mobinet_agents.adapters import save_model

steps = int(sys.argv[1]) if len(sys.argv) > 1 else 650_000
env = sb3.make_vec_env("MobiNet-RWPmix-v0", n_envs=64)
# Environment i gets seed + i, so separate trainings use seeds 0, 64, 128, ...
model = PPO(sb3.RowActorCriticPolicy, env, seed=0, verbose=1, **sb3.PPO_SETTINGS)
model.learn(steps, callback=sb3.TimedAdvantages(), log_interval=10)
save_model(model, "ppo.safetensors")
