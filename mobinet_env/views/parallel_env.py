"""The PettingZoo environment in its parallel form."""

from collections.abc import Mapping
from typing import Annotated, Any

import numpy as np
from gymnasium.error import ResetNeeded
from gymnasium.spaces import Box, Dict, Space
from pettingzoo import ParallelEnv
from pydantic import Field

from mobinet_env.compiled.arrays import Array
from mobinet_env.engine.loop import LINKED
from mobinet_env.engine.stepper import set_stop_step
from mobinet_env.errors import InputError
from mobinet_env.options import PositiveInt, validate_value
from mobinet_env.result import Result
from mobinet_env.scenario import UNLIMITED_STEPS
from mobinet_env.simulation import Simulation
from mobinet_env.views.actions import STAY, validate_actions
from mobinet_env.views.config import MAX_IDLE_SECONDS, EnvConfig
from mobinet_env.views.global_state import compute_global_state, create_state_space
from mobinet_env.views.render.renderer import METADATA, Renderer
from mobinet_env.views.runner import TrackerRunner
from mobinet_env.views.seeding import NetworkSeeds, is_evaluation
from mobinet_env.views.step_results import unpack_results
from mobinet_env.views.tracker import ACT, ADVANCE

DEFAULT_AGENT_COUNT = 100  # On an endless network.
_MAX_NETWORK_DRAWS = 100  # In one `reset`, to find a network with a packet.
_AgentCount = Annotated[int, Field(ge=1, le=10**6)] | None


class NetworkEnv(ParallelEnv):
    """Every packet is an agent, `packet_0`, `packet_1`, ... in order of creation, and a step is a second.

    Actions: as in `PacketEnv`. A masked or missing action means stay.

    Observations: a dict of `observation`, as in `PacketEnv`, and `action_mask`; with `edges`, also `edges`. A packet
    with no choice has only its stay row.

    Rewards: one of `Rewards` in each second.

    Ending: an agent is terminated by delivery or a drop, and truncated after `max_seconds`, after `max_cycles` or when
    the network's run ends. The episode lasts until all have ended. Seconds with no live agent are skipped.

    Args:
        scenario: A scenario's name, its file or a `Scenario`.
        packets: The agents are this many packets after the warm-up: by default 100, or all of a finite run.
        cohort: The agents are this many additional packets, all created at reset.
        max_cycles: Steps after which every live agent is truncated and the episode ends.
        flat_observations: An observation is the `Box` of rows alone, and `action_mask` is in `info`.
        render_mode: `rgb_array`, `ansi` or `human`.
        **options: Keywords of `EnvConfig`.
    """

    metadata = METADATA | {"name": "mobinet_v0"}

    def __init__(
        self,
        scenario: Any = None,
        *,
        packets: int | None = None,
        cohort: int | None = None,
        max_cycles: int | None = None,
        flat_observations: bool = False,
        render_mode: str | None = None,
        **options: Any,
    ) -> None:
        self.config = config = EnvConfig(scenario, **options)
        self._packet_count = validate_value("packets", packets, _AgentCount)
        self._cohort_size = validate_value("cohort", cohort, _AgentCount) or 0
        self._max_cycles = validate_value("max_cycles", max_cycles, PositiveInt | None)
        self._is_flat = validate_value("flat_observations", flat_observations, bool)
        if packets and cohort:
            raise InputError("give packets or cohort, not both")
        if self._is_flat and config.edges:
            raise InputError("flat_observations=True cannot be combined with edges=True, which needs a dict")
        self.render_mode, self._renderer = render_mode, Renderer(render_mode)
        spaces = config.create_observation_spaces() | {"action_mask": Box(0, 1, (config.action_count,), np.int8)}
        self._observation_space = spaces["observation"] if self._is_flat else Dict(spaces)
        self._action_space = config.create_action_space()
        self.state_space = create_state_space(max(stage.node_count for stage in config.scenarios), self._cohort_size)
        self.agents: list[str] = []
        self.possible_agents: list[str] = []
        self._declare_agents(stage=0, seed=NetworkSeeds(0).draw_seed())
        self._runner, self._seeds = TrackerRunner(config, 1, fold=False), NetworkSeeds(None)
        self._step_count = self._cycle_count = 0

    def observation_space(self, agent: str) -> Space:
        return self._observation_space

    def action_space(self, agent: str) -> Space:
        return self._action_space

    def reset(self, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[dict, dict]:
        """Build a new network, whose seed is derived from `seed`.

        Args:
            seed: Restarts the series of networks and the sequence.
            options: `stage` selects a stage of the sequence. With `evaluation` true, the network is that of
                `mobinet run --seed`.
        """
        if seed is not None or is_evaluation(options):
            self._seeds, self._step_count = NetworkSeeds(seed, options), 0
        if (stage := (options or {}).get("stage")) is not None:
            self._step_count = self.config.count_steps_before(stage)
        self.stage, self._cycle_count = self.config.get_stage(self._step_count), 0
        scenario = self.config.scenarios[self.stage]
        for _ in range(1 if is_evaluation(options) or scenario.steps == UNLIMITED_STEPS else _MAX_NETWORK_DRAWS):
            self._start_network(self._seeds.draw_seed())
            observations, *_, infos = self._run_task(ADVANCE)
            if self.agents:
                return observations, infos
        self._runner.is_ready = False
        raise InputError(f"no packet is created in this run of {scenario.name}; it needs more traffic")

    def step(self, actions: Mapping[str, Any]) -> tuple[dict, dict, dict, dict, dict]:
        if not self._runner.is_ready:
            raise ResetNeeded("call reset() before step()")
        if not isinstance(actions, Mapping):
            raise InputError(f"actions must be a dict from agent to action, not {type(actions).__name__}")
        if not self._agent_names.issuperset(actions):
            raise InputError(f"there is no agent {next(name for name in actions if name not in self._agent_names)!r}")
        if not self.agents:
            return {}, {}, {}, {}, {}
        ordered = [actions.get(agent, STAY) for agent in self.agents]
        self._runner.table.actions[: len(ordered)] = validate_actions(
            ordered, (len(ordered),), self.config.action_count
        )
        self._step_count, self._cycle_count = self._step_count + 1, self._cycle_count + 1
        return self._run_task(ACT)

    def state(self) -> Array:
        """Return the true state of the whole network, for a centralised critic. No packet could know it."""
        return compute_global_state(*self._get_network("state"), self._first_id, self.state_space, self._cohort_size)

    def result(self) -> Result:
        """Return the records of every packet so far, background packets included."""
        return self._get_network("result")[0].result()

    def render(self) -> Any:
        return self._renderer.render_frame(*self._get_network("render"))

    def close(self) -> None:
        self._renderer.close()

    def _get_network(self, method_name: str) -> tuple[Simulation, Array]:
        if not self._runner.is_ready:
            raise ResetNeeded(f"call reset() before {method_name}()")
        return self._runner.simulations[0], self._runner.table.packets[: self._runner.trackers[0].count]

    def _declare_agents(self, stage: int, seed: int) -> bool:
        """Set `possible_agents`. Return whether they are all the packets of a run, whose count depends on `seed`."""
        scenario, count = self.config.scenarios[stage], self._packet_count or self._cohort_size
        is_whole_run = not count and scenario.steps < UNLIMITED_STEPS
        if is_whole_run:
            count = int((Simulation(scenario, seed=seed).run().packets["created"] >= (self.config.warmup or 0)).sum())
        elif not count:
            count = DEFAULT_AGENT_COUNT
        self.possible_agents[:] = [f"packet_{index}" for index in range(count)]  # In place: wrappers keep the list.
        self._agent_names = frozenset(self.possible_agents)
        return is_whole_run

    def _start_network(self, seed: int) -> None:
        self._runner.is_ready, scenario = False, self.config.scenarios[self.stage]
        rng, warmup = np.random.default_rng([seed, 1]), None
        if self._cohort_size and scenario.steps < UNLIMITED_STEPS:  # Otherwise only a trace's start would be seen.
            warmup = int(rng.integers(scenario.steps - scenario.cooldown))
        simulation, request = self.config.start_network(self.stage, seed, keep_packets=True, default_warmup=warmup)
        simulation.enable_decisions()
        tracker = self._runner.attach_network(0, self.stage, simulation, request)
        if self._declare_agents(self.stage, seed) and self.config.max_seconds is None:
            tracker.max_seconds = UNLIMITED_STEPS
        tracker.idle_timeout = MAX_IDLE_SECONDS if scenario.steps == UNLIMITED_STEPS else scenario.steps
        self._first_id = tracker.next_id = simulation.world.packets.created
        tracker.end_id = self._first_id + len(self.possible_agents)
        if self._cohort_size:
            _add_cohort(simulation, self._cohort_size, rng)
        set_stop_step(tracker.stepper, min(tracker.end_step, tracker.world.time + tracker.idle_timeout))

    def _run_task(self, task: int) -> tuple[dict, dict, dict, dict, dict]:
        runner, tracker = self._runner, self._runner.trackers[0]
        runner.table.tasks[0] = task
        runner.run_tasks()
        packets = runner.table.packets[: tracker.count]
        if self._cycle_count == self._max_cycles:
            packets["truncated"] = ~packets["terminated"]
        if np.count_nonzero(packets["fate"]):
            runner.resolve_source_drops(packets)
        if self.config.rewards.function:
            runner.apply_reward_function(len(packets))
        results = self._collect_results(packets)
        if self.render_mode == "human":
            self.render()
        return results

    def _collect_results(self, packets: Array) -> tuple[dict, dict, dict, dict, dict]:
        table, count, is_flat = self._runner.table, len(packets), self._is_flat
        rows, masks = table.observations[:count].copy(), table.action_masks[:count].copy()
        observations: dict[str, Any] = {}
        rewards, terminations, truncations, infos, self.agents = {}, {}, {}, {}, []
        for index, (reward, terminated, truncated, info) in enumerate(unpack_results(packets, self.config.is_timed)):
            agent = self.possible_agents[info["packet"] - self._first_id]
            rewards[agent], terminations[agent], truncations[agent], infos[agent] = reward, terminated, truncated, info
            if is_flat:
                observations[agent], info["action_mask"] = rows[index], masks[index]
            else:
                observations[agent] = {"observation": rows[index], "action_mask": masks[index]}
            if not (terminated or truncated):
                self.agents.append(agent)
        if self.config.edges:
            for observation, edges in zip(observations.values(), table.edges[:count].copy(), strict=True):
                observation["edges"] = edges
        return observations, rewards, terminations, truncations, infos


def parallel_env(scenario: Any = None, **options: Any) -> NetworkEnv:
    """Return the PettingZoo environment, in which every packet is an agent. `NetworkEnv` lists the options."""
    return NetworkEnv(scenario, **options)


def _add_cohort(simulation: Simulation, count: int, rng: np.random.Generator) -> None:
    """Add `count` packets between random present nodes, before the next step's own traffic."""
    world, scenario = simulation.world, simulation.scenario
    (nodes,) = scenario.node_table.has_traffic.nonzero()
    for _ in simulation.events(LINKED):
        present_nodes = nodes[scenario.is_present(np.full(len(nodes), world.time), nodes)]
        if len(present_nodes) > 1:
            sources = rng.integers(len(present_nodes), size=count)
            destinations = (sources + rng.integers(1, len(present_nodes), size=count)) % len(present_nodes)
            simulation.add_packets(present_nodes[sources], present_nodes[destinations])
            return
