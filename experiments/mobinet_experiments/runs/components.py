"""The scenario, policy and measure of a job, each prepared once: its key, its settings and its pickle."""

import functools
import sys
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import cloudpickle

from mobinet_agents import make_policy
from mobinet_env import InputError, Scenario
from mobinet_experiments.runs import identity
from mobinet_experiments.runs.dependencies import Dependencies, compute_dependencies, get_dependencies, record_accesses
from mobinet_experiments.runs.fingerprint import Fingerprint
from mobinet_experiments.runs.job import Job, Measure, measure_metrics

_DEFAULT_MEASURE_KEY = identity.compute_digest(["run_metrics", False])  # Part of the keys in existing stores.


@dataclass
class Component:
    """A scenario, policy or measure that any number of jobs share."""

    value: Any
    key: str
    fingerprint: Fingerprint
    settings: dict[str, Any] = field(default_factory=dict)
    dependencies: Dependencies = field(default_factory=dict)  # The user's files that were read to load it.

    @functools.cached_property
    def pickled(self) -> bytes:
        """The value with the user's code that it refers to, since a worker may not have those files."""
        modules = [
            module for module in self.fingerprint.modules if (vars(module).get("__file__") or ".py").endswith(".py")
        ]
        for module in modules:
            cloudpickle.register_pickle_by_value(module)
        try:
            return cloudpickle.dumps(self.value)
        except Exception as error:
            raise InputError(f"{type(self.value).__name__} cannot be copied for each run: {error}") from None
        finally:
            for name in {module.__name__ for module in modules}:
                cloudpickle.unregister_pickle_by_value(sys.modules[name])


class JobComponents(NamedTuple):
    scenario: Component
    policy: Component
    measure: Component


def prepare_components(jobs: Sequence[Job]) -> list[JobComponents]:
    """Return the components of each job. Raises `InputError` for a policy that cannot be loaded."""
    scenarios = {id(job.scenario): job.scenario for job in jobs}
    prepared = {address: _prepare_scenario(scenario) for address, scenario in scenarios.items()}
    prepare_policy, prepare_measure = functools.cache(_prepare_policy), functools.cache(_prepare_measure)
    return [
        JobComponents(prepared[id(job.scenario)], prepare_policy(job.policy), prepare_measure(job.measure))
        for job in jobs
    ]


def _prepare_scenario(scenario: Scenario) -> Component:
    fingerprint = identity.compute_scenario_fingerprint(scenario)
    return Component(
        scenario, identity.compute_scenario_key(scenario), fingerprint, identity.get_scenario_settings(scenario)
    )


def _prepare_policy(spec: str) -> Component:
    with record_accesses(spec) if ":" in spec else nullcontext():  # Only `module:name` loads a user's code.
        policy = make_policy(spec)
    try:
        settings, fingerprint = identity.get_policy_settings(spec, policy), Fingerprint(policy)
    except RecursionError:
        raise InputError(f"{spec} cannot be copied for each run: its state is nested too deeply") from None
    dependencies = compute_dependencies(get_dependencies(spec))
    return Component(policy, identity.compute_digest(settings), fingerprint, settings, dependencies)


def _prepare_measure(measure: Measure) -> Component:
    fingerprint = Fingerprint(measure)
    if fingerprint.has_user_code:
        return Component(measure, fingerprint.digest, fingerprint)
    if (
        measure is measure_metrics
    ):  # It returns only the simulator's metrics, which the digest of MobiNet's source covers.
        return Component(measure, _DEFAULT_MEASURE_KEY, fingerprint)
    source_digest = identity.compute_file_digest(str(sys.modules[measure.__module__].__file__))
    return Component(measure, identity.compute_digest([fingerprint.digest, source_digest]), fingerprint)
