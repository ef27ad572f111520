"""Choosing the options of the protocols and of their baselines, by one search on validation seeds."""

import functools
import statistics
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from mobinet_agents import make_policy
from mobinet_env import Scenario, Simulation
from mobinet_env.seeds import validation_seed
from mobinet_experiments.reproduce.survey import networks
from mobinet_experiments.reproduce.survey.questions import SURVEY_PROTOCOLS
from mobinet_experiments.tuning import SearchSpace, tune_options

REPEAT_COUNT = 2  # Runs of each network in a trial.
_Q_SPACE = {"rate": (0.3, 0.5, 0.7, 0.85, 1), "epsilon": (0, 0.002, 0.02)}
_LINK_MODEL_SPACE = {
    "belief": (0.3, 0.5, 0.7, 0.9),
    "window": (10, 30, 100, 300, 1000),
    "hearing_weight": (0, 0.02, 0.2),
    "decay": (1.001, 1.005, 1.02, 1.1, 1.5),
    "discovery": (0.01, 0.05, 0.2),
}
SPACES: dict[str, SearchSpace] = {
    "distance-vector": {"period": (1, 2, 5), "spread_ties": (False, True)},
    "on-demand": {"patience": (1, 2, 5, 10), "lifetime": (10, 30, 100, 300, 1000)},
    "q-routing": _Q_SPACE,
    "mq-routing": _Q_SPACE,
    "lq-routing": {"period": (1, 2, 5), "rate": (0.5, 0.7, 1), "penalty": (0.3, 1, 3), "horizon": (20, 60, 200)},
    "mc-routing": {"epsilon": (0, 0.01, 0.05, 0.15), "least_rate": (0, 0.1, 0.3, 0.7), "timeout": (15, 30, 60, 120)},
    "sample": {"temperature": (0.3, 1, 3), **_LINK_MODEL_SPACE},
    "snl-q": _LINK_MODEL_SPACE,
    "reputation-mc": {
        "slack": (0, 1, 2),
        "epsilon": (0, 0.01, 0.05),
        "discount": (0.9, 0.95, 1),
        "least_rate": (0, 0.03, 0.1),
        "timeout": (10, 20, 40),
    },
    "selfish-gradient": {
        "slack": (0, 1, 2),
        "win_rate": (0.03, 0.1, 0.3),
        "lose_rate": (0.2, 0.4, 0.8),
        "step_size": (0.01, 0.05, 0.2),
        "detour_factor": (0.5, 0.7, 0.9),
    },
    "energy-mc": {"thrift": (0.5, 1, 2, 4), "epsilon": (0, 0.05, 0.15), "horizon": (10, 20, 40)},
    "energy-mc,rule=min-energy": {"horizon": (10, 20, 40)},
    "energy-mc,rule=max-min": {"horizon": (10, 20, 40)},
    "energy-mc,rule=min-cost": {"thrift": (0.5, 1, 2, 4), "horizon": (10, 20, 40)},
}


class Task(NamedTuple):
    policies: Sequence[str]
    scenarios: Sequence[Scenario]
    objective: str  # A metric. Its geometric mean over the runs is maximised; a delay's is minimised.
    measure: Callable[[Simulation], dict[str, Any]] = networks.measure_phases


class Trial(NamedTuple):
    spec: str
    value: float
    loss: float


def create_tasks() -> dict[str, Task]:
    """Return the tuning tasks, by their keys in `TUNED_OPTIONS`."""
    baselines, grids = ("distance-vector", "on-demand"), [networks.make_irregular_grid(load, 6000) for load in (0.5, 2)]
    return {
        "grid": Task(("distance-vector", "q-routing", "mc-routing"), grids, "late_delay"),
        "moving": Task(
            (*baselines, "q-routing", "mq-routing", "lq-routing", "mc-routing"),
            [networks.make_mobile(speed) for speed in (2, 10)],
            "delivery_rate",
        ),
        "lossy": Task((*baselines, "sample"), [networks.make_lossy(speed) for speed in (0, 2)], "delivery_rate"),
        "lossy-kept": Task(
            (*baselines, "sample"), [networks.make_lossy(speed, keep_failed=True) for speed in (0, 2)], "delivery_rate"
        ),
        "hostile": Task(
            ("distance-vector", "reputation-mc", "selfish-gradient"),
            [networks.make_misbehaving(kind) for kind in ("malicious", "selfish")],
            "delivery_rate",
        ),
        "batteries": Task(
            [name for name in SPACES if name.startswith("energy-mc")],
            [networks.make_battery_powered(speed) for speed in (0, 2)],
            "delivered",
            networks.measure_until_first_death,
        ),
        "density": Task(
            (*SURVEY_PROTOCOLS, "distance-vector"),
            [networks.make_sparse(range_m, 1500) for range_m in (120, 60)],
            "delay_all",
        ),
    }


def evaluate_spec(task: Task, spec: str) -> Trial:
    """Run the policy `spec` on the scenarios of `task`, with validation seeds."""
    runs = enumerate([*task.scenarios] * REPEAT_COUNT)
    records = [
        task.measure(Simulation(scenario, make_policy(spec), validation_seed(index))) for index, scenario in runs
    ]
    mean = statistics.geometric_mean(value[task.objective] for value in records)
    return Trial(spec, mean, mean if "delay" in task.objective else -mean)


def tune_survey() -> Iterator[str]:
    """Tune each policy for each task, and yield a line of text with its best options."""
    for name, task in create_tasks().items():
        for policy in task.policies:
            best = tune_options(policy, SPACES[policy], functools.partial(evaluate_spec, task), "loss")
            yield f"{name:<10}{task.objective:<14}{best.value:>10.4f}  {best.spec}"
