"""The style, building blocks and general figures that reports share."""

import itertools
import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import rc_context, ticker
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from mobinet_experiments.report.labels import FRACTION_METRICS, get_label
from mobinet_experiments.report.statistics import compute_means

STYLE: Any = {
    "text.parse_math": False,  # A dollar sign in a user's name must not start a formula.
    "font.size": 9,
    "axes.titlesize": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.alpha": 0.25,
    "legend.frameon": False,
    "pdf.fonttype": 42,  # Publishers refuse Type 3 fonts.
}
# Okabe and Ito's colours, which readers with colour blindness can tell apart, and three more.
_COLOURS = (
    "#0072b2",
    "#d55e00",
    "#009e73",
    "#cc79a7",
    "#e69f00",
    "#56b4e9",
    "#000000",
    "#888888",
    "#7b3294",
    "#b2182b",
)


def assign_styles(names: Iterable[Any]) -> dict[Any, dict[str, Any]]:
    """Return Matplotlib's `color`, `marker` and `label` keywords for each distinct name."""
    styles = zip(dict.fromkeys(names), itertools.cycle(_COLOURS), itertools.cycle("osD^vPX*"), strict=False)
    # The space keeps a name that starts with an underscore in the legend.
    return {name: {"color": colour, "marker": marker, "label": f" {name}"} for name, colour, marker in styles}


@rc_context(STYLE)
def create_panels(count: int, columns: int = 3, height: float = 2.7) -> tuple[Figure, list[Axes]]:
    """Return a figure with `count` independent panels, in at most `columns` columns and rows of `height` inches."""
    column_count = min(count, columns)
    row_count = math.ceil(count / column_count)
    figure = Figure((max(5.5, 3.3 * column_count), height * row_count + 0.6), layout="constrained")
    return figure, [figure.add_subplot(row_count, column_count, index + 1) for index in range(count)]


def collect_legend_handles(figure: Figure) -> dict[str, Any]:
    """Return one artist for each label in any of the figure's panels."""
    pairs = (pair for axes in figure.axes for pair in zip(*axes.get_legend_handles_labels(), strict=True))
    return {label: handle for handle, label in pairs}


def add_legend(figure: Figure) -> Figure:
    """Add one legend for all panels, above them."""
    handles = collect_legend_handles(figure)
    column_count = max(1, int(13 * figure.get_figwidth() / (8 + max(map(len, handles), default=0))))
    figure.legend(handles.values(), handles, loc="outside upper center", ncols=column_count)
    return figure


def set_log_scale(axes: Axes, which: str) -> None:
    """Make the "x" or "y" axis logarithmic, unless that would hide a point. Call it after plotting."""
    set_shared_log_scale([axes], which)


def set_shared_log_scale(all_axes: Sequence[Axes], which: str) -> bool:
    """Apply `set_log_scale` to panels that share the axis. Return whether it is now logarithmic."""
    values, axes = _get_plotted_values(all_axes, which), all_axes[0]
    if not len(values) or values.min() <= 0:
        return False
    # An interval may extend below zero, so the limits follow the means, with a margin for the intervals.
    limits = np.array([getattr(panel, f"{which}axis").get_data_interval() for panel in all_axes])
    low = max(limits[:, 0].min(), values.min() / 2) / 1.1
    high = min(limits[:, 1].max(), values.max() * 2) * 1.1
    axes.set(**{f"{which}lim": (low, high)})
    axes.set(**{f"{which}scale": "log"})
    axis, multiples = getattr(axes, f"{which}axis"), (1,) if high > 200 * low else (1, 2, 5)
    axis.set_major_locator(ticker.LogLocator(subs=multiples) if high > 5 * low else ticker.MaxNLocator(4))
    axis.set_major_formatter(ticker.StrMethodFormatter("{x:g}"))
    axis.set_minor_locator(ticker.NullLocator())
    return True


def set_metric_axis(all_axes: Sequence[Axes], metric: str, is_logarithmic: bool) -> None:
    """Scale the y axis that the panels share, so that a wide interval does not extend it to impossible values."""
    if is_logarithmic and set_shared_log_scale(all_axes, "y"):
        return
    if (_get_plotted_values(all_axes, "y") >= 0).all():
        bottom, top = all_axes[0].get_ylim()
        bottom = max(0, bottom)
        all_axes[0].set_ylim(bottom, min(top, 1 + 0.04 * (1 - bottom)) if metric in FRACTION_METRICS else top)


def _get_plotted_values(all_axes: Sequence[Axes], which: str) -> np.ndarray:
    arrays = [getattr(line, f"get_{which}data")() for axes in all_axes for line in axes.lines]
    values = np.concatenate([[], *arrays]).astype(float)
    return values[~np.isnan(values)]


@rc_context(STYLE)
def plot_curves(runs: pd.DataFrame, metrics: Sequence[str], x: str = "range_m", log: Sequence[str] = ()) -> Figure:
    """Plot a panel for each metric against the column `x`, with each policy's means and 95% intervals.

    The metrics in `log` get a logarithmic axis.
    """
    table, styles = (
        compute_means(runs, ["policy", x], metrics).sort_values(x, kind="stable"),
        assign_styles(runs["policy"]),
    )
    figure, all_axes = create_panels(len(metrics))
    for axes, metric in zip(all_axes, metrics, strict=True):
        for policy, style in styles.items():
            rows = table[table["policy"] == policy]
            axes.errorbar(rows[x], rows[metric], rows[f"{metric}_ci95"], markersize=4, **style)
        axes.set(xlabel=get_label(x), ylabel=get_label(metric), xticks=table[x].unique())
        set_metric_axis([axes], metric, is_logarithmic=metric in log)
    return add_legend(figure)


@rc_context(STYLE)
def plot_agreement(tables: Mapping[str, pd.DataFrame]) -> Figure:
    """Plot `ours` ± `ours_ci95` against `published` for each `policy`, with a panel for each table, by title."""
    styles = assign_styles(policy for table in tables.values() for policy in table["policy"])
    figure, all_axes = create_panels(len(tables), height=3.2)
    for axes, (title, table) in zip(all_axes, tables.items(), strict=True):
        for policy, rows in table.groupby("policy", sort=False):
            style: dict[str, Any] = styles[policy] | {"linestyle": "", "markersize": 3.5}
            axes.errorbar(rows["published"], rows["ours"], rows["ours_ci95"], **style)
        diagonal = [table["published"].min(), table["published"].max()]
        axes.plot(diagonal, diagonal, color="grey", linewidth=0.8, zorder=0)
        axes.set(title=title, xlabel="published", ylabel="ours")
        set_log_scale(axes, "x")
        set_log_scale(axes, "y")
    return add_legend(figure)
