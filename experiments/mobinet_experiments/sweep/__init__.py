"""Sweeps: scenarios x ranges x further settings x policies x seeds, from a TOML file into a report."""

from pathlib import Path

import pandas as pd

from mobinet_env.options import call_with_options
from mobinet_experiments.runs import Runner
from mobinet_experiments.runs.job import RowCallback
from mobinet_experiments.sweep.config import Sweep
from mobinet_experiments.sweep.plan import Plan, create_plan
from mobinet_experiments.sweep.reporting import check_report_directory, create_report
from mobinet_experiments.toml_config import open_config
from mobinet_experiments.trace_notes import print_trace_notes


def run_sweep(
    path: Path, runner: Runner, on_row: RowCallback | None = None, overwrite: bool = False
) -> tuple[Plan, pd.DataFrame]:
    """Simulate the runs that the runner's store lacks, and write the report to its output directory.

    Args:
        path: The sweep's TOML file.
        runner: Simulates and stores the runs.
        on_row: Called with the row of each run.
        overwrite: Replace other files that have the name of one of the report's.

    Returns:
        The sweep's plan, and a row for each of its jobs.
    """
    runner.out = runner.out.absolute()
    with open_config(path) as content:
        plan = create_plan(call_with_options(Sweep, {"title": path.stem} | content, "sweep key"))
        check_report_directory(plan, runner.out, overwrite)
        print_trace_notes(plan.scenarios)
        runs = runner.run(plan.jobs, path.stem, on_row)
        report = create_report(plan, runs, f"mobinet sweep {path.name}")
    report.write(runner.out, overwrite)
    return plan, runs
