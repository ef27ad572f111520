"""The 21 small scenarios, whose figures the paper omits."""

from mobinet_experiments.report.comparison import add_comparison
from mobinet_experiments.report.statistics import compute_geometric_mean, pivot_by_policy
from mobinet_experiments.reproduce.claims import SIMILARITY_TOLERANCE, format_cell
from mobinet_experiments.reproduce.paper.fig5 import STAGE_MODELS
from mobinet_experiments.reproduce.study import Study, read_published_table
from mobinet_experiments.runs import grid

POLICIES = {name: name for name in ("oracle", "drl-cl", "utility", "utility-tuned", "direct")} | STAGE_MODELS


def reproduce(study: Study) -> None:
    report, scenarios = (
        study.report,
        [study.small(r.scenario, r.range_m) for r in read_published_table("table2").itertuples()],
    )
    runs = study.run(grid(scenarios, POLICIES, study.seeds))
    delay, rate = pivot_by_policy(runs, "delay_all"), pivot_by_policy(runs, "delivery_rate")["drl-cl"]
    ratio = delay["drl-cl"] / delay["utility"]
    report.verdict(
        "The model generalises to all 21 small scenarios. "
        f"Held if in each it delivers 99%, at most {SIMILARITY_TOLERANCE:.0%} slower than Utility.",
        f"it delivers at least {rate.min():.1%}; {compute_geometric_mean(ratio):.2f} times Utility's delay, "
        f"at worst {ratio.max():.2f} ({format_cell(ratio.idxmax())})",
        rate.min() >= 0.99 and ratio.max() <= 1 + SIMILARITY_TOLERANCE,
        "Paper, V-B",
    )
    ratios = {name: compute_geometric_mean(delay["drl-cl"] / delay[name]) for name in STAGE_MODELS}
    report.verdict(
        "Three scenarios beat one or two in other scenarios too. Held if the geometric mean of delay is lower here.",
        ", ".join(f"{ratio:.2f} times {name}'s delay" for name, ratio in ratios.items()),
        max(ratios.values()) < 1,
        "Paper, VI-B",
    )
    report.text("25 nodes in 500 m x 500 m. The verdicts use delay_all, which also charges for undelivered packets.")
    pairs = [("drl-cl", name) for name in POLICIES if name != "drl-cl"]
    add_comparison(report, runs, pairs, drawn=runs[runs["scenario"].isin(["rpgm-1", "rwp-slow", "rwp-mix2"])])
