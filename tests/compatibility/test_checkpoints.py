"""The command that started a training in an earlier release resumes it, with the values that it started with."""

import dataclasses
import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from mobinet_agents.learning import rounds
from mobinet_agents.learning.checkpoint import Checkpoint, restore_recipe
from mobinet_agents.motion.recipe import SprayRecipe
from mobinet_agents.networks.model import load_model
from mobinet_env import InputError, make_scenario
from mobinet_experiments.curricula import load_finetuning_recipe, load_recipe

RELEASE_0_1, RELEASE_0_2 = (Path(__file__).with_name(name) for name in ("release_0_1", "release_0_2"))
COMMANDS = json.loads((RELEASE_0_2 / "commands.json").read_text())
Q_CURRICULUM = """
start_from = "start.safetensors"
steps = 200
cooldown = 13
round_steps = 100
packet_rate = 0.05
link_loss = 0.5
"""


def copy_training(release, kind):
    """Copy a checkpoint to out/, and the models that it starts from to the working directory."""
    Path("out").mkdir()
    shutil.copy(release / f"{kind}-checkpoint.safetensors", "out/checkpoint.safetensors")
    for path in release.glob("*start.safetensors"):
        shutil.copy(path, path.name)


def get_parameters(model):
    arrays = [*(array for layer in model.layers for array in layer), *model.extras.values()]
    return np.concatenate([array.ravel() for array in arrays])


def assert_equals_uninterrupted(kind):
    expected = load_model(RELEASE_0_2 / f"{kind}.safetensors")
    np.testing.assert_allclose(get_parameters(load_model("out")), get_parameters(expected), atol=1e-4)


@pytest.mark.parametrize("kind", COMMANDS)
def test_same_command_resumes_checkpoint_v2(mobinet, kind):
    copy_training(RELEASE_0_2, kind)
    stored_metrics = Checkpoint.read(Path("out/checkpoint.safetensors")).metrics
    assert mobinet(f"{COMMANDS[kind]} --out out")[0] == 0
    assert json.loads(Path("out/metrics.jsonl").read_text().splitlines()[0]) == stored_metrics[0]
    assert load_model("out").provenance["recipe"]["stages"][0][0]["keep_failed"] is False
    assert_equals_uninterrupted(kind)


def test_curriculum_resumes_checkpoint_v2_twice(mobinet, monkeypatch):
    """The first resumption rewrites the checkpoint under a later version."""
    copy_training(RELEASE_0_2, "q")
    monkeypatch.setattr(rounds, "__version__", "99.0")
    Path("curriculum.toml").write_text(Q_CURRICULUM)
    for _ in range(2):
        assert mobinet("train --recipe curriculum.toml --out out")[0] == 0
        assert_equals_uninterrupted("q")


@pytest.mark.parametrize(
    ("old_text", "new_text", "setting"),
    [
        ("link_loss = 0.5", "link_loss = 0.5\nkeep_failed = true", "keep_failed (false, not true)"),
        ("link_loss = 0.5", "", "link_loss (0.5, not 0.0)"),
        ("link_loss = 0.5", "link_loss = 0.5\nmobility.side_m = 400.0", "side_m (null, not 400.0)"),
        ("round_steps = 100", "round_steps = 50", "round_steps (100, not 50)"),
        ('start_from = "start.safetensors"', "", "start_from"),
    ],
)
def test_changed_setting_is_refused(mobinet, old_text, new_text, setting):
    copy_training(RELEASE_0_2, "q")
    Path("curriculum.toml").write_text(Q_CURRICULUM.replace(old_text, new_text))
    status, _, (*_, error) = mobinet("train --recipe curriculum.toml --out out")
    assert status == 2 and f"other {setting}" in error
    assert Path("out/checkpoint.safetensors").read_bytes() == (RELEASE_0_2 / "q-checkpoint.safetensors").read_bytes()


@pytest.mark.parametrize("setting", ["keep_failed=true", "mobility.area_m=[300,200]", "retries=1"])
def test_added_option_is_refused(mobinet, setting):
    copy_training(RELEASE_0_2, "spray")
    status, _, (error,) = mobinet(f"{COMMANDS['spray']} --set {setting} --out out")
    assert status == 2 and f"other {setting.removeprefix('mobility.').partition('=')[0]}" in error


def make_checkpoint(recipe, version):
    provenance = {"command": "mobinet train", "seed": 0, "recipe": json.loads(json.dumps(recipe.settings()))}
    return Checkpoint({}, provenance, [], version)


def test_same_command_restores_any_changed_default_of_builtin_recipe():
    former = load_recipe("fast", {"epochs": 7, "retries": 1, "mobility.slow_speed": [2, 3]})
    checkpoint = make_checkpoint(former, "99.0")
    assert restore_recipe(checkpoint, load_recipe("fast"), 0, "mobinet train") == former
    with pytest.raises(InputError, match="other retries"):
        restore_recipe(checkpoint, load_recipe("fast"), 0, "mobinet train --recipe fast")


def test_finetuning_v2_resumes_with_limits_that_replaced_those_of_scenario_file(tmp_path):
    (path := tmp_path / "scenario.toml").write_text('base = "rwp-slow"\nttl = 3000\nbuffer = 2000\n')
    former, current = (
        load_finetuning_recipe("drl-cl", str(path), limits) for limits in ({"ttl": 300, "buffer": 200}, {})
    )
    assert restore_recipe(make_checkpoint(former, "0.2.0"), current, 0, "mobinet train") == former != current


@pytest.mark.parametrize(
    ("model_name", "recipe_name", "settings"),
    [
        ("drl-cl", "paper", {}),
        ("drl-cl-stage-1", "paper", {}),
        ("drl-cl-stage-2", "paper", {}),
        ("drl-cl-old-features", "paper", {"new_features": False}),
        ("drl-cl-fast", "fast", {}),
        ("motion-paper", "motion-paper", {}),
        ("motion-short", "motion-short", {}),
    ],
)
def test_recipe_equals_shipped_model_provenance_except_for_listed_defaults(model_name, recipe_name, settings):
    """This fails if a default changes and `FORMER_DEFAULTS` does not list it."""
    provenance = load_model(model_name).provenance
    assert f"--recipe {recipe_name} " in provenance["command"]
    checkpoint = Checkpoint({}, provenance, [], provenance["version"])
    restored = restore_recipe(checkpoint, load_recipe(recipe_name, settings), 0, None)
    assert not any(scenario.keep_failed for scenario in restored.scenarios)


def test_resume_q_checkpoint_v1(tmp_path):
    shutil.copy(RELEASE_0_1 / "q-checkpoint.safetensors", tmp_path / "checkpoint.safetensors")
    stored_count, rows = Checkpoint.read(tmp_path / "checkpoint.safetensors").metrics[-1]["stored"], []
    rounds.train(load_recipe(RELEASE_0_1 / "curriculum.toml"), tmp_path, on_round=lambda row, _: rows.append(row))
    assert [(row["round"], row["stage"]) for row in rows] == [(3, 2), (4, 2)]
    assert rows[0]["stored"] > stored_count > 0


def test_resume_spray_checkpoint_v1(tmp_path):
    shutil.copy(RELEASE_0_1 / "spray-checkpoint.safetensors", tmp_path / "checkpoint.safetensors")
    stored_head, rows = Checkpoint.read(tmp_path / "checkpoint.safetensors").arrays["0"], []
    scenario = make_scenario("rwp-mix3", nodes=20, steps=3000, flow_duration=50)
    recipe = SprayRecipe(((scenario,),), RELEASE_0_1 / "delay.safetensors", rounds=3, runs=1, messages=5)
    recipe = dataclasses.replace(recipe, learning_rate=0.03)
    model = rounds.train(recipe, tmp_path, on_round=lambda row, _: rows.append(row))
    assert [row["round"] for row in rows] == [3]
    assert [model.provenance["recipe"][key] for key in ("noise", "floor_share", "transmission_cost")] == [0.1, 0, 0.7]
    assert 0 < np.abs(model.extras["head"][:, :20] - stored_head).max() < 0.03
