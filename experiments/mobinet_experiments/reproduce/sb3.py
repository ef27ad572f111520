"""Learning curves of Stable-Baselines3, scored in whole networks beside the baselines."""

import time
from contextlib import closing
from typing import Any

import pandas as pd
import torch
from matplotlib.figure import Figure
from stable_baselines3.common.callbacks import ConvertCallback

from mobinet_agents.adapters import as_policy
from mobinet_env import Scenario, make_scenario, simulate
from mobinet_experiments.report.plots import add_legend, assign_styles, create_panels
from mobinet_experiments.report.statistics import compute_means
from mobinet_experiments.reproduce.study import IncompleteStudyError, Study
from mobinet_experiments.runs import grid
from mobinet_experiments.runs.workers import Failure
from mobinet_experiments.sb3_learners import LEARNERS, create_learner

BASELINES = ("direct", "utility", "utility-tuned", "drl-cl", "drl-motion", "oracle")
METRICS = ("delivery_rate", "delay", "forwards")
_CURVE_POINTS = 10


def _train_and_score(name: str, training: int, steps: int, scenario: Scenario, seeds: range) -> list[dict[str, Any]]:
    """Return a row for each evaluation run. The evaluations select nothing: the last model is the result."""
    torch.set_num_threads(1)
    model, callbacks = create_learner(name, seed=1000 * training)  # The environments use 64 consecutive seeds.
    rows, start_time = list[dict[str, Any]](), time.process_time()

    def record_scores() -> None:
        nonlocal start_time
        pause_time, policy = time.process_time(), as_policy(model)
        point = {
            "policy": name,
            "training": training,
            "steps": model.num_timesteps,
            "training_seconds": pause_time - start_time,
        }
        rows.extend(simulate(scenario, policy, seed).metrics() | point | {"seed": seed} for seed in seeds)
        start_time += time.process_time() - pause_time

    def record_curve_point(*_: Any) -> bool:
        # A flat network runs in Python, too slowly for a curve.
        if hasattr(model.policy, "scorer") and model.num_timesteps in range(0, steps, steps // _CURVE_POINTS):
            record_scores()
        return True

    model.learn(steps, [*callbacks, ConvertCallback(record_curve_point)])
    record_scores()
    return rows


def reproduce(study: Study) -> None:
    report, steps, seeds = study.report, study.size(655_360, 8192), range(study.size(10, 2))
    scenario = make_scenario("rwp-mix2", nodes=25, steps=study.size(10_000, 400))
    baselines = study.run(grid([scenario], BASELINES, seeds))
    tasks = [(name, training, steps, scenario, seeds) for name in LEARNERS for training in range(study.size(3, 1))]
    rows = []
    with closing(study.runner.map_tasks(_train_and_score, tasks)) as outcomes:
        for _, outcome in sorted(outcomes, key=lambda pair: pair[0]):
            if isinstance(outcome, Failure):
                raise IncompleteStudyError(f"a training failed: {outcome.reason}")
            rows += outcome
    runs = pd.DataFrame(rows).astype(dict.fromkeys(METRICS, float))
    curves = (
        runs.groupby(["policy", "training", "steps"], sort=False)[["training_seconds", *METRICS]].mean().reset_index()
    )
    last, utility = curves[curves["steps"] == steps], baselines.loc[baselines["policy"] == "utility", "delay"].mean()
    for name in ("DQN", "PPO"):
        group = last[last["policy"] == name]
        gain, delivered, seconds = (
            1 - group["delay"].max() / utility,
            group["delivery_rate"].min(),
            group["training_seconds"].max(),
        )
        report.verdict(
            f"In every training, {name} with shared rows has 20% less delay than Utility and 99% delivery in 5 minutes",
            f"at worst {gain:.0%} less delay, {delivered:.1%} delivered, {seconds:.0f} CPU seconds",
            gain >= 0.2 and delivered >= 0.99 and seconds <= 300,
        )
    final = runs[runs["steps"] == steps].groupby(["policy", "seed"], sort=False)[list(METRICS)].mean().reset_index()
    table = compute_means(pd.concat([baselines, final]), ["policy"], METRICS)
    setup = f"rwp-mix2, 25 nodes, 50 m: {len(seeds)} runs of {scenario.steps:,} s, with every packet on the policy."
    report.table("scores", table, f"{setup} A learner's figure for a run is the mean over its trainings.")
    report.figure(
        "curves", _plot_curves(curves, table.set_index("policy")["delay"]), f"{setup} A line is one training."
    )
    report.table("curves", curves, "The points of the curves.")


def _plot_curves(curves: pd.DataFrame, delays: pd.Series) -> Figure:
    figure, (axes,) = create_panels(1, height=3.2)
    styles = assign_styles(LEARNERS)
    for (name, _), group in curves.groupby(["policy", "training"], sort=False):
        axes.plot(group["steps"] / 1000, group["delay"], linewidth=1, markersize=3, **styles[name])
    for name in BASELINES:
        axes.axhline(delays[name], color="grey", linestyle=":", linewidth=1)
        position: dict = {"xy": (1.01, delays[name]), "xycoords": axes.get_yaxis_transform()}
        axes.annotate(name + " *" * (name == "oracle"), **position, va="center", fontsize=8)
    axes.set(xlabel="training steps (thousands)", ylabel="delay (s)", xlim=(0, None), ylim=(0, None))
    axes.grid(visible=False)
    return add_legend(figure)
