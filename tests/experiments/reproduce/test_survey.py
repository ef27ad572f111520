"""The survey's experiments: their networks, how a claim is tested, and a quick run of them all."""

import pandas as pd
import pytest
from scipy.sparse import coo_array
from scipy.sparse.csgraph import shortest_path

from mobinet_agents import make_policy
from mobinet_env import Simulation
from mobinet_experiments.report import Report
from mobinet_experiments.reproduce.study import Study, run_reproduction
from mobinet_experiments.reproduce.survey import networks
from mobinet_experiments.reproduce.survey.experiment import Experiment
from mobinet_experiments.runs import Runner


def test_distance_vectors_find_shortest_grid_paths():
    simulation = Simulation(networks.make_irregular_grid(1, steps=500), make_policy("distance-vector"))
    packets, links = simulation.run().packets, simulation.step.links
    hops = shortest_path(coo_array(([1] * len(links), links.T)).toarray())
    assert (len(links), hops.max()) == (2 * 50, 11)  # From corner 0 to corner 5: 3 up, 5 across, 3 down.
    assert (packets["forwards"] == hops[packets["source"], packets["destination"]]).all()


def test_battery_run_ends_at_first_death():
    simulation = Simulation(networks.make_battery_powered(0, steps=100), make_policy("energy-mc"))
    metrics = networks.measure_until_first_death(simulation)
    assert metrics["dead_nodes"] >= 1
    assert metrics["network_lifetime"] == pytest.approx(simulation.world.time, abs=1)


@pytest.mark.parametrize(("gains", "holds"), [([1, 1.1, 0.9], True), ([3, -1, 1], False), ([-1, -1.1, -0.9], False)])
def test_claim_holds_only_if_interval_excludes_zero(tmp_path, gains, holds):
    values = {"policy": [*"aaabbb"], "seed": [0, 1, 2] * 2, "x": [*gains, 0, 0, 0]}
    experiment = Experiment(Study(Runner(tmp_path), Report("")))
    experiment.add_comparison("", pd.DataFrame({"scenario": "one", **values}), "a", "b", {"x": 1})
    assert experiment.report.verdicts[0].holds == holds


def test_quick_run(tmp_path):
    report, page = run_reproduction("survey", Runner(tmp_path, workers=1), quick=True)
    assert len(report.verdicts) == 13
    assert pd.read_csv(page.with_name("density.csv"))["delivery_rate"].between(0, 1).all()
