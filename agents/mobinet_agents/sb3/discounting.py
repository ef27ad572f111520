"""Discounting by the second. SB3 discounts by the step, however many seconds of waiting are folded into it.

Both classes read `info["discounted_reward"]` and `info["discount"]`, and so use the environment's gamma. They also
scale rewards, so that values lie between about -1 and 0: DQN's Huber loss would ignore rare large errors.
"""

import inspect
import math
import warnings
from typing import Any, cast

import numpy as np
import torch
from stable_baselines3 import DQN
from stable_baselines3.common.buffers import ReplayBuffer
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.off_policy_algorithm import OffPolicyAlgorithm
from stable_baselines3.common.type_aliases import ReplayBufferSamples

from mobinet_env.compiled.arrays import Array
from mobinet_env.errors import InputError

REWARD_SCALE = 0.01
_DEFAULT_DQN_GAMMA = inspect.signature(DQN).parameters["gamma"].default

# SB3 warns of this for every custom buffer, but `TimedReplayBuffer` does apply the learner's `n_steps`.
warnings.filterwarnings(
    "ignore", r"`n_steps=\d+` is ignored because a custom `replay_buffer_class` \(`TimedReplayBuffer`"
)


def _read_discounted_rewards(infos: list[dict[str, Any]]) -> tuple[Array, Array]:
    """Return [environment] the discounted rewards, and the discounts."""
    return np.array([info["discounted_reward"] for info in infos]), np.array([info["discount"] for info in infos])


def _require_same_gamma(gamma: float, info: dict[str, Any]) -> None:
    if not math.isclose(info["discount"], gamma ** info["elapsed"], abs_tol=1e-9):
        raise InputError(
            f"the learner has gamma={gamma}, but discounts come from the environment, which has another; "
            f"make it with rewards={{'gamma': {gamma}}}"
        )


def _find_calling_learner() -> OffPolicyAlgorithm | None:
    """Return the learner that is constructing a replay buffer.

    SB3 passes `gamma` and `n_steps` only to its own buffer classes, so the call stack is the only source.
    """
    frame = inspect.currentframe()
    while frame and not (frame.f_code.co_name == "_setup_model" and "self" in frame.f_locals):
        frame = frame.f_back
    return frame.f_locals["self"] if frame and isinstance(frame.f_locals["self"], OffPolicyAlgorithm) else None


class TimedReplayBuffer(ReplayBuffer):
    """For `DQN(replay_buffer_class=...)`. It returns `n_steps`-step returns that are discounted by the second.

    A `gamma` of the learner's that is neither SB3's default nor the environment's is refused.

    Args:
        reward_scale: The factor on sampled rewards.
        n_steps: The steps of a return. By default the learner's.
        gamma: As the learner's `gamma`.
    """

    # The values for a buffer that was pickled without them.
    n_steps: int = 1
    learner_gamma: float | None = None

    def __init__(
        self,
        *arguments: Any,
        reward_scale: float = REWARD_SCALE,
        n_steps: int | None = None,
        gamma: float | None = None,
        **keywords: Any,
    ) -> None:
        super().__init__(*arguments, **keywords)
        if self.optimize_memory_usage:
            raise InputError("TimedReplayBuffer does not support optimize_memory_usage")
        self.reward_scale, self.discounts = reward_scale, np.zeros_like(self.rewards)
        learner = _find_calling_learner()
        self.n_steps = n_steps or (learner.n_steps if learner else 1)
        if learner and learner.n_steps not in (1, self.n_steps):
            raise InputError(f"the learner has n_steps={learner.n_steps}, and its replay buffer has n_steps={n_steps}")
        self.learner_gamma = learner.gamma if learner and learner.gamma != _DEFAULT_DQN_GAMMA else gamma

    def add(self, obs: Array, next_obs: Array, action: Array, reward: Array, done: Array, infos: list[dict]) -> None:
        if self.learner_gamma is not None:
            _require_same_gamma(self.learner_gamma, infos[0])
        reward, self.discounts[self.pos] = _read_discounted_rewards(infos)
        super().add(obs, next_obs, action, reward, done, infos)

    def _get_samples(self, batch_inds: Array, env: Any = None) -> ReplayBufferSamples:
        env_indices = np.random.randint(self.n_envs, size=len(batch_inds))  # noqa: NPY002 (SB3 seeds it)
        first = last = batch_inds, env_indices
        returns, discounts = self.rewards[first], self.discounts[first]
        for _ in range(self.n_steps - 1):  # A return stops at its episode's end, and at the newest transition.
            following = (last[0] + 1) % self.buffer_size
            continues = (self.dones[last] == 0) & (following != self.pos)
            last = np.where(continues, following, last[0]), env_indices
            returns = np.where(continues, returns + discounts * self.rewards[last], returns)
            discounts = np.where(continues, discounts * self.discounts[last], discounts)
        fields = (
            self._normalize_obs(self.observations[first], env),
            self.actions[first],
            self._normalize_obs(self.next_observations[last], env),
            (self.dones[last] * (1 - self.timeouts[last]))[:, None],
            self.reward_scale * returns[:, None],
            discounts[:, None],
        )
        return ReplayBufferSamples(*(self.to_torch(np.asarray(field), copy=False) for field in fields))


class TimedAdvantages(BaseCallback):
    """For `learn(callback=...)` of PPO, MaskablePPO or A2C: recomputes each rollout's advantages.

    Args:
        reward_scale: The factor on rewards.
    """

    def __init__(self, reward_scale: float = REWARD_SCALE) -> None:
        super().__init__()
        self.reward_scale = reward_scale
        self._steps: list[tuple[Array, ...]] = []

    def _on_rollout_start(self) -> None:
        self._steps = []

    def _on_step(self) -> bool:
        infos = self.locals["infos"]
        _require_same_gamma(self.locals["rollout_buffer"].gamma, infos[0])
        self._steps.append((*_read_discounted_rewards(infos), self.locals["rewards"].copy(), self.locals["dones"]))
        return True

    def _on_rollout_end(self) -> None:
        buffer, policy = self.locals["rollout_buffer"], cast(Any, self.model.policy)
        rewards, discounts, step_rewards, has_ended = map(np.array, zip(*self._steps, strict=True))
        with torch.no_grad():  # MaskablePPO leaves `locals["values"]` one step behind.
            last_values = policy.predict_values(policy.obs_to_tensor(self.locals["new_obs"])[0])
        next_values = np.vstack([buffer.values[1:], last_values.numpy(force=True).reshape(1, -1)])
        # Where an episode was truncated, SB3 has added gamma times its last value to the reward.
        next_values = np.where(has_ended, (buffer.rewards - step_rewards) / buffer.gamma, next_values)
        td_errors = self.reward_scale * rewards + discounts * next_values - buffer.values
        advantage = np.zeros(buffer.n_envs)
        for step in reversed(range(len(td_errors))):
            advantage = td_errors[step] + discounts[step] * buffer.gae_lambda * ~has_ended[step] * advantage
            buffer.advantages[step] = advantage
        buffer.returns = buffer.advantages + buffer.values
