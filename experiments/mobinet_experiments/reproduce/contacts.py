"""Delivery against transmissions on contact traces, for every policy that needs no positions, by deadline."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from mobinet_experiments.people.workload import DEADLINE, TRAINING_DIRECTORY, load_traces, make_workload
from mobinet_experiments.report import plots
from mobinet_experiments.report.statistics import compute_geometric_mean
from mobinet_experiments.reproduce.study import Study
from mobinet_experiments.runs import grid

DEADLINES = (3600, DEADLINE, 86_400)  # s
LEARNED = "drl-social"
BASELINES = (
    *("direct", "simbet", "bubble-rap", "dlife", "prophet", "maxprop", "epidemic"),
    *(f"spray-wait,copies={copies}" for copies in (2, 4, 8, 16, 32, 64, 128)),
    *(f"spray-focus,copies={copies}" for copies in (1, 2, 4, 8, 16, 32, 64)),
)
SPECS = ("oracle", *BASELINES, LEARNED, *(f"{LEARNED},transmission_cost={cost}" for cost in (0.1, 0.24, 0.32)))
TRAINING_NOTICE = (
    "These traces are the training data of drl-social and of the baselines' defaults, so the figures are not a test. "
    "Give --traces DIR to use others."
)
_METRICS = ["delivery_rate", "transmissions"]


def reproduce(study: Study) -> None:
    """Run `SPECS` on the traces in `study.traces`, or on the training traces, and add the results to the report."""
    report, traces = study.report, load_traces(study.traces or TRAINING_DIRECTORY)
    training_digests = {trace.digest for trace in (load_traces() if study.traces else traces)}
    training_names = [trace.name for trace in traces if trace.digest in training_digests]
    if len(training_names) == len(traces):
        report.notice = f"{report.notice} {TRAINING_NOTICE}".strip()
    elif training_names:
        report.notice = f"{report.notice} Training data of drl-social: {', '.join(training_names)}.".strip()

    jobs = []
    for deadline in study.size(DEADLINES, (DEADLINE,)):
        steps = [study.size(trace.steps, min(trace.steps, 4000)) for trace in traces]
        scenarios = [make_workload(trace, deadline, steps=count) for trace, count in zip(traces, steps, strict=True)]
        jobs += grid(scenarios, SPECS, [0], deadline=deadline)
    runs = study.run(jobs).astype(dict.fromkeys(_METRICS, float))
    summary = compare_with_baselines(runs)
    usual, data_note = summary[summary["deadline"] == DEADLINE], " (on training data)" * bool(training_names)
    for column, target, claim, template in (
        ("gap_closed", 0.75, "closes at least 75% of the gap in delivery from direct to the Oracle", "{:.1%}"),
        (
            "transmission_ratio",
            2,
            "needs at most half the transmissions of any baseline that delivers as much",
            "{:.2f}x",
        ),
    ):
        mean = compute_geometric_mean(usual[column]) if (usual[column] > 0).all() else np.nan
        measured = f"{template.format(mean)}; by trace {', '.join(map(template.format, usual[column]))}{data_note}"
        report.verdict(f"With a deadline of 6 h, {LEARNED} {claim}.", measured, mean >= target)

    report.text("Each trace has the default flows at packet_rate=0.0005, with ideal links and seed 0.")
    caption = "A line follows one option: copies, or transmission_cost. The dashed line is the Oracle's delivery."
    report.figure("contacts", draw_tradeoffs(runs), caption)
    caption = f"{LEARNED} at its default options, against the baseline that delivers as much with fewest transmissions."
    report.table("comparison", summary, caption)
    report.table("policies", runs[["deadline", "scenario", "policy", *_METRICS, "delay"]], "Every run.")


def compare_with_baselines(runs: pd.DataFrame) -> pd.DataFrame:
    """Return a row per deadline and trace: the gap that `LEARNED` closes, and the cheapest baseline that matches it.

    A baseline's transmissions are interpolated between its copy budgets, linearly in their logarithm.
    """
    rows = []
    for (deadline, scenario), cell in runs.groupby(["deadline", "scenario"], sort=False):
        points = cell.set_index("policy")[_METRICS]
        delivery, (target, transmissions) = points["delivery_rate"], points.loc[LEARNED]
        costs = {
            str(name): _interpolate_transmissions(curve, target)
            for name, curve in points[points.index.isin(BASELINES)].groupby(_get_policy_name, sort=False)
        }
        cheapest, gap = min(costs, key=costs.__getitem__), delivery["oracle"] - delivery["direct"]
        rows.append(
            {
                "deadline": deadline,
                "scenario": scenario,
                "delivery_rate": target,
                "transmissions": transmissions,
                "gap_closed": (target - delivery["direct"]) / gap if gap else np.nan,
                "cheapest_baseline": cheapest,
                "transmission_ratio": costs[cheapest] / transmissions if transmissions else np.nan,
            }
        )
    return pd.DataFrame(rows)


def _get_policy_name(spec: str) -> str:
    return spec.partition(",")[0]


def _interpolate_transmissions(curve: pd.DataFrame, target: float) -> float:
    """Return the transmissions at which the rows of `curve` first reach the delivery rate `target`, or infinity."""
    delivery, transmissions = curve.sort_values("transmissions").to_numpy().T
    if not (delivery >= target).any():
        return np.inf
    if (index := int(np.argmax(delivery >= target))) == 0:
        return transmissions[0]
    fraction = (target - delivery[index - 1]) / (delivery[index] - delivery[index - 1])
    return transmissions[index - 1] ** (1 - fraction) * transmissions[index] ** fraction


def draw_tradeoffs(runs: pd.DataFrame) -> Figure:
    """Return a figure with a row of panels for each trace, and a column for each deadline."""
    cells = runs.sort_values(["scenario", "deadline"], kind="stable").groupby(["scenario", "deadline"], sort=False)
    styles = plots.assign_styles(dict.fromkeys(map(_get_policy_name, (LEARNED, *BASELINES))))
    figure, all_axes = plots.create_panels(len(cells), max(runs["deadline"].nunique(), min(3, len(cells))))
    for axes, ((scenario, deadline), cell) in zip(all_axes, cells, strict=True):
        points = cell.set_index("policy").sort_values("transmissions")
        for name, style in styles.items():
            curve = points[(points.index.map(_get_policy_name) == name) & (points["transmissions"] > 0)]
            axes.plot(curve["transmissions"], curve["delivery_rate"], markersize=4, **style)
        plots.set_log_scale(axes, "x")
        axes.axhline(points.loc["oracle", "delivery_rate"], color="grey", linestyle="--", linewidth=0.8)
        title = f"{scenario}, {deadline / 3600:g} h"
        axes.set(title=title, xlabel="transmissions per packet", ylabel="delivery rate", ylim=(0, None))
    return plots.add_legend(figure)
