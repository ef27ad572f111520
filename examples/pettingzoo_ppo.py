"""PPO in one file, on the PettingZoo environment. All packets share one network, which scores each candidate row.

Usage: python pettingzoo_ppo.py [EPISODES]
"""

import sys
from collections import defaultdict

import numpy as np
import torch

from mobinet_agents.adapters import save_model
from mobinet_agents.networks.rows import RowNetwork
from mobinet_env import parallel_env

EPISODES = int(sys.argv[1]) if len(sys.argv) > 1 else 60
GAMMA, LAMBDA, CLIP, REWARD_SCALE, WIDTH = 0.99, 0.9, 0.2, 0.01, 63

torch.manual_seed(0)
env = parallel_env("rwp-mix2", cohort=128, max_seconds=150)
actor, critic = RowNetwork(WIDTH), RowNetwork(WIDTH)
optimiser = torch.optim.Adam([*actor.parameters(), *critic.parameters()], 1e-3)


def get_distribution(observations):
    scores, used = actor.candidates(observations)
    return torch.distributions.Categorical(logits=scores.masked_fill(~used, -1e8))


@torch.no_grad()
def collect_episode(seed):
    """Return every packet's observations, actions, log probabilities, advantages and returns."""
    observations, _ = env.reset(seed=seed)
    steps, trajectories = [], defaultdict(list)
    while env.agents:
        agents = env.agents
        current = torch.from_numpy(np.stack([observations[agent]["observation"] for agent in agents]))
        actions = (distribution := get_distribution(current)).sample()
        observations, rewards, terminated, _, _ = env.step(dict(zip(agents, actions.tolist(), strict=True)))
        next_rows = torch.from_numpy(np.stack([observations[agent]["observation"][:WIDTH] for agent in agents]))
        values, next_values = critic(current[:, :WIDTH]), critic(next_rows).tolist()
        for row, (agent, value) in enumerate(zip(agents, values.tolist(), strict=True)):
            # A truncated packet bootstraps from its last value; a terminated one does not.
            target = REWARD_SCALE * rewards[agent] + GAMMA * next_values[row] * (not terminated[agent])
            trajectories[agent].append((len(steps), row, target - value))
        steps.append((current, actions, distribution.log_prob(actions), values))
    advantages = [np.zeros(len(values), np.float32) for *_, values in steps]
    for trajectory in trajectories.values():
        advantage = 0.0
        for step, row, error in reversed(trajectory):
            advantage = advantages[step][row] = error + GAMMA * LAMBDA * advantage
    *columns, values = map(torch.cat, zip(*steps, strict=True))
    advantages = torch.from_numpy(np.concatenate(advantages))
    return *columns, advantages, advantages + values


for episode in range(EPISODES):
    observations, actions, old_log_probabilities, advantages, returns = collect_episode(
        seed=0 if episode == 0 else None
    )
    advantages = (advantages - advantages.mean()) / advantages.std()
    for batch in torch.cat([torch.randperm(len(actions)) for _ in range(3)]).split(1024):
        ratio = (get_distribution(observations[batch]).log_prob(actions[batch]) - old_log_probabilities[batch]).exp()
        surrogate = torch.min(ratio * advantages[batch], ratio.clamp(1 - CLIP, 1 + CLIP) * advantages[batch])
        loss = (critic(observations[batch, :WIDTH]) - returns[batch]).square().mean() - surrogate.mean()
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
    print(f"episode {episode}: a packet lived {len(actions) / len(env.possible_agents):.0f} s on average")
save_model(actor, "pettingzoo_ppo.safetensors")
