"""Runs the benchmark's jobs. A score is never computed from an incomplete set of runs."""

from collections.abc import Sequence
from typing import Annotated

import pandas as pd
from pydantic import Field

from mobinet_env import InputError
from mobinet_env.options import validate_value
from mobinet_experiments.runs import Job, Runner

DEFAULT_OUTPUT_DIRECTORY = "out/score"
DEFAULT_RUN_COUNT = 3


def get_seeds(runs: int | None, quick: bool) -> range:
    """Return the evaluation seeds: `runs` of them, by default three, or one under `quick`."""
    default_count = 1 if quick else DEFAULT_RUN_COUNT
    return range(default_count if runs is None else validate_value("runs", runs, Annotated[int, Field(ge=1, le=1000)]))


def run_jobs(runner: Runner, jobs: Sequence[Job]) -> pd.DataFrame:
    """Return a row for each job, or raise `InputError` if any failed. The others stay in the store."""
    runs = runner.run(jobs, "scoring")
    if len(failed := runs[runs["error"].notna()]):
        first = failed.iloc[0]
        raise InputError(
            f"{len(failed)} of {len(runs)} runs failed, first {first.policy} on {first.scenario}: {first.error}"
        )
    return runs
