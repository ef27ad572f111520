"""`mobinet one`"""

import re
import sys
from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

from mobinet_env.errors import InputError
from mobinet_experiments.commands import arguments
from mobinet_experiments.commands.output import Overwrite
from mobinet_experiments.one.batch import check_batch, write_reports
from mobinet_experiments.runs.workers import Failure, count_local_cores, map_in_processes, map_serially

app = typer.Typer()
MAX_RUN_COUNT = 100_000


@app.command("one")
def run_one_batch(
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", help="Later files override earlier ones.")],
    runs: Annotated[str, typer.Option("-b", "--batch", metavar="RUNS", help="A count, or FIRST:LAST from 1.")] = "1",
    workers: arguments.Workers = None,
    overwrite: Overwrite = False,
) -> None:
    """Run settings files of The ONE as its batch mode does, and write its reports."""
    run_indices, notes = check_batch(files, parse_runs(runs), overwrite)
    for note in notes:
        print(f"mobinet: note: {note}", file=sys.stderr)
    tasks, worker_count = [(files, index, overwrite) for index in run_indices], workers or count_local_cores()
    is_parallel = min(worker_count, len(tasks)) > 1
    outcomes = (
        map_in_processes(write_reports, tasks, worker_count) if is_parallel else map_serially(write_reports, tasks)
    )
    failure_count = 0
    with closing(outcomes):
        for task_index, outcome in outcomes:
            label = f"Run {run_indices[task_index] + 1}"
            if isinstance(outcome, Failure):
                failure_count += 1
                print(f"mobinet: {label.lower()} failed: {outcome.reason}", file=sys.stderr)
            else:
                name, paths = outcome
                print(f"{label}, {name}: {', '.join(map(str, paths)) or 'no reports'}", flush=True)
    raise typer.Exit(2 if failure_count else 0)


def parse_runs(text: str) -> range:
    """Return the run indices, from 0, of `-b COUNT` or `-b FIRST:LAST`, which counts from 1 and includes both."""
    match = re.fullmatch(r"(?:([0-9]{1,9}):)?([0-9]{1,9})", text)
    if not match or not 1 <= int(match[1] or 1) <= int(match[2]):
        raise InputError(f"-b takes a number of runs, or a range such as 3:5 that counts from 1, not {text!r}")
    run_indices = range(int(match[1] or 1) - 1, int(match[2]))
    if len(run_indices) > MAX_RUN_COUNT:
        raise InputError(f"-b {text} exceeds the limit of {MAX_RUN_COUNT:,} runs")
    return run_indices
