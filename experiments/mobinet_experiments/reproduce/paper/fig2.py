"""Fig. 2: how the features differ between scenarios."""

import itertools

import numpy as np
import pandas as pd
from scipy.stats import ks_2samp

from mobinet_env.features.paper import PAPER
from mobinet_experiments.recipes.paper import PAPER_CURRICULUM
from mobinet_experiments.report import plots
from mobinet_experiments.reproduce.claims import format_cell
from mobinet_experiments.reproduce.probes import sample_chosen_rows
from mobinet_experiments.reproduce.study import Study
from mobinet_experiments.runs import grid

CELLS = (*PAPER_CURRICULUM, ("rwp-fast", 80))
FEATURES = ("degree", "connectivity_short", "dispersion_short", "distance", "timer", "aoi")


def reproduce(study: Study) -> None:
    report, steps = study.report, study.size(20_000, 4000)
    scenarios = [study.large(name, range_m, nodes=25, steps=steps, cooldown=0) for name, range_m in CELLS]
    runs = study.run(grid(scenarios, ["drl-cl"], study.seeds, sample_chosen_rows))
    samples = {
        format_cell(cell): pd.DataFrame(np.concatenate(list(group["rows"])), columns=PAPER.columns)
        for cell, group in runs.groupby(["scenario", "range_m"], sort=False)
    }
    (figure, all_axes), style, rows = plots.create_panels(len(FEATURES)), plots.assign_styles(samples), []
    for axes, feature in zip(all_axes, FEATURES, strict=True):
        values = {name: sample[f"holder_{feature}"] for name, sample in samples.items()}
        for name, group in values.items():
            axes.ecdf(group, **style[name], markevery=0.15, markersize=3)
        axes.set(xlabel=f"{feature}, normalised", ylabel="share of decisions")
        pairs = itertools.combinations(values, 2)
        distances = {pair: ks_2samp(*(values[name] for name in pair), method="asymp").statistic for pair in pairs}
        farthest_pair = max(distances, key=distances.__getitem__)
        rows.append(
            {"feature": feature, "largest distance": distances[farthest_pair], "between": " and ".join(farthest_pair)}
        )
    table = pd.DataFrame(rows)
    separated = table[table["largest distance"] >= 0.9]
    report.verdict(
        "Features differ across scenarios, sometimes with little overlap. "
        "Held if two features reach a Kolmogorov-Smirnov distance of 0.9 between some two scenarios.",
        f"{len(separated)} of {len(table)} do: {', '.join(separated['feature'])}",
        len(separated) >= 2,
        "Paper, V-A",
    )
    report.heading("Distributions")
    report.text("The caption names neither its two features nor its four scenarios, so the choice here is ours.")
    report.figure("fig2", plots.add_legend(figure), "The holder's features at drl-cl's decisions, with 25 nodes.")
    report.table("distances", table, "Kolmogorov-Smirnov distances: 0 is the same distribution, 1 is no overlap.")
