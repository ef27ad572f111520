"""What the paper asserts and does not show: that balanced replay prevents forgetting of earlier scenarios."""

import dataclasses

import pandas as pd
from matplotlib.figure import Figure

from mobinet_agents.dqn.recipe import QRecipe
from mobinet_experiments.curricula import load_recipe
from mobinet_experiments.recipes.paper import PAPER_CURRICULUM
from mobinet_experiments.report import plots
from mobinet_experiments.report.statistics import compute_means
from mobinet_experiments.reproduce.claims import SIMILARITY_TOLERANCE, format_cell
from mobinet_experiments.reproduce.study import Study
from mobinet_experiments.runs import grid

FORGETTING_RATIO = 1.25  # A scenario's final delay, divided by its delay just after its own stage.
METRICS = ["delivery_rate", "delay_all", "forwards"]
SOURCE = "Paper, III-C"


def reproduce(study: Study) -> None:
    report, seeds = study.report, range(study.size(3, 2))
    replay = load_recipe("fast", study.size({}, {"steps": 2000, "epochs": 1}))
    assert isinstance(replay, QRecipe)
    joint = dataclasses.replace(replay, stages=(sum(replay.stages, ()),))
    methods = {
        "balanced replay": replay,
        "sequential": dataclasses.replace(replay, replay=False),
        "joint": dataclasses.replace(joint, round_steps=1000),  # Twice the fits: as many batches as replay has.
    }
    trainings = {(name, seed): (recipe, seed) for name, recipe in methods.items() for seed in seeds}
    scenarios, jobs = [study.small(*cell) for cell in PAPER_CURRICULUM], []
    for (name, seed), directory in zip(trainings, study.train(list(trainings.values())), strict=True):
        for stage in range(1, len(methods[name].stages) + 1):
            policy = {name: f"drl-cl,model={directory / f'stage-{stage}.safetensors'}"}
            jobs += grid(scenarios, policy, range(study.size(3, 1)), stage=stage, training_seed=seed)
    runs = study.run(jobs)
    runs["on"] = list(map(format_cell, zip(runs["scenario"], runs["range_m"], strict=True)))
    table = compute_means(
        compute_means(runs, ["policy", "stage", "on", "training_seed"], METRICS), ["policy", "stage", "on"], METRICS
    )
    delay = table.pivot_table("delay_all", ["policy", "stage"], "on", sort=False)
    _judge_forgetting(study, delay)
    report.heading("Forgetting matrix")
    report.text(
        f"The fast recipe, not the paper's, with {len(seeds)} training seeds. Each stage's model runs on each training "
        "scenario, on seeds that training never saw. Delay is delay_all, which also charges for undelivered packets."
    )
    report.figure(
        "forgetting", _plot_matrices(delay), "Mean delay in seconds. Darker is further above the column's best."
    )
    report.table("forgetting", table.rename(columns={"policy": "training"}), "± 95% intervals over training seeds.")


def _judge_forgetting(study: Study, delay: pd.DataFrame) -> None:
    for method, claim, forgets in (
        ("sequential", "Plain sequential training forgets. Held if delay on an earlier scenario grows by over", True),
        ("balanced replay", "Balanced replay does not. Held if delay on no earlier scenario grows by over", False),
    ):
        matrix = delay.loc[method]
        growth = {
            task: matrix[task].iloc[-1] / matrix[task].iloc[stage] for stage, task in enumerate(matrix.columns[:-1])
        }
        study.report.verdict(
            f"{claim} {FORGETTING_RATIO - 1:.0%}.",
            ", ".join(f"{ratio:.2f} times on {task}" for task, ratio in growth.items()),
            (max(growth.values()) > FORGETTING_RATIO) == forgets,
            SOURCE,
        )
    ratios = delay.loc["balanced replay"].iloc[-1] / delay.loc["joint"].iloc[-1]
    study.report.verdict(
        f"Balanced replay ends at most {SIMILARITY_TOLERANCE:.0%} slower than training on all three at once.",
        ", ".join(f"{ratio:.2f} times on {task}" for task, ratio in ratios.items()),
        ratios.max() <= 1 + SIMILARITY_TOLERANCE,
        "MobiNet's question",
    )


def _plot_matrices(delay: pd.DataFrame) -> Figure:
    figure, all_axes = plots.create_panels(3)
    for axes, (method, matrix) in zip(all_axes, delay.groupby("policy", sort=False), strict=True):
        ratios_to_best = (matrix / delay.min()).to_numpy()
        axes.imshow(ratios_to_best, cmap="Oranges", norm="log", vmin=1, vmax=4)
        for row, values in enumerate(matrix.to_numpy()):
            for column, value in enumerate(values):
                colour = "white" if ratios_to_best[row, column] > 2.5 else "black"
                axes.text(column, row, f"{value:.{int(value < 100)}f}", ha="center", va="center", color=colour)
        row_labels = [f"after stage {stage}" for _, stage in matrix.index] if len(matrix) > 1 else ["at the end"]
        axes.set(title=method, yticks=range(len(matrix)), yticklabels=row_labels)
        axes.set_xticks(range(matrix.shape[1]), [name.replace(" at ", "\n") for name in matrix])
        axes.grid(False)
    return figure
