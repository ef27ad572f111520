"""Fig. 6: which nodes the policies forward to."""

from mobinet_experiments.report import plots
from mobinet_experiments.report.statistics import compute_means, paired, pivot_by_policy
from mobinet_experiments.reproduce.claims import format_percentages
from mobinet_experiments.reproduce.probes import measure_fast_preference, measure_group_preference
from mobinet_experiments.reproduce.study import RANGES, Study
from mobinet_experiments.runs import grid

POLICIES = {"drl-cl": "drl-cl", "utility": "utility", "uniform": "random"}
PANELS = (
    ("fig6a", "rwp-mix3", measure_fast_preference, "a fast node"),
    ("fig6b", "rpgm-2", measure_group_preference, "a node of the destination's group"),
)
SOURCE = "Paper, VI-B"


def reproduce(study: Study) -> None:
    report, results = study.report, []
    report.text(
        "Counted are the forwards by a holder that has neighbours of both kinds. Staying is not counted, "
        "and neither is the last hop, which needs no decision."
    )
    for name, scenario, probe, receiver in PANELS:
        cells = [study.large(scenario, range_m, steps=study.size(5000, 1000), cooldown=0) for range_m in RANGES]
        results.append(runs := study.run(grid(cells, POLICIES, study.seeds, probe)))
        report.heading(f"Forwards to {receiver}")
        report.figure(name, plots.plot_curves(runs, ["preference"]), f"{scenario}: the share that goes to {receiver}.")
        report.table(name, compute_means(runs, metrics=["preference", "counted"]), "Means over runs ± 95% intervals.")
    fast, group = results
    for claim, runs, other in (
        ("DRL-CL chooses fast nodes more often than a uniform choice does", fast, "uniform"),
        ("DRL-CL chooses fast nodes more often than Utility does", fast, "utility"),
        ("DRL-CL chooses the destination's group more often than a uniform choice does", group, "uniform"),
    ):
        differences, shares = (
            paired(runs, [("drl-cl", other)], metrics=["preference"]),
            pivot_by_policy(runs, "preference"),
        )
        report.verdict(
            f"{claim}. Held if it does at each range, beyond the 95% interval.",
            f"{format_percentages(shares['drl-cl'])}, against {format_percentages(shares[other])}",
            (differences["preference"] > differences["preference_ci95"]).all(),
            SOURCE,
        )
    shares = pivot_by_policy(fast, "preference")
    report.verdict(
        "From 20 m to 80 m, DRL-CL's preference for fast nodes falls and Utility's rises.",
        f"DRL-CL {format_percentages(shares['drl-cl'])}; Utility {format_percentages(shares['utility'])}",
        shares["drl-cl"].iloc[-1] < shares["drl-cl"].iloc[0] and shares["utility"].iloc[-1] > shares["utility"].iloc[0],
        SOURCE,
    )
