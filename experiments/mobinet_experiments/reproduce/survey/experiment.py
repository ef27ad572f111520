"""The operations that all of the survey's experiments share: run tuned policies, tabulate, and test a difference."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import pandas as pd

from mobinet_env import Scenario
from mobinet_experiments.report.statistics import compute_means, paired
from mobinet_experiments.reproduce.study import Study
from mobinet_experiments.reproduce.survey import networks
from mobinet_experiments.runs import grid
from mobinet_experiments.runs.job import Measure

# Task -> policy -> the options for which `mobinet tune survey` chose a value other than the default.
TUNED_OPTIONS: dict[str, dict[str, str]] = {
    "grid": {"distance-vector": "period=2"},
    "moving": {
        "distance-vector": "spread_ties=false",
        "on-demand": "patience=1,lifetime=10",
        "q-routing": "rate=0.7",
        "mc-routing": "epsilon=0.15,least_rate=0.7,timeout=15",
    },
    "lossy": {"distance-vector": "period=5"},
    "lossy-kept": {
        "distance-vector": "spread_ties=false",
        "on-demand": "patience=2",
        "sample": "temperature=3,belief=0.3,hearing_weight=0.2,decay=1.02",
    },
    "hostile": {"reputation-mc": "timeout=10"},
    "batteries": {
        "energy-mc": "horizon=40",
        "energy-mc,rule=min-energy": "horizon=10",
        "energy-mc,rule=max-min": "horizon=40",
        "energy-mc,rule=min-cost": "thrift=4,horizon=10",
    },
    "density": {
        "mq-routing": "rate=0.7",
        "lq-routing": "rate=0.5,penalty=3,horizon=20",
        "sample": "temperature=1,belief=0.9,hearing_weight=0.02,decay=1.001",
        "snl-q": "belief=0.7,decay=1.5,discovery=0.01",
        "reputation-mc": "slack=0,epsilon=0.01,discount=0.9,timeout=20",
        "selfish-gradient": "slack=0,win_rate=0.1",
        "energy-mc": "thrift=2,horizon=40",
    },
}
CELL_COLUMNS = ("scenario",)


class Experiment:
    """The seeds, run length and report of one reproduction of the survey."""

    def __init__(self, study: Study) -> None:
        self.study, self.report = study, study.report
        self.seeds = range(study.size(10, 2))
        self.steps = study.size(networks.STEPS, 100)

    def run_policies(
        self,
        task: str,
        scenarios: Iterable[Scenario],
        policies: Iterable[str],
        measure: Measure = networks.measure_phases,
        **labels: Any,
    ) -> pd.DataFrame:
        """Return a row per scenario, policy and seed. Options that a spec omits have the values tuned for `task`."""
        return self.study.run(
            grid(scenarios, {name: add_tuned_options(task, name) for name in policies}, self.seeds, measure, **labels)
        )

    def add_table(
        self, name: str, runs: pd.DataFrame, metrics: Sequence[str], caption: str, by: Sequence[str] = CELL_COLUMNS
    ) -> None:
        """Add the table `name`: the means of `metrics` over `runs`, grouped by `by` and the policy."""
        self.report.table(name, compute_means(runs, [*by, "policy"], metrics), caption)

    def add_comparison(self, claim: str, runs: pd.DataFrame, policy: str, other: str, signs: Mapping[str, int]) -> None:
        """Add a verdict: in every scenario, each metric in `signs` is higher (+1) or lower (-1) than for `other`."""
        holds, differences = True, []
        for row in paired(runs, [(policy, other)], CELL_COLUMNS, list(signs)).to_dict("records"):
            for metric, sign in signs.items():
                holds &= sign * row[metric] > row[f"{metric}_ci95"]
                differences.append(f"{row['scenario']}: {metric} {row[metric]:+.4g} ± {row[f'{metric}_ci95']:.2g}")
        self.report.verdict(claim, "; ".join(differences), holds)


def add_tuned_options(task: str, spec: str) -> str:
    """Return `spec` with the options tuned for `task` inserted before its own."""
    name, *explicit_options = spec.split(",")
    options = TUNED_OPTIONS.get(task, {})
    return ",".join(filter(None, [name, options.get(spec, options.get(name)), *explicit_options]))
