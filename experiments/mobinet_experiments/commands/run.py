"""`mobinet run`"""

import json
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated, Any

import typer

from mobinet_agents import make_policy
from mobinet_env import InputError, Scenario, Simulation, summarize
from mobinet_env.seeds import EVALUATION_SEEDS
from mobinet_experiments.commands import arguments
from mobinet_experiments.commands.output import Overwrite
from mobinet_experiments.progress import create_progress_bar
from mobinet_experiments.run_tables import RunTables
from mobinet_experiments.tables import print_comparison, print_link_metrics
from mobinet_experiments.trace_notes import print_trace_notes

app = typer.Typer()
DEFAULT_POLICIES = ("oracle", "direct", "utility", "utility-tuned", "drl-cl", "drl-motion")


@app.command("run")
def compare_policies(
    scenario_name: arguments.ScenarioName = None,
    trace: arguments.TraceFile = None,
    policy: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME[,key=value]", help="Or module:Class. Repeat it to compare."),
    ] = None,
    nodes: arguments.Nodes = None,
    range_m: arguments.Range = None,
    steps: arguments.Steps = None,
    cooldown: arguments.Cooldown = None,
    seed: Annotated[
        int | None,
        typer.Option(min=0, max=EVALUATION_SEEDS - 1, help="Run k uses this plus k. Default 0, or The ONE's rngSeed."),
    ] = None,
    runs: Annotated[int, typer.Option(min=1, max=1_000_000, help="Two or more give 95% intervals.")] = 1,
    messages: arguments.Messages = None,
    settings: arguments.Settings = None,
    packets: Annotated[Path | None, typer.Option(metavar="OUT.csv", help="Write a row for each packet.")] = None,
    events: Annotated[Path | None, typer.Option(metavar="OUT.csv", help="Write a row for each event.")] = None,
    overwrite: Overwrite = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print the results as JSON.")] = False,
) -> None:
    """Compare policies on the same movement and the same packets."""
    options = {"trace": trace, "nodes": nodes, "range_m": range_m, "steps": steps, "cooldown": cooldown}
    values = arguments.merge_settings(settings, messages=messages, **options)
    scenario, specs, default_seed = arguments.load_scenario(scenario_name, values, policy)
    specs = specs or list(DEFAULT_POLICIES if scenario.has_positions else DEFAULT_POLICIES[:2])
    seed = default_seed if seed is None else seed
    if packets and events and packets.resolve() == events.resolve():
        raise InputError(f"--packets and --events both name {packets}")
    policies, summaries = [make_policy(spec) for spec in specs], []
    with ExitStack() as stack:
        tables = RunTables(scenario, stack, packets_path=packets, events_path=events, overwrite=overwrite)
        bar = stack.enter_context(create_progress_bar())
        task = bar.add_task(scenario.name, total=runs * len(specs))
        # Every policy's first run is set up before any starts, so that one that cannot run fails at once.
        first_runs = [
            Simulation(scenario, each, seed, on_events=tables.get_event_writer(spec, 0))
            for spec, each in zip(specs, policies, strict=True)
        ]
        for spec in specs:
            metrics = []
            for index in range(runs):  # Each run has a new policy, since the intervals need independent runs.
                on_events = tables.get_event_writer(spec, index)
                result = (
                    Simulation(scenario, make_policy(spec), seed + index, on_events=on_events)
                    if index
                    else first_runs.pop(0)
                ).run()
                metrics.append(result.metrics())
                tables.write_packets(spec, index, result)
                bar.advance(task)
            summaries.append({"policy": spec, **summarize(metrics)})
    print_trace_notes([scenario])
    if as_json:
        print(json.dumps(summaries, indent=2))
    else:
        _print_summaries(scenario, summaries, runs)


def _print_summaries(scenario: Scenario, summaries: list[dict[str, Any]], run_count: int) -> None:
    ranges = sorted(set(scenario.node_table.ranges.ravel().tolist()) - {0}) if scenario.has_positions else []
    parts = [
        f"{scenario.node_count} nodes",
        *[" and ".join(f"{range_m:g}" for range_m in ranges) + " m"] * bool(ranges),
        f"{scenario.steps} s",
        f"{summaries[0]['created']} packets",
        f"mean ± 95% interval over {run_count} runs" if run_count > 1 else "1 run",
    ]
    print(f"{scenario.name}: {', '.join(parts)}")
    print_comparison(summaries)
    if not scenario.is_ideal:
        print_link_metrics(summaries)
