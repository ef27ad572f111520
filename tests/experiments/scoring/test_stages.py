import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from mobinet_agents import make_policy
from mobinet_env import InputError, make_scenario, simulate
from mobinet_experiments.recipes.continual import SEQUENCES
from mobinet_experiments.report import Report
from mobinet_experiments.reproduce import continual
from mobinet_experiments.scoring import ContinualScore, score_stages, stages

TASKS = [
    make_scenario(name, nodes=20, steps=500, flow_duration=20, packet_rate=0.05)
    for name in ("rwp-mix3", "rpgm-2", "rwp-fast")
]


@pytest.fixture
def short_tasks(monkeypatch):
    for module in (stages, continual):
        monkeypatch.setattr(module, "make_evaluation_tasks", lambda sequence: TASKS)


def test_summary_metrics_of_known_matrix():
    matrix = pd.DataFrame([[0.6, 0.9, 0.0], [0.8, 0.7, 0.3], [0.2, 0.6, 1.0]])
    score = ContinualScore(matrix, matrix)
    assert score.average_performance == pytest.approx(0.6)
    assert score.forgetting == pytest.approx(((0.8 - 0.2) + (0.7 - 0.6)) / 2)
    assert score.forward_transfer == pytest.approx((0.9 + 0.3) / 2)
    joint = ContinualScore(matrix[2:], matrix[2:])
    assert (joint.average_performance, joint.forgetting, joint.forward_transfer) == (pytest.approx(0.6), None, None)


def test_matrix_of_any_policies_lies_on_scale_from_direct_to_oracle(tmp_path):
    score = score_stages(["oracle", "utility", "direct"], TASKS, runs=1, out=tmp_path, workers=1)
    direct, utility, oracle = (
        np.log([simulate(task, make_policy(spec)).metrics()["delay_all"] for task in TASKS])
        for spec in ("direct", "utility", "oracle")
    )
    np.testing.assert_allclose(score.matrix, [[1] * 3, (direct - utility) / (direct - oracle), [0] * 3])
    assert list(score.matrix) == ["1: rwp-mix3", "2: rpgm-2", "3: rwp-fast"]
    assert score.forgetting == pytest.approx((1 + score.matrix.iloc[1, 1]) / 2)


@pytest.mark.parametrize("settings", [{"range_m": 1000}, {"flows_per_node": 0}])
def test_task_without_gap_between_bounds_is_refused(tmp_path, settings):
    with pytest.raises(InputError, match="1: rwp-mix3 cannot be scored"):
        score_stages("utility", [make_scenario(TASKS[0], **settings)], runs=1, out=tmp_path, workers=1)


def test_command_scores_training_directory(mobinet, short_tasks):
    assert mobinet("train --recipe continual-density --set rounds=1 --set evaluations=2000 --out model")[0] == 0
    options = "--sequence density --quick --workers 1"
    (by_directory,) = json.loads(mobinet(f"score model {options} --json")[1])
    files = " ".join(f"model/stage-{stage}.safetensors" for stage in (1, 2, 3))
    (by_files,) = json.loads(mobinet(f"score {files} {options} --json")[1])
    assert np.shape(by_directory["matrix"]) == (3, 3) and by_directory | {"policy": files} == by_files
    assert f"forgetting {by_directory['forgetting']:.2f}" in mobinet(f"score model {options}")[1]


def test_quick_reproduction_compares_five_methods(mobinet, monkeypatch, short_tasks):
    monkeypatch.setattr(Report, "figure", lambda *arguments: None)
    assert mobinet("reproduce continual --quick --workers 1 --out out")[0] == 0
    for sequence in SEQUENCES:
        table = pd.read_csv(Path("out/continual-quick", f"{sequence}.csv"), index_col="method")
        assert list(table.index) == ["sequential", "balanced replay", "reservoir", "EWC", "joint"]
        assert table["forgetting"].isna().tolist() == [False] * 4 + [True]
        assert np.isfinite(table["average_performance"]).all()
