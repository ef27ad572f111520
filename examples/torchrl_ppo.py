"""TorchRL's PPO on a cohort of packets. It needs `pip install torchrl`.

Usage: python torchrl_ppo.py [BATCHES]
"""

import sys

import torch
from tensordict import TensorDict
from tensordict.nn import TensorDictModule
from torchrl.collectors import Collector
from torchrl.envs import PettingZooWrapper
from torchrl.modules import MaskedCategorical, ProbabilisticActor
from torchrl.objectives import ClipPPOLoss

from mobinet_agents.adapters import save_model
from mobinet_agents.networks.rows import RowNetwork
from mobinet_env import parallel_env

BATCHES, FRAMES, WIDTH = int(sys.argv[1]) if len(sys.argv) > 1 else 80, 100, 63
REWARDS = {"stay": -0.01, "transmit": -0.02, "drop": -2.0}  # The paper's, scaled to suit the critic.
OBSERVATION = ("packet", "observation", "observation")

torch.manual_seed(0)
network = parallel_env("rwp-mix2", cohort=32, max_seconds=FRAMES, rewards=REWARDS)
# Packets end at different times: `use_mask` marks those alive, and the episode goes on until the last has ended.
env = PettingZooWrapper(network, use_mask=True, done_on_any=False, seed=0)


class RowScorer(torch.nn.Module):
    """A score for each candidate row of an observation, or only for the stay row."""

    def __init__(self, row_count):
        super().__init__()
        self.network, self.row_count = RowNetwork(WIDTH), row_count

    def forward(self, observations):
        return self.network(observations.unflatten(-1, (-1, WIDTH))[..., : self.row_count, :])


scorer, value = RowScorer(None), RowScorer(1)
actor = ProbabilisticActor(
    TensorDictModule(scorer, [OBSERVATION], [("packet", "logits")]),
    in_keys={"logits": ("packet", "logits"), "mask": ("packet", "action_mask")},
    out_keys=[env.action_key],
    distribution_class=MaskedCategorical,
    distribution_kwargs={"neg_inf": -1e8},  # A packet that has ended has no legal action.
    return_log_prob=True,
)
loss = ClipPPOLoss(
    actor, TensorDictModule(value, [OBSERVATION], [("packet", "value")]), reduction="none", functional=False
)
keys = {name: ("packet", name) for name in ("value", "reward", "done", "terminated", "advantage", "value_target")}
loss.set_keys(action=env.action_key, **keys)
loss.make_value_estimator(gamma=0.99, lmbda=0.9)
optimiser = torch.optim.Adam(loss.parameters(), 1e-3)

for batch in Collector(env, actor, frames_per_batch=FRAMES, total_frames=BATCHES * FRAMES):
    value.eval()  # A RowNetwork standardises its inputs by its first training batch, which this is not.
    with torch.no_grad():
        loss.value_estimator(batch)
    value.train()
    live = batch["packet"][batch["packet", "mask"]]  # Learn only from the steps of live packets.
    live["advantage"] = (live["advantage"] - live["advantage"].mean()) / live["advantage"].std()
    for indices in torch.cat([torch.randperm(len(live)) for _ in range(4)]).split(512):
        losses = loss(TensorDict(packet=live[indices], batch_size=len(indices)))
        optimiser.zero_grad()
        (losses["loss_objective"].mean() + losses["loss_critic"].mean()).backward()
        optimiser.step()
    print(f"a packet lived {len(live) / len(network.possible_agents):.0f} s on average")
save_model(scorer.network, "torchrl_ppo.safetensors")
