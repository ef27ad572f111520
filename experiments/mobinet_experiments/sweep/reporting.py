"""The report of a sweep."""

import re
from pathlib import Path

import pandas as pd

from mobinet_agents.registry import get_policy_class
from mobinet_env import Scenario
from mobinet_env.options import split_options
from mobinet_experiments.report import Report
from mobinet_experiments.report.comparison import add_comparison
from mobinet_experiments.report.directory import check_report_files
from mobinet_experiments.report.publication import add_metric_figures, add_metric_tables
from mobinet_experiments.runs import store
from mobinet_experiments.sweep.plan import Plan
from mobinet_experiments.trace_notes import list_trace_notes

PLOTTED_METRICS = ("delivery_rate", "delay", "transmissions")


def check_report_directory(plan: Plan, directory: Path, overwrite: bool) -> None:
    """Raise `InputError` if the sweep's report would replace a user's file. Call it before the runs."""
    if not (directory / store.FILE_NAME).exists():  # The store accepts only an empty directory.
        return
    tables = ["means", *["paired"] * (len(plan.policy_names) > 1), *(f"table-{name}" for name in plan.metrics)]
    metrics = [*PLOTTED_METRICS, *plan.sweep.metrics]
    figures = ["delays", "trade-off", *(f"{metric}-by-{axis}" for metric in metrics for axis in _list_x_columns(plan))]
    table_names, figure_names = ("|".join(map(re.escape, names)) for names in (tables, figures))
    pattern = rf"results\.csv|report\.html|({table_names})\.(csv|tex)|({figure_names})(-\d+)?\.(png|pdf)"
    check_report_files(
        directory, [path.name for path in directory.iterdir() if re.fullmatch(pattern, path.name)], overwrite
    )


def create_report(plan: Plan, runs: pd.DataFrame, command: str) -> Report:
    """Return the report on `runs`, which has a row for each of the plan's jobs."""
    sweep, cell = plan.sweep, plan.cell_columns
    report = Report(sweep.title, command)
    report.add_runs(runs)
    if len(failed := runs[runs["error"].notna()]):
        report.notice = f"{len(failed)} of {len(runs)} runs failed, and are in no table or figure below."
        report.heading("Failed runs")
        report.table("failures", failed[[*cell, "policy", "seed", "error"]], "The same command tries them again.")
    if notes := list_trace_notes(plan.scenarios):
        report.heading("Notes on the input files")
        for note in notes:
            report.text(note)
    # Runs of earlier code, under `--any-code`, can lack a metric.
    runs = runs.reindex(columns=list(dict.fromkeys([*runs, *plan.metrics])))
    areas = {id(scenario): _format_area(scenario) for scenario in plan.scenarios}
    runs = runs.assign(area_m=[areas[id(job.scenario)] for job in plan.jobs])[runs["error"].isna()]
    if runs.empty:
        return report
    area_columns = _add_area_note(report, runs)
    specs = {(job.labels["policy"], job.policy) for job in plan.jobs}
    nonlocal_policies = {name for name, spec in specs if get_policy_class(split_options(spec)[0]).knows_more}
    _add_figures(report, plan, runs.replace({"policy": {name: f"{name} *" for name in nonlocal_policies}}))
    report.heading("Tables by metric")
    add_metric_tables(report, runs, [*cell, *area_columns], plan.metrics, nonlocal_policies)
    policies = list(runs["policy"].unique())
    pairs = [(name, str(sweep.baseline)) for name in policies if name != sweep.baseline]
    add_comparison(
        report, runs, pairs if sweep.baseline in policies else None, cell, plan.metrics, None, sweep.max_panels
    )
    if replicated := [f"{name} ({len(specs)})" for name, specs in sweep.policy_specs.items() if len(specs) > 1]:
        report.heading("Policies with several models")
        report.text(f"The intervals of {', '.join(replicated)} cover the variation between models and between seeds.")
    return report


def _list_x_columns(plan: Plan) -> list[str]:
    """Return the columns that the metrics are plotted against: each varied setting, or else the scenario."""
    axes = [axis for axis, values in plan.sweep.axes.items() if len(values) > 1]
    return axes or ["scenario"] * (len({scenario.name for scenario in plan.scenarios}) > 1)


def _add_figures(report: Report, plan: Plan, runs: pd.DataFrame) -> None:
    metrics = [name for name in dict.fromkeys([*PLOTTED_METRICS, *plan.sweep.metrics]) if runs[name].notna().any()]
    x_columns = _list_x_columns(plan)
    for x in x_columns:
        x_values = list(runs[x].unique()) if x == "scenario" else plan.list_axis_values(x)
        panel_columns = [column for column in plan.cell_columns if column != x]
        if x == "scenario" and len(plan.scenarios) == len({scenario.name for scenario in plan.scenarios}):
            panel_columns = []  # The name identifies the cell, so scenarios with different ranges share a panel.
        max_panels = max(1, plan.sweep.max_panels // len(x_columns))
        add_metric_figures(report, runs, x, x_values, panel_columns, metrics, max_panels)


def _add_area_note(report: Report, runs: pd.DataFrame) -> list[str]:
    """Name the areas if they vary with the node count. Return the further columns that tables then need."""
    sizes = runs[["nodes", "area_m"]].dropna().drop_duplicates().sort_values("nodes", kind="stable")
    if sizes["nodes"].nunique() < 2 or sizes["area_m"].nunique() < 2:
        return []
    areas = ", ".join(f"{area} m for {node_count} nodes" for node_count, area in sizes.itertuples(index=False))
    report.text(f"The area varies with the node count: {areas}. mobility.side_m sets a constant area.")
    return ["area_m"]


def _format_area(scenario: Scenario) -> str | None:
    if scenario.trace:
        return None
    x_min, y_min, x_max, y_max = scenario.get_bounds()
    return f"{x_max - x_min:.0f} x {y_max - y_min:.0f}"
