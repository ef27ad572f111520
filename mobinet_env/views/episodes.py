"""The episodes of the Gymnasium views: in each network, one packet after another."""

import os
from collections.abc import Mapping
from typing import Any

from gymnasium.error import ResetNeeded
from gymnasium.spaces import Dict, Space

from mobinet_env.compiled.arrays import Array
from mobinet_env.errors import InputError
from mobinet_env.options import validate_value
from mobinet_env.scenario import UNLIMITED_STEPS
from mobinet_env.simulation import Simulation
from mobinet_env.views.config import MAX_IDLE_SECONDS, EnvConfig
from mobinet_env.views.runner import TrackerRunner
from mobinet_env.views.seeding import NetworkSeeds, is_evaluation
from mobinet_env.views.thread_pool import TrackerThreadPool
from mobinet_env.views.tracker import ACT, REBUILD, RESET, run_trackers

_SEARCH_TIMEOUT = 20_000  # s without an episode, after which an endless network is replaced: its nodes may be dead.
_MIN_IDLE_SECONDS = 400  # What a network with no episode counts towards `MAX_IDLE_SECONDS`, however short its run.


class EpisodeRunner(TrackerRunner):
    """Independent environments, each with one network and one tracked packet."""

    def __init__(self, config: EnvConfig, env_count: int, fold: bool, thread_count: int = 1) -> None:
        super().__init__(config, env_count, validate_value("fold", fold, bool))
        self._env_count, self._step_count = env_count, 0
        self._thread_count = min(thread_count, env_count, os.process_cpu_count() or 1)
        self._thread_pool: TrackerThreadPool | None = None
        self._seeds: dict[int, NetworkSeeds] = {}
        self._idle_seconds: dict[int, int] = {}

    def create_observation_space(self) -> Space:
        """Return the space of one environment's observation."""
        spaces = self.config.create_observation_spaces()
        return Dict(spaces) if self.config.edges else spaces["observation"]

    def copy_observations(self, index: int | slice = slice(None)) -> Any:
        """Return a copy of the observation of environment `index`; by default, of all."""
        rows = self.table.observations[index].copy()
        return {"observation": rows, "edges": self.table.edges[index].copy()} if self.config.edges else rows

    def reset(self, seeds: Mapping[int, int | None], options: Mapping[str, Any] | None = None) -> None:
        """Start an episode in each environment that is a key of `seeds`.

        Args:
            seeds: Environment index -> a seed for a new network, or None to continue in the present one. Seeding
                every environment also restarts the sequence.
            options: `stage` and `evaluation`, as in docs/environments.md.
        """
        if not self.is_ready and len(seeds) < self._env_count:
            raise ResetNeeded("reset every environment before resetting some of them")
        stage, needs_seed = options.get("stage") if options else None, is_evaluation(options)
        new_seeds = {
            index: NetworkSeeds(seed, options)
            for index, seed in seeds.items()
            if seed is not None or needs_seed or index not in self._seeds
        }
        if stage is not None or len(new_seeds) == self._env_count:
            self._step_count = self.config.count_steps_before(stage or 0)
            self.table.stage = self.config.get_stage(self._step_count)
        self.is_ready, self._idle_seconds = False, {}
        self._seeds |= new_seeds
        for index in seeds:
            if index in new_seeds or stage is not None or index not in self.trackers:
                self._build_network(index)
            self.table.tasks[index] = RESET
        self.run_tasks()

    def step(self, actions: Array | int) -> None:
        """Apply validated `actions`. An environment whose episode had ended starts another instead."""
        if not self.is_ready:
            raise ResetNeeded("call reset() before step()")
        table, self._step_count = self.table, self._step_count + self._env_count
        if len(self.config.scenarios) > 1:
            table.stage = self.config.get_stage(self._step_count)
        table.actions[...] = actions
        table.tasks.fill(ACT)
        self.run_tasks()
        if self.config.rewards.function:
            self.apply_reward_function(self._env_count)

    def get_network(self, index: int) -> tuple[Simulation, Array]:
        """Return the network of environment `index`, and [1] the record of its tracked packet."""
        if not self.is_ready:
            raise ResetNeeded("there is no network yet; call reset() first")
        return self.simulations[index], self.table.packets[index : index + 1]

    def close(self) -> None:
        """End the worker threads. A later step starts them again."""
        if self._thread_pool:
            self._thread_pool.close()
            self._thread_pool = None

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_thread_pool": None}

    def _run_kernel(self) -> bool:
        if self._thread_count == 1:
            return run_trackers(self.table)
        self._thread_pool = self._thread_pool or TrackerThreadPool(self.table, self._thread_count)
        try:
            return self._thread_pool.run_trackers()
        except BaseException:
            self.close()  # It waits for the workers, so that Python can safely replace their networks.
            raise

    def _serve_tracker(self, index: int, task: int) -> None:
        if task != REBUILD:
            super()._serve_tracker(index, task)
            return
        simulation, idle_seconds = self.simulations[index], 0
        if not self.trackers[index].episode_count:
            idle_seconds = self._idle_seconds.get(index, 0) + max(_MIN_IDLE_SECONDS, simulation.world.time)
        if idle_seconds >= MAX_IDLE_SECONDS:
            name = simulation.scenario.name
            raise InputError(f"no packet in {name} ever has a choice; it needs more traffic or a larger range_m")
        self._idle_seconds[index] = idle_seconds
        self._build_network(index)
        self.table.tasks[index] = RESET

    def _build_network(self, index: int) -> None:
        stage = self.table.stage
        tracker = self.attach_network(index, stage, *self.config.start_network(stage, self._seeds[index].draw_seed()))
        tracker.is_sequential = True
        tracker.idle_timeout = _SEARCH_TIMEOUT if tracker.end_step == UNLIMITED_STEPS else tracker.end_step
