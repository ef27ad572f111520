"""`mobinet sweep`"""

import sys
from pathlib import Path
from typing import Annotated

import pandas as pd
import typer

from mobinet_env.options import read_toml
from mobinet_experiments.commands import arguments
from mobinet_experiments.commands.output import Overwrite
from mobinet_experiments.report.comparison import list_drop_metrics
from mobinet_experiments.report.formats import format_cells
from mobinet_experiments.report.statistics import METRICS, compute_means
from mobinet_experiments.runs import Runner
from mobinet_experiments.sweep import run_sweep
from mobinet_experiments.tables import print_table
from mobinet_experiments.wandb_logging import open_wandb_log

app = typer.Typer()
MAX_PRINTED_ROWS = 60


@app.command("sweep")
def run_sweep_command(
    file: Annotated[Path, typer.Argument(metavar="FILE.toml", help="See docs/experiments.md.")],
    out: Annotated[
        Path | None, typer.Option(help="The output directory; reuse it to resume. Default out/FILE.")
    ] = None,
    workers: arguments.Workers = None,
    scheduler: arguments.Scheduler = None,
    any_code: arguments.AnyCode = False,
    wandb: arguments.Wandb = None,
    overwrite: Overwrite = False,
) -> None:
    """Run scenarios x ranges x policies x seeds, into a table and a report."""
    output_directory = out or Path("out", file.stem)
    runner = Runner(output_directory, workers, scheduler, any_code)
    sys.path.append(str(Path.cwd()))  # A user's policy may be in this directory, as well as in the file's.
    with open_wandb_log(wandb, output_directory, read_toml(file)) as log_row:
        plan, runs = run_sweep(file, runner, log_row if wandb else None, overwrite)
    finished, failed = runs[runs["error"].isna()], runs[runs["error"].notna()]
    if len(finished):
        _print_means(finished, [*plan.cell_columns, "policy"])
    for (policy, scenario, error), group in failed.groupby(["policy", "scenario", "error"], sort=False):
        print(f"mobinet: {policy} failed in {len(group)} runs on {scenario}: {error}", file=sys.stderr)
    print(f"{runner.simulated} runs simulated, {runner.reused} reused, {len(failed)} failed.")
    print(f"Wrote {output_directory / 'results.csv'} and {output_directory / 'report.html'}")
    raise typer.Exit(int(len(failed) > 0))


def _print_means(runs: pd.DataFrame, label_columns: list[str]) -> None:
    if len(runs[label_columns].drop_duplicates()) <= MAX_PRINTED_ROWS:
        table = format_cells(compute_means(runs, label_columns, [*METRICS, *list_drop_metrics(runs)]))
        print_table(list(table), table.to_numpy().tolist(), len(label_columns))
