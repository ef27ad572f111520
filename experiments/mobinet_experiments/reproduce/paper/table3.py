"""Table III: the Oracle, the learned policy and Utility in the 36 large scenarios."""

from collections.abc import Sequence

import pandas as pd

from mobinet_env import Scenario
from mobinet_experiments.report import Report, plots
from mobinet_experiments.report.comparison import add_comparison
from mobinet_experiments.report.statistics import CELL_COLUMNS, compute_geometric_mean, compute_means, pivot_by_policy
from mobinet_experiments.reproduce.claims import format_cell
from mobinet_experiments.reproduce.study import Study, read_published_table
from mobinet_experiments.runs import grid

POLICIES = ("oracle", "drl-cl", "utility")
HARDEST_CELL = ("grid-slow", 20)  # The one cell in which the paper does not deliver everything.


def make_scenarios(study: Study) -> list[Scenario]:
    """Return the 36 cells."""
    return [study.large(row.scenario, row.range_m) for row in read_published_table("table3").itertuples()]


def join_published(runs: pd.DataFrame, metric: str, policies: Sequence[str] = POLICIES) -> pd.DataFrame:
    """Return a row for each cell and policy: `published`, `ours`, `ours_ci95` and their `ratio`."""
    paper = read_published_table("table3").astype({"range_m": float})
    paper = paper.rename(columns={f"{policy.replace('-', '_')}_{metric}": policy for policy in policies})
    paper = paper.melt(list(CELL_COLUMNS), list(policies), "policy", "published")
    table = paper.merge(compute_means(runs.assign(ours=runs[metric]), metrics=["ours"]))
    return table.assign(ratio=table["ours"] / table["published"])


def reproduce(study: Study) -> None:
    report, runs = study.report, study.run(grid(make_scenarios(study), POLICIES, study.seeds))
    tables = {metric: join_published(runs, metric) for metric in ("delay", "forwards")}
    _judge_targets(report, runs, *(pivot_by_policy(table, "ratio") for table in tables.values()))
    _judge_claims(report, runs)
    report.heading("Ours beside the published")
    report.text(
        f"100 nodes in 1000 m x 1000 m; {len(study.seeds)} runs of {runs['steps'][0]:,} s a cell. The group radius and "
        "Utility's settings are our fit to this table, so the group cells and Utility's agreement confirm nothing."
    )
    report.figure("table3", plots.plot_agreement(tables), "Each point is a cell of Table III, with its 95% interval.")
    for metric, table in tables.items():
        wide = table[list(CELL_COLUMNS)].drop_duplicates()
        for policy in POLICIES:
            names = {"ours": policy, "ours_ci95": f"{policy}_ci95", "published": f"{policy} (paper)"}
            wide = wide.merge(table.loc[table["policy"] == policy, [*CELL_COLUMNS, *names]].rename(columns=names))
        report.table(f"table3-{metric}", wide, f"Mean {metric} of delivered packets ± its 95% interval.")
    drawn = runs[runs["scenario"].isin(["rpgm-1", "rwp-slow", "rwp-mix3", "grid-mix3"])]
    add_comparison(report, runs, [("drl-cl", "utility"), ("drl-cl", "oracle")], drawn=drawn)


def _judge_targets(report: Report, runs: pd.DataFrame, delay: pd.DataFrame, forwards: pd.DataFrame) -> None:
    """`delay` and `forwards` are [cell, policy] ratios of our means to the published."""
    errors = (delay["oracle"] - 1).abs()
    report.verdict(
        "The Oracle's delay is within 12% of the published in every cell.",
        f"{(errors <= 0.12).sum()} of {len(errors)} cells; the farthest is {format_cell(errors.idxmax())}, "
        f"{delay['oracle'][errors.idxmax()]:.2f} times",
        (errors <= 0.12).all(),
    )
    for claim, ratios, low, high in (
        ("Utility's delay is within 10% of the published", delay["utility"], 0.9, 1.1),
        ("drl-cl's delay is at most the published", delay["drl-cl"], 0, 1),
        ("drl-cl's forwards are at most 1.5 times the published", forwards["drl-cl"], 0, 1.5),
    ):
        ratio = compute_geometric_mean(ratios)
        measured = f"{ratio:.2f} times; cells range from {ratios.min():.2f} to {ratios.max():.2f}"
        report.verdict(f"{claim}, as a geometric mean over the cells.", measured, low <= ratio <= high)
    judge_delivery(report, runs, "drl-cl")


def judge_delivery(report: Report, runs: pd.DataFrame, policy: str) -> None:
    """Add a verdict on the delivery rates of `policy` in all cells."""
    rate = pivot_by_policy(runs, "delivery_rate")[policy]
    others = rate.drop(HARDEST_CELL)
    report.verdict(
        f"{policy} delivers at least 99% in each cell, and 93% on {format_cell(HARDEST_CELL)}.",
        f"{rate[HARDEST_CELL]:.1%} there; elsewhere at least {others.min():.1%} ({format_cell(others.idxmin())})",
        others.min() >= 0.99 and rate[HARDEST_CELL] >= 0.93,
    )


def _judge_claims(report: Report, runs: pd.DataFrame) -> None:
    delay, forwards, rate = (pivot_by_policy(runs, metric) for metric in ("delay", "forwards", "delivery_rate"))
    source, reductions = "Paper, VI-B", 1 - delay["drl-cl"] / delay["utility"]
    slower = (delay["drl-cl"] > delay["oracle"]).sum()
    report.verdict("DRL-CL is slower than the Oracle in every cell.", f"{slower} of 36", slower == 36, source)
    slower_cells = ", ".join(
        f"{format_cell(cell)} by {-share:.0%}" for cell, share in reductions[reductions < 0].items()
    )
    report.verdict(
        "DRL-CL has a higher delay than Utility in only one cell.",
        f"in {(reductions < 0).sum()} of 36" + f": {slower_cells}" * bool(slower_cells),
        (reductions < 0).sum() <= 1,
        source,
    )
    report.verdict(
        "DRL-CL cuts Utility's delay by up to 78%, on rwp-slow at 80 m. Held if some cell reaches that.",
        f"{reductions['rwp-slow', 80]:.0%} there; "
        f"at most {reductions.max():.0%}, on {format_cell(reductions.idxmax())}",
        round(reductions.max(), 2) >= 0.78,
        "Paper, abstract",
    )
    forwards_ratios = forwards["drl-cl"] / forwards["utility"]
    report.verdict(
        "DRL-CL makes comparable or slightly more forwards than Utility. Held up to 1.5 times, as a geometric mean.",
        f"{compute_geometric_mean(forwards_ratios):.2f} times; "
        f"over 1.5 times in {(forwards_ratios > 1.5).sum()} of 36 cells",
        compute_geometric_mean(forwards_ratios) <= 1.5,
        "Paper, abstract",
    )
    min_rates = rate.drop(HARDEST_CELL).min(axis=1)
    report.verdict(
        f"All deliver 100% (to the nearest percent), except on {format_cell(HARDEST_CELL)}: "
        "DRL-CL 96% and Utility 95%.",
        f"there {rate['drl-cl'][HARDEST_CELL]:.1%} and {rate['utility'][HARDEST_CELL]:.1%}; "
        f"elsewhere at least {min_rates.min():.1%} ({format_cell(min_rates.idxmin())})",
        min_rates.min() >= 0.995,
        source,
    )
    relative_half_widths = compute_means(runs, metrics=["delay"]).eval("delay_ci95 / delay")
    report.verdict(
        "Five runs give tight 95% intervals. Held if the median half-width of delay is within 10% of the mean.",
        f"median {relative_half_widths.median():.1%}, widest {relative_half_widths.max():.0%}",
        relative_half_widths.median() <= 0.1,
        source,
    )
