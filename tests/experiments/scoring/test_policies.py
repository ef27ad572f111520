import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from mobinet_agents import make_policy
from mobinet_env import make_scenario, simulate
from mobinet_experiments.reproduce.study import read_published_table
from mobinet_experiments.scoring import policies, score_policies, suites


def make_runs(policy, delay_factors, transmissions=1.0, delivery_rate=1.0):
    """Return one run per cell and delay factor, with the published DRL-CL's figures times the factors."""
    paper = read_published_table("table3").astype({"range_m": float})
    cells = paper[["scenario", "range_m"]].assign(policy=policy, delivery_rate=delivery_rate)
    cells = cells.assign(forwards=paper["drl_cl_forwards"] / 2, transmissions=transmissions * paper["drl_cl_forwards"])
    runs = (cells.assign(seed=seed, delay=factor * paper["drl_cl_delay"]) for seed, factor in enumerate(delay_factors))
    return pd.concat(runs, ignore_index=True)


@pytest.fixture
def recorded_ratios(monkeypatch):
    """The k-th single-copy or multi-copy baseline has a delay ratio of k."""
    names = (policies.SINGLE_COPY, policies.MULTI_COPY)
    table = pd.DataFrame({"delay": {name: rank for group in names for rank, name in enumerate(group, 1)}})
    monkeypatch.setattr(policies, "read_recorded_ratios", lambda: table)


def test_score_has_ratios_to_published_figures_and_interval_over_seeds(recorded_ratios):
    score = policies.compute_score(make_runs("utility,speed=2", [2.4, 2.5, 2.6], 3), "utility,speed=2")
    assert [score[f"{name}_ratio"] for name in ("delay", "forwards", "transmissions")] == pytest.approx([2.5, 0.5, 3])
    assert score["delay_ratio_ci95"] == pytest.approx(stats.t.ppf(0.975, 2) * 0.1 / np.sqrt(3))
    assert (score["rank"], score["rank_count"]) == (3, len(policies.SINGLE_COPY) + 1)


def test_baseline_is_ranked_among_others_of_its_class(recorded_ratios):
    score = policies.compute_score(make_runs("epidemic", [1.5]), "epidemic")
    assert set(score["baselines"]) == set(policies.MULTI_COPY) - {"epidemic"}
    assert (score["rank"], score["rank_count"], score["delay_ratio_ci95"]) == (2, len(policies.MULTI_COPY), None)


def test_policy_that_loses_packets_is_not_ranked():
    runs = make_runs("direct", [0.01])
    runs.loc[0, "delivery_rate"] = 0.5
    assert policies.compute_score(runs, "direct")["rank"] is None
    runs.loc[0, ["delivery_rate", "delay", "forwards"]] = 0, np.nan, np.nan
    score = policies.compute_score(runs, "direct")
    assert (score["delay_ratio"], score["min_delivery_rate"]) == (None, 0)
    json.dumps(score, allow_nan=False)


def test_table3_suite_has_published_cells():
    cells = [(cell.name, cell.range_m) for cell in suites.make_table3_cells(quick=False)]
    assert cells == list(read_published_table("table3")[["scenario", "range_m"]].itertuples(index=False, name=None))
    quick_cells = suites.make_table3_cells(quick=True)
    assert len({cell.name for cell in quick_cells}) == 12
    assert sorted(cell.range_m for cell in quick_cells) == [20] * 4 + [50] * 4 + [80] * 4


@pytest.mark.parametrize("name", suites.SUITES)
def test_cells_of_suite_are_distinct(name):
    cells = suites.SUITES[name].make_cells(False)
    assert len({(cell.name, cell.range_m) for cell in cells}) == len(cells) > len(suites.SUITES[name].make_cells(True))


@pytest.fixture
def small_cell(monkeypatch):
    cell = make_scenario("rwp-mix3", nodes=20, steps=600, flow_duration=20, packet_rate=0.05)
    monkeypatch.setitem(suites.SUITES, "table3", suites.Suite(lambda quick: [cell]))
    monkeypatch.setitem(suites.SUITES, "load", suites.Suite(lambda quick: [cell], ("direct", "epidemic")))
    return cell


def compute_mean(cell, spec, metric):
    return np.mean([simulate(cell, make_policy(spec), seed).metrics()[metric] for seed in range(3)])


def test_command_and_function_equal_simulation_and_share_runs(mobinet, small_cell):
    status, output, _ = mobinet("score utility oracle --workers 1 --json")
    utility, oracle = scores = json.loads(output)
    assert (status, utility["policy"], oracle["knows_more"]) == (0, "utility", True)
    assert utility["delay_ratio"] == pytest.approx(compute_mean(small_cell, "utility", "delay") / 419)
    assert utility["forwards_ratio"] == pytest.approx(compute_mean(small_cell, "utility", "forwards") / 6)
    store = Path("out/score/runs.sqlite").read_bytes()
    assert score_policies(["utility", "oracle"], workers=1) == scores
    assert Path("out/score/runs.sqlite").read_bytes() == store
    assert f"{utility['delay_ratio']:.3f} ±" in mobinet("score utility oracle --workers 1")[1]


def test_suite_with_baselines_ranks_by_delivery_rate(tmp_path, small_cell):
    (score,) = score_policies("spray-wait,copies=2", "load", out=tmp_path, workers=1)
    delays = [compute_mean(small_cell, spec, "delay_all") for spec in ("spray-wait,copies=2", "direct")]
    assert (score["reference"], score["delay_ratio"]) == ("direct", pytest.approx(delays[0] / delays[1]))
    assert (score["rank"], score["rank_count"], list(score["baselines"])) == (2, 3, ["epidemic", "direct"])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("utilty", "did you mean 'utility'?"),
        ("direct --suite towns", "did you mean 'town'?"),
        ("direct --runs 0", "runs"),
        ("direct --suite load --sequence speed", "not both"),
        ("direct --sequence sped", "did you mean 'speed'?"),
        ("direct direct --sequence speed", "each of the 3 tasks"),
        (". --sequence speed", "not a finished training"),
    ],
)
def test_invalid_arguments_are_refused(mobinet, arguments, message):
    status, _, (error,) = mobinet(f"score {arguments}")
    assert status == 2 and message in error
    assert not Path("out").exists()
