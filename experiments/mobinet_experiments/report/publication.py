"""Tables and figures that go into a paper as they are: one for each metric."""

import itertools
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import pandas as pd

from mobinet_experiments.report.comparison import select_cells
from mobinet_experiments.report.document import Report
from mobinet_experiments.report.facets import plot_metric
from mobinet_experiments.report.formats import format_mean, format_run_count
from mobinet_experiments.report.labels import MAXIMIZED_METRICS, format_setting, get_label
from mobinet_experiments.report.statistics import compute_means
from mobinet_experiments.tables import KNOWS_MORE

PANELS_PER_FIGURE = 6
_DELIVERED_ONLY_METRICS = ("delay", "delay_median", "delay_p95")  # Misleading without the delivery rate.


def add_metric_tables(
    report: Report, runs: pd.DataFrame, cell: Sequence[str], metrics: Sequence[str], nonlocal_policies: Collection[str]
) -> None:
    """Add a table `table-METRIC` for each metric, with a row for each cell and a column for each policy.

    Args:
        report: The report to extend.
        runs: Rows from a `Runner`.
        cell: The columns that identify a cell.
        metrics: The metrics.
        nonlocal_policies: Policies that use more than local knowledge. They get a star, and are never marked best.
    """
    policies, table = list(runs["policy"].unique()), compute_means(runs, [*cell, "policy"], [*metrics, "delivery_rate"])
    rows = [
        (values, group.set_index("policy").to_dict("index"))
        for values, group in table.groupby(list(cell), sort=False, dropna=False)
    ]
    for metric in metrics:
        texts, bold = [], set()
        for row_index, (values, summaries) in enumerate(rows):
            entries = [_format_entry(summaries.get(policy), metric) for policy in policies]
            texts.append([*map(format_setting, cell, values, strict=True), *entries])
            candidates = {name: summary[metric] for name, summary in summaries.items() if name not in nonlocal_policies}
            bold |= {(row_index, len(cell) + policies.index(name)) for name in _list_best(candidates, metric)}
        header = [*map(get_label, cell), *(name + " *" * (name in nonlocal_policies) for name in policies)]
        numeric_flags = [*(column != "scenario" for column in cell), *[True] * len(policies)]
        caption = _create_caption(metric, has_star=not set(nonlocal_policies).isdisjoint(policies))
        report.add_text_table(f"table-{metric}", pd.DataFrame(texts, columns=header), caption, numeric_flags, bold)


def add_metric_figures(
    report: Report,
    runs: pd.DataFrame,
    x: str,
    x_values: Sequence[Any],
    panel_columns: Sequence[str],
    metrics: Sequence[str],
    max_panels: int,
) -> None:
    """Add a section with a figure `METRIC-by-X` for each metric, at column width.

    Args:
        report: The report to extend.
        runs: Rows from a `Runner`. Those without one of `x_values` are ignored.
        x: The column on the x axis.
        x_values: Its values, in order.
        panel_columns: Each combination of these columns' values gets a panel.
        metrics: The metrics.
        max_panels: The most panels for one metric.
    """
    cells, selection_note = select_cells(runs[runs[x].isin(x_values)], panel_columns, max_panels)
    if not cells:
        return
    report.heading(f"Against {get_label(x)}")
    if selection_note:
        report.text(selection_note)
    pages = [dict(batch) for batch in itertools.batched(cells.items(), PANELS_PER_FIGURE, strict=False)]
    caption = "Means and 95% intervals." + f" {KNOWS_MORE}." * any(
        name.endswith(" *") for name in runs["policy"].unique()
    )
    for (number, page), metric in itertools.product(enumerate(pages, 1), metrics):
        name = f"{metric}-by-{x}" + (f"-{number}" if len(pages) > 1 else "")
        report.figure(name, plot_metric(page, metric, x, x_values), caption)


def _format_entry(summary: Mapping[str, Any] | None, metric: str) -> str:
    if summary is None or pd.isna(summary[metric]):
        return "-"
    value, half_width = summary[metric], summary[f"{metric}_ci95"]
    if metric == "delivery_rate":
        text = f"{100 * value:.1f}" + ("" if pd.isna(half_width) else f" ± {100 * half_width:.1f}")
    else:
        text = format_mean(value, half_width)
    if metric in _DELIVERED_ONLY_METRICS and summary["delivery_rate"] < 1:
        text += f" [{min(99.9, 100 * summary['delivery_rate']):.1f}%]"
    return text + format_run_count(summary[f"{metric}_runs"], summary["runs"])


def _list_best(values: Mapping[str, float], metric: str) -> list[str]:
    """Return the policies with the best value, or none if no other policy has a worse one."""
    values = {name: value for name, value in values.items() if not pd.isna(value)}
    best_value = (max if metric in MAXIMIZED_METRICS else min)(values.values(), default=None)
    names = [name for name, value in values.items() if value == best_value]
    return names if len(names) < len(values) else []


def _create_caption(metric: str, has_star: bool) -> str:
    label = "delivery rate (%)" if metric == "delivery_rate" else get_label(metric)
    caption = f"{label[0].upper()}{label[1:]}: means ± 95% intervals, "
    caption += f"with the {'highest' if metric in MAXIMIZED_METRICS else 'lowest'} in bold."
    if metric in _DELIVERED_ONLY_METRICS:
        caption += " In brackets, the delivery rate where it is below 100%."
    return caption + (f" {KNOWS_MORE}, and is not ranked." if has_star else "")
