"""Python's side of the tracker kernel: it owns the arrays and the networks, and runs the users' functions."""

from typing import Any, cast

import numpy as np

from mobinet_env.compiled.arrays import Array, allocate_aligned, enlarge_array
from mobinet_env.compiled.hooks import Hooks
from mobinet_env.features.candidates import CANDIDATE
from mobinet_env.features.joined import JoinedFeatureSet, has_functions
from mobinet_env.features.sets import FeatureRequest
from mobinet_env.simulation import Simulation
from mobinet_env.views.config import DEFAULT_MAX_SECONDS, EnvConfig
from mobinet_env.views.tracked_packet import DROPPED_AT_SOURCE, TRACKED_PACKET
from mobinet_env.views.tracker import (
    ADMIT,
    ADVANCE,
    OBSERVE,
    AgentTable,
    Tracker,
    count_new_packets,
    run_tracker,
    run_trackers,
)

_AGENT_ARRAYS = ("packets", "actions", "observations", "action_masks", "edges", "candidate_records")


class TrackerRunner:
    """Runs `network_count` trackers. Their results are in `table`.

    Attributes:
        is_ready: Whether every tracker is at an observation. It stays False after an error, until the next reset.
    """

    def __init__(self, config: EnvConfig, network_count: int, fold: bool) -> None:
        self.config, self.is_ready, self._has_functions = config, False, has_functions(config.features)
        candidates, edge_rows = config.candidates, config.candidates * config.edges
        self.table = AgentTable(
            trackers=Hooks(),
            tasks=np.zeros(network_count, np.int64),
            rates=config.rewards.create_rates(),
            packets=np.zeros(network_count, TRACKED_PACKET),
            actions=np.zeros(network_count, np.int64),
            observations=allocate_aligned((network_count, candidates * len(config.features.columns)), np.float32),
            action_masks=np.zeros((network_count, config.action_count), np.int8),
            edges=np.zeros((network_count, edge_rows, edge_rows), np.int8),
            candidate_records=np.zeros((network_count, candidates * self._has_functions), CANDIDATE),
            candidates=candidates,
            fold=fold,
            placeholder=np.clip(1.0, *config.features.bounds),
        )
        self.trackers: dict[int, Tracker] = {}
        self.simulations: dict[int, Simulation] = {}

    def attach_network(self, index: int, stage: int, simulation: Simulation, request: FeatureRequest) -> Tracker:
        """Make tracker `index` drive a new network, and return the tracker."""
        fields: dict[str, Any] = {
            "index": index,
            "world": simulation.world,
            "stepper": simulation.create_stepper(),
            "request": request,
            "stage": stage,
            "max_seconds": self.config.max_seconds or DEFAULT_MAX_SECONDS,
            "end_step": simulation.scenario.steps,
        }
        if index in self.trackers:
            self.trackers[index].__init__(**fields)  # type: ignore[misc] # In place: a hook holds its address.
        else:
            self.trackers[index] = Tracker(**fields)
            self.table.trackers.add(run_tracker, self.trackers[index], AgentTable)
        self.simulations[index] = simulation
        return self.trackers[index]

    def run_tasks(self) -> None:
        """Run the tasks in `table.tasks` to their end, and then the feature functions."""
        self.is_ready = False
        while not self._run_kernel():
            (indices,) = self.table.tasks.nonzero()
            for index in indices.tolist():
                self._serve_tracker(index, self.table.tasks[index])
        if self._has_functions:
            self._apply_feature_functions()
        self.is_ready = True

    def apply_reward_function(self, agent_count: int) -> None:
        """Replace the rewards of the first `agent_count` entries by the values of the reward function."""
        self.is_ready = False
        self.config.rewards.apply_function(self.table.packets[:agent_count])
        self.is_ready = True

    def resolve_source_drops(self, packets: Array) -> None:
        """Replace each provisional `DROPPED_AT_SOURCE` in `packets`, of tracker 0, by the recorded cause."""
        if DROPPED_AT_SOURCE in packets["fate"].tolist():
            is_unresolved = packets["fate"] == DROPPED_AT_SOURCE
            records = self.simulations[0].result().packets[packets["packet"][is_unresolved]]
            packets["fate"][is_unresolved], packets["destination"][is_unresolved] = (
                records["fate"],
                records["destination"],
            )
            packets["holder"][is_unresolved] = packets["next_holder"][is_unresolved] = records["source"]

    def _run_kernel(self) -> bool:
        return run_trackers(self.table)

    def _serve_tracker(self, index: int, task: int) -> None:
        tracker, simulation = self.trackers[index], self.simulations[index]
        if task == ADVANCE:
            simulation.serve(tracker.stepper.pending_event)
        elif task == ADMIT:
            capacity = 2 * (tracker.count + count_new_packets(tracker))
            for name in _AGENT_ARRAYS:
                setattr(self.table, name, enlarge_array(getattr(self.table, name), capacity))
        elif task == OBSERVE:
            if tracker.required_rows > len(tracker.request.own):
                tracker.request.own = enlarge_array(tracker.request.own, 2 * tracker.required_rows)
            simulation.reserve_decision_rows(tracker.required_rows)

    def _apply_feature_functions(self) -> None:
        """Compute the functions' columns for the rows in use of every new observation, in one call each."""
        table, features = self.table, cast(JoinedFeatureSet, self.config.features)
        (agents,) = table.packets["has_new_observation"].nonzero()
        table.packets["has_new_observation"] = False
        row_counts, offsets = table.packets["row_count"][agents], np.arange(table.candidates)
        is_used = offsets < row_counts[:, None]
        start = np.zeros(len(agents) + 1, np.int64)
        row_counts.cumsum(out=start[1:])
        indices = (table.candidates * agents[:, None] + offsets)[is_used]
        observations = table.observations.reshape(len(table.observations), table.candidates, -1)
        rows = observations.reshape(-1, observations.shape[2]).take(indices, axis=0)
        features.apply_functions(rows, table.candidate_records.take(indices), start)
        sources = start[:-1, None] + offsets * is_used  # Unused rows repeat the stay row.
        for first, feature in features.functions:
            for column in range(first, first + len(feature.columns)):
                observations[agents, :, column] = rows[:, column][sources]
