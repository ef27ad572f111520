"""`mobinet trace`"""

import heapq
import json
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any

import typer

from mobinet_env import InputError
from mobinet_env.files import check_output
from mobinet_env.traces import Contacts, Movement, Trace, open_trace, save_trace, saving, statistics
from mobinet_env.traces.formats.native import SUFFIX
from mobinet_env.traces.links import compute_contacts
from mobinet_experiments.cities import WindowPlan, street_windows, sumo_windows
from mobinet_experiments.progress import create_progress_bar

app = typer.Typer()
group = typer.Typer(help="Inspect traces, convert them, and make city windows with SUMO.")
app.add_typer(group, name="trace")

File = Annotated[
    str, typer.Argument(metavar="FILE[,key=value]", help="With options such as start=0,end=999,throughout=true.")
]
OutputDirectory = Annotated[Path, typer.Option("--out", metavar="DIR", file_okay=False, help="The output directory.")]
Length = Annotated[int, typer.Option("--length", help="Seconds in a window.")]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace files that exist.")]


@group.command()
def info(
    file: File,
    range_m: Annotated[float | None, typer.Option("--range", help="Report the contacts at this range.")] = None,
    picture: Annotated[Path | None, typer.Option(metavar="OUT.png", help="Or .pdf, or .svg.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the statistics as JSON.")] = False,
    overwrite: Overwrite = False,
) -> None:
    """Show a trace's nodes, span, degree, and contact and inter-contact times."""
    if picture:
        check_output(picture, overwrite=overwrite)
    trace = open_trace(file)
    contacts, title_suffix = (trace if isinstance(trace, Contacts) else None), ""
    if range_m is not None:
        contacts, title_suffix = compute_contacts(trace, range_m), f" at {range_m:g} m"
    summary = statistics.describe_trace(trace, contacts)
    if picture:
        from mobinet_experiments.trace_picture import draw_trace

        draw_trace(trace, contacts, trace.name + title_suffix, picture, overwrite=overwrite)
    if as_json:
        print(json.dumps(summary, indent=2))
        return
    print(trace.name + title_suffix)
    for label, text in _format_statistics(summary):
        print(f"  {label:<19} {text}")


@group.command()
def convert(
    file: File,
    out: Annotated[Path, typer.Argument(help=f"{SUFFIX} is native, .one is The ONE's, .tcl is ns-2's.")],
    to: Annotated[str | None, typer.Option(help="native, one, one-contacts or ns2.")] = None,
    range_m: Annotated[float | None, typer.Option("--range", help="Write the contacts at this range.")] = None,
    overwrite: Overwrite = False,
) -> None:
    """Cut a trace, and write it in the fast native format or for The ONE or ns-2."""
    to = saving.resolve_output_format(out, to)
    saving.check_absent(out, overwrite)
    trace = open_trace(file)
    if range_m is not None:
        trace = compute_contacts(trace, range_m)
    written = save_trace(trace, out, to, overwrite=overwrite)
    print(f"{' and '.join(map(str, written))}: {_format_summary(trace)}")
    for note in (*trace.notes, *saving.list_export_notes(trace, to)):
        print(f"mobinet: {note}", file=sys.stderr)


@group.command()
def sumo(
    configuration: Annotated[Path, typer.Argument(metavar="FILE.sumocfg")],
    out: OutputDirectory,
    start: Annotated[
        list[int] | None, typer.Option(help="A window's first second; repeat it. Default: one after another.")
    ] = None,
    length: Length = 1000,
    until: Annotated[int | None, typer.Option(min=1, help="Stop SUMO at this second.")] = None,
    best: Annotated[int | None, typer.Option(min=1, help="Keep only this many, with the most nodes.")] = None,
    area: Annotated[
        tuple[float, float, float, float] | None,
        typer.Option(metavar="W S E N", help="Keep the nodes that stay in it."),
    ] = None,
    square: Annotated[
        float | None, typer.Option(metavar="M", help="Or in the square of this side with the most nodes.")
    ] = None,
    drop_standing: Annotated[bool, typer.Option("--drop-standing", help="Leave out nodes that never move.")] = False,
    overwrite: Overwrite = False,
) -> None:
    """Run a SUMO scenario, and keep windows of the nodes that are present throughout."""
    plan = WindowPlan(starts=tuple(start or ()), length=length, area=area, square=square, drop_standing=drop_standing)
    for path in [out / f"window_{first}{SUFFIX}" for first in plan.starts] or out.glob(f"window_*{SUFFIX}"):
        saving.check_absent(path, overwrite)
    with create_progress_bar() as bar:
        task = bar.add_task("SUMO", total=until or (max(plan.starts) + length if plan.starts else None))
        windows: Iterable[Movement] = sumo_windows(
            configuration, plan, until, lambda now: bar.update(task, completed=now)
        )
        if best:
            windows = heapq.nlargest(best, windows, key=lambda window: len(window.node_ids))
        if not _save_windows(windows, out, overwrite):
            raise InputError(f"{configuration}: no node is present for a whole window of {length} s")


@group.command()
def streets(
    out: OutputDirectory,
    seed: Annotated[int, typer.Option(min=0, help="City k uses this plus k.")] = 0,
    cities: Annotated[int, typer.Option(min=1, max=100_000, help="Each gives one window.")] = 3,
    nodes: Annotated[int | None, typer.Option(help="By default each city draws 40 to 250.")] = None,
    length: Length = 1000,
    overwrite: Overwrite = False,
) -> None:
    """Generate street networks with cars and walkers, and run them in SUMO. Needs no download."""
    with create_progress_bar() as bar:
        seeds = bar.track(range(seed, seed + cities), description="Cities")
        _save_windows((street_windows(city, nodes=nodes, length=length)[0] for city in seeds), out, overwrite)


def _save_windows(windows: Iterable[Movement], directory: Path, overwrite: bool) -> int:
    count = 0
    for window in windows:
        path = save_trace(window, directory / f"{window.name}{SUFFIX}", overwrite=overwrite)[0]
        print(f"{path}: {_format_summary(window)}", flush=True)
        count += 1
    return count


def _format_summary(trace: Trace) -> str:
    return f"{len(trace.node_ids)} nodes, {trace.start:.12g} to {trace.end:.12g} s"


def _format_statistics(summary: dict[str, Any]) -> Iterable[tuple[str, str]]:
    yield "nodes", "{nodes}: {present_throughout} throughout, {mean_present:.1f} at a time".format(**summary)
    yield "span", "{start:.12g} to {end:.12g} s, {steps} steps".format(**summary)
    if "area" in summary:
        yield "area", "x {0:.0f} to {2:.0f} m, y {1:.0f} to {3:.0f} m".format(*summary["area"])
    if summary.get("mean_speed") is not None:
        yield "mean speed", f"{summary['mean_speed']:.2f} m/s"
    if "mean_degree" in summary:
        yield "mean degree", f"{summary['mean_degree']:.3f}"
        yield "contacts", str(summary["contacts"])
    for name, label in (("contact_time", "contact time"), ("inter_contact_time", "inter-contact time")):
        if summary.get(f"mean_{name}") is not None:
            yield label, f"mean {summary[f'mean_{name}']:.1f} s, median {summary[f'median_{name}']:g} s"
    for note in summary["notes"]:
        yield "note", note
