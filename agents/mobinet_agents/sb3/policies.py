"""SB3 policies that apply one network to every candidate row, and so run on networks of any size or density."""

from typing import Any

import torch
from gymnasium.spaces import Box
from sb3_contrib.common.maskable.policies import MaskableActorCriticPolicy
from stable_baselines3.common.policies import ActorCriticPolicy
from stable_baselines3.dqn.policies import DQNPolicy
from torch import Tensor, nn

from mobinet_agents.networks.rows import RowNetwork
from mobinet_env.errors import InputError
from mobinet_env.views.actions import SPLIT_COUNT, MultiCopyActions

_MASKED_LOGIT = -1e8  # The logit of an unused row.


def _count_columns(policy: Any) -> int:
    if not isinstance(policy.observation_space, Box):
        raise InputError(f"{type(policy).__name__} does not support edges=True")
    return policy.observation_space.shape[0] * _count_splits(policy) // int(policy.action_space.n)


def _count_splits(policy: Any) -> int:
    if not isinstance(policy.action_space, MultiCopyActions):
        return 1
    if not isinstance(policy, MaskableActorCriticPolicy):
        raise InputError(f"{type(policy).__name__} does not support copies=; use MaskablePPO with RowMaskablePolicy")
    return SPLIT_COUNT


class _DuelingNetwork(nn.Module):
    """Q is the value of staying, plus what a candidate's score adds to the stay row's."""

    def __init__(self, column_count: int, hidden: list[int], activation: type[nn.Module]) -> None:
        super().__init__()
        self.scorer, self.value = (RowNetwork(column_count, hidden, activation) for _ in range(2))
        self.column_count = column_count

    def forward(self, observations: Tensor) -> Tensor:
        scores, _ = self.scorer.candidates(observations)
        return self.value(observations[:, : self.column_count])[:, None] + (scores - scores[:, :1])


class RowDQNPolicy(DQNPolicy):
    """For `DQN`."""

    def make_q_net(self) -> Any:
        network: Any = super().make_q_net()
        network.q_net = _DuelingNetwork(_count_columns(self), self.net_arch, self.activation_fn)
        return network.to(self.device)

    @property
    def scorer(self) -> RowNetwork:
        return self.q_net.get_submodule("q_net.scorer")  # type: ignore[return-value]


class _RowExtractor(nn.Module):
    """Replaces SB3's `MlpExtractor`. Its "latents" are the logits and the value themselves."""

    def __init__(self, column_count: int, split_count: int, sizes: Any, activation: type[nn.Module]) -> None:
        super().__init__()
        sizes = sizes if isinstance(sizes, dict) else {"pi": sizes, "vf": sizes}
        self.actor = RowNetwork(column_count, sizes.get("pi", []), activation, split_count)
        self.critic = RowNetwork(column_count, sizes.get("vf", []), activation)
        self.column_count = column_count

    def forward(self, observations: Tensor) -> tuple[Tensor, Tensor]:
        return self.forward_actor(observations), self.forward_critic(observations)

    def forward_actor(self, observations: Tensor) -> Tensor:
        scores, is_used = self.actor.candidates(observations)
        return torch.where(is_used, scores, _MASKED_LOGIT)

    def forward_critic(self, observations: Tensor) -> Tensor:
        return self.critic(observations[:, : self.column_count])[:, None]


class _RowActorCritic:
    mlp_extractor: Any
    action_net: Any
    value_net: Any

    def __init__(self, *arguments: Any, **keywords: Any) -> None:
        super().__init__(*arguments, **{"activation_fn": nn.ReLU} | keywords)

    def _build(self: Any, lr_schedule: Any) -> None:
        self.mlp_extractor = _RowExtractor(_count_columns(self), _count_splits(self), self.net_arch, self.activation_fn)
        self.action_net, self.value_net = nn.Identity(), nn.Identity()
        self.optimizer = self.optimizer_class(self.parameters(), lr=lr_schedule(1), **self.optimizer_kwargs)

    @property
    def scorer(self) -> RowNetwork:
        return self.mlp_extractor.actor


class RowActorCriticPolicy(_RowActorCritic, ActorCriticPolicy):
    """For `PPO` and `A2C`. It detects an unused row by its equality to the stay row, so it needs no mask."""


class RowMaskablePolicy(_RowActorCritic, MaskableActorCriticPolicy):
    """For `MaskablePPO`, with single-copy or multi-copy actions."""
