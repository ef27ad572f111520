"""Scores of policies on a suite: ratios to a reference, their intervals, and a rank among the baselines."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mobinet_agents import make_policy
from mobinet_env import InputError
from mobinet_env.errors import make_unknown_name_error
from mobinet_env.metrics import compute_mean_ci95
from mobinet_experiments.report.statistics import CELL_COLUMNS
from mobinet_experiments.reproduce.leaderboard.standings import MULTI_COPY, SINGLE_COPY
from mobinet_experiments.reproduce.leaderboard.summary import read_recorded_ratios
from mobinet_experiments.reproduce.study import read_published_table
from mobinet_experiments.runs import Runner, grid
from mobinet_experiments.scoring.execution import DEFAULT_OUTPUT_DIRECTORY, get_seeds, run_jobs
from mobinet_experiments.scoring.suites import SUITES

Score = dict[str, Any]
# `delay` covers delivered packets only, so dropping the slow ones would improve a rank. Every baseline exceeds this.
MIN_RANKED_DELIVERY_RATE = 0.85
_RATIO_METRICS = ("delay", "forwards", "transmissions")


def score_policies(
    policies: str | Path | Iterable[str | Path],
    suite: str = "table3",
    *,
    quick: bool = False,
    runs: int | None = None,
    out: str | Path = DEFAULT_OUTPUT_DIRECTORY,
    workers: int | None = None,
) -> list[Score]:
    """Return the scores that `mobinet score --json` prints, one dictionary for each policy.

    Args:
        policies: Specs as for `mobinet run --policy`: `NAME[,key=value]`, a model's file, or `module:name`.
        suite: A key of `SUITES`.
        quick: Use fewer cells, and by default one run of each.
        runs: Runs per cell, by default 3. Two or more give 95% intervals.
        out: The directory that stores the runs. A later call simulates only those that are missing.
        workers: Local processes, by default one for each core.
    """
    policies = [policies] if isinstance(policies, str | Path) else list(policies)
    if not policies or not all(isinstance(policy, str | Path) for policy in policies):
        raise InputError(f"policies must be names, model files or module:name references, not {policies!r:.80}")
    if suite not in SUITES:
        raise make_unknown_name_error("suite", suite, SUITES)
    specs, (make_cells, baselines) = list(map(str, policies)), SUITES[suite]
    cells, seeds = make_cells(quick), get_seeds(runs, quick)
    table = run_jobs(Runner(Path(out), workers), grid(cells, dict.fromkeys([*specs, *baselines]).keys(), seeds))
    protocol = {"suite": suite, "quick": quick, "cells": len(cells), "runs": len(seeds)}
    return [{"policy": spec, **protocol, **compute_score(table, spec, baselines)} for spec in specs]


def compute_score(runs: pd.DataFrame, spec: str, baselines: tuple[str, ...] = ()) -> Score:
    """Return the score of the policy `spec`, from a `Runner`'s table that also has the runs of `baselines`.

    Without `baselines`, the cells are Table III's, and the reference is the published DRL-CL.
    """
    reference = baselines[0] if baselines else None
    runs = runs.assign(delay=runs["delay_all"]) if reference else runs  # Suites with baselines have heavy loss.
    score: Score = {"reference": reference or "published DRL-CL"}
    seed_ratios = [_compute_ratios(seed_runs, spec, reference) for _, seed_runs in runs.groupby("seed")]
    for metric, ratio in _compute_ratios(runs, spec, reference).items():
        half_width = compute_mean_ci95(ratios[metric] for ratios in seed_ratios)[1]
        score |= {f"{metric}_ratio": ratio, f"{metric}_ratio_ci95": None if ratio is None else half_width}
    rates = runs.astype({"delivery_rate": float})
    policy_rates = rates[rates["policy"] == spec]
    seed_rates = policy_rates.groupby("seed")["delivery_rate"].mean()
    score["delivery_rate"], score["delivery_rate_ci95"] = compute_mean_ci95(seed_rates)
    score["min_delivery_rate"] = float(policy_rates.groupby(list(CELL_COLUMNS))["delivery_rate"].mean().min())

    policy = make_policy(spec)
    if baselines:
        costs, ranked_by = -rates.groupby("policy")["delivery_rate"].mean()[list(baselines)], "delivery_rate"
        cost = -score["delivery_rate"]
    else:
        costs, ranked_by = (
            read_recorded_ratios()["delay"][list(MULTI_COPY if policy.needs.copies else SINGLE_COPY)],
            "delay_ratio",
        )
        cost = score["delay_ratio"] if score["min_delivery_rate"] >= MIN_RANKED_DELIVERY_RATE else None
    costs = costs.drop(spec, errors="ignore").sort_values()
    return score | {
        "rank": None if cost is None else 1 + int((costs < cost).sum()),
        "rank_count": 1 + len(costs),
        "ranked_by": ranked_by,
        "baselines": costs.abs().to_dict(),
        "knows_more": policy.knows_more,
    }


def _compute_ratios(runs: pd.DataFrame, spec: str, reference: str | None) -> dict[str, float | None]:
    """Return the geometric means over the cells of mean / reference mean; None where a cell's is undefined."""
    means = (
        runs.astype(dict.fromkeys(_RATIO_METRICS, float))
        .groupby(["policy", *CELL_COLUMNS])[list(_RATIO_METRICS)]
        .mean()
    )
    if reference:
        reference_means = means.loc[reference]
    else:
        paper = (
            read_published_table("table3")
            .astype({"range_m": float})
            .set_index(list(CELL_COLUMNS))
            .loc[means.loc[spec].index]
        )
        reference_means = paper[["drl_cl_delay", "drl_cl_forwards", "drl_cl_forwards"]].set_axis(_RATIO_METRICS, axis=1)
    with np.errstate(divide="ignore"):
        ratios = np.exp(np.log(means.loc[spec] / reference_means).mean(skipna=False))
    return {metric: float(ratio) if np.isfinite(ratio) else None for metric, ratio in ratios.items()}
