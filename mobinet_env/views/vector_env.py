"""Many Gymnasium environments, stepped by one call into compiled code."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal

import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space
from pydantic import Field

from mobinet_env.compiled.arrays import Array
from mobinet_env.errors import InputError
from mobinet_env.options import PositiveInt, validate_value
from mobinet_env.views.actions import validate_actions
from mobinet_env.views.config import EnvConfig
from mobinet_env.views.episodes import EpisodeRunner
from mobinet_env.views.render.renderer import METADATA, Renderer
from mobinet_env.views.seeding import is_evaluation, validate_seed
from mobinet_env.views.step_results import INFO_KEYS, copy_info_arrays

MAX_ENVS = 4096
_ALL_INFO_KEYS = (*INFO_KEYS, "action_mask")
_INFO_MASK_KEYS = [f"_{name}" for name in _ALL_INFO_KEYS]  # Gymnasium's keys for which environments have an entry.


class PacketVectorEnv(VectorEnv):
    """`num_envs` instances of `PacketEnv`, each with its own network. `reset(seed=s)` gives environment i seed s + i.

    Args:
        num_envs: The number of environments.
        autoreset_mode: `NextStep`, `SameStep` or `Disabled`, as Gymnasium defines them.
        threads: The most threads that step the networks. Results do not depend on it.
        fold: As in `PacketEnv`.
        render_mode: `rgb_array` or `ansi`.
        **options: Keywords of `EnvConfig`.
    """

    def __init__(
        self,
        num_envs: int = 1,
        *,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        threads: int = 1,
        fold: bool = True,
        render_mode: str | None = None,
        **options: Any,
    ) -> None:
        self.num_envs = validate_value("num_envs", num_envs, Annotated[int, Field(ge=1, le=MAX_ENVS)])
        self.autoreset_mode = validate_value("autoreset_mode", autoreset_mode, AutoresetMode)
        self.metadata = METADATA | {"autoreset_mode": self.autoreset_mode, "render_modes": ["rgb_array", "ansi"]}
        self.render_mode = validate_value("render_mode", render_mode, Literal["rgb_array", "ansi"] | None)
        self._renderers = [Renderer(render_mode) for _ in range(self.num_envs)]
        self.config = EnvConfig(**options)
        self.runner = EpisodeRunner(self.config, self.num_envs, fold, validate_value("threads", threads, PositiveInt))
        self._all_envs = np.ones(self.num_envs, bool)
        self.single_observation_space = self.runner.create_observation_space()
        self.single_action_space = self.config.create_action_space()
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self.action_space = batch_space(self.single_action_space, self.num_envs)

    def reset(
        self, *, seed: int | Sequence[int | None] | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        """Start an episode in every environment, or in those that `options["reset_mask"]` selects."""
        seeds: list[int | None] = [None] * self.num_envs
        if seed is None and not self.runner.trackers and not is_evaluation(options):
            seed = int(self.np_random.integers(2**61))  # So that `np_random_seed` can repeat an unseeded run.
        if isinstance(seed, Sequence | np.ndarray):
            seeds = list(seed)
        elif seed is not None:
            first_seed = validate_seed(seed)
            super().reset(seed=first_seed)
            seeds = list(range(first_seed, first_seed + self.num_envs))
        is_selected = np.array((options or {}).get("reset_mask", self._all_envs), bool)
        if len(seeds) != self.num_envs or is_selected.shape != (self.num_envs,):
            raise InputError(f"a list of seeds or a reset_mask must have num_envs={self.num_envs} entries")
        self.runner.reset({index: seeds[index] for index in np.flatnonzero(is_selected).tolist()}, options)
        return self.runner.copy_observations(), self._collect_selected_infos(is_selected)

    def step(self, actions: Any) -> tuple[Any, Array, Array, Array, dict[str, Any]]:
        runner, packets = self.runner, self.runner.table.packets
        actions = validate_actions(actions, (self.num_envs,), self.config.action_count)
        if self.autoreset_mode is AutoresetMode.DISABLED and (packets["terminated"] | packets["truncated"]).any():
            raise InputError("some episodes have ended; call reset(options={'reset_mask': ...}) before step()")
        runner.step(actions)
        rewards, terminated = packets["reward"].copy(), packets["terminated"].copy()
        truncated, final_infos = packets["truncated"].copy(), {}
        if self.autoreset_mode is AutoresetMode.SAME_STEP and (has_ended := terminated | truncated).any():
            indices, final_observations = np.flatnonzero(has_ended).tolist(), np.full(self.num_envs, None)
            for index in indices:
                final_observations[index] = runner.copy_observations(index)
            final_infos = {
                "final_obs": final_observations,
                "_final_obs": has_ended,
                "final_info": self._collect_selected_infos(has_ended),
                "_final_info": has_ended,
            }
            runner.reset(dict.fromkeys(indices))
        infos = self._collect_infos(self._all_envs.copy())
        infos.update(final_infos)
        return runner.copy_observations(), rewards, terminated, truncated, infos

    def action_masks(self) -> Array:
        """Return [environment, action] whether each action is valid."""
        return self.runner.table.action_masks.astype(bool)

    def render(self) -> tuple[Any, ...]:
        renderers = enumerate(self._renderers)
        return tuple(renderer.render_frame(*self.runner.get_network(index)) for index, renderer in renderers)

    def close_extras(self, **keywords: Any) -> None:
        self.runner.close()

    def _collect_infos(self, has_entry: Array) -> dict[str, Any]:
        infos = copy_info_arrays(self.runner.table.packets, self.config.is_timed)
        infos.update(dict.fromkeys(_INFO_MASK_KEYS, has_entry))
        infos["action_mask"] = self.runner.table.action_masks.copy()
        return infos

    def _collect_selected_infos(self, is_selected: Array) -> dict[str, Any]:
        """Gymnasium has zeros for the environments without an entry, so sums over environments need no mask."""
        infos, is_excluded = self._collect_infos(is_selected), ~is_selected
        for name in _ALL_INFO_KEYS:
            infos[name][is_excluded] = 0
        return infos
