"""The keywords that every environment takes."""

import copy
from collections.abc import Mapping, Sequence
from importlib.metadata import entry_points
from typing import Annotated, Any

import numpy as np
from gymnasium.spaces import Box, Discrete, Space
from pydantic import Field

from mobinet_env.errors import InputError
from mobinet_env.features.candidates import add_neighbour_bitmap
from mobinet_env.features.copies import COPIES
from mobinet_env.features.joined import Features, load_features
from mobinet_env.features.sets import FeatureRequest
from mobinet_env.options import NonNegativeInt, PositiveInt, validate_value
from mobinet_env.policy import Needs, Policy
from mobinet_env.scenario import SCENARIOS, TRAINING_LIMITS, UNLIMITED_STEPS, Scenario, make_scenario
from mobinet_env.simulation import Simulation
from mobinet_env.views.actions import MultiCopyActions
from mobinet_env.views.density import choose_candidate_count
from mobinet_env.views.rewards import RewardFunction, Rewards, make_rewards

CandidateCount = Annotated[int, Field(ge=2, le=10_000)]
DEFAULT_WARMUP = 600  # s: longer than the longest window of the paper's features.
DEFAULT_MAX_SECONDS = 5000
MAX_IDLE_SECONDS = 400_000  # Simulated seconds without a live agent, after which a view raises an error.


class EnvConfig:
    """The validated keywords of an environment. docs/environments.md has their defaults.

    Args:
        scenario: A scenario's name, its file or a `Scenario`.
        default_scenario: The name that is used without `scenario` and `trace`.
        sequence: The stages of continual learning, each a scenario or a dict of settings.
        stage_steps: Steps in each stage, summed over the environments of a vector.
        features: The columns of a row, as `load_features` takes them.
        candidates: K, the rows of an observation. By default it fits the scenarios' density.
        edges: Whether the observation has the links among the candidates.
        copies: The tokens of a new packet. It enables multi-copy actions.
        background: The policy of the packets that no agent controls, or its name.
        rewards: A dict of fields of `Rewards`, or a reward function.
        warmup: Seconds that are simulated before the first agent.
        max_seconds: Seconds after its first observation at which an agent is truncated.
        **settings: Keywords of `make_scenario`.
    """

    def __init__(
        self,
        scenario: Any = None,
        *,
        default_scenario: str = "rwp-mix2",
        sequence: Sequence[Any] | None = None,
        stage_steps: int = 100_000,
        features: Features | None = None,
        candidates: int | None = None,
        edges: bool = False,
        copies: int | None = None,
        background: str | Policy | None = None,
        rewards: Rewards | Mapping[str, Any] | RewardFunction | str | None = None,
        warmup: int | None = None,
        max_seconds: int | None = None,
        **settings: Any,
    ) -> None:
        stages = validate_value(
            "sequence", [{}] if sequence is None else sequence, Annotated[list, Field(min_length=1)]
        )
        stages = [stage if isinstance(stage, Mapping) else {"scenario": stage} for stage in stages]
        self.scenarios = [_make_stage(default_scenario, {"scenario": scenario, **settings, **each}) for each in stages]
        self.is_timed = any(stage.is_timed for stage in self.scenarios)
        self.stage_steps = validate_value("stage_steps", stage_steps, PositiveInt)
        self.edges = validate_value("edges", edges, bool)
        self.copies = validate_value("copies", copies, PositiveInt | None)
        self.background = _make_background(background, self.copies)
        self.rewards = make_rewards(rewards)
        self.warmup = validate_value("warmup", warmup, NonNegativeInt | None)
        self.max_seconds = validate_value("max_seconds", max_seconds, PositiveInt | None)
        if features is None:
            features = "paper" if all(stage.has_positions for stage in self.scenarios) else "contacts"
        self.chosen_features = load_features(features)
        self.features = load_features([self.chosen_features, COPIES]) if self.copies else self.chosen_features
        for stage in self.scenarios:
            if self.features.positions and not stage.has_positions:
                raise InputError(f"the {self.features.name!r} features need positions; {stage.name} has only contacts")
            if stage.messages is None and (self.warmup or 0) >= (seconds := stage.steps - stage.cooldown):
                raise InputError(f"warmup={warmup} must be less than the {seconds} s in which {stage.name} has traffic")
        if candidates is None:
            candidates = max(map(choose_candidate_count, self.scenarios))
        self.candidates = validate_value("candidates", candidates, CandidateCount)
        self.action_count = int(self.create_action_space().n)

    def create_observation_spaces(self) -> dict[str, Space]:
        """Return the spaces of an observation's parts: `observation`, and `edges` if enabled."""
        size = self.candidates * len(self.features.columns)
        spaces: dict[str, Space] = {"observation": Box(*self.features.bounds, (size,), np.float32)}
        return spaces | {"edges": Box(0, 1, (self.candidates,) * 2, np.int8)} if self.edges else spaces

    def create_action_space(self) -> Discrete:
        return MultiCopyActions(self.candidates, self.copies) if self.copies else Discrete(self.candidates)

    def get_stage(self, step_count: int) -> int:
        """Return the index in `sequence` after `step_count` steps."""
        return min(step_count // self.stage_steps, len(self.scenarios) - 1)

    def count_steps_before(self, stage: Any) -> int:
        """Return the step count at which `stage` begins."""
        return self.stage_steps * validate_value("stage", stage, Annotated[int, Field(ge=0, lt=len(self.scenarios))])

    def start_network(
        self, stage: int, seed: int, *, keep_packets: bool = False, default_warmup: int | None = None
    ) -> tuple[Simulation, FeatureRequest]:
        """Return a warmed-up network and the request for its features.

        Each network has its own copy of the background policy, which may keep state.
        """
        scenario = self.scenarios[stage]
        simulation = Simulation(scenario, copy.deepcopy(self.background), seed, keep_packets=keep_packets)
        request = simulation.request(add_neighbour_bitmap(self.features) if self.edges else self.features)
        if default_warmup is None:
            default_warmup = DEFAULT_WARMUP if scenario.steps == UNLIMITED_STEPS else 0
        simulation.run(until=default_warmup if self.warmup is None else self.warmup)
        return simulation, request


class _WaitForDestination(Policy):
    """The default background policy: a packet stays at its source until the destination is a neighbour."""

    waits_for_destination = True

    def __init__(self, copies: int | None) -> None:
        self.copies = copies

    @property
    def needs(self) -> Needs:
        return Needs(copies=self.copies)


def _make_stage(default_scenario: str, settings: dict[str, Any]) -> Scenario:
    """Named scenarios and traces get the defaults for training. A `Scenario` or a file keeps its own settings."""
    settings = {key: value for key, value in settings.items() if value is not None}
    scenario = settings.pop("scenario", None if "trace" in settings else default_scenario)
    if "trace" in settings:
        settings = TRAINING_LIMITS | settings
    elif isinstance(scenario, str) and scenario in SCENARIOS:
        is_finite = settings.keys() & {"steps", "cooldown", "messages"}
        length = {} if is_finite else {"steps": UNLIMITED_STEPS, "cooldown": 0}
        node_count = {} if settings.get("groups") else {"nodes": 25}
        settings = {**node_count, **TRAINING_LIMITS, **length, **settings}
    return make_scenario(scenario, **settings)


def _make_background(policy: str | Policy | None, copies: int | None) -> Policy:
    if isinstance(policy, str):
        # This package cannot import the agents, so their package registers `make_policy` as an entry point.
        for plugin in entry_points(group="mobinet", name="make_policy"):
            return _make_background(plugin.load()(policy), copies)
    if policy is None:
        return _WaitForDestination(copies)
    if not isinstance(policy, Policy):
        raise InputError(f"background must be a Policy, or a policy's name once MobiNet is installed, not {policy!r}")
    name = type(policy).__name__
    if policy.needs.flooding:
        raise InputError(f"{name} floods packets without decisions, so it cannot be the background policy")
    if policy.needs.copies != copies:
        raise InputError(
            f"the background policy {name} has copies={policy.needs.copies} and the environment has copies={copies}; "
            "they must be equal (None is single-copy)"
        )
    return policy
