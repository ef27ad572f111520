"""The leaderboard's headline and picture, from a table [policy, ratio to the published DRL-CL]."""

from pathlib import Path

import pandas as pd
from matplotlib import rc_context
from matplotlib.figure import Figure

from mobinet_experiments.report import plots
from mobinet_experiments.reproduce.leaderboard.standings import MULTI_COPY, SINGLE_COPY


def read_recorded_ratios() -> pd.DataFrame:
    """Return the stored copy of the curves.csv that `mobinet reproduce leaderboard` wrote for the shipped models."""
    return pd.read_csv(Path(__file__).with_name("recorded.csv"), index_col="policy")


def format_headline(points: pd.DataFrame) -> str:
    single_copy, multi_copy = points.loc["drl-motion"], points.loc["drl-spray"]
    return (
        f"drl-motion has {single_copy['delay']:.2f} of the paper's delay, "
        f"at {single_copy['forwards']:.2f} of its forwards.\n"
        f"drl-spray has {multi_copy['delay']:.2f} of that delay, "
        f"at {multi_copy['transmissions']:.2f} of its transmissions."
    )


@rc_context(plots.STYLE)
def plot_leaderboard(points: pd.DataFrame) -> Figure:
    figure, all_axes = plots.create_panels(2, height=4.2)
    figure.set_figwidth(9.5)
    for axes, title, names in zip(all_axes, ("One copy", "Several copies"), (SINGLE_COPY, MULTI_COPY), strict=True):
        for name, style in plots.assign_styles(names).items():
            line = points[points.index.str.partition(",").get_level_values(0) == name].sort_values("transmissions")
            axes.plot(line["transmissions"], line["delay"], ".-", color=style["color"], linewidth=1.2)
            default = points.loc[name, ["transmissions", "delay"]]
            axes.plot(*default, **style, linestyle="", markersize=7, zorder=3 + name.startswith("drl-"))
        axes.plot(1, 1, "*", color="black", markerfacecolor="white", markersize=13, label=" the paper")
        transmissions, oracle_delay = points["transmissions"], points["delay"]["oracle"]
        axes.plot(
            [transmissions.min(), transmissions.max()],
            [oracle_delay, oracle_delay],
            ":",
            color="grey",
            label=" oracle (knows the future)",
        )
        axes.set(title=title, xlabel="transmissions / the paper's forwards", ylabel="delay / the paper's")
        plots.set_log_scale(axes, "x")
        plots.set_log_scale(axes, "y")
        axes.legend(loc="upper center", bbox_to_anchor=(0.5, -0.17), ncols=3, fontsize=8, handletextpad=0.2)
    return figure
