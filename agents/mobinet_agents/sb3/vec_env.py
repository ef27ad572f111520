"""The native vector environment as an SB3 `VecEnv`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
from gymnasium.vector import AutoresetMode
from stable_baselines3.common.vec_env import VecEnv, VecMonitor

from mobinet_env.compiled.arrays import Array
from mobinet_env.constants import DELIVERED, IN_FLIGHT
from mobinet_env.errors import InputError
from mobinet_env.views.actions import validate_actions
from mobinet_env.views.step_results import unpack_results
from mobinet_env.views.vector_env import PacketVectorEnv

_STEP_INFO_FIELDS = ("elapsed", "discount", "discounted_reward", "omitted", "holder", "receiver")


def make_vec_env(
    env_id: str = "MobiNet-RWPmix-v0",
    n_envs: int = 64,
    seed: int | None = None,
    *,
    monitor_dir: str | Path | None = None,
    env_kwargs: dict[str, Any] | None = None,
    **options: Any,
) -> VecEnv:
    """Return the native vector environment in a `VecMonitor`. The arguments follow SB3's function of this name.

    Args:
        env_id: A registered id.
        n_envs: The number of environments.
        seed: Environment i gets `seed + i`, so space the seeds of separate trainings by `n_envs`.
        monitor_dir: A directory for the episode log.
        env_kwargs: The environment's keywords.
        **options: More of them, such as `threads`.
    """
    envs = gymnasium.make_vec(env_id, n_envs, autoreset_mode=AutoresetMode.DISABLED, **(env_kwargs or {}), **options)
    vec_env = VecMonitor(LanesVecEnv(envs), None if monitor_dir is None else str(Path(monitor_dir, "monitor.csv")))
    vec_env.action_space.seed(vec_env.seed(seed)[0])  # With no seed, SB3 draws one that `set_random_seed` fixes.
    return vec_env


class LanesVecEnv(VecEnv):
    """Adapts a `PacketVectorEnv` that has `autoreset_mode="Disabled"`.

    For speed, a step's `info` has only `elapsed`, `discount`, `discounted_reward`, `omitted`, `holder` and `receiver`.
    An episode's last `info`, and each of `reset_infos`, has every key.
    """

    def __init__(self, vector_env: Any) -> None:
        if not isinstance(vector_env, PacketVectorEnv):
            name = type(vector_env).__name__
            raise InputError(
                f"LanesVecEnv takes the native vector environment, not {name}; use SB3's wrappers around it"
            )
        if vector_env.autoreset_mode is not AutoresetMode.DISABLED:
            raise InputError("LanesVecEnv resets the environments itself, so it needs autoreset_mode='Disabled'")
        self.vector_env = vector_env
        super().__init__(vector_env.num_envs, vector_env.single_observation_space, vector_env.single_action_space)
        self.metadata["render_fps"] = vector_env.metadata["render_fps"]

    def reset(self) -> Any:
        if any(options != self._options[0] for options in self._options):
            raise InputError("all environments must be reset with the same options")
        observations, _ = self.vector_env.reset(seed=self._seeds, options=self._options[0])
        self.reset_infos = [self._get_full_info(index) for index in range(self.num_envs)]
        self._reset_seeds()
        self._reset_options()
        return observations

    def step_async(self, actions: Array) -> None:
        self._actions = actions

    def step_wait(self) -> tuple[Any, Array, Array, list[dict[str, Any]]]:
        # This reads the runner's arrays directly: Gymnasium's copies and infos would take as long as the simulation.
        runner, packets = self.vector_env.runner, self.vector_env.runner.table.packets
        runner.step(validate_actions(self._actions, (self.num_envs,), runner.config.action_count))
        rewards, has_ended = packets["reward"].astype(np.float32), packets["terminated"] | packets["truncated"]
        columns = zip(*(packets[name].tolist() for name in _STEP_INFO_FIELDS), strict=True)
        infos: list[dict[str, Any]] = [
            {
                "elapsed": elapsed,
                "discount": discount,
                "discounted_reward": discounted_reward,
                "omitted": omitted,
                "holder": holder,
                "receiver": receiver,
            }
            for elapsed, discount, discounted_reward, omitted, holder, receiver in columns
        ]
        if indices := has_ended.nonzero()[0].tolist():
            for index in indices:
                info = infos[index] = self._get_full_info(index)
                info["terminal_observation"] = runner.copy_observations(index)
                info["TimeLimit.truncated"], info["is_success"] = info["fate"] == IN_FLIGHT, info["fate"] == DELIVERED
            runner.reset(dict.fromkeys(indices))
            for index in indices:
                self.reset_infos[index] = self._get_full_info(index)
        return runner.copy_observations(), rewards, has_ended, infos

    def get_attr(self, attr_name: str, indices: Any = None) -> list[Any]:
        if attr_name == "simulation":
            return [self.vector_env.runner.get_network(index)[0] for index in self._get_indices(indices)]
        owner = self if attr_name in ("observation_space", "action_space") else self.vector_env  # Its own are batched.
        return [getattr(owner, attr_name) for _ in self._get_indices(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: Any = None) -> None:
        raise InputError(f"cannot set {attr_name!r}: native environments have no attributes; use SB3's DummyVecEnv")

    def env_method(self, method_name: str, *arguments: Any, indices: Any = None, **keywords: Any) -> list[Any]:
        if method_name not in ("action_masks", "render"):
            raise AttributeError(f"native environments have no method {method_name!r}")
        results = getattr(self.vector_env, method_name)()
        return [results[index] for index in self._get_indices(indices)]

    def env_is_wrapped(self, wrapper_class: type, indices: Any = None) -> list[bool]:
        return [False for _ in self._get_indices(indices)]

    def get_images(self) -> Sequence[Array | None]:
        return self.vector_env.render()

    def close(self) -> None:
        self.vector_env.close()

    def _get_full_info(self, index: int) -> dict[str, Any]:
        packets = self.vector_env.runner.table.packets[index : index + 1]
        return unpack_results(packets, self.vector_env.config.is_timed)[0][-1]
