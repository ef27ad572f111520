"""Fig. 4: which features the model's Q-values depend on."""

import numpy as np
import pandas as pd

from mobinet_agents.dqn.policy import DrlCl
from mobinet_env.errors import import_optional
from mobinet_env.features.paper import NEW_COLUMNS, PAPER
from mobinet_experiments.report import plots
from mobinet_experiments.reproduce.probes import sample_chosen_rows
from mobinet_experiments.reproduce.study import Study
from mobinet_experiments.runs import grid

TOP_COUNT = 16
BACKGROUND_COUNT = 50  # Decisions that supply the values of masked features.
PERMUTATION_COUNT = 4  # Of the features, for each decision; shap walks each in both directions.
NEW_KINDS = ("aoi", "dispersion", "connectivity")
SOURCE = "Paper, VI-B"


def reproduce(study: Study) -> None:
    report, explained_count = study.report, study.size(400, 20)
    scenarios = [study.large("rwp-mix3", range_m, steps=study.size(6000, 2000), cooldown=0) for range_m in (20, 80)]
    runs = study.run(grid(scenarios, ["drl-cl"], study.seeds, sample_chosen_rows))
    values = pd.DataFrame(
        {
            f"{range_m:g} m": compute_importance(np.concatenate(list(group["rows"])), explained_count)
            for range_m, group in runs.groupby("range_m")
        },
        index=pd.Index(PAPER.columns, name="feature"),
    )
    ranks = values.rank(ascending=False, method="first").astype(int)
    best_ranks = {range_m: {kind: ranks[range_m].filter(like=kind).min() for kind in NEW_KINDS} for range_m in ranks}
    report.verdict(
        f"AoI, dispersion and dynamic connectivity each rank in the top {TOP_COUNT}, at 20 m and at 80 m.",
        "; ".join(
            f"{range_m}: " + ", ".join(f"{kind} {rank}" for kind, rank in best_ranks[range_m].items())
            for range_m in best_ranks
        ),
        all(rank <= TOP_COUNT for kinds in best_ranks.values() for rank in kinds.values()),
        SOURCE,
    )
    shared = (ranks <= TOP_COUNT).all(axis=1).sum()
    claim = "Which features matter differs between the two ranges."
    report.verdict(claim, f"{shared} of the top {TOP_COUNT} are shared", shared < TOP_COUNT, SOURCE)

    figure, all_axes = plots.create_panels(2, height=4.2)
    figure.set_figwidth(9)
    style = plots.assign_styles(["older features", "new features"])
    for axes, range_m in zip(all_axes, values, strict=True):
        top = values[range_m].nlargest(TOP_COUNT)
        for name, is_new in zip(style, (False, True), strict=True):
            indices = np.flatnonzero(top.index.isin(NEW_COLUMNS) == is_new)
            axes.barh(indices, top.iloc[indices], color=style[name]["color"], label=name)
        axes.set(
            title=range_m, xlabel="mean |Shapley value|, in rewards", yticks=range(TOP_COUNT), yticklabels=top.index
        )
        axes.invert_yaxis()
    report.heading("Shapley values")
    report.text(
        f"shap's permutation explainer, on the Q-value of the candidate taken in {explained_count} decisions, against "
        f"{BACKGROUND_COUNT} other decisions of the same scenario. "
        "The paper does not say which explainer or rows it used."
    )
    report.figure("fig4", plots.add_legend(figure), f"The top {TOP_COUNT} features on rwp-mix3 with 100 nodes.")
    table = values.join(ranks.add_prefix("rank at ")).sort_values("rank at 20 m").reset_index()
    report.table("shapley", table, "Mean |Shapley value| of every feature.")


def compute_importance(rows: np.ndarray, explained_count: int) -> np.ndarray:
    """Return each feature's mean absolute Shapley value over `explained_count` of `rows`, in reward units."""
    shap, policy, rows = import_optional("shap", "explain"), DrlCl(), np.random.default_rng(0).permutation(rows)
    explainer = shap.PermutationExplainer(policy.scorer, rows[:BACKGROUND_COUNT], seed=0)
    explanation = explainer(
        rows[BACKGROUND_COUNT:][:explained_count], max_evals=PERMUTATION_COUNT * (2 * rows.shape[1] + 1), silent=True
    )
    return np.abs(explanation.values).mean(axis=0) / policy.loaded.provenance["recipe"]["reward_scale"]
