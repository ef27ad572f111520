"""The search for a policy's default options, on seeds that no evaluation uses."""

import functools
import statistics
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from mobinet_agents import make_policy
from mobinet_env import Scenario, make_scenario, simulate
from mobinet_env.seeds import validation_seed

SearchSpace = Mapping[str, Sequence[Any]]  # Option -> its values in order.

_SPEEDS = (1, 3, 10, 30, 100, 1000)
SPACES: dict[str, SearchSpace] = {
    "utility-tuned": {"speed": _SPEEDS, "threshold": (0, 1, 3, 10, 30, 100)},
    "seek-focus": {
        "speed": _SPEEDS,
        "threshold": (0, 1, 3, 10, 30, 100),
        "focus_timer": (20, 60, 200, 600, 2000),
        "probability": (0.01, 0.03, 0.1, 0.5, 1),
        "focus_timeout": (10, 30, 100, 300, 1000),
        "seek_timeout": (10, 50, 250),
    },
    "geographic": {
        "margin": (0.0003, 0.001, 0.003, 0.01, 0.03),
        "freshness": (0.12, 0.25, 0.5, 1, 2),
        "pace": (0, 0.01, 0.03, 0.08, 0.2),
        "horizon": (3, 10, 30, 100, 300),
        "course": (0.4, 0.6, 0.8, 0.9, 1),
        "memory": (10, 30, 100, 300, 1000),
    },
    "spray-focus": {"speed": _SPEEDS, "threshold": (0, 1, 3, 10, 30, 100)},
    "prophet": {"time_unit": (0.01, 0.1, 1, 10, 100), "typical_interval": (30, 300, 1800, 10_000)},
}
# Each of the paper's twelve large scenarios once, with the three ranges spread evenly over the families.
CELLS = (
    ("rpgm-1", 20), ("rpgm-2", 50), ("rwp-slow", 80), ("rwp-fast", 20), ("rwp-mix1", 80), ("rwp-mix2", 50),
    ("rwp-mix3", 20), ("grid-slow", 50), ("grid-fast", 80), ("grid-mix1", 20), ("grid-mix2", 50), ("grid-mix3", 80),
)  # fmt: skip


class Trial(NamedTuple):
    """Geometric means over the cells."""

    spec: str
    delay_all: float
    transmissions: float


def create_tuning_scenarios(steps: int) -> list[Scenario]:
    """Return the scenarios of `CELLS`, each `steps` seconds long."""
    # Short flows give a short run many pairs of nodes, and so less noise.
    return [make_scenario(name, range_m=range_m, steps=steps, flow_duration=100) for name, range_m in CELLS]


def evaluate_spec(spec: str, scenarios: Sequence[Scenario]) -> Trial:
    """Run the policy `spec` once on each scenario, with validation seeds."""
    policy = make_policy(spec)
    runs: list[Any] = [
        simulate(scenario, policy, validation_seed(index)).metrics() for index, scenario in enumerate(scenarios)
    ]
    means = (statistics.geometric_mean(run[name] for run in runs if run[name]) for name in Trial._fields[1:])
    return Trial(spec, *means)


def tune_options[TrialType](
    name: str, space: SearchSpace, score: Callable[[str], TrialType], loss: str = "delay_all"
) -> TrialType:
    """Run a coordinate descent from the centre of `space`, and return the best trial.

    Args:
        name: The policy spec to which options are appended.
        space: The values to search for each option.
        score: Runs the trial for a spec. It is called once per spec.
        loss: The attribute of a trial to minimise.
    """

    @functools.cache
    def run_trial(indices: tuple[int, ...]) -> TrialType:
        options = (f"{key}={values[index]}" for (key, values), index in zip(space.items(), indices, strict=True))
        return score(",".join([name, *options]))

    best, previous = tuple(len(values) // 2 for values in space.values()), None
    while best != previous:
        previous = best
        for axis, values in enumerate(space.values()):
            for step in (-1, 1):
                while 0 <= best[axis] + step < len(values):
                    candidate = (*best[:axis], best[axis] + step, *best[axis + 1 :])
                    if getattr(run_trial(candidate), loss) >= getattr(run_trial(best), loss):
                        break
                    best = candidate
    return run_trial(best)
