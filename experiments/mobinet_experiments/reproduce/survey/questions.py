"""The survey's closing questions, and its protocols beside the learned forwarding policies."""

import pandas as pd

from mobinet_experiments.report import plots
from mobinet_experiments.report.statistics import paired
from mobinet_experiments.reproduce.survey import networks
from mobinet_experiments.reproduce.survey.claims import DISTANCE_VECTOR, LOADS, run_grid_loads
from mobinet_experiments.reproduce.survey.experiment import CELL_COLUMNS, Experiment

SURVEY_PROTOCOLS = ("mq-routing", "lq-routing", "sample", "snl-q", "reputation-mc", "selfish-gradient", "energy-mc")
PHASE_METRICS = ("early_delivery", "late_delivery", "control_bytes_per_second")
DIFFERENCE_CAPTION = "One policy minus another on the same movement and packets."


def compare_by_density(experiment: Experiment) -> None:
    learned = ("drl-cl", "drl-motion")
    scenarios = [
        networks.make_sparse(range_m, experiment.steps)
        for range_m in experiment.study.size((200, 120, 80, 40), (200, 40))
    ]
    runs = experiment.run_policies(
        "density", scenarios, (*SURVEY_PROTOCOLS, *learned, DISTANCE_VECTOR, "direct", "oracle")
    )
    experiment.report.heading("From connected to sparse networks")
    metrics, caption = ["delivery_rate", "delay_all", "transmissions"], "rwp-mix2 with 50 nodes, and ideal radios."
    plotted_runs = runs[runs["policy"].isin([*SURVEY_PROTOCOLS, *learned])]
    experiment.report.figure("density", plots.plot_curves(plotted_runs, metrics, log=metrics[1:]), caption)
    experiment.add_table("density", runs, [*metrics, "control_bytes_per_second"], caption, ["range_m"])


def compare_td_with_monte_carlo(experiment: Experiment) -> None:
    experiment.report.heading("Temporal difference against Monte Carlo")
    experiment.report.text(
        "The same states, actions and rewards, learned in the two ways. Early is the first tenth of a run."
    )
    runs = run_grid_loads(experiment, (LOADS[0], LOADS[3], LOADS[5]), ("q-routing", "mc-routing"))
    experiment.add_table(
        "td-mc-grid", runs, ["early_delay", "late_delay", *PHASE_METRICS], "On the irregular grid.", ["load"]
    )
    scenarios = [networks.make_mobile(speed, experiment.steps) for speed in (2, 10)]
    runs = experiment.run_policies("moving", scenarios, ("mq-routing", "mc-routing"))
    experiment.add_table("td-mc-moving", runs, PHASE_METRICS, "Under movement.")
    experiment.report.table("td-mc-paired", paired(runs, None, CELL_COLUMNS, PHASE_METRICS[:2]), DIFFERENCE_CAPTION)


def compare_model_based_with_model_free(experiment: Experiment) -> None:
    experiment.report.heading("Model-based against model-free")
    scenarios = [networks.make_lossy(speed, experiment.steps) for speed in (0, 2)]
    runs = experiment.run_policies("lossy", scenarios, ("sample", "sample,link_model=false", "mq-routing"))
    caption = "On lossy links: sample, sample without its model of the links, and model-free Q-learning."
    experiment.add_table("models", runs, [*PHASE_METRICS, "cpu_seconds"], caption)


def compare_observability(experiment: Experiment) -> None:
    experiment.report.heading("Full against partial observation")
    tables = []
    for watch_error in (0, 0.1, 0.3, 0.5):
        scenarios = [networks.make_misbehaving("selfish", experiment.steps, watch_error)]
        policies = (DISTANCE_VECTOR, "reputation-mc", "selfish-gradient", "selfish-informed")
        tables.append(experiment.run_policies("hostile", scenarios, policies, watch_error=watch_error))
    runs, metrics = pd.concat(tables), ["delivery_rate", "bad_relay_share"]
    caption = "Among selfish nodes, by the observers' error rate. selfish-informed reads the true drop rates."
    experiment.report.figure("observation", plots.plot_curves(runs, metrics, "watch_error"), caption)
    experiment.add_table("observation", runs, metrics, caption, ["watch_error"])


def compare_exploration(experiment: Experiment) -> None:
    experiment.report.heading("Exploration against mobility")
    policies = [f"mq-routing,epsilon={epsilon}" for epsilon in (0, 0.05, 0.2)] + ["mq-routing,arrive_rule=false"]
    runs = experiment.run_policies(
        "moving", [networks.make_mobile(speed, experiment.steps) for speed in (0, 0.2, 2, 10)], policies
    )
    caption = "Random choices, and the optimism about new neighbours by which movement itself explores."
    experiment.add_table("exploration", runs, ["delivery_rate", "delay"], caption)
    pairs = [(policy, policies[0]) for policy in policies[1:]]
    experiment.report.table(
        "exploration-paired", paired(runs, pairs, CELL_COLUMNS, ["delivery_rate", "delay"]), DIFFERENCE_CAPTION
    )


SECTIONS = (
    compare_by_density,
    compare_td_with_monte_carlo,
    compare_model_based_with_model_free,
    compare_observability,
    compare_exploration,
)
