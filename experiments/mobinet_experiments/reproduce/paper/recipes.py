"""What the fast recipe saves, and what it costs."""

from mobinet_agents.networks.model import load_model
from mobinet_experiments.report import plots
from mobinet_experiments.report.statistics import compute_geometric_mean, compute_means, pivot_by_policy
from mobinet_experiments.reproduce.paper import table3
from mobinet_experiments.reproduce.study import Study
from mobinet_experiments.runs import grid

MODELS = {"paper": "drl-cl", "fast": "drl-cl-fast"}


def reproduce(study: Study) -> None:
    report, policies = study.report, {name: f"drl-cl,model={model}" for name, model in MODELS.items()}
    runs = study.run(grid(table3.make_scenarios(study), policies, range(1)))
    seconds = {name: load_model(model).provenance["cpu_seconds"] for name, model in MODELS.items()}
    delay, forwards = (
        compute_geometric_mean(pivot_by_policy(runs, name).eval("fast / paper")) for name in ("delay", "forwards")
    )
    report.verdict(
        "The fast recipe takes at most a fifth of the paper's time, for a delay at most 10% higher over the 36 cells.",
        f"{seconds['fast']} against {seconds['paper']} CPU s; {delay:.2f} times the delay, {forwards:.2f} the forwards",
        5 * seconds["fast"] <= seconds["paper"] and delay <= 1.1,
    )
    report.heading("Both beside the published DRL-CL")
    report.text("The shipped models of both recipes, with the training times that they recorded. One run a cell.")
    tables = {
        metric: runs.groupby("policy", sort=False)
        .apply(lambda group, metric=metric: table3.join_published(group.assign(policy="drl-cl"), metric, ["drl-cl"]))
        .drop(columns="policy")
        .reset_index("policy")
        for metric in ("delay", "forwards")
    }
    report.figure("recipes", plots.plot_agreement(tables), "Each point is a cell of Table III.")
    report.table("means", compute_means(runs), "Each cell.")
