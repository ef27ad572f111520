"""Policies ranked by their ratios to the published DRL-CL."""

import numpy as np
import pandas as pd

from mobinet_env.metrics import compute_mean_ci95
from mobinet_experiments.report.statistics import CELL_COLUMNS, compute_geometric_mean, pivot_by_policy
from mobinet_experiments.reproduce.study import read_published_table

HEURISTICS = ("geographic", "utility-tuned", "utility", "seek-focus", "first-contact", "random", "direct")
SINGLE_COPY = ("drl-motion", "drl-cl", *HEURISTICS)
MULTI_COPY = ("drl-spray", "spray-focus", "spray-wait", "prophet", "epidemic")
ALL_POLICIES = ("oracle", *SINGLE_COPY, *MULTI_COPY)


def compute_published_ratios(runs: pd.DataFrame, metric: str) -> pd.DataFrame:
    """Return [cell, policy] means of `metric`, divided by the published DRL-CL's delay or else its forwards."""
    paper = read_published_table("table3").astype({"range_m": float}).set_index(list(CELL_COLUMNS))
    ours = pivot_by_policy(runs, metric)
    return ours.div(paper["drl_cl_delay" if metric.startswith("delay") else "drl_cl_forwards"][ours.index], axis=0)


def compute_standings(runs: pd.DataFrame) -> pd.DataFrame:
    """Return a row for each policy, by rising delay ratio. The ratio's interval is over seeds."""
    ratios = {metric: compute_published_ratios(runs, metric) for metric in ("delay", "forwards", "transmissions")}
    by_seed = pd.DataFrame(
        [
            compute_published_ratios(seed_runs, "delay").apply(compute_geometric_mean)
            for _, seed_runs in runs.groupby("seed")
        ]
    )
    table = pd.DataFrame(
        {
            "runs": runs.groupby("policy")["seed"].nunique(),
            "delay": ratios["delay"].apply(compute_geometric_mean),
            "delay_ci95": by_seed.apply(lambda seeds: compute_mean_ci95(seeds)[1] or np.nan),
            "forwards": ratios["forwards"].apply(compute_geometric_mean),
            "transmissions": ratios["transmissions"].apply(compute_geometric_mean),
            "cells over the paper's forwards": (ratios["transmissions"] > 1).sum(),
            "least delivery rate": pivot_by_policy(runs, "delivery_rate").min(),
            **compute_mean_costs(runs),
        }
    )
    return table.sort_values("delay").rename_axis("policy").reset_index()


def compute_mean_costs(runs: pd.DataFrame) -> dict[str, pd.Series]:
    """Return each policy's buffer use and control traffic, as means over the cells."""
    return {
        "peak buffer": pivot_by_policy(runs, "peak_buffer").mean(),
        "control kB a contact": pivot_by_policy(runs, "control_bytes_per_contact").mean() / 1000,
    }
