"""The Gymnasium environment."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium.error import ResetNeeded

from mobinet_env.compiled.arrays import Array
from mobinet_env.simulation import Simulation
from mobinet_env.views.actions import validate_actions
from mobinet_env.views.config import EnvConfig
from mobinet_env.views.episodes import EpisodeRunner
from mobinet_env.views.render.renderer import METADATA, Renderer
from mobinet_env.views.seeding import is_evaluation
from mobinet_env.views.step_results import unpack_results


class PacketEnv(gymnasium.Env[Any, Any]):
    """An episode is one packet's life from its first choice, among packets that follow a background policy.

    Actions: `Discrete(K)`. 0 stays, and k moves to the neighbour in row k. With `copies`, `MultiCopyActions`. A masked
    action means stay.

    Observations: `Box(K * columns)`, a row of features for each candidate. Unused rows repeat the stay row. With
    `edges`, a dict of `observation` and `edges`.

    Rewards: those of `Rewards`, summed over the `info["elapsed"]` seconds up to the next choice.

    Ending: terminated by delivery or a drop; truncated after `max_seconds`, or when the network's run ends.
    `reset(seed=...)` builds and warms up a network, and `reset()` continues with the next packet in it.

    Ids: `views.IDS`.

    Args:
        scenario: A scenario's name, its file or a `Scenario`.
        fold: Whether seconds without a choice are part of the preceding step. Otherwise each second is a step.
        render_mode: `rgb_array`, `ansi` or `human`.
        **options: Keywords of `EnvConfig`.
    """

    metadata = METADATA

    def __init__(self, scenario: Any = None, *, fold: bool = True, render_mode: str | None = None, **options: Any):
        self.config = EnvConfig(scenario, **options)
        self._runner, self._has_ended = EpisodeRunner(self.config, 1, fold), False
        self.observation_space = self._runner.create_observation_space()
        self.action_space = self.config.create_action_space()
        self.render_mode, self._renderer = render_mode, Renderer(render_mode)

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        """Start an episode. `options` may have a `stage` of the sequence, and `evaluation`."""
        if seed is None and not self._runner.trackers and not is_evaluation(options):
            seed = int(self.np_random.integers(2**61))  # So that `np_random_seed` can repeat an unseeded run.
        self._runner.reset({0: seed}, options)
        super().reset(seed=None if seed is None else int(seed))
        observation, *_, info = self._collect_results()
        return observation, info

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        if not (type(action) in (int, np.int64) and 0 <= action < self.config.action_count):
            action = validate_actions(action, (), self.config.action_count)
        if self._has_ended:
            raise ResetNeeded("the episode has ended; call reset() before step()")
        self._runner.step(action)
        return self._collect_results()

    def action_masks(self) -> Array:
        """Return [action] whether each action is valid. sb3-contrib calls this method by name."""
        return self._runner.table.action_masks[0].astype(bool)

    @property
    def simulation(self) -> Simulation:
        """The present network, for analysis."""
        return self._runner.get_network(0)[0]

    def render(self) -> Any:
        return self._renderer.render_frame(*self._runner.get_network(0))

    def close(self) -> None:
        self._renderer.close()

    def _collect_results(self) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        table = self._runner.table
        ((reward, terminated, truncated, info),) = unpack_results(table.packets, self.config.is_timed)
        self._has_ended = terminated or truncated
        info["action_mask"] = table.action_masks[0].copy()
        if self.render_mode == "human":
            self.render()
        return self._runner.copy_observations(0), reward, terminated, truncated, info
