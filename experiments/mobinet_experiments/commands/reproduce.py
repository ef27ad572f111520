"""`mobinet reproduce`"""

import sys
from pathlib import Path
from typing import Annotated

import typer

from mobinet_env.errors import InputError, import_optional, make_unknown_name_error
from mobinet_env.files import check_output
from mobinet_experiments.commands import arguments
from mobinet_experiments.commands.output import Overwrite
from mobinet_experiments.reproduce import REPRODUCTIONS

app = typer.Typer()
_HELP_EPILOG = "\b\n" + "\n".join(f"{name:<15} {entry.title}" for name, entry in REPRODUCTIONS.items())


@app.command("reproduce", epilog=_HELP_EPILOG)
def run_reproductions(
    names: Annotated[list[str], typer.Argument(metavar="NAME...", help="From the list below, or all.")],
    out: Annotated[Path, typer.Option(help="Reuse it to resume, or to share its runs.")] = Path("out/reproduce"),
    quick: Annotated[bool, typer.Option("--quick", help="Short runs, which settle no claim.")] = False,
    cities: Annotated[
        Path | None, typer.Option(metavar="DIR", help="City windows, for table4, fig7 and the leaderboard.")
    ] = None,
    traces: Annotated[
        Path | None, typer.Option(metavar="DIR", exists=True, file_okay=False, help="Contact traces, for contacts.")
    ] = None,
    workers: arguments.Workers = None,
    scheduler: arguments.Scheduler = None,
    any_code: arguments.AnyCode = False,
    overwrite: Overwrite = False,
) -> None:
    """Reproduce a table or figure, with a verdict on each claim."""
    from mobinet_experiments.report.document import get_index_header, write_index
    from mobinet_experiments.reproduce.study import IncompleteStudyError, run_reproduction
    from mobinet_experiments.runs import Runner
    from mobinet_experiments.runs.store import open_store

    selected_names, runner, has_failed = (
        _select_reproductions(names, cities),
        Runner(out, workers, scheduler, any_code),
        False,
    )
    with open_store(out):  # Create the store first: a directory that has only models would be refused.
        check_output(out / "index.html", overwrite=overwrite, headers=[get_index_header()])
    for name in selected_names:
        try:
            report, page = run_reproduction(name, runner, quick, cities, overwrite, traces)
        except IncompleteStudyError as error:
            print(f"mobinet: {name}: {error}", file=sys.stderr)
            has_failed = True
            continue
        print(f"{report.title}\n  {page}")
        for verdict in [] if quick else report.verdicts:
            print(f"  {'holds' if verdict.holds else 'FAILS'}  {verdict.claim}\n         {verdict.measured}")
    print(f"{runner.simulated} runs simulated, {runner.reused} reused. All verdicts: {write_index(out, overwrite)}")
    raise typer.Exit(int(has_failed))


def _select_reproductions(names: list[str], cities: Path | None) -> list[str]:
    """Return the reproductions to run. One that cannot run is an error if it is named, and is skipped by `all`."""
    for name in set(names) - {"all", *REPRODUCTIONS}:
        raise make_unknown_name_error("reproduction", name, ["all", *REPRODUCTIONS])
    if cities and not cities.is_dir():
        raise InputError(f"{cities} is not a directory")
    selected_names = []
    for name in REPRODUCTIONS if "all" in names else dict.fromkeys(names):
        entry = REPRODUCTIONS[name]
        try:
            if entry.cities and not cities:
                raise InputError("it needs --cities DIR, a directory of city windows (see docs/reproduction.md)")
            if entry.extra:
                import_optional(*entry.extra)
            selected_names.append(name)
        except InputError as error:
            if name in names:
                raise InputError(f"{name}: {error}") from None
            print(f"mobinet: leaving out {name}: {error}", file=sys.stderr)
    return selected_names
