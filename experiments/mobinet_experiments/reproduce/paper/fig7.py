"""Fig. 7: every model and heuristic on the window that the models were tuned on."""

from mobinet_experiments.report import plots
from mobinet_experiments.report.comparison import add_comparison
from mobinet_experiments.report.statistics import pivot_by_policy
from mobinet_experiments.reproduce import cities
from mobinet_experiments.reproduce.claims import SEEK_FOCUS_POLICIES, format_percentages
from mobinet_experiments.reproduce.study import Study
from mobinet_experiments.runs import grid

SOURCE = "Paper, VII"


def reproduce(study: Study) -> None:
    report, window = study.report, cities.find_windows(study.cities)[0]
    policies = cities.train_policies(study, window) | SEEK_FOCUS_POLICIES
    runs = study.run(grid(cities.make_scenarios(study, [window]), policies, cities.get_traffic_seeds(study)))
    rates = pivot_by_policy(runs, "delivery_rate", ["range_m"])
    for better, worse in (
        ("fine-tuned", "base"),
        ("fine-tuned", "utility"),
        *(("utility", name) for name in SEEK_FOCUS_POLICIES),
    ):
        report.verdict(
            f"{better} delivers more than {worse}, as a mean over the three ranges.",
            f"{format_percentages(rates[better])}, against {format_percentages(rates[worse])}",
            rates[better].mean() > rates[worse].mean(),
            SOURCE,
        )
    from_scratch, others = rates["trace-trained"], rates.loc[200, ["fine-tuned", "base", "utility"]]
    report.verdict(
        "The model trained on the trace alone delivers less at 200 m than the others, and less than it does at 100 m.",
        f"{format_percentages(from_scratch)}; the others deliver at least {others.min():.0%} at 200 m",
        from_scratch[200] < min(from_scratch[100], others.min()),
        SOURCE,
    )
    report.heading("Against range")
    figure = plots.plot_curves(runs, ["delivery_rate", "delay", "forwards"], log=["forwards"])
    report.figure("fig7", figure, f"{window.name}, {len(window.trace.node_ids)} nodes. Means and 95% intervals.")
    add_comparison(report, runs, [("fine-tuned", name) for name in policies if name != "fine-tuned"])
