"""The effect of each of `drl-motion`'s components, and of its training seed."""

import pandas as pd

from mobinet_experiments.report.statistics import compute_geometric_mean, pivot_by_policy
from mobinet_experiments.reproduce.leaderboard.standings import compute_published_ratios
from mobinet_experiments.reproduce.study import Study
from mobinet_experiments.runs import grid
from mobinet_experiments.tuning import CELLS

# Each shipped model records its command. The ablations are `--recipe motion-short`, with one setting changed.
SEEDS = {"drl-motion": "drl-motion", "with seed 1": "motion-seed-1", "with seed 2": "motion-seed-2"}
SHORT = {
    "the short recipe": "motion-short",
    "short, with seed 1": "motion-short-seed-1",
    "short, with seed 2": "motion-short-seed-2",
}
ABLATIONS = {
    "without velocities": "motion-no-velocity",
    "without history": "motion-no-history",
    "without neighbours": "motion-no-neighbours",
    "without the loss on pairs": "motion-no-pairs",
}
MODELS = SEEDS | SHORT | ABLATIONS


def add_ablations(study: Study) -> None:
    report, policies = study.report, {name: f"drl-motion,model={model}" for name, model in MODELS.items()}
    runs = study.run(grid([study.large(*cell) for cell in CELLS], policies, study.seeds[:1]))
    table = pd.DataFrame(
        {name: compute_published_ratios(runs, name).apply(compute_geometric_mean) for name in ("delay", "forwards")}
    )
    table["least delivery rate"] = pivot_by_policy(runs, "delivery_rate").min()
    delays = table["delay"][list(SEEDS)]
    report.verdict(
        "Three training seeds of drl-motion agree within 10% in delay.",
        ", ".join(f"{delay:.3f}" for delay in delays) + " of the published, over 12 cells",
        delays.max() <= 1.1 * delays.min(),
    )
    report.heading("Training seeds and ablations")
    caption = (
        "Ratios to the published DRL-CL, from one run each of 12 cells. Compare each ablation with the short recipe."
    )
    report.table("ablations", table.rename_axis("model").reset_index(), caption)
