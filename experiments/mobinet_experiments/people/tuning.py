"""The search for the baselines' defaults on contact traces. It sees only the training traces and validation seeds."""

import functools
import statistics
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from mobinet_agents import make_policy
from mobinet_env import Scenario, simulate
from mobinet_env.seeds import validation_seed
from mobinet_experiments.people.workload import load_traces, make_workload
from mobinet_experiments.tuning import SearchSpace, tune_options

MAX_STEPS = 260_000  # The first three days of a trace.
TRANSMISSION_COST = (
    0.1  # Below the default of `drl-social`, so that a baseline is not tuned out of high delivery rates.
)
PACKET_COUNT = 600  # Expected per run.
SPACES: dict[str, SearchSpace] = {
    "spray-focus,copies=16": {"threshold": (1, 300, 1800, 7200, 21_600), "hop_penalty": (0, 1800, 7200, 43_200, 10**6)},
    "prophet": {"time_unit": (0.1, 1, 10, 100, 1000), "typical_interval": (30, 300, 1800), "beta": (0, 0.25, 0.5, 0.9)},
    "bubble-rap": {
        "familiar_seconds": (20, 100, 300, 700, 2000),
        "k": (3, 4, 6, 10),
        "window": (60, 300, 1800, 21_600),
        "delete_on_entry": (False, True),
    },
    "simbet": {"alpha": (0.25, 0.5, 0.75, 0.9, 1), "min_contact": (1, 30, 100, 300)},
    "dlife": {"samples_per_day": (24, 48, 96, 288), "damping": (0.2, 0.5, 0.8), "fallback": ("unknown", "always")},
    "maxprop": {"alpha": (0.003, 0.01, 0.03, 0.1, 0.3, 1)},
}
# MaxProp's options only order its queue, so they have no effect until buffers and links are limited.
_SETTINGS: dict[str, dict[str, Any]] = {"maxprop": {"buffer": 10, "send_limit": 1}}


class Trial(NamedTuple):
    """Geometric means over the traces."""

    spec: str
    delivery_rate: float
    transmissions: float

    @property
    def loss(self) -> float:
        """The objective of `drl-social` at `TRANSMISSION_COST`, as a value to minimise."""
        return self.transmissions**TRANSMISSION_COST / self.delivery_rate


def create_tuning_scenarios(max_steps: int = MAX_STEPS, **settings: Any) -> list[Scenario]:
    """Return the workload on the start of each training trace, with short flows for many distinct pairs."""
    scenarios = []
    for trace in load_traces():
        base = make_workload(trace, steps=min(trace.steps, max_steps))
        packet_rate = PACKET_COUNT / (base.flows_per_node * base.node_count * (base.steps - base.cooldown))
        scenarios.append(make_workload(trace, steps=base.steps, flow_duration=100, packet_rate=packet_rate, **settings))
    return scenarios


def evaluate_spec(scenarios: Sequence[Scenario], spec: str) -> Trial:
    """Run the policy `spec` once on each scenario, with validation seeds."""
    policy = make_policy(spec)
    runs: list[Any] = [simulate(each, policy, validation_seed(index)).metrics() for index, each in enumerate(scenarios)]
    return Trial(spec, *(statistics.geometric_mean(run[name] for run in runs) for name in Trial._fields[1:]))


def tune_contact_defaults() -> Iterator[str]:
    """Tune each policy of `SPACES`, and yield a line of text with its best options."""
    for name, space in SPACES.items():
        scenarios = create_tuning_scenarios(**_SETTINGS.get(name, {}))
        best = tune_options(name, space, functools.partial(evaluate_spec, scenarios), "loss")
        yield f"delivery_rate {best.delivery_rate:.3f}  transmissions {best.transmissions:5.1f}  {best.spec}"
