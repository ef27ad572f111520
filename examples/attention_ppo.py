"""PPO in CleanRL's style on the vector environment: attention over neighbours, an added feature and its own reward.

Usage: python attention_ppo.py [ITERATIONS] [EVALUATION_RUNS]
"""

import sys

import gymnasium
import numpy as np
import torch
from torch import nn

from mobinet_agents import make_policy
from mobinet_agents.adapters import as_policy
from mobinet_env import make_scenario, simulate

ITERATIONS = int(sys.argv[1]) if len(sys.argv) > 1 else 60
EVALUATION_RUNS = int(sys.argv[2]) if len(sys.argv) > 2 else 5
TRAINING_INDEX, ENV_COUNT, ROLLOUT_STEPS = 0, 64, 96
GAMMA, LAMBDA, CLIP, WIDTH = 0.99, 0.8, 0.2, 32


def progress(rows):
    """How much nearer to the destination's last known position the candidate is, in units of about 150 m."""
    return 10 * (rows.column("holder_distance") - rows.column("candidate_distance"))


def compute_reward(step):
    """Charge for the discounted waiting time, for each transmission, and for a drop (a status above 1)."""
    return -(1 - GAMMA**step.elapsed) - 0.01 * step.transmissions - 2.0 * (step.status > 1)


class Actor(nn.Module):
    """Maps [decision, row, column] features and their [decision, row] mask to [decision, row] logits."""

    def __init__(self, mean, std):
        super().__init__()
        self.register_buffer("mean", mean)
        self.register_buffer("std", std)
        self.embed = nn.Sequential(nn.Linear(len(mean), WIDTH), nn.ReLU())
        self.project = nn.Linear(WIDTH, 3 * WIDTH)
        self.score = nn.Sequential(nn.Linear(2 * WIDTH, WIDTH), nn.ReLU(), nn.Linear(WIDTH, 1))

    def forward(self, rows, mask):
        hidden = self.embed((rows - self.mean) / self.std)
        queries, keys, values = self.project(hidden).chunk(3, dim=-1)
        weights = (queries @ keys.mT / WIDTH**0.5).masked_fill(~mask[:, None], -1e8).softmax(dim=-1)
        return self.score(torch.cat([hidden, weights @ values], dim=-1)).squeeze(-1).masked_fill(~mask, -1e8)


def convert_to_tensors(observations, infos):
    mask = torch.from_numpy(infos["action_mask"]).bool()
    return torch.from_numpy(observations).unflatten(1, (mask.shape[1], -1)), mask


torch.manual_seed(TRAINING_INDEX)
FEATURES = ["paper", progress]
envs = gymnasium.make_vec("MobiNet-RWPmix-v0", ENV_COUNT, features=FEATURES, rewards=compute_reward)
rows, mask = convert_to_tensors(*envs.reset(seed=TRAINING_INDEX * ENV_COUNT))  # Environment i gets seed + i.
actor = Actor(rows[mask].mean(dim=0), rows[mask].std(dim=0).clamp(min=0.05))
critic = nn.Sequential(nn.Linear(rows.shape[2], 64), nn.ReLU(), nn.Linear(64, 64), nn.ReLU(), nn.Linear(64, 1))
optimiser = torch.optim.Adam([*actor.parameters(), *critic.parameters()], 2e-3)
schedule = torch.optim.lr_scheduler.LinearLR(optimiser, 1, 0.02, ITERATIONS)
has_ended = np.zeros(ENV_COUNT, bool)


def estimate_values(rows):
    return critic((rows[..., 0, :] - actor.mean) / actor.std).squeeze(-1)


for iteration in range(ITERATIONS):
    rollout = []
    with torch.no_grad():
        for _ in range(ROLLOUT_STEPS):
            distribution = torch.distributions.Categorical(logits=actor(rows, mask), validate_args=False)
            actions = distribution.sample()
            observations, rewards, terminated, truncated, infos = envs.step(actions.numpy())
            # The step after an episode's end only resets that environment, so it is no sample.
            outcome = (rewards, infos["discount"] * ~terminated, ~(terminated | truncated), ~has_ended)
            rollout.append((rows, mask, actions, distribution.log_prob(actions), *map(torch.from_numpy, outcome)))
            (rows, mask), has_ended = convert_to_tensors(observations, infos), terminated | truncated
        *samples, rewards, discounts, continues, is_sample = map(torch.stack, zip(*rollout, strict=True))
        values = estimate_values(torch.cat([samples[0], rows[None]]))
        advantages = (rewards + discounts * values[1:] - values[:-1]).float()
        for step in reversed(range(ROLLOUT_STEPS - 1)):
            advantages[step] += LAMBDA * discounts[step] * continues[step] * advantages[step + 1]
    returns, advantages = (advantages + values[:-1])[is_sample], advantages[is_sample]
    advantages = (advantages - advantages.mean()) / advantages.std()
    all_rows, masks, actions, old_log_probabilities = (column[is_sample] for column in samples)
    for batch in torch.cat([torch.randperm(len(actions)) for _ in range(3)]).split(512):
        distribution = torch.distributions.Categorical(logits=actor(all_rows[batch], masks[batch]))
        ratio = (distribution.log_prob(actions[batch]) - old_log_probabilities[batch]).exp()
        surrogate = torch.min(ratio * advantages[batch], ratio.clamp(1 - CLIP, 1 + CLIP) * advantages[batch])
        value_loss = (estimate_values(all_rows[batch]) - returns[batch]).square().mean()
        optimiser.zero_grad()
        (value_loss - surrogate.mean() - 0.003 * distribution.entropy().mean()).backward()
        optimiser.step()
    schedule.step()
    print(f"iteration {iteration}: mean return {returns.mean():.3f}")

scenario = make_scenario("rwp-mix2", nodes=25, steps=10_000 if EVALUATION_RUNS > 1 else 500)
for name, policy in (("utility-tuned", make_policy("utility-tuned")), ("attention", as_policy(actor, FEATURES))):
    runs = [simulate(scenario, policy, seed).metrics() for seed in range(EVALUATION_RUNS)]
    delivered, delay, forwards = (np.mean([run[key] for run in runs]) for key in ("delivery_rate", "delay", "forwards"))
    print(f"{name}: {delivered:.1%} delivered, delay {delay:.1f} s, {forwards:.1f} forwards")
