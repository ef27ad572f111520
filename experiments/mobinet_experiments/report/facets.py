"""Figures with one panel for each cell of a comparison, on shared axes.

Their margins are computed from the labels' lengths, since Matplotlib's layout engines take longer than drawing.
"""

import math
import re
import textwrap
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import rc_context, ticker
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from mobinet_experiments.report import plots
from mobinet_experiments.report.labels import format_setting, get_label
from mobinet_experiments.report.statistics import compute_means
from mobinet_experiments.runs.job import DELAY_EDGES

COLUMN_WIDTH = 3.4  # Inches: one column of a two-column paper.
_FONT_SIZE = 8
_CHARACTER_WIDTH, _LINE_HEIGHT = 0.066, 0.145  # Inches, at that size.
_TICK_LABEL_WIDTH = 0.42
# A fixed title position also spares Matplotlib from measuring every tick label.
_STYLE = plots.STYLE | {"font.size": _FONT_SIZE, "axes.titlesize": _FONT_SIZE, "axes.titley": 1.0, "axes.titlepad": 4}


@rc_context(_STYLE)
def plot_metric(cells: Mapping[str, pd.DataFrame], metric: str, x: str, x_values: Sequence[Any]) -> Figure:
    """Plot each policy's means and 95% intervals against a setting, at column width.

    Args:
        cells: The runs of each panel, by its title.
        metric: The column on the y axis.
        x: The column on the x axis.
        x_values: Its values, in order. Unless they are numbers, they are spaced evenly.
    """
    is_numeric = all(pd.api.types.is_number(value) and not pd.api.types.is_bool(value) for value in x_values)
    positions = {value: value if is_numeric else index for index, value in enumerate(x_values)}
    tick_labels = [textwrap.fill(format_setting(x, value), 24, max_lines=2) for value in x_values]
    column_count = 1 if len(cells) == 1 else 2
    tick_width = max(len(line) for label in tick_labels for line in label.splitlines() or [""]) * _CHARACTER_WIDTH
    is_rotated = not is_numeric and (tick_width + 0.1) * len(x_values) > (COLUMN_WIDTH - 0.7) / column_count
    styles = _assign_policy_styles(cells)
    panel_height = 1.8 if len(cells) == 1 else 1.15
    tick_height = tick_width if is_rotated else _LINE_HEIGHT * max(label.count("\n") + 1 for label in tick_labels)
    figure, all_axes = _create_facets(cells, styles, COLUMN_WIDTH, column_count, panel_height, tick_height)
    for axes, runs in zip(all_axes, cells.values(), strict=True):
        table = compute_means(runs.assign(position=runs[x].map(positions)), ["policy", "position"], [metric])
        for index, (policy, style) in enumerate(styles.items()):
            rows = table[table["policy"] == policy].sort_values("position")
            if x == "scenario":  # Scenarios have no order, so the policies' points stand side by side.
                rows, style = (
                    rows.assign(position=rows["position"] + 0.6 * ((index + 0.5) / len(styles) - 0.5)),
                    style | {"linestyle": ""},
                )
            axes.errorbar(rows["position"], rows[metric], rows[f"{metric}_ci95"], markersize=3, linewidth=1, **style)
    first_axes = all_axes[0]
    if is_numeric:
        _set_numeric_ticks(first_axes, x, x_values, (COLUMN_WIDTH - 1.1) / column_count)
    else:
        first_axes.set_xticks(list(positions.values()), tick_labels)
        first_axes.set_xlim(-0.5, len(x_values) - 0.5)
        for axes in all_axes if is_rotated else ():
            axes.tick_params("x", labelrotation=90)
    plots.set_metric_axis(all_axes, metric, is_logarithmic=metric.startswith("delay") or metric == "transmissions")
    return _add_labels(figure, styles, get_label(x), get_label(metric))


@rc_context(_STYLE)
def plot_delay_distributions(cells: Mapping[str, pd.DataFrame]) -> Figure:
    """Plot the fraction of all created packets that was delivered within each delay. `cells` are runs by title."""
    styles = _assign_policy_styles(cells)
    figure, all_axes = _create_wide_facets(cells, styles)
    for axes, runs in zip(all_axes, cells.values(), strict=True):
        bin_count = max(map(len, runs["delay_counts"]))
        for policy, policy_runs in runs.groupby("policy", sort=False):
            histograms = [np.pad(counts, (0, bin_count - len(counts))) for counts in policy_runs["delay_counts"]]
            fractions = np.cumsum(np.sum(histograms, axis=0)) / max(1, policy_runs["created"].sum())
            axes.plot(DELAY_EDGES[:bin_count], fractions, markevery=8, markersize=3, **styles[policy])
    all_axes[0].set_ylim(0, 1.02)
    plots.set_shared_log_scale(all_axes, "x")
    return _add_labels(figure, styles, get_label("delay"), "fraction of packets")


@rc_context(_STYLE)
def plot_trade_offs(cells: Mapping[str, pd.DataFrame], x: str = "transmissions", y: str = "delay_all") -> Figure:
    """Plot each policy's means of the metrics `x` and `y`, with 95% intervals. `cells` are runs by title."""
    styles = _assign_policy_styles(cells)
    figure, all_axes = _create_wide_facets(cells, styles)
    for axes, runs in zip(all_axes, cells.values(), strict=True):
        for row in compute_means(runs, ["policy"], [x, y]).to_dict("records"):
            axes.errorbar(row[x], row[y], row[f"{y}_ci95"], row[f"{x}_ci95"], linestyle="", **styles[row["policy"]])
    plots.set_shared_log_scale(all_axes, "x")
    plots.set_shared_log_scale(all_axes, "y")
    return _add_labels(figure, styles, get_label(x), get_label(y))


def _assign_policy_styles(cells: Mapping[str, pd.DataFrame]) -> dict[Any, dict[str, Any]]:
    return plots.assign_styles(policy for runs in cells.values() for policy in runs["policy"].unique())


def _create_wide_facets(titles: Collection[str], names: Collection[Any]) -> tuple[Figure, list[Axes]]:
    column_count = min(len(titles), 4 if len(titles) in (4, 7, 8) or len(titles) > 9 else 3)
    width = min(10.4, 0.7 + 3.6 * column_count)
    return _create_facets(titles, names, width, column_count, 1.8 if len(titles) > 3 else 2.5, _LINE_HEIGHT)


def _create_facets(
    titles: Collection[str],
    legend_names: Collection[Any],
    width: float,
    column_count: int,
    panel_height: float,
    tick_height: float,
) -> tuple[Figure, list[Axes]]:
    """Return a figure with a titled panel for each of `titles`, and room for its labels. Lengths are in inches."""
    row_count, left, right, gap = math.ceil(len(titles) / column_count), _TICK_LABEL_WIDTH + 0.24, 0.14, 0.2
    panel_width = (width - left - right - gap * (column_count - 1)) / column_count
    titles = [_wrap_title(title, int((panel_width + gap / 2) / _CHARACTER_WIDTH)) for title in titles]
    title_height = 0.08 + _LINE_HEIGHT * max(len(title.splitlines()) for title in titles)
    legend_row_count = math.ceil(len(legend_names) / _count_legend_columns(legend_names, width))
    top, bottom = 0.1 + 0.175 * legend_row_count + title_height, tick_height + 0.34
    row_gap = title_height + 0.08
    height = top + bottom + row_count * panel_height + (row_count - 1) * row_gap
    figure = Figure((width, height))
    margins = {"left": left / width, "right": 1 - right / width, "bottom": bottom / height, "top": 1 - top / height}
    grid = figure.add_gridspec(
        row_count, column_count, wspace=gap / panel_width, hspace=row_gap / panel_height, **margins
    )
    for index, title in enumerate(titles):
        shared_axes = figure.axes[0] if index else None
        axes = figure.add_subplot(grid[index], title=title, sharex=shared_axes, sharey=shared_axes)
        axes.tick_params(labelleft=index % column_count == 0, labelbottom=index + column_count >= len(titles))
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_label_coords(0, 0)  # The labels are empty, and automatic placement measures all tick labels.
    return figure, figure.axes


def _wrap_title(title: str, line_length: int) -> str:
    """Break lines after commas where possible, so that a setting stays beside its value."""
    parts = [
        part.replace(" ", "\0") if len(part) < line_length else part for part in re.split(r"(?<=,) (?![^\[]*\])", title)
    ]
    return textwrap.fill(" ".join(parts), line_length, max_lines=5, break_on_hyphens=False).replace("\0", " ")


def _count_legend_columns(names: Iterable[Any], width: float) -> int:
    return max(1, int(width / (0.45 + _CHARACTER_WIDTH * max(len(str(name)) for name in names))))


def _add_labels(figure: Figure, styles: Mapping[Any, Any], x_label: str, y_label: str) -> Figure:
    """Add the legend and the two axis labels, which all panels share."""
    width, height = figure.get_size_inches()
    area: Any = figure.axes[0].get_gridspec()
    figure.supxlabel(x_label, x=(area.left + area.right) / 2, y=0.05 / height, fontsize=_FONT_SIZE)
    figure.supylabel(y_label, x=0.04 / width, y=(area.bottom + area.top) / 2, fontsize=_FONT_SIZE)
    options = {"handlelength": 1.5, "handletextpad": 0.2, "columnspacing": 1, "borderaxespad": 0.1}
    handles = plots.collect_legend_handles(figure)
    figure.legend(handles.values(), handles, loc="upper center", ncols=_count_legend_columns(styles, width), **options)
    return figure


def _set_numeric_ticks(axes: Axes, column: str, values: Sequence[float], axis_width: float) -> None:
    """Put ticks at those of the setting's values that have room, on a logarithmic axis if they span a wide range."""
    is_logarithmic = min(values) > 0 and max(values) >= 8 * min(values)
    if is_logarithmic:
        axes.set_xscale("log")
        axes.xaxis.set_minor_locator(ticker.NullLocator())
    coordinates = np.log(values) if is_logarithmic else np.array(values, float)
    offsets = axis_width * (coordinates - coordinates[0]) / (np.ptp(coordinates) or 1)  # Inches.
    ticks, previous_end = {}, -math.inf
    for value, offset in zip(values, offsets, strict=True):
        label = format_setting(column, value)
        half_width = (len(label) + 0.8) * _CHARACTER_WIDTH / 2
        if offset - half_width >= previous_end:
            ticks[value], previous_end = label, offset + half_width
    axes.set_xticks(list(ticks), list(ticks.values()))
