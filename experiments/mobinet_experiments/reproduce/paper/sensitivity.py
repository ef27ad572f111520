"""Section V-A's remarks on alpha and the batch size."""

import numpy as np

from mobinet_experiments.curricula import load_recipe
from mobinet_experiments.report.statistics import compute_means, reduction
from mobinet_experiments.reproduce.claims import SIMILARITY_TOLERANCE, format_reduction
from mobinet_experiments.reproduce.study import Study
from mobinet_experiments.runs import grid

BASELINE = "alpha 10%, batch 32"
VARIANTS: dict[str, dict[str, float]] = {
    BASELINE: {},
    "alpha 5%": {"alpha": 0.05},
    "alpha 30%": {"alpha": 0.3},
    "batch 64": {"batch_size": 64},
}
CELLS = (("rpgm-2", 20), ("rwp-slow", 80), ("rwp-mix3", 20), ("rwp-mix3", 50))
SOURCE = "Paper, V-A"


def reproduce(study: Study) -> None:
    report, seeds = study.report, range(study.size(3, 2))
    size_settings: dict[str, float] = study.size({}, {"steps": 2000, "epochs": 1})
    baseline_settings = {"alpha": 0.1, "batch_size": 32, "learning_rate": 2e-4} | size_settings
    trainings = {
        (name, seed): (load_recipe("fast", baseline_settings | overrides), seed)
        for name, overrides in VARIANTS.items()
        for seed in seeds
    }
    scenarios, jobs = [study.small(*cell) for cell in CELLS], []
    for (name, seed), directory in zip(trainings, study.train(list(trainings.values())), strict=True):
        jobs += grid(scenarios, {name: f"drl-cl,model={directory}"}, range(study.size(2, 1)), training_seed=seed)
    runs, metrics = study.run(jobs), ["delivery_rate", "delay_all", "forwards"]
    # One row for each model, since the training seed is what varies most.
    logs = runs.assign(**{metric: np.log(runs[metric].astype(float)) for metric in metrics})
    models = np.exp(logs.groupby(["policy", "training_seed"], sort=False)[metrics].mean()).reset_index()
    by_seed = models.assign(seed=models["training_seed"])
    reductions = {name: reduction(by_seed, name, BASELINE, "delay_all") for name in VARIANTS if name != BASELINE}

    low_alpha_reduction = reductions["alpha 5%"]
    claim = "alpha = 5% gives worse results than 10%. Held if delay is higher beyond its 95% interval."
    report.verdict(
        claim,
        f"delay {format_reduction(low_alpha_reduction)}",
        -low_alpha_reduction[0] > low_alpha_reduction[1],
        SOURCE,
    )
    for name, other in (("alpha 30%", "10%"), ("batch 64", "32")):
        claim = f"{name} gives results similar to {other}. Held if delay is within {SIMILARITY_TOLERANCE:.0%}."
        report.verdict(
            claim,
            f"delay {format_reduction(reductions[name])}",
            abs(reductions[name][0]) <= SIMILARITY_TOLERANCE,
            SOURCE,
        )
    report.heading("Over training seeds")
    report.text(
        f"The fast recipe, not the paper's, with the paper's alpha and batch size, and "
        f"a learning rate of 0.0002; {len(seeds)} training seeds. A draw never exceeds the smallest data set, "
        "which is the first scenario's, so once the others are large alpha has no effect."
    )
    caption = "Geometric means over four small scenarios never trained on, ± 95% intervals over training seeds."
    report.table("sensitivity", compute_means(models, ["policy"], metrics), caption)
    report.table("models", models, "Each model.")
