"""Metrics over several runs."""

import math
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from mobinet_env.compiled.arrays import Array
from mobinet_env.constants import Fate

Metrics = dict[str, float | None]
DROP_METRICS = {f"dropped_{fate.name.lower()}": fate for fate in Fate if fate > Fate.DELIVERED}
# All other metrics are averaged over runs.
SUMMED_METRICS = ("created", "delivered", "dropped", "in_flight", "aborted", *DROP_METRICS)


def compute_mean(values: Array) -> float | None:
    return float(values.mean()) if len(values) else None


def compute_mean_ci95(values: Iterable[float | None]) -> tuple[float | None, float | None]:
    """Return the mean of the defined values, and the half-width of its 95% confidence interval (Student's t)."""
    defined = _select_defined(values)
    if len(defined) < 2:
        return compute_mean(defined), None
    from scipy.special import stdtrit

    half_width = stdtrit(len(defined) - 1, 0.975) * defined.std(ddof=1) / math.sqrt(len(defined))
    return compute_mean(defined), float(half_width)


def summarize(runs: Sequence[Mapping[str, float | None]]) -> Metrics:
    """Combine the `Result.metrics()` of several runs.

    Returns:
        `runs`, their number; the total of each count; and for every other metric NAME, its mean, the half-width of
        its 95% interval as NAME_ci95, and the number of runs in which it is defined as NAME_runs.
    """
    summary: Metrics = {"runs": len(runs)}
    for name in runs[0]:
        values = [run[name] for run in runs]
        if name in SUMMED_METRICS:
            summary[name] = sum(value or 0 for value in values)
        else:
            summary[name], summary[f"{name}_ci95"] = compute_mean_ci95(values)
            summary[f"{name}_runs"] = len(_select_defined(values))
    return summary


def _select_defined(values: Iterable[float | None]) -> Array:
    return np.array([value for value in values if value is not None and not math.isnan(value)], float)
