import numpy as np
import pandas as pd
import pytest

from mobinet_agents import make_policy
from mobinet_experiments.report import Report
from mobinet_experiments.reproduce.leaderboard import ablations, curves, overview
from mobinet_experiments.reproduce.leaderboard.standings import ALL_POLICIES, HEURISTICS, compute_standings
from mobinet_experiments.reproduce.leaderboard.summary import plot_leaderboard, read_recorded_ratios
from mobinet_experiments.reproduce.study import read_published_table


def make_runs(policy, delay=1.0, transmissions=1.0, rate=1.0):
    """Return three runs per cell, with the published DRL-CL's figures times these factors."""
    paper = read_published_table("table3")
    cells = paper[["scenario", "range_m"]].astype({"range_m": float}).assign(policy=policy, delivery_rate=rate)
    cells = cells.assign(
        forwards=transmissions * paper["drl_cl_forwards"], transmissions=transmissions * paper["drl_cl_forwards"]
    )
    cells = cells.assign(peak_buffer=1, control_bytes_per_contact=1)
    return pd.concat(cells.assign(seed=k, delay=delay * paper["drl_cl_delay"] * (0.99 + k / 100)) for k in range(3))


def test_standings_are_ratios_to_published_figures():
    table = compute_standings(pd.concat([make_runs("slow", 2, 0.5), make_runs("quick", 0.25, 3)])).set_index("policy")
    assert list(table.index) == ["quick", "slow"]
    np.testing.assert_allclose(table[["delay", "transmissions"]], [[0.25, 3], [2, 0.5]])
    assert table["cells over the paper's forwards"].tolist() == [36, 0]


@pytest.mark.parametrize(
    ("factors", "expected_failures"),
    [
        ({"delay": 0.41}, []),
        ({"delay": 0.41, "transmissions": 1.1}, ["at most 0.42"]),
        ({"delay": 0.43}, ["at most 0.42", "5% slower"]),
        ({"delay": 0.41, "rate": 0.994}, ["half a point"]),
    ],
)
def test_missed_target_fails_only_its_verdict(factors, expected_failures):
    others = [make_runs(name, 0.4) for name in HEURISTICS]
    report, runs = Report("test"), pd.concat([make_runs("drl-motion", **factors), make_runs("drl-cl"), *others])
    overview._judge_motion(report, runs)
    failed = [verdict.claim for verdict in report.verdicts if not verdict.holds]
    assert len(failed) == len(expected_failures)
    assert all(fragment in claim for fragment, claim in zip(expected_failures, failed, strict=True))


@pytest.mark.parametrize("transmissions", [3, 40])
def test_baselines_are_compared_at_equal_transmissions(transmissions):
    """Spray-and-wait's delay is 1 / copies and spray-and-focus's twice that; ours is half of spray-and-wait's."""
    runs = [
        make_runs("drl-spray", 0.5 / transmissions, transmissions),
        make_runs("direct"),
        make_runs("utility-tuned", 2),
    ]
    curve_runs = [
        make_runs(f"{name},copies={copies}", (1 + (name == "spray-focus")) / copies, copies)
        for name, (_, budgets) in curves.BASELINES.items()
        for copies in budgets
    ]
    ratios = curves.compare_at_equal_transmissions(pd.concat(runs), pd.concat(curve_runs))
    np.testing.assert_allclose(ratios[["spray-wait", "spray-focus", "the better"]], [[0.5, 0.25, 0.5]] * 36)


def test_ablation_models_are_shipped_and_distinct():
    specs = [f"drl-motion,model={model}" for model in (*ablations.MODELS.values(), "motion-paper")]
    assert len({make_policy(spec).identity()["model"] for spec in specs}) == len(specs)


def test_recorded_leaderboard_matches_shipped_models():
    digests = read_recorded_ratios()["model"].dropna()
    assert {"drl-motion", "drl-spray", "drl-cl"} <= set(digests.index)
    assert digests.to_dict() == {spec: make_policy(spec).identity()["model"] for spec in digests.index}


def test_figure_marks_each_default_at_its_transmissions_and_delay():
    points = pd.DataFrame(
        np.random.default_rng(0).uniform(0.1, 2, (len(ALL_POLICIES), 3)),
        ALL_POLICIES,
        ["forwards", "delay", "transmissions"],
    )
    figure = plot_leaderboard(points.assign(model="a digest"))
    markers = {line.get_label().strip(): line.get_xydata().tolist() for axes in figure.axes for line in axes.lines}
    for name in set(ALL_POLICIES) - {"oracle"}:
        assert markers[name] == [points.loc[name, ["transmissions", "delay"]].tolist()]
