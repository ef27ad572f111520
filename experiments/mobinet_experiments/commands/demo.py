"""`mobinet demo`"""

from pathlib import Path
from typing import Annotated

import typer

from mobinet_agents import make_policy
from mobinet_env import Simulation, make_scenario, summarize
from mobinet_env.files import check_output, write_output
from mobinet_experiments.commands.output import Overwrite
from mobinet_experiments.progress import create_progress_bar
from mobinet_experiments.runs.job import Record, measure_metrics
from mobinet_experiments.tables import mark_policy_name, print_comparison

app = typer.Typer()
# A table and a panel for each. Policies that may copy a packet are not compared with those that may not.
POLICIES = {
    "One copy of each packet": ("oracle", "direct", "utility", "utility-tuned", "drl-cl", "geographic", "drl-motion"),
    "Several copies": ("oracle", "spray-wait", "spray-focus", "drl-spray"),
}


@app.command("demo")
def run_demo(
    out: Annotated[Path, typer.Option(file_okay=False, help="The directory for the figures.")] = Path("out"),
    steps: Annotated[int, typer.Option(min=100, help="Seconds in each run.")] = 20_000,
    runs: Annotated[int, typer.Option(min=1)] = 3,
    overwrite: Overwrite = False,
) -> None:
    """Compare the shipped models with their baselines, and show the leaderboard's headline."""
    import pandas as pd

    from mobinet_experiments.report.facets import plot_delay_distributions
    from mobinet_experiments.reproduce.leaderboard.summary import (
        format_headline,
        plot_leaderboard,
        read_recorded_ratios,
    )

    paths = (out / "demo.png", out / "leaderboard.png")
    for path in paths:
        check_output(path, overwrite=overwrite)
    scenario = make_scenario("rwp-mix3", steps=steps)
    records: dict[str, list[Record]] = {name: [] for names in POLICIES.values() for name in names}
    with create_progress_bar() as bar:
        for name in bar.track(records, description="simulating"):
            records[name] = [measure_metrics(Simulation(scenario, make_policy(name), seed)) for seed in range(runs)]
    print(f"{scenario.name}: 80 slow and 20 fast nodes, 50 m, {steps} s, mean ± 95% interval over {runs} runs")
    panels = {}
    for title, names in POLICIES.items():
        print(f"\n{title}")
        print_comparison([{"policy": name, **summarize(list(map(_omit_histogram, records[name])))} for name in names])
        panels[title] = pd.DataFrame(
            {"policy": mark_policy_name(name), **record} for name in names for record in records[name]
        )
    print("\nOver all 36 cells of the paper's Table III, as recorded by `mobinet reproduce leaderboard`:")
    print(format_headline(read_recorded_ratios()))
    for path, figure in zip(
        paths, (plot_delay_distributions(panels), plot_leaderboard(read_recorded_ratios())), strict=True
    ):
        with write_output(path, overwrite=overwrite) as temporary_path:
            figure.savefig(temporary_path, dpi=150)
    print(f"\nWrote {' and '.join(map(str, paths))}. Next, try: mobinet run grid-mix2 --range 80 --runs 5")


def _omit_histogram(record: Record) -> Record:
    return {name: value for name, value in record.items() if name != "delay_counts"}
