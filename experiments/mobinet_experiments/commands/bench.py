"""`mobinet bench`"""

import json
import os
import sys
from pathlib import Path
from typing import Annotated

import typer

from mobinet_env.errors import make_unknown_name_error
from mobinet_experiments.bench import GROUPS
from mobinet_experiments.bench.cases import Options, Row, measure_group
from mobinet_experiments.bench.pages import format_table, update_page
from mobinet_experiments.bench.peers import check_peers
from mobinet_experiments.runs.workers import Failure, map_in_processes
from mobinet_experiments.tables import print_table

app = typer.Typer()


@app.command("bench")
def run_benchmarks(
    groups: Annotated[list[str] | None, typer.Argument(help=f"Some of: {', '.join(GROUPS)}. Default all.")] = None,
    only: Annotated[str, typer.Option(metavar="TEXT", help="Only the cases whose names contain this.")] = "",
    quick: Annotated[bool, typer.Option("--quick", help="Small inputs, once each; targets are not judged.")] = False,
    repeats: Annotated[int, typer.Option(min=1, help="Runs of each case. Slow cases get fewer.")] = 3,
    the_one: Annotated[Path | None, typer.Option(metavar="DIR", help="A compiled copy of The ONE.")] = None,
    settings: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The ONE's settings for the town groups. Default: our town.")
    ] = None,
    pons: Annotated[Path | None, typer.Option(exists=True, metavar="PYTHON", help="One that has pons-dtn.")] = None,
    update: Annotated[
        Path | None, typer.Option(exists=True, dir_okay=False, help="Rewrite the marked tables of a Markdown page.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the results as JSON.")] = False,
) -> None:
    """Measure speed and memory, beside other simulators where they are named."""
    for name in set(groups or ()) - GROUPS.keys():
        raise make_unknown_name_error("benchmark group", name, GROUPS)
    the_one, pons, settings = (path and path.absolute() for path in (the_one, pons, settings))
    options = Options(quick, repeats, only, the_one, pons, one_settings=settings)
    check_peers(options)
    os.environ |= dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
    results, has_failed = list[Row](), False
    for group in groups or GROUPS:
        rows = _measure_in_new_process(group, options)
        if isinstance(rows, Failure):
            has_failed = True
            print(f"mobinet: the group {group} failed: {' '.join(rows.reason.split())}", file=sys.stderr)
        elif rows:
            results += rows
            if update:
                update_page(update, group, rows)
            if not as_json:
                print(f"\n{group}: {GROUPS[group]}")
                header, *body = format_table(rows)
                print_table(header, body)
    if as_json:
        print(json.dumps(results, indent=2))
    raise typer.Exit(int(has_failed))


def _measure_in_new_process(group: str, options: Options) -> list[Row] | Failure:
    """Return the rows of `group`, whose peak memory includes neither other groups' imports nor the compiler."""
    for _attempt in range(2):
        ((_, result),) = map_in_processes(measure_group, [(group, options)], workers=1)
        if isinstance(result, Failure):
            return result
        rows, includes_compiler = result
        if not includes_compiler:
            break
    return rows
