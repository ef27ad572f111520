"""The leaderboard on city windows, none of which any shipped model was trained or selected on."""

import pandas as pd

from mobinet_env.metrics import compute_mean_ci95
from mobinet_experiments.report.statistics import CELL_COLUMNS, compute_means, paired, pivot_by_policy
from mobinet_experiments.reproduce import cities
from mobinet_experiments.reproduce.claims import format_cell
from mobinet_experiments.reproduce.leaderboard.standings import (
    ALL_POLICIES,
    MULTI_COPY,
    SINGLE_COPY,
    compute_mean_costs,
)
from mobinet_experiments.reproduce.paper.table4 import compute_gap_closed
from mobinet_experiments.reproduce.study import Study
from mobinet_experiments.runs import grid


def add_cities(study: Study) -> None:
    report, cells = study.report, cities.make_scenarios(study, cities.find_windows(study.cities))
    traffic_seeds = cities.get_traffic_seeds(study)
    runs = study.run(grid(cells, ALL_POLICIES, traffic_seeds))
    rates = pivot_by_policy(runs, "delivery_rate")
    share, lead = compute_gap_closed(rates, "drl-motion"), rates["drl-motion"] - rates["utility"]
    by_seed = [
        compute_gap_closed(pivot_by_policy(seed_runs, "delivery_rate"), "drl-motion")
        for _, seed_runs in runs.groupby("seed")
    ]
    report.verdict(
        "On the cities, drl-motion closes at least 55% of the gap in delivery rate from Utility to the Oracle.",
        f"{share:.1%} ± {compute_mean_ci95(by_seed)[1]:.1%} over {len(rates)} cells; "
        "the paper's fine-tuned model closes 36% on its own traces",
        share >= 0.55,
    )
    gains = paired(runs, [("drl-motion", "utility")], metrics=["delivery_rate"])
    missed = (gains["delivery_rate"] + gains["delivery_rate_ci95"] < -0.02).sum()
    report.verdict(
        "In no city cell is drl-motion more than 2 points below Utility, by the paired 95% interval.",
        f"missed in {missed} cells; its least lead is {100 * lead.min():+.1f} points, on {format_cell(lead.idxmin())}",
        not missed,
    )
    report.heading("Cities")
    table = _compute_standings(runs)
    for name, title, policies in (("single", "One copy", SINGLE_COPY), ("multi", "Several copies", MULTI_COPY)):
        caption = f"{title}: means over the cells, with {len(traffic_seeds)} draws of the traffic."
        report.table(f"cities-{name}-copy", table[table["policy"].isin(["oracle", *policies])], caption)
    report.table(
        "city-cells", compute_means(runs, [*CELL_COLUMNS, "policy"]), "Means over the draws ± their 95% intervals."
    )


def _compute_standings(runs: pd.DataFrame) -> pd.DataFrame:
    rates = pivot_by_policy(runs, "delivery_rate")
    columns = {
        "gap closed, %": {policy: 100 * compute_gap_closed(rates, policy) for policy in rates},
        "delivery rate": rates.mean(),
        **{metric: pivot_by_policy(runs, metric).mean() for metric in ("delay_all", "transmissions")},
        **compute_mean_costs(runs),
    }
    return pd.DataFrame(columns).sort_values("gap closed, %", ascending=False).rename_axis("policy").reset_index()
