"""The report sections that every comparison of policies has."""

import itertools
from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from mobinet_env.metrics import DROP_METRICS
from mobinet_experiments.report.document import Report
from mobinet_experiments.report.facets import plot_delay_distributions, plot_trade_offs
from mobinet_experiments.report.labels import format_cell_title
from mobinet_experiments.report.statistics import CELL_COLUMNS, METRICS, compute_means, paired

PANELS_PER_FIGURE = 12


def add_comparison(
    report: Report,
    runs: pd.DataFrame,
    pairs: Iterable[tuple[str, str]] | None = None,
    cell: Sequence[str] = CELL_COLUMNS,
    metrics: Sequence[str] = METRICS,
    drawn: pd.DataFrame | None = None,
    max_panels: int = 48,
) -> None:
    """Add each cell's means, paired differences, delay distributions, and delay against transmissions.

    Args:
        report: The report to extend.
        runs: Rows from a `Runner`.
        pairs: Each (policy, policy to subtract). By default, all pairs.
        cell: The columns that identify a cell.
        metrics: The columns of the tables. The table of means also has each cause of drops that occurred.
        drawn: The runs to plot. By default, all.
        max_panels: The most cells to plot. The tables always have every cell.
    """
    report.heading("Means and paired differences")
    caption = "Means over runs ± their 95% intervals. A run that delivers nothing has no delay and no forwards."
    if drop_metrics := list_drop_metrics(runs):
        caption += " Drops are packets per run, by cause."
    report.table("means", compute_means(runs, [*cell, "policy"], [*metrics, *drop_metrics]), caption)
    if len(differences := paired(runs, pairs, cell, metrics)):
        caption = "One policy minus another on the same movement and packets, ± the 95% interval of the difference."
        report.table("paired", differences, caption)
    cells, selection_note = select_cells(runs if drawn is None else drawn, cell, max_panels)
    pages = [dict(batch) for batch in itertools.batched(cells.items(), PANELS_PER_FIGURE, strict=False)]
    sections = (
        (
            "delays",
            "Delay distributions",
            plot_delay_distributions,
            "The fraction of created packets delivered by then.",
        ),
        ("trade-off", "Delay against transmissions", plot_trade_offs, "Means per packet, with 95% intervals."),
    )
    for name, heading, plot, caption in sections if pages else ():
        report.heading(heading)
        if selection_note:
            report.text(selection_note)
        for number, page in enumerate(pages, 1):
            report.figure(f"{name}-{number}" if len(pages) > 1 else name, plot(page), caption)


def list_drop_metrics(runs: pd.DataFrame) -> list[str]:
    """Return the `dropped_*` columns that are nonzero in any run."""
    return [name for name in DROP_METRICS if name in runs and runs[name].any()]


def select_cells(runs: pd.DataFrame, columns: Sequence[str], limit: int) -> tuple[dict[str, pd.DataFrame], str]:
    """Return the runs of at most `limit` cells, by title, and a note for the reader if any cell is omitted."""
    groups = list(runs.groupby(list(columns), sort=False, dropna=False)) if columns else [((), runs)]
    indices = np.linspace(0, len(groups) - 1, min(limit, len(groups))).round().astype(int)
    cells = {format_cell_title(columns, groups[index][0]): groups[index][1] for index in indices}
    note = f"The figures show {limit} of {len(groups)} panels, evenly spaced (see max_panels). The tables have all."
    return cells, note if limit < len(groups) else ""
