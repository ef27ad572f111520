"""Means, confidence intervals and paired comparisons over a table of runs.

For a metric `x`, the column `x_ci95` is the half-width of the 95% interval, and `x_runs` is the number of runs in
which `x` is defined. A policy with a `replicate` column has several models, whose variation widens its intervals.
"""

import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from mobinet_env.metrics import compute_mean_ci95

CELL_COLUMNS = ("scenario", "range_m")
METRICS = ("delivery_rate", "delay", "delay_all", "forwards", "transmissions")
_SUFFIXES = ("", "_ci95", "_runs")
Group = dict[str, np.ndarray]  # Columns of some runs. A data frame for each of many small groups would be slow.


def compute_means(
    runs: pd.DataFrame, by: Sequence[str] = (*CELL_COLUMNS, "policy"), metrics: Sequence[str] = METRICS
) -> pd.DataFrame:
    """Return a row for each group of the columns `by`, in order of first appearance, with its count of `runs`."""
    metrics, rows = list(dict.fromkeys(metrics)), []
    for values, group in _split_groups(runs, by, metrics):
        row = [*values, len(group["replicate"])]
        for metric in metrics:
            defined = group[metric][~np.isnan(group[metric])]
            if _has_replicates(group):
                samples = [list(_average_by(group, column, metric).values()) for column in ("seed", "replicate")]
            else:
                samples = [defined.tolist()]
            row += [defined.mean() if len(defined) else np.nan, _compute_half_width(samples), len(defined)]
        rows.append(row)
    return pd.DataFrame(rows, columns=[*by, "runs", *(metric + suffix for metric in metrics for suffix in _SUFFIXES)])


def paired(
    runs: pd.DataFrame,
    pairs: Iterable[tuple[str, str]] | None = None,
    cell: Sequence[str] = CELL_COLUMNS,
    metrics: Sequence[str] = METRICS,
) -> pd.DataFrame:
    """Return the mean of one policy minus another, seed by seed, so on the same movement and packets.

    Args:
        runs: Rows from a `Runner`.
        pairs: Each (policy, policy to subtract). By default, all pairs.
        cell: The columns that identify a cell. Policies are compared within each.
        metrics: The columns to compare. `runs` and `_runs` count the seeds that both policies have.
    """
    pairs = [pair[::-1] for pair in itertools.combinations(runs["policy"].unique(), 2)] if pairs is None else pairs
    metrics, rows = list(dict.fromkeys(metrics)), []
    cells: dict[tuple[Any, ...], dict[str, Group]] = {}
    for (*values, policy), group in _split_groups(runs, [*cell, "policy"], metrics):
        cells.setdefault(tuple(np.nan if pd.isna(value) else value for value in values), {})[policy] = group
    for (policy, other), (cell_values, runs_by_policy) in itertools.product(pairs, cells.items()):
        if policy not in runs_by_policy or other not in runs_by_policy:
            continue
        first, second = runs_by_policy[policy], runs_by_policy[other]
        if seed_count := len(set(first["seed"]) & set(second["seed"])):
            figures = [figure for metric in metrics for figure in _compute_difference(first, second, metric)]
            rows.append([*cell_values, policy, other, seed_count, *figures])
    columns = [*cell, "policy", "minus", "runs", *(metric + suffix for metric in metrics for suffix in _SUFFIXES)]
    return pd.DataFrame(rows, columns=columns)


def pivot_by_policy(runs: pd.DataFrame, metric: str, cell: Sequence[str] = CELL_COLUMNS) -> pd.DataFrame:
    """Return the mean of one metric, with a row for each cell and a column for each policy."""
    return runs.astype({metric: float}).pivot_table(metric, list(cell), "policy", sort=False)


def reduction(runs: pd.DataFrame, policy: str, other: str, metric: str = "delay") -> tuple[float, float]:
    """Return the fraction by which `policy`'s mean is below `other`'s in one cell, and its paired 95% half-width."""
    seed_means = pivot_by_policy(runs, metric, ["seed"]).reindex(columns=[policy, other])
    ratio = seed_means[policy].mean() / seed_means[other].mean()
    residuals = (seed_means[policy] - ratio * seed_means[other]) / seed_means[other].mean()  # The delta method.
    half_width = compute_mean_ci95(residuals)[1]
    return 1 - ratio, np.nan if half_width is None else half_width


def compute_geometric_mean(values: Iterable[float]) -> float:
    return float(np.exp(np.log(np.array(list(values), float)).mean()))


def _split_groups(runs: pd.DataFrame, by: Sequence[str], metrics: Sequence[str]) -> Iterator[tuple[list[Any], Group]]:
    """Yield the values of `by` and the arrays of each group, in order of first appearance."""
    arrays = {name: runs[name].to_numpy(float, na_value=np.nan) for name in metrics}
    arrays |= {name: runs[name].to_numpy() if name in runs else np.zeros(len(runs)) for name in ("seed", "replicate")}
    group_numbers = runs.groupby(list(by), sort=False, dropna=False).ngroup().to_numpy()
    labels = runs[list(by)].to_numpy(object)
    order = group_numbers.argsort(kind="stable")
    for indices in np.split(order, np.flatnonzero(np.diff(group_numbers[order])) + 1) if len(runs) else ():
        yield labels[indices[0]].tolist(), {name: array[indices] for name, array in arrays.items()}


def _compute_difference(first: Group, second: Group, metric: str) -> tuple[float, float, int]:
    """Return the mean difference, its half-width and its seed count, over seeds at which both sides are defined."""
    first_means, second_means = (_average_by(group, "seed", metric) for group in (first, second))
    differences = {seed: value - second_means[seed] for seed, value in first_means.items() if seed in second_means}
    samples = [list(differences.values())]
    for group in filter(_has_replicates, (first, second)):
        is_paired = np.isin(group["seed"], list(differences))
        paired_runs = {name: group[name][is_paired] for name in ("replicate", metric)}
        samples.append(list(_average_by(paired_runs, "replicate", metric).values()))
    return float(np.mean(samples[0])) if differences else np.nan, _compute_half_width(samples), len(differences)


def _has_replicates(group: Group) -> bool:
    return bool((group["replicate"] > group["replicate"].min()).any())


def _average_by(group: Group, column: str, metric: str) -> dict[int, float]:
    """Return the mean of the metric's defined values for each value of `column`."""
    samples: dict[int, list[float]] = {}
    for key, value in zip(group[column].tolist(), group[metric].tolist(), strict=True):
        if not math.isnan(value):
            samples.setdefault(key, []).append(value)
    return {key: sum(values) / len(values) for key, values in samples.items()}


def _compute_half_width(samples: Sequence[Sequence[float]]) -> float:
    """Return the 95% half-width of a mean whose variance is the sum of the samples' squared standard errors.

    For one sample this is Student's t interval. For several, the degrees of freedom are Welch and Satterthwaite's.
    """
    if any(len(sample) < 2 for sample in samples):
        return np.nan
    variances = np.array([np.var(sample, ddof=1) / len(sample) for sample in samples])
    if not variances.any():
        return 0.0
    degrees_of_freedom = 1 / ((variances / variances.sum()) ** 2 / [len(sample) - 1 for sample in samples]).sum()
    return float(stdtrit(degrees_of_freedom, 0.975)) * math.sqrt(variances.sum())
