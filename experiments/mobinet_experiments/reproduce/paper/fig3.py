"""Fig. 3: the model with and without the new features, beside the heuristics."""

from mobinet_experiments.report import plots
from mobinet_experiments.report.comparison import add_comparison
from mobinet_experiments.report.statistics import compute_geometric_mean, pivot_by_policy, reduction
from mobinet_experiments.reproduce.claims import (
    SEEK_FOCUS_POLICIES,
    UNTUNED,
    format_reduction,
    judge_delay_reduction,
    select_cell,
)
from mobinet_experiments.reproduce.study import RANGES, Study
from mobinet_experiments.runs import grid

OLD_FEATURES = "without new features"
PAPER_POLICIES = {"oracle": "oracle", "drl-cl": "drl-cl", OLD_FEATURES: "drl-cl,model=drl-cl-old-features"}
PAPER_POLICIES |= {"utility": "utility", UNTUNED: SEEK_FOCUS_POLICIES[UNTUNED]}
EXTRA_POLICIES = {name: name for name in ("utility-tuned", "seek-focus", "direct")}
SOURCE = "Paper, VI-B"


def reproduce(study: Study) -> None:
    report = study.report
    runs = study.run(
        grid(
            [study.large("rwp-mix3", range_m) for range_m in RANGES],
            PAPER_POLICIES | EXTRA_POLICIES,
            study.seeds,
        )
    )
    sparse, paper_runs = select_cell(runs, "rwp-mix3", 20), runs[runs["policy"].isin(PAPER_POLICIES)]
    delay, forwards, rate = (pivot_by_policy(paper_runs, metric) for metric in ("delay", "forwards", "delivery_rate"))
    judge_delay_reduction(report, "The new features cut delay by 57% at 20 m.", sparse, OLD_FEATURES, 0.57, SOURCE)
    ratio = compute_geometric_mean(forwards["drl-cl"] / forwards[OLD_FEATURES])
    claim = "With them there are many fewer forwards overall. Held at two thirds or less, as a geometric mean."
    report.verdict(claim, f"{ratio:.2f} times as many", ratio <= 2 / 3, SOURCE)
    judge_delay_reduction(report, "DRL-CL's delay is 45% below Utility's at 20 m.", sparse, "utility", 0.45, SOURCE)
    relative_reduction = reduction(sparse, "drl-cl", "utility", "forwards")
    report.verdict(
        "It also makes fewer forwards than Utility there.",
        format_reduction(relative_reduction),
        relative_reduction[0] > relative_reduction[1],
        SOURCE,
    )
    most_forwards_count, slower_count = (
        (forwards.idxmax(axis=1) == UNTUNED).sum(),
        (delay[UNTUNED] > delay["drl-cl"]).sum(),
    )
    report.verdict(
        "Seek-and-focus, untuned, has a high delay (above DRL-CL's) and the most forwards.",
        f"that delay at {slower_count} of 3 ranges, and the most forwards at {most_forwards_count}",
        most_forwards_count == slower_count == len(RANGES),
        SOURCE,
    )
    min_rates = rate.min()
    measured = f"at least {min_rates.min():.1%} ({min_rates.idxmin()})"
    report.verdict("All five deliver 100%, to the nearest percent.", measured, min_rates.min() >= 0.995, SOURCE)
    report.heading("Against range")
    report.text("Both models come from the paper's recipe and one training seed; they differ only in their inputs.")
    figure = plots.plot_curves(runs, ["delay", "forwards", "delivery_rate"], log=["delay", "forwards"])
    report.figure("fig3", figure, "rwp-mix3 with 100 nodes. Means and 95% intervals.")
    add_comparison(report, runs, [("drl-cl", name) for name in PAPER_POLICIES | EXTRA_POLICIES if name != "drl-cl"])
