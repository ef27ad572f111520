"""Delay against transmissions, as each policy's one option changes; and spraying at equal transmissions."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from mobinet_agents import make_policy
from mobinet_experiments.report.statistics import CELL_COLUMNS, compute_geometric_mean, pivot_by_policy
from mobinet_experiments.reproduce.leaderboard.standings import compute_published_ratios
from mobinet_experiments.reproduce.leaderboard.summary import plot_leaderboard
from mobinet_experiments.reproduce.paper.table3 import make_scenarios
from mobinet_experiments.reproduce.study import Study
from mobinet_experiments.runs import grid

BASELINES = {"spray-wait": ("copies", (4, 8, 16)), "spray-focus": ("copies", (2, 4, 8))}
SINGLE_COPY_EQUIVALENTS = {
    "spray-wait": "direct",
    "spray-focus": "utility-tuned",
}  # The same rules, which are run anyway.
LEARNED_POLICIES = {"drl-motion": ("hop_cost", (0.01, 0.04)), "drl-spray": ("eagerness", (-1, 1))}


def add_curves(study: Study, runs: pd.DataFrame) -> None:
    """`runs` are those of every policy at its defaults."""
    report, cells = study.report, make_scenarios(study)
    baseline_runs = study.run(grid(cells, _list_specs(BASELINES), study.seeds))
    learned_runs = study.run(grid(cells, _list_specs(LEARNED_POLICIES), study.seeds[:1]))
    ratios = compare_at_equal_transmissions(runs, baseline_runs)
    overall = ratios.apply(compute_geometric_mean)
    report.verdict(
        "drl-spray's delay is at most 0.75 of the better of spray-wait's and spray-focus's in each cell, at equal "
        "transmissions, as a geometric mean.",
        f"{overall['the better']:.3f} ({ratios['the better'].min():.2f} to {ratios['the better'].max():.2f} by cell); "
        f"{overall['spray-wait']:.3f} of spray-wait's and {overall['spray-focus']:.3f} of spray-focus's",
        overall["the better"] <= 0.75,
    )
    all_runs = pd.concat([runs, baseline_runs, learned_runs])
    metrics = ("transmissions", "forwards", "delay")
    points = pd.DataFrame(
        {name: compute_published_ratios(all_runs, name).apply(compute_geometric_mean) for name in metrics}
    )
    points["model"] = [make_policy(spec).identity().get("model", "") for spec in points.index]
    report.heading("Delay against transmissions")
    caption = "Geometric means over the cells. A line follows one option; ours have one run a cell off their default."
    report.figure("leaderboard", plot_leaderboard(points), caption)
    report.table(
        "curves", points.rename_axis("policy").reset_index(), "Ratios to the published DRL-CL, and digests of weights."
    )
    caption = "drl-spray's delay over each baseline's, which is interpolated between copy budgets on logarithmic axes."
    report.table("equal-transmissions", ratios.rename_axis(list(CELL_COLUMNS)).reset_index(), caption)


def compare_at_equal_transmissions(runs: pd.DataFrame, curves: pd.DataFrame) -> pd.DataFrame:
    """Return the [cell, baseline] ratios of drl-spray's delay to the baseline's.

    Below a baseline's range of transmissions, its smallest budget is used. Above it, its curve is extrapolated
    linearly. Both favour the baseline, whose returns diminish.
    """
    delay, transmissions = (
        np.log(pivot_by_policy(pd.concat([runs, curves]), metric)) for metric in ("delay", "transmissions")
    )
    ratios = pd.DataFrame(index=delay.index)
    for name in BASELINES:
        specs, baseline_delays = [SINGLE_COPY_EQUIVALENTS[name], *_list_specs({name: BASELINES[name]})], []
        for x, y, target in zip(
            transmissions[specs].to_numpy(), delay[specs].to_numpy(), transmissions["drl-spray"], strict=True
        ):
            slope = min(0, (y[-1] - y[-2]) / max(x[-1] - x[-2], 1e-9))
            baseline_delays.append(np.interp(target, x, y) + slope * max(0, target - x[-1]))
        ratios[name] = np.exp(delay["drl-spray"] - baseline_delays)
    return ratios.assign(**{"the better": ratios.max(axis=1)})


def _list_specs(curves: Mapping[str, tuple[str, tuple[float, ...]]]) -> list[str]:
    return [f"{name},{option}={value}" for name, (option, values) in curves.items() for value in values]
