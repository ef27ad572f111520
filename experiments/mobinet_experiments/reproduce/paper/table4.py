"""Table IV: the two cities, with a model fine-tuned on one Bologna window."""

import pandas as pd

from mobinet_experiments.report import Report
from mobinet_experiments.report.comparison import add_comparison
from mobinet_experiments.report.statistics import CELL_COLUMNS, compute_means, paired, pivot_by_policy
from mobinet_experiments.reproduce import cities
from mobinet_experiments.reproduce.claims import format_cell
from mobinet_experiments.reproduce.study import Study, read_published_table
from mobinet_experiments.runs import grid

PUBLISHED = {"oracle": "oracle", "fine-tuned": "finetuned", "utility": "utility"}  # Our names -> its columns.
SOURCE = "Paper, VII"


def compute_gap_closed(rates: pd.DataFrame, policy: str) -> float:
    """Return sum(policy - utility) / sum(oracle - utility) over the [cell, policy] delivery `rates`."""
    return (rates[policy] - rates["utility"]).sum() / (rates["oracle"] - rates["utility"]).sum()


def reproduce(study: Study) -> None:
    report, windows = study.report, cities.find_windows(study.cities)
    policies, tuning_window = cities.train_policies(study, windows[0]), windows[0]
    runs = study.run(grid(cities.make_scenarios(study, windows), policies, cities.get_traffic_seeds(study)))
    disjoint_runs = runs[
        runs["scenario"].isin([window.name for window in windows if not window.overlaps(tuning_window)])
    ]
    subsets = {"all cells": runs} | (
        {"cells apart from the tuning window": disjoint_runs} if len(disjoint_runs) else {}
    )
    paper = read_published_table("table4").set_index(list(CELL_COLUMNS))
    published_share = compute_gap_closed(_select_published(paper, "delivery_pct"), "fine-tuned")
    for name, subset in subsets.items():
        _judge_finetuning(report, subset, name, published_share)
    _judge_headline(report, runs)

    report.heading("The gap between Utility and the Oracle")
    report.text(
        f"The models were tuned on {tuning_window.name} at {cities.FINETUNING_RANGE} m, with other traffic. "
        "The paper tests on "
        "that window too, so the cells that share no time with it are also given. These windows are not the paper's "
        f"traces, so compare the share of the gap closed, {published_share:.0%} in the paper, and not single cells."
    )
    shares = {
        f"{name}, %": [
            100 * compute_gap_closed(pivot_by_policy(subset, "delivery_rate"), policy) for policy in policies
        ]
        for name, subset in subsets.items()
    }
    caption = "sum(policy - utility) / sum(oracle - utility), in delivery rate."
    report.table("gap", pd.DataFrame({"policy": list(policies), **shares}), caption)
    window_rows = [(w.name, w.file.as_posix(), len(w.trace.node_ids), w.overlaps(tuning_window)) for w in windows]
    report.table(
        "windows", pd.DataFrame(window_rows, columns=["name", "file", "nodes", "overlaps tuning"]), "The windows."
    )

    report.heading("Ours beside the published")
    percent = runs.assign(delivery_pct=100 * runs["delivery_rate"].astype(float))
    for metric in ("delivery_pct", "delay", "forwards"):
        ours = compute_means(percent, metrics=[metric]).set_index(list(CELL_COLUMNS))
        wide: dict[str, pd.Series] = {}
        cells = ours.index.unique()
        for policy in policies:
            subset = ours[ours["policy"] == policy]
            wide |= {policy: subset[metric], f"{policy}_ci95": subset[f"{metric}_ci95"]}
            if policy in PUBLISHED:
                wide[f"{policy} (paper)"] = _select_published(paper, metric)[policy].reindex(cells)
        report.table(f"table4-{metric}", pd.DataFrame(wide).reset_index(), f"{metric}: means ± 95% intervals.")
    add_comparison(report, runs, [("fine-tuned", name) for name in policies if name != "fine-tuned"])


def _select_published(paper: pd.DataFrame, metric: str) -> pd.DataFrame:
    return pd.DataFrame({policy: paper[f"{column}_{metric}"] for policy, column in PUBLISHED.items()})


def _judge_finetuning(report: Report, runs: pd.DataFrame, subset_name: str, published_share: float) -> None:
    rates = pivot_by_policy(runs, "delivery_rate")
    over_cells = (
        pivot_by_policy(runs, "delivery_rate", ["seed"]).melt(ignore_index=False, value_name="rate").reset_index()
    )
    gain = paired(over_cells, [("fine-tuned", "base")], cell=[], metrics=["rate"]).iloc[0]
    report.verdict(
        f"Fine-tuning raises the base model's delivery rate, beyond its 95% interval ({subset_name}: {len(rates)}).",
        f"{rates['base'].mean():.1%} becomes {rates['fine-tuned'].mean():.1%}, {100 * gain['rate']:+.1f} ± "
        f"{100 * gain['rate_ci95']:.1f} points; higher in {(rates['fine-tuned'] > rates['base']).sum()} cells",
        gain["rate"] > gain["rate_ci95"],
        SOURCE,
    )
    report.verdict(
        f"The fine-tuned model closes {published_share:.0%} of the gap from Utility to the Oracle "
        f"({subset_name}: {len(rates)}).",
        f"{compute_gap_closed(rates, 'fine-tuned'):.0%}; the base model closes {compute_gap_closed(rates, 'base'):.0%}",
        compute_gap_closed(rates, "fine-tuned") >= published_share,
        "Paper, Table IV",
    )


def _judge_headline(report: Report, runs: pd.DataFrame) -> None:
    rates = pivot_by_policy(runs, "delivery_rate")
    gain = rates["fine-tuned"] - rates["utility"]
    report.verdict(
        "It delivers up to 24 points more than Utility. Held if some cell reaches that.",
        f"at most {100 * gain.max():+.0f} points ({format_cell(gain.idxmax())}); "
        f"more in {(gain > 0).sum()} of {len(gain)} cells",
        round(gain.max(), 2) >= 0.24,
        "Paper, abstract",
    )
