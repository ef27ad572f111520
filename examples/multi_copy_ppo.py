"""Learning where to send a packet's copies, with SB3's MaskablePPO, and comparing it with spray-and-wait.

Usage: python multi_copy_ppo.py [STEPS] [EVALUATION_RUNS]
"""

import sys

import numpy as np
import torch
from sb3_contrib import MaskablePPO

from mobinet_agents import make_policy, sb3
from mobinet_agents.adapters import as_policy
from mobinet_env import make_scenario, simulate

STEPS = int(sys.argv[1]) if len(sys.argv) > 1 else 1_000_000
EVALUATION_RUNS = int(sys.argv[2]) if len(sys.argv) > 2 else 5
TRAINING_INDEX, ENV_COUNT = 0, 64

torch.set_num_threads(1)
# A transmission costs as much as two seconds of waiting.
env = sb3.make_vec_env("MobiNet-RWPmix-v0", ENV_COUNT, features="motion", copies=4, rewards={"transmit": -3})
model = MaskablePPO(sb3.RowMaskablePolicy, env, seed=TRAINING_INDEX * ENV_COUNT, **sb3.PPO_SETTINGS)
model.learn(STEPS, callback=sb3.TimedAdvantages())

scenario = make_scenario("rwp-mix2", nodes=25, steps=10_000 if EVALUATION_RUNS > 1 else 500)


def evaluate_policy(name, policy):
    """Print the means over the evaluation runs, and return the transmissions for each packet."""
    runs = [simulate(scenario, policy, seed) for seed in range(EVALUATION_RUNS)]
    delivered, delay = (np.mean([run.metrics()[key] for run in runs]) for key in ("delivery_rate", "delay"))
    transmissions = np.mean([run.packets["transmissions"].mean() for run in runs])
    print(f"{name}: {delivered:.1%} delivered, delay {delay:.1f} s, {transmissions:.1f} transmissions a packet")
    return transmissions


learned_transmissions = evaluate_policy("learned", as_policy(model))
for copies in range(2, 65, 2):  # Up to the first budget that transmits at least as often.
    if evaluate_policy(spec := f"spray-wait,copies={copies}", make_policy(spec)) >= learned_transmissions:
        break
