"""Table II: the mean degree of each small scenario."""

import pandas as pd

from mobinet_env import make_scenario
from mobinet_experiments.report import plots
from mobinet_experiments.report.statistics import CELL_COLUMNS, compute_means
from mobinet_experiments.reproduce.probes import measure_degree
from mobinet_experiments.reproduce.study import Study, read_published_table
from mobinet_experiments.runs import grid

# Degree does not depend on speed, so the paper's slow and mixed rows cannot all be met. Its two groups fit loosely.
LOW_PRECISION_SCENARIOS = ("rpgm-2", "rwp-slow", "rwp-mix1", "rwp-mix2", "rwp-mix3")


def reproduce(study: Study) -> None:
    report, paper = study.report, read_published_table("table2").rename(columns={"mean_degree": "published"})
    steps = study.size(500_000, 20_000)
    scenarios = [
        make_scenario(row.scenario, nodes=25, range_m=row.range_m, steps=steps, flows_per_node=0)
        for row in paper.itertuples()
    ]
    runs = study.run(grid(scenarios, ["direct"], study.seeds, measure_degree)).rename(columns={"degree": "ours"})
    table = paper.merge(compute_means(runs, CELL_COLUMNS, ["ours"]).astype({"range_m": int}))
    table["ratio"] = table["ours"] / table["published"]

    is_low_precision = table["scenario"].isin(LOW_PRECISION_SCENARIOS)
    _judge_tolerance(study, table[~is_low_precision], 0.05, "rpgm-1 and rwp-fast")
    _judge_tolerance(study, table[is_low_precision], 0.2, "the slow, mixed and two-group rows")
    waypoint = table[table["scenario"].str.startswith("rwp")].groupby("range_m")["ours"]
    spread = waypoint.max() / waypoint.min() - 1
    report.verdict(
        "The five waypoint rows are within 2% of each other.",
        ", ".join(f"{share:.1%} at {range_m} m" for range_m, share in spread.items()),
        (spread <= 0.02).all(),
    )
    report.heading("Ours beside the published")
    report.text(
        f"25 nodes in 500 m x 500 m; {len(study.seeds)} runs of {steps:,} s. The radius of a group is our fit to this "
        "table, so the group rows confirm nothing. In steady state a waypoint node's degree does not depend on speed."
    )
    report.table("table2", table, "Mean degree ± its 95% interval.")
    report.figure("table2", plots.plot_agreement({"mean degree": table.assign(policy=table["scenario"])}), "Table II.")


def _judge_tolerance(study: Study, table: pd.DataFrame, share: float, rows: str) -> None:
    relative_errors = (table["ours"] - table["published"]).abs() / (share * table["published"]).clip(lower=0.05)
    worst = table.loc[relative_errors.idxmax()]
    study.report.verdict(
        f"The degrees of {rows} are within {share:.0%} or 0.05 of the published, whichever is wider.",
        f"{(relative_errors <= 1).sum()} of {len(table)} cells; the farthest is {worst.scenario} at {worst.range_m} m, "
        f"{worst.ours:.2f} against {worst.published}",
        (relative_errors <= 1).all(),
    )
