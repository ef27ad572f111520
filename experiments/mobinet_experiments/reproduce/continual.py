"""Five continual-learning methods on the sequences that cause forgetting."""

import dataclasses
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from mobinet_agents.dqn.recipe import QRecipe
from mobinet_agents.learning.ewc import ElasticWeightConsolidation
from mobinet_agents.learning.recipe import Recipe
from mobinet_agents.learning.reservoir_replay import ReservoirReplay
from mobinet_experiments.curricula import load_recipe
from mobinet_experiments.recipes.continual import make_evaluation_tasks
from mobinet_experiments.report import Report, plots
from mobinet_experiments.report.statistics import compute_means
from mobinet_experiments.reproduce.study import Study
from mobinet_experiments.scoring.stages import SUMMARY_METRICS, ContinualScore, make_stage_jobs

# Sequence -> the strength of EWC, chosen on validation seeds, and the settings that shorten `--quick`.
EXPERIMENTS: dict[str, tuple[float, dict[str, int]]] = {
    "density": (1e6, {"rounds": 1, "rollouts": 1}),
    "speed": (1.0, {"steps": 1000, "epochs": 1}),
}
MIN_FORGETTING = 0.1  # In performance, where 0 is direct and 1 is the Oracle.


def reproduce(study: Study) -> None:
    report, training_seeds = study.report, range(study.size(3, 1))
    report.text(
        "Performance is log(direct / policy) / log(direct / oracle) in delay_all: 0 for direct delivery and 1 for the "
        f"Oracle. Intervals are over {len(training_seeds)} training seeds. No training saw the evaluation seeds."
    )
    for sequence, (ewc_strength, quick_settings) in EXPERIMENTS.items():
        recipes = make_method_recipes(
            load_recipe(f"continual-{sequence}", study.size({}, quick_settings)), ewc_strength
        )
        trainings = [(method, seed) for method in recipes for seed in training_seeds]
        directories = study.train([(recipes[method], seed) for method, seed in trainings])
        tasks, seeds, jobs = make_evaluation_tasks(sequence), range(study.size(3, 1)), []
        for (method, seed), directory in zip(trainings, directories, strict=True):
            jobs += make_stage_jobs(directory, tasks, seeds, sequence=sequence, method=method, training_seed=seed)
        groups = study.run(jobs).groupby(["method", "training_seed"], sort=False)
        _add_results(report, sequence, {training: ContinualScore.from_runs(runs) for training, runs in groups})


def make_method_recipes(recipe: Any, ewc_strength: float) -> dict[str, Recipe]:
    """Return each method's variant of a `QRecipe` or `MotionRecipe`. Joint training has replay's number of batches."""
    if isinstance(recipe, QRecipe):
        joint_settings: dict[str, Any] = {"round_steps": recipe.round_steps // 2}
    else:
        joint_settings = {"rounds": recipe.rounds * len(recipe.stages), "samples": 2 * recipe.samples}
    return {
        "sequential": dataclasses.replace(recipe, replay=False),
        "balanced replay": recipe,
        "reservoir": dataclasses.replace(recipe, method=ReservoirReplay()),
        "EWC": dataclasses.replace(recipe, replay=False, method=ElasticWeightConsolidation(ewc_strength)),
        "joint": dataclasses.replace(recipe, stages=(tuple(recipe.scenarios),), **joint_settings),
    }


def _add_results(report: Report, sequence: str, scores: dict[Any, ContinualScore]) -> None:
    """`scores` is keyed by (method, training seed)."""
    rows = [
        {"method": method, "training_seed": seed, **{name: getattr(score, name) for name in SUMMARY_METRICS}}
        for (method, seed), score in scores.items()
    ]
    trainings = pd.DataFrame(rows).astype(dict.fromkeys(SUMMARY_METRICS, float))
    forgetting = trainings.pivot_table("forgetting", "training_seed", "method")
    sequential = forgetting["sequential"]
    report.verdict(
        f"On {sequence}, sequential training forgets. Held if forgetting exceeds {MIN_FORGETTING} with every seed.",
        ", ".join(f"{value:.2f}" for value in sequential),
        (sequential > MIN_FORGETTING).all(),
    )
    for method in ("balanced replay", "reservoir", "EWC"):
        report.verdict(
            f"On {sequence}, {method} forgets at most half as much as sequential training, as a mean over the seeds.",
            f"{forgetting[method].mean():.2f} against {sequential.mean():.2f}",
            forgetting[method].mean() <= sequential.mean() / 2,
            "MobiNet's question",
        )
    matrices = pd.concat({key: score.matrix for key, score in scores.items()}, names=["method", "training_seed"])
    mean_matrices = matrices.groupby(["method", "stage"], sort=False).mean()
    report.heading(f"The sequence {sequence}")
    report.table(
        sequence, compute_means(trainings, ["method"], SUMMARY_METRICS), "Means ± 95% intervals over training seeds."
    )
    report.figure(f"{sequence}-matrix", _plot_matrices(mean_matrices), "Mean performance after each stage, by task.")
    report.table(f"{sequence}-matrices", matrices.reset_index(), "Each training's performance after each stage.")


def _plot_matrices(matrices: pd.DataFrame) -> Figure:
    groups = matrices.groupby("method", sort=False)
    figure, all_axes = plots.create_panels(len(groups))
    for axes, (method, matrix) in zip(all_axes, groups, strict=True):
        axes.imshow(matrix, cmap="Blues", vmin=0, vmax=1)
        for row, values in enumerate(matrix.to_numpy()):
            for column, value in enumerate(values):
                axes.text(column, row, f"{value:z.2f}", ha="center", va="center", color="w" if value > 0.6 else "k")
        row_labels = [f"after stage {stage}" for _, stage in matrix.index] if len(matrix) > 1 else ["at the end"]
        axes.set(title=method, yticks=range(len(matrix)), yticklabels=row_labels)
        axes.set_xticks(range(matrix.shape[1]), [task.replace(": ", "\n") for task in matrix])
        axes.grid(False)
    return figure
