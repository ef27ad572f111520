"""Fig. 5: the models at the end of the first, second and third scenario of training."""

from mobinet_experiments.report import plots
from mobinet_experiments.report.comparison import add_comparison
from mobinet_experiments.report.statistics import reduction
from mobinet_experiments.reproduce.claims import format_reduction, select_cell
from mobinet_experiments.reproduce.study import RANGES, Study
from mobinet_experiments.runs import grid

STAGE_MODELS = {f"model-{stage}": f"drl-cl,model=drl-cl-stage-{stage}" for stage in (1, 2)}


def reproduce(study: Study) -> None:
    report, scenarios = study.report, [study.large("rwp-mix3", range_m) for range_m in RANGES]
    runs = study.run(grid(scenarios, {"drl-cl": "drl-cl"} | STAGE_MODELS, study.seeds))
    for name in STAGE_MODELS:
        reductions = {
            range_m: reduction(select_cell(runs, "rwp-mix3", range_m), "drl-cl", name, "delay_all")
            for range_m in (20, 50)
        }
        report.verdict(
            f"DRL-CL significantly beats {name} at 20 m and 50 m. Held beyond the 95% interval of delay_all.",
            ", ".join(
                f"{format_reduction(relative_reduction)} at {range_m} m"
                for range_m, relative_reduction in reductions.items()
            ),
            all(share > half_width for share, half_width in reductions.values()),
            "Paper, VI-B",
        )
    report.heading("Against range")
    figure = plots.plot_curves(runs, ["delay", "forwards", "delivery_rate"], log=["delay", "forwards"])
    report.figure("fig5", figure, "rwp-mix3 with 100 nodes. Means and 95% intervals.")
    add_comparison(report, runs, [("drl-cl", name) for name in STAGE_MODELS])
