"""Continual-learning scores: the policy after each stage of training, on every task of a sequence."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from mobinet_env import InputError, Scenario
from mobinet_experiments.recipes.continual import make_evaluation_tasks
from mobinet_experiments.runs import Job, Runner, grid
from mobinet_experiments.scoring.execution import DEFAULT_OUTPUT_DIRECTORY, get_seeds, run_jobs

BOUND_POLICIES = ("direct", "oracle")  # Their performance is 0 and 1.
SUMMARY_METRICS = ("average_performance", "forgetting", "forward_transfer")


@dataclass(frozen=True)
class ContinualScore:
    """Performance is log(direct / policy) / log(direct / oracle), in mean `delay_all`. Stage i trained on task i."""

    matrix: pd.DataFrame  # [stage, task] performance. A single row, with several tasks, is a joint training.
    delay_all: pd.DataFrame  # [stage, task] s

    @classmethod
    def from_runs(cls, runs: pd.DataFrame) -> Self:
        """Return the score of the runs of `make_stage_jobs`."""
        runs = runs.astype({"delay_all": float})
        bounds, delay_all = (
            rows.pivot_table("delay_all", index, "task", sort=False, dropna=False)
            for index, rows in (("policy", runs[runs["stage"] == 0]), ("stage", runs[runs["stage"] > 0]))
        )
        gaps = np.log(bounds.loc["direct"] / bounds.loc["oracle"])
        for task in gaps.index[~(gaps > 0)]:
            raise InputError(f"task {task} cannot be scored: direct is as fast as oracle, or there are no packets")
        return cls(np.log(bounds.loc["direct"] / delay_all) / gaps, delay_all)

    @property
    def average_performance(self) -> float:
        """The last stage's mean over the tasks."""
        return float(self.matrix.iloc[-1].mean())

    @property
    def forgetting(self) -> float | None:
        """The mean, over all tasks but the last, of the best performance since the task's stage minus the final one."""
        matrix = self.matrix.to_numpy()
        losses = [matrix[task:-1, task].max() - matrix[-1, task] for task in range(len(matrix) - 1)]
        return float(np.mean(losses)) if losses else None

    @property
    def forward_transfer(self) -> float | None:
        """The mean, over all tasks but the first, of the performance just before the task's stage."""
        return float(np.diagonal(self.matrix, 1).mean()) if len(self.matrix) > 1 else None

    def to_dict(self) -> dict[str, Any]:
        """Return plain values, as `mobinet score --sequence --json` prints them."""
        tables = {"matrix": self.matrix.to_numpy().tolist(), "delay_all": self.delay_all.to_numpy().tolist()}
        return {"tasks": list(self.matrix), **tables, **{name: getattr(self, name) for name in SUMMARY_METRICS}}


def score_stages(
    stages: str | Path | Sequence[str | Path],
    sequence: str | Sequence[Scenario],
    *,
    quick: bool = False,
    runs: int | None = None,
    out: str | Path = DEFAULT_OUTPUT_DIRECTORY,
    workers: int | None = None,
) -> ContinualScore:
    """Run the policy of every stage on every task.

    Args:
        stages: A training's output directory, or one policy spec for each task, from any learner. A single stage is
            scored as a joint training.
        sequence: The name of a shipped sequence, or the scenarios to evaluate on, in the order of training.
        quick: Use one run per task by default.
        runs: Runs per task, by default 3.
        out: The directory that stores the runs.
        workers: Local processes, by default one for each core.
    """
    tasks = make_evaluation_tasks(sequence) if isinstance(sequence, str) else sequence
    jobs = make_stage_jobs(stages, tasks, get_seeds(runs, quick))
    return ContinualScore.from_runs(run_jobs(Runner(Path(out), workers), jobs))


def make_stage_jobs(
    stages: str | Path | Sequence[str | Path], tasks: Sequence[Scenario], seeds: Sequence[int], **labels: Any
) -> list[Job]:
    """Return the jobs of each stage on each task, with `labels`, `task` and `stage`. The bounds are stage 0."""
    specs = _list_stage_specs(stages)
    if not tasks or len(specs) not in (1, len(tasks)):
        raise InputError(f"expected one stage for each of the {len(tasks)} tasks, or one in all, found {len(specs)}")
    policies_by_stage = [BOUND_POLICIES, *([spec] for spec in specs)]
    return [
        job
        for stage, policies in enumerate(policies_by_stage)
        for number, task in enumerate(tasks, 1)
        for job in grid([task], policies, seeds, stage=stage, task=f"{number}: {task.name}", **labels)
    ]


def _list_stage_specs(stages: str | Path | Sequence[str | Path]) -> list[str]:
    if not isinstance(stages, str | Path):
        return list(map(str, stages))
    if not Path(stages).is_dir():
        return [str(stages)]
    if not Path(stages, "model.safetensors").exists():
        raise InputError(f"{stages} has no model.safetensors, so it is not a finished training")
    paths = (Path(stages, f"stage-{number}.safetensors") for number in itertools.count(1))
    return list(map(str, itertools.takewhile(Path.exists, paths)))
