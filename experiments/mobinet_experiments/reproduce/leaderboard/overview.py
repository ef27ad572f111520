"""Every delay-tolerant policy on Table III's 36 cells and on the cities, with one copy and with several apart."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from mobinet_experiments.report import Report
from mobinet_experiments.report.statistics import (
    CELL_COLUMNS,
    compute_geometric_mean,
    compute_means,
    paired,
    pivot_by_policy,
)
from mobinet_experiments.reproduce.claims import format_cell
from mobinet_experiments.reproduce.leaderboard import ablations, cities, curves
from mobinet_experiments.reproduce.leaderboard.standings import (
    ALL_POLICIES,
    HEURISTICS,
    MULTI_COPY,
    SINGLE_COPY,
    compute_published_ratios,
    compute_standings,
)
from mobinet_experiments.reproduce.paper.table3 import judge_delivery, make_scenarios
from mobinet_experiments.reproduce.study import Study
from mobinet_experiments.runs import grid


def reproduce(study: Study) -> None:
    report = study.report
    runs = study.run(grid(make_scenarios(study), ALL_POLICIES, study.seeds))
    report.text(
        "A ratio is the geometric mean, over the 36 cells, of our figure over the "
        "published figure of DRL-CL; transmissions are set against its forwards. drl-motion and drl-spray trained on "
        "networks of these families and this size, which the paper's model never saw, though never on these seeds."
    )
    for name, title, policies in (("single", "One copy", SINGLE_COPY), ("multi", "Several copies", MULTI_COPY)):
        report.heading(title)
        table = compute_standings(runs[runs["policy"].isin(["oracle", *policies])])
        report.table(f"{name}-copy", table, "Ratios to the published DRL-CL, and means over the cells of the costs.")
    _judge_motion(report, runs)
    _judge_ratios(report, runs, "drl-spray", 0.25, "transmissions")
    curves.add_curves(study, runs)
    ablations.add_ablations(study)
    if study.cities:
        cities.add_cities(study)
    report.heading("Each cell")
    metrics = ("delivery_rate", "delay", "forwards", "transmissions", "peak_buffer", "control_bytes_per_contact")
    report.table("cells", compute_means(runs, metrics=metrics), "Means over runs ± their 95% intervals.")


def _judge_ratios(report: Report, runs: pd.DataFrame, policy: str, max_delay_ratio: float, cost: str) -> None:
    delay, cost_ratios = compute_published_ratios(runs, "delay")[policy], compute_published_ratios(runs, cost)[policy]
    report.verdict(
        f"{policy}'s delay is at most {max_delay_ratio} of the published DRL-CL's, with {cost} at most its forwards.",
        f"delay {compute_geometric_mean(delay):.3f} ({delay.min():.2f} to {delay.max():.2f} by cell), {cost} "
        f"{compute_geometric_mean(cost_ratios):.3f}; more {cost} than the paper "
        f"in {(cost_ratios > 1).sum()} of {len(cost_ratios)} cells",
        compute_geometric_mean(delay) <= max_delay_ratio and compute_geometric_mean(cost_ratios) <= 1,
    )
    judge_delivery(report, runs, policy)


def _judge_motion(report: Report, runs: pd.DataFrame) -> None:
    _judge_ratios(report, runs, "drl-motion", 0.42, "forwards")
    delay = pivot_by_policy(runs, "delay")
    ratio = delay["drl-motion"] / delay["drl-cl"]
    report.verdict(
        "drl-motion's delay is at most 0.70 of our drl-cl's, on the same movement and packets.",
        f"{compute_geometric_mean(ratio):.3f}; at worst {ratio.max():.2f}, on {format_cell(ratio.idxmax())}",
        compute_geometric_mean(ratio) <= 0.7,
    )
    # Add the margin to the heuristics' results, so that a paired difference above zero is a miss.
    with_margins, is_heuristic = (
        runs.assign(lost=1 - runs["delivery_rate"].astype(float)),
        runs["policy"].isin(HEURISTICS),
    )
    with_margins["delay"] = with_margins["delay"].astype(float) * np.where(is_heuristic, 1.05, 1)
    with_margins["lost"] += 0.005 * is_heuristic
    misses = paired(with_margins, [("drl-motion", other) for other in HEURISTICS], metrics=["delay", "lost"])
    delay_ratios = delay["drl-motion"] / delay[list(HEURISTICS)].min(axis=1)
    rate = pivot_by_policy(runs, "delivery_rate")
    rate_deficit = rate[list(HEURISTICS)].max(axis=1) - rate["drl-motion"]
    claims = {
        "delay": ("5% slower", f"at worst {delay_ratios.max():.2f} times, on {format_cell(delay_ratios.idxmax())}"),
        "lost": ("half a point lower in delivery rate", f"at worst {100 * rate_deficit.max():.2f} points lower"),
    }
    for metric, (margin, worst) in claims.items():
        missed = _list_cell_names(misses[misses[metric] > misses[f"{metric}_ci95"]])
        report.verdict(
            f"In no cell is drl-motion more than {margin} than a single-copy heuristic, by the paired 95% interval.",
            f"{worst}; missed in {', '.join(missed) or 'no cell'}",
            not missed,
        )


def _list_cell_names(table: pd.DataFrame) -> Sequence[str]:
    return [
        format_cell(cell) for cell in table[list(CELL_COLUMNS)].drop_duplicates().itertuples(index=False, name=None)
    ]
