"""Every policy in the shipped town, by buffer size and load; and The ONE's routers beside its own results."""

from collections.abc import Iterator
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from mobinet_agents import POLICIES
from mobinet_env.scenario.one import load_one_settings
from mobinet_env.scenario.one.routers import ROUTERS
from mobinet_experiments.report import Report
from mobinet_experiments.report.plots import create_panels, plot_curves
from mobinet_experiments.report.statistics import compute_means
from mobinet_experiments.reproduce.study import Study
from mobinet_experiments.reproduce.town import REFERENCE_PATH, SETTINGS_PATH
from mobinet_experiments.runs import Job, grid

BUFFER, LOAD = "buffer (MB)", "messages an hour"
_BASE_BUFFER, _BASE_LOAD = 4, 180  # As in the settings file.
_INTERVALS = {90: "30, 51", 180: "15, 26", 360: "5, 16"}  # Messages an hour -> Events1.interval.
_CELLS = [(1, 180), (4, 180), (16, 180), (4, 90), (4, 360)]  # (buffer, load)
_METRICS = ("delivery_rate", "delay", "overhead_ratio")
_PLOTTED_POLICIES = ("direct", "epidemic", "spray-wait", "prophet", "maxprop", "drl-motion", "drl-spray")
MAX_DELIVERY_DIFFERENCE, MAX_RELATIVE_DIFFERENCE = 0.03, 0.12


def reproduce(study: Study) -> None:
    report = study.report
    runs = study.run([job for buffer_mb, load in _CELLS for job in _list_jobs(study, buffer_mb, load)])
    at_base_load, at_base_buffer = runs[runs[LOAD] == _BASE_LOAD], runs[runs[BUFFER] == _BASE_BUFFER]
    report.text(
        "42 walkers, 14 cars and 4 buses on a generated street map for four hours, with 20 m radios at 125 kB/s,"
        " messages of 100 to 600 kB and a lifetime of 90 minutes. Buses always have 30 MB buffers. Names that end in"
        " Router follow The ONE's rules, with free control traffic; the others keep their own rules, and their"
        " control traffic takes link time. Learned policies are the shipped models, not trained on this town."
        " The oracle is a bound: it knows more, and sends each message as if it were the only one."
    )
    report.heading("Every policy")
    report.figure("delivery", _draw_heat_maps(at_base_load, at_base_buffer), "Delivery rate, as a mean over seeds.")
    for name, selected_runs, x in (("by_buffer", at_base_load, BUFFER), ("by_load", at_base_buffer, LOAD)):
        figure = plot_curves(selected_runs[selected_runs["policy"].isin(_PLOTTED_POLICIES)], _METRICS, x)
        report.figure(name, figure, f"Some policies by {x}, with 95% intervals. Delay is that of delivered messages.")
    table = compute_means(runs, [BUFFER, LOAD, "policy"], (*_METRICS, "aborted"))
    report.table("policies", table, "Every policy in every cell, with 95% intervals over seeds.")
    report.heading("Agreement with The ONE")
    _add_agreement(report, compare_with_reference(at_base_load))


def _list_jobs(study: Study, buffer_mb: int, load: int) -> Iterator[Job]:
    overrides = {"Group.bufferSize": f"{buffer_mb}M", "Events1.interval": _INTERVALS[load]}
    overrides |= study.size({}, {"Scenario.endTime": "600"})
    seeds = range(1, study.size(5, 3))
    labels: dict[str, Any] = {BUFFER: buffer_mb, LOAD: load}
    for router in ROUTERS:
        run = load_one_settings(
            SETTINGS_PATH, overrides=overrides | {"Group.router": router}, directory=SETTINGS_PATH.parent
        )
        assert run.router is not None
        yield from grid([run.router_scenario], {router: run.router.policy}, seeds, **labels)
    yield from grid([run.scenario], list(POLICIES), seeds, **labels)


def compare_with_reference(runs: pd.DataFrame) -> pd.DataFrame:
    """Return a row for each router and buffer size that The ONE ran: both simulators' means of each metric."""
    columns = {"router": "policy", "delivery_prob": "delivery_rate", "latency_avg": "delay"}
    reference = pd.read_csv(REFERENCE_PATH).rename(columns=columns)
    reference[BUFFER] = reference["buffer"].str.removesuffix("M").astype(int)
    expected, actual = (
        table.astype(dict.fromkeys(_METRICS, float)).groupby(["policy", BUFFER], sort=False)[list(_METRICS)].mean()
        for table in (reference, runs)
    )
    table = actual.join(expected.add_suffix(" in The ONE"), how="right")
    return table[[name + suffix for name in _METRICS for suffix in ("", " in The ONE")]].reset_index()


def _add_agreement(report: Report, table: pd.DataFrame) -> None:
    difference = (table["delivery_rate"] - table["delivery_rate in The ONE"]).abs().max()
    report.verdict(
        f"The ONE's routers deliver within {100 * MAX_DELIVERY_DIFFERENCE:g} points of its mean over four seeds.",
        f"at most {100 * difference:.1f} points apart, in {len(table)} cells",
        difference <= MAX_DELIVERY_DIFFERENCE,
    )
    for metric, name in (("delay", "latency"), ("overhead_ratio", "overhead ratio")):
        ratios = (table[metric] / table[f"{metric} in The ONE"]).dropna()  # Direct delivery has no overhead in either.
        report.verdict(
            f"Their {name} is within {MAX_RELATIVE_DIFFERENCE:.0%} of The ONE's.",
            f"{ratios.min():.2f} to {ratios.max():.2f} times The ONE's",
            (ratios - 1).abs().max() <= MAX_RELATIVE_DIFFERENCE,
        )
    report.table("agreement", table, "Means over four seeds. The messages are the same; the movement is drawn anew.")


def _draw_heat_maps(at_base_load: pd.DataFrame, at_base_buffer: pd.DataFrame) -> Figure:
    tables = [
        runs.astype({"delivery_rate": float}).pivot_table("delivery_rate", "policy", x)
        for runs, x in ((at_base_load, BUFFER), (at_base_buffer, LOAD))
    ]
    order = tables[0][_BASE_BUFFER].sort_values(ascending=False).index
    figure, all_axes = create_panels(2, height=0.19 * len(order))
    titles = (f"{_BASE_LOAD} messages an hour", f"{_BASE_BUFFER} MB buffers")
    for axes, table, title in zip(all_axes, tables, titles, strict=True):
        rates = table.loc[order].to_numpy()
        axes.imshow(rates, cmap="Blues", vmin=0, vmax=1, aspect="auto")
        for row, row_rates in enumerate(rates):
            for column, rate in enumerate(row_rates):
                axes.text(
                    column, row, f"{rate:.0%}", ha="center", va="center", color="white" if rate > 0.6 else "black"
                )
        axes.set_xticks(range(len(table.columns)), map(str, table.columns))
        axes.set_yticks(range(len(order)), order if axes is all_axes[0] else [""] * len(order))
        axes.set(title=title, xlabel=table.columns.name)
        axes.grid(False)
    return figure
