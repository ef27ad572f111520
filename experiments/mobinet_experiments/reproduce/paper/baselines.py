"""The baselines that Table III leaves out, and what they do to the paper's "up to 78%"."""

import pandas as pd

from mobinet_experiments.report.comparison import add_comparison
from mobinet_experiments.report.statistics import compute_geometric_mean, pivot_by_policy
from mobinet_experiments.reproduce.claims import SEEK_FOCUS_POLICIES, format_cell
from mobinet_experiments.reproduce.paper import table3
from mobinet_experiments.reproduce.study import Study
from mobinet_experiments.runs import grid

BASELINES = {name: name for name in ("utility", "direct", "utility-tuned")} | SEEK_FOCUS_POLICIES
HEADLINE_CELL = ("rwp-slow", 80)  # The cell of the paper's 78%.


def reproduce(study: Study) -> None:
    report = study.report
    runs = study.run(grid(table3.make_scenarios(study), {"drl-cl": "drl-cl"} | BASELINES, study.seeds))
    delay, forwards = pivot_by_policy(runs, "delay_all"), pivot_by_policy(runs, "forwards")
    for name in SEEK_FOCUS_POLICIES:
        slowest_count = (delay[name] > delay[["utility", "drl-cl"]].max(axis=1)).sum()
        report.verdict(
            f"{name} is generally worse than Utility and DRL-CL. Held if its delay is the highest in most cells.",
            f"in {slowest_count} of {len(delay)}; it has "
            f"{compute_geometric_mean(delay[name] / delay['utility']):.2f} times Utility's delay and "
            f"{compute_geometric_mean(forwards[name] / forwards['utility']):.1f} times its forwards",
            slowest_count > len(delay) / 2,
            "Paper, VI-B",
        )
    rows = []
    for name in BASELINES:
        reductions = 1 - delay["drl-cl"] / delay[name]
        rows.append(
            {
                "against": name,
                "typical cut %": 100 * (1 - compute_geometric_mean(1 - reductions)),
                f"on {format_cell(HEADLINE_CELL)} %": 100 * reductions[HEADLINE_CELL],
                "largest cut %": 100 * reductions.max(),
                "where": format_cell(reductions.idxmax()),
                "cells won": (reductions > 0).sum(),
                "forwards ratio": compute_geometric_mean(forwards["drl-cl"] / forwards[name]),
            }
        )
    tuned_reduction = 1 - delay["drl-cl"] / delay["utility-tuned"]
    report.verdict(
        f"The 78% cut on {format_cell(HEADLINE_CELL)} also stands against a tuned Utility.",
        f"{tuned_reduction[HEADLINE_CELL]:.0%} there; "
        f"drl-cl is quicker in {(tuned_reduction > 0).sum()} of {len(tuned_reduction)} cells",
        tuned_reduction[HEADLINE_CELL] >= 0.78,
        "MobiNet's question",
    )
    faster_count = (delay["utility"] < delay["direct"]).sum()
    report.verdict(
        "The paper's Utility is quicker than never forwarding (direct) in every cell.",
        f"in {faster_count} of {len(delay)}",
        faster_count == len(delay),
        "MobiNet's question",
    )
    report.heading("How far drl-cl cuts each baseline's delay")
    report.text(
        "Delay here is delay_all, which charges an undelivered packet the time to the end of the run, since direct "
        "delivery leaves many undelivered. Both settings of Seek-and-focus are ours; the paper gives none."
    )
    report.table("cuts", pd.DataFrame(rows), "Over the 36 cells. The typical cut and the ratio are geometric means.")
    drawn = runs[runs["scenario"].isin(["rwp-slow", "rwp-mix3", "grid-mix3"])]
    add_comparison(report, runs, [("drl-cl", name) for name in BASELINES], drawn=drawn)
