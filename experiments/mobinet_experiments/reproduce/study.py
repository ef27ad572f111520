"""The argument of a reproduction: it runs jobs, trains models and holds the report."""

import importlib
import shlex
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib import rc_context

from mobinet_agents.learning.recipe import Recipe
from mobinet_agents.learning.rounds import train
from mobinet_env import Scenario, make_scenario
from mobinet_experiments.progress import create_progress_bar
from mobinet_experiments.report import Report
from mobinet_experiments.report.directory import check_report_files
from mobinet_experiments.report.plots import STYLE
from mobinet_experiments.reproduce import REPRODUCTIONS
from mobinet_experiments.runs import Job, Runner
from mobinet_experiments.runs.identity import compute_code_digest, compute_digest, compute_scenario_key
from mobinet_experiments.runs.workers import Failure

RANGES = (20, 50, 80)  # m, the paper's.
QUICK_NOTICE = "A quick run, far shorter than the real one: it shows that everything works, and settles no claim."


class IncompleteStudyError(Exception):
    """Some runs or trainings failed. The others are stored."""


@dataclass
class Study:
    """The runner, report and options of one reproduction."""

    runner: Runner
    report: Report
    quick: bool = False
    cities: Path | None = None
    traces: Path | None = None

    def size[Size](self, full: Size, quick: Size) -> Size:
        """Return `quick` under `--quick`, and otherwise `full`."""
        return quick if self.quick else full

    @property
    def seeds(self) -> range:
        """The seeds of Table III's five runs."""
        return range(self.size(5, 2))

    def large(self, name: str, range_m: float, **settings: Any) -> Scenario:
        """Return a scenario of Table III. Reproductions that create theirs here share their stored runs."""
        return make_scenario(name, range_m=range_m, **{"steps": self.size(50_000, 2500)} | settings)

    def small(self, name: str, range_m: float) -> Scenario:
        """Return a scenario of Table II, with the duration of Table III."""
        return self.large(name, range_m, nodes=25)

    def run(self, jobs: Sequence[Job]) -> pd.DataFrame:
        """Return a row for each job: scenario, nodes, range_m, policy, its labels, seed, and the measured values."""
        runs = self.runner.run(jobs, self.report.title.partition(":")[0])
        if len(failed := runs[runs["error"].notna()]):
            first = failed.iloc[0]
            raise IncompleteStudyError(
                f"{len(failed)} runs failed, first {first.policy} on {first.scenario}: {first.error}"
            )
        self.report.add_runs(runs)
        return runs

    def train(self, trainings: Sequence[tuple[Recipe, int]]) -> list[Path]:
        """Return the model directory of each (recipe, seed). Trainings resume, and are shared like runs."""
        directories = [self._get_model_directory(recipe, seed) for recipe, seed in trainings]
        all_tasks = {
            directory: (recipe, directory, seed)
            for directory, (recipe, seed) in zip(directories, trainings, strict=True)
        }
        tasks = [task for directory, task in all_tasks.items() if not (directory / "model.safetensors").exists()]
        with create_progress_bar() as bar, closing(self.runner.map_tasks(train, tasks)) as outcomes:
            for _, outcome in bar.track(outcomes, len(tasks), description="training"):
                if isinstance(outcome, Failure):
                    raise IncompleteStudyError(f"a training failed: {outcome.reason}")
        return directories

    def _get_model_directory(self, recipe: Recipe, seed: int) -> Path:
        stages = [[compute_scenario_key(scenario) for scenario in stage] for stage in recipe.stages]
        models_directory, key = (
            self.runner.out / "models",
            compute_digest([recipe.settings() | {"stages": stages}, seed]),
        )
        exact_match = models_directory / f"{key}-{compute_code_digest()[:8]}"
        return (
            next(models_directory.glob(f"{key}-*"), exact_match)
            if self.runner.any_code and not exact_match.exists()
            else exact_match
        )


def read_published_table(table: str) -> pd.DataFrame:
    """Return the paper's "table2", "table3" or "table4"."""
    return pd.read_csv(Path(__file__).parent / "published" / f"{table}.csv")


def run_reproduction(
    name: str,
    runner: Runner,
    quick: bool = False,
    cities: Path | None = None,
    overwrite: bool = False,
    traces: Path | None = None,
) -> tuple[Report, Path]:
    """Run one of `REPRODUCTIONS` in a subdirectory of the runner's. Return its report and page."""
    entry = REPRODUCTIONS[name]
    command = [
        "mobinet",
        "reproduce",
        name,
        *["--quick"] * quick,
        *["--cities", "DIR"] * (entry.cities is not False and bool(cities)),
        *["--traces", "DIR"] * (name == "contacts" and bool(traces)),
    ]
    directory = runner.out / (name + "-quick" * quick)
    check_report_files(directory, ["report.html", "results.csv", "verdicts.csv"], overwrite)
    report = Report(entry.title, shlex.join(command))
    report.notice = QUICK_NOTICE * quick
    with rc_context(STYLE):
        importlib.import_module(f"{__package__}.{entry.module}").reproduce(Study(runner, report, quick, cities, traces))
    return report, report.write(directory, overwrite)
