"""Each protocol, on the kind of network that it was designed for, against the baseline that it should outperform."""

import pandas as pd

from mobinet_experiments.report import plots
from mobinet_experiments.report.statistics import compute_means, pivot_by_policy, reduction
from mobinet_experiments.reproduce.survey import networks
from mobinet_experiments.reproduce.survey.experiment import Experiment

LOADS = (0.5, 1, 1.5, 2, 2.25, 2.5, 2.75, 3)
SUSTAINED_DELAY = 25  # s; five times that of an empty grid.
DEFAULT_METRICS = ("delivery_rate", "delay", "transmissions", "control_bytes_per_second")
DISTANCE_VECTOR = "distance-vector"


def run_grid_loads(experiment: Experiment, loads: tuple[float, ...], policies: tuple[str, ...]) -> pd.DataFrame:
    """Run `policies` on the irregular grid at each of `loads` (packets per second), and return a row per run."""
    steps = experiment.study.size(networks.GRID_STEPS, 200)
    return pd.concat(
        experiment.run_policies("grid", [networks.make_irregular_grid(load, steps)], policies, load=load)
        for load in loads
    )


def compare_under_load(experiment: Experiment) -> None:
    report, runs = (
        experiment.report,
        run_grid_loads(experiment, experiment.study.size(LOADS, LOADS[::3]), (DISTANCE_VECTOR, "q-routing")),
    )
    report.heading("Load on the irregular grid")
    caption = "Packets of the second half of the run, against the packets a second that the network is offered."
    figure = plots.plot_curves(runs, ["late_delay", "late_delivery"], "load", ["late_delay"])
    for axes, label in zip(figure.axes, ("delay (s)", "delivery rate"), strict=True):
        axes.set(xlabel="load (packets a second)", ylabel=label, xticks=(0.5, 1, 1.5, 2, 2.5, 3))
    report.figure("grid", figure, caption)
    experiment.add_table("grid", runs, ["late_delay", "late_delivery", "delay", "delivery_rate"], caption, ["load"])
    delay_reduction, half_width = reduction(runs[runs["load"] == LOADS[0]], "q-routing", DISTANCE_VECTOR, "late_delay")
    report.verdict(
        "At low load, once it has learned, Q-routing's delay matches that of shortest paths. Held within 10%.",
        f"{-delay_reduction:+.1%} ± {half_width:.1%} at {LOADS[0]} packets a second",
        abs(delay_reduction) + half_width <= 0.1,
    )
    table = compute_means(runs, ["load", "policy"], ["late_delay"]).eval("upper_bound = late_delay + late_delay_ci95")
    is_sustained = (pivot_by_policy(table, "upper_bound", ["load"]) <= SUSTAINED_DELAY) & (
        pivot_by_policy(runs, "late_delivery", ["load"]) >= 0.99
    )
    max_load = is_sustained.cummin().mul(is_sustained.index, axis=0).max()
    report.verdict(
        f"Q-routing sustains a higher load: 99% delivered, with the interval of the delay under {SUSTAINED_DELAY} s.",
        f"{max_load['q-routing']:g} packets a second, against {max_load[DISTANCE_VECTOR]:g}",
        max_load["q-routing"] > max_load[DISTANCE_VECTOR],
    )


def compare_under_mobility(experiment: Experiment) -> None:
    infrequent_specs = [f"{name},period={period}" for period in (5, 15) for name in ("lq-routing", DISTANCE_VECTOR)]
    policies = (
        "oracle",
        "q-routing",
        "q-routing,leave_rule=true",
        "mq-routing",
        "on-demand",
        "lq-routing",
        DISTANCE_VECTOR,
        *infrequent_specs,
    )
    runs = experiment.run_policies(
        "moving", [networks.make_mobile(speed, experiment.steps) for speed in (2, 10)], policies
    )
    experiment.report.heading("Movement")
    experiment.add_table("moving", runs, DEFAULT_METRICS, f"A packet is lost when it is {networks.DEADLINE} s old.")
    higher_delivery = {"delivery_rate": 1}
    experiment.add_comparison(
        "Under movement, mq-routing delivers more than q-routing.", runs, "mq-routing", "q-routing", higher_delivery
    )
    claim = "lq-routing loses fewer packets than distance-vector routing"
    experiment.add_comparison(f"{claim}, both tuned.", runs, "lq-routing", DISTANCE_VECTOR, higher_delivery)
    experiment.add_comparison(
        f"{claim}, both advertising every 5 s.", runs, infrequent_specs[0], infrequent_specs[1], higher_delivery
    )


def compare_on_lossy_links(experiment: Experiment) -> None:
    policies = (DISTANCE_VECTOR, "on-demand", "sample", "snl-q")
    experiment.report.heading("Lossy links")
    for task, keep_failed, rule in (("lossy", False, "drops"), ("lossy-kept", True, "keeps")):
        scenarios = [networks.make_lossy(speed, experiment.steps, keep_failed) for speed in (0, 2)]
        runs = experiment.run_policies(task, scenarios, policies)
        caption = f"Nine in ten transmissions over the full range are lost. After 3 retries the sender {rule} a packet."
        experiment.add_table(task, runs, DEFAULT_METRICS, caption)
        for other in policies[:2]:
            claim = f"When a sender {rule} a failed packet, sample delivers more than fewest-hop routing ({other})."
            experiment.add_comparison(claim, runs, "sample", other, {"delivery_rate": 1})


def compare_under_misbehaviour(experiment: Experiment) -> None:
    learning_policies = ("reputation-mc", "selfish-gradient")
    runs = experiment.run_policies(
        "hostile",
        [networks.make_misbehaving(kind, experiment.steps) for kind in ("malicious", "selfish")],
        (DISTANCE_VECTOR, *learning_policies),
    )
    experiment.report.heading("Bad nodes")
    experiment.add_table("hostile", runs, [*DEFAULT_METRICS, "bad_relay_share"], "A fifth of the nodes are bad.")
    for policy in learning_policies:
        claim = f"{policy} moves traffic off bad nodes, and delivers more than unaware routing."
        experiment.add_comparison(claim, runs, policy, DISTANCE_VECTOR, {"bad_relay_share": -1, "delivery_rate": 1})


def compare_on_batteries(experiment: Experiment) -> None:
    rules = [f"energy-mc,rule={rule}" for rule in ("min-energy", "max-min", "min-cost")]
    scenarios = [networks.make_battery_powered(speed, experiment.steps) for speed in (0, 2)]
    runs = experiment.run_policies("batteries", scenarios, ("energy-mc", *rules), networks.measure_until_first_death)
    experiment.report.heading("Batteries")
    metrics = ["network_lifetime", "energy_per_delivery", "delivery_rate", "dead_nodes"]
    experiment.add_table("batteries", runs, metrics, "Each run is measured up to its first death.")
    experiment.add_comparison(
        "energy-mc outlives minimum-energy routing.", runs, "energy-mc", rules[0], {"network_lifetime": 1}
    )
    experiment.add_comparison(
        "energy-mc spends less than max-min routing.", runs, "energy-mc", rules[1], {"energy_per_delivery": -1}
    )


SECTIONS = (
    compare_under_load,
    compare_under_mobility,
    compare_on_lossy_links,
    compare_under_misbehaviour,
    compare_on_batteries,
)
