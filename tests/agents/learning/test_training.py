import dataclasses
import json
import shutil
import signal
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest

from mobinet_agents import make_policy
from mobinet_agents.learning import rounds
from mobinet_agents.learning.checkpoint import Checkpoint
from mobinet_agents.networks.model import load_model
from mobinet_env import load_trace, make_scenario, simulate
from mobinet_env.traces import save_trace, trace_from_positions
from mobinet_experiments.curricula import load_finetuning_recipe, load_recipe
from support.networks import draw_positions

RELEASE_0_2 = Path(__file__).parents[2] / "compatibility" / "release_0_2"
SHORT_TRAINING = {"steps": 300, "round_steps": 100, "epochs": 1, "packet_rate": 0.05, "reservoir": 150}
SHORT_OPTIONS = " ".join(f"--set {key}={value}" for key, value in SHORT_TRAINING.items())


def read_metrics(directory):
    lines = Path(directory, "metrics.jsonl").read_text().splitlines()
    return [json.loads(line) | {"cpu_seconds": 0} for line in lines]


@pytest.fixture(scope="module")
def uninterrupted(tmp_path_factory):
    directory = tmp_path_factory.mktemp("whole")
    rounds.train(load_recipe("fast", SHORT_TRAINING), directory)
    return directory


@pytest.mark.parametrize("last_round", [1, 3, 8])
def test_resumed_training_equals_uninterrupted(uninterrupted, tmp_path, monkeypatch, last_round):
    def interrupt(row, _):
        if row["round"] == last_round:
            raise KeyboardInterrupt

    monkeypatch.setattr(rounds, "CHECKPOINT_SECONDS", -1)
    with pytest.raises(KeyboardInterrupt):
        rounds.train(load_recipe("fast", SHORT_TRAINING), tmp_path, on_round=interrupt)
    completed = []
    model = rounds.train(
        load_recipe("fast", SHORT_TRAINING), tmp_path, on_round=lambda row, _: completed.append(row["round"])
    )
    assert completed == list(range(last_round + 1, 10))
    assert (model.digest, read_metrics(tmp_path)) == (load_model(uninterrupted).digest, read_metrics(uninterrupted))


def test_killed_training_resumes_from_command_line(uninterrupted, mobinet):
    script = f"""
import os, pathlib
from mobinet_agents.learning.rounds import train
from mobinet_experiments.curricula import load_recipe
kill = lambda row, _: row["round"] == 5 and os.kill(os.getpid(), 9)
train(load_recipe("fast", {SHORT_TRAINING}), pathlib.Path("m"), on_round=kill)
"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == -signal.SIGKILL
    assert len(read_metrics("m")) == 5
    assert mobinet(f"train --out m {SHORT_OPTIONS}")[0] == 0
    assert (load_model("m").digest, read_metrics("m")) == (
        load_model(uninterrupted).digest,
        read_metrics(uninterrupted),
    )


def test_directory_with_other_training_or_files_is_unchanged(uninterrupted, mobinet):
    before = load_model(uninterrupted).digest
    for change, word in (("--seed 1", "seed"), ("--set gamma=0.9", "gamma"), ("--set range_m=60", "stages")):
        status, _, (error,) = mobinet(f"train --out {uninterrupted} {SHORT_OPTIONS} {change}")
        assert status == 2 and f"other {word}" in error
    Path("notes.txt").write_text("mine")
    assert mobinet(f"train --out . {SHORT_OPTIONS}")[0] == 2
    assert (load_model(uninterrupted).digest, [path.name for path in Path().iterdir()]) == (before, ["notes.txt"])


def test_buffer_grows_by_one_reservoir_per_scenario_only_with_replay(uninterrupted, tmp_path):
    rounds.train(load_recipe("fast", SHORT_TRAINING | {"replay": False}), tmp_path)
    assert [row["stored"] for row in read_metrics(uninterrupted)[2::3]] == [150, 300, 450]
    assert [row["stored"] for row in read_metrics(tmp_path)[2::3]] == [150, 150, 150]


def test_short_training_halves_direct_delay(tmp_path):
    recipe = load_recipe("fast", {"steps": 3000, "round_steps": 300, "packet_rate": 0.03, "most_samples": 2000})
    rounds.train(dataclasses.replace(recipe, stages=recipe.stages[:1]), tmp_path)
    scenario = make_scenario("rpgm-1", nodes=25, steps=4000)
    learned, direct = (
        simulate(scenario, make_policy(spec)).metrics() for spec in (f"drl-cl,model={tmp_path}", "direct")
    )
    assert learned["delay_all"] < direct["delay_all"] / 2


def test_finetuning_on_trace_changes_weights_slightly(mobinet):
    save_trace(trace_from_positions(draw_positions(0, 12, 150, 200).transpose(0, 2, 1)), Path("town.mntrace"))
    assert mobinet("finetune --trace town.mntrace --range 40 --set packet_rate=0.2 --out m")[0] == 0
    base, tuned = load_model("drl-cl"), load_model("m")
    (scenario,) = tuned.provenance["recipe"]["stages"][0]
    assert (len(read_metrics("m")), scenario["range_m"], scenario["ttl"], scenario["buffer"]) == (3, 40, 300, 200)
    assert 0 < np.abs(tuned.layers[0][0] - base.layers[0][0]).max() < 0.05
    assert "--trace town.mntrace --model drl-cl --range 40 --set packet_rate=0.2" in tuned.provenance["command"]


def test_finetuning_converts_reward_scale():
    base = make_policy("drl-cl")
    scale, row = base.loaded.provenance["recipe"]["reward_scale"], np.full((1, 63), 0.3)
    learner = load_finetuning_recipe("drl-cl", "rwp-slow", {"reward_scale": 2 * scale}).create_learner(0)
    assert learner.policy.scorer(row) == pytest.approx(2 * base.scorer(row))


def test_concurrent_training_waits_for_lock(uninterrupted, tmp_path):
    recipe, completed = load_recipe("fast", SHORT_TRAINING), []
    second = threading.Thread(target=lambda: rounds.train(recipe, tmp_path, on_round=lambda *_: completed.append(1)))
    rounds.train(recipe, tmp_path, on_round=lambda row, _: row["round"] == 1 and second.start())
    second.join()
    assert (completed, read_metrics(tmp_path), load_model(tmp_path).digest) == (
        [],
        read_metrics(uninterrupted),
        load_model(uninterrupted).digest,
    )


@pytest.mark.parametrize(
    ("stage", "message"),
    [
        ('{ trace = "contacts.mntrace" }', "needs positions"),
        ('{ base = "rwp-slow", messages = "messages.csv" }', "nobody"),
    ],
)
def test_invalid_later_stage_is_refused_before_any_output(mobinet, stage, message):
    shutil.copy(RELEASE_0_2 / "contacts.mntrace", ".")
    Path("messages.csv").write_text("time,source,destination\n1,0,nobody\n")
    Path("curriculum.toml").write_text(f'steps = 100\nstages = ["rpgm-1", {stage}]\n')
    status, _, (error,) = mobinet("train --recipe curriculum.toml --out m")
    assert status == 2 and message in error
    assert not Path("m").exists()


def test_directory_is_usable_after_failed_first_round(mobinet, uninterrupted):
    status, _, (error,) = mobinet("train --out m --set steps=300 --set packet_rate=0.05 --set learning_rate=1e30")
    assert status == 2 and "diverged" in error
    assert mobinet(f"train --out m {SHORT_OPTIONS}")[0] == 0
    assert load_model("m").digest == load_model(uninterrupted).digest


def test_checkpoint_without_rounds_does_not_fix_settings(tmp_path, uninterrupted):
    checkpoint = Checkpoint.read(RELEASE_0_2 / "delay-checkpoint.safetensors")
    dataclasses.replace(checkpoint, metrics=[]).write(tmp_path / "checkpoint.safetensors")
    assert rounds.train(load_recipe("fast", SHORT_TRAINING), tmp_path).digest == load_model(uninterrupted).digest


@pytest.mark.parametrize(("output", "status"), [("logits", 2), ("scores", 2), ("q-values", 0)])
def test_finetune_accepts_only_q_values(mobinet, output, status):
    model = dataclasses.replace(load_model(RELEASE_0_2 / "q.safetensors"), provenance={"output": output})
    model.save(Path("imported.safetensors"))
    actual_status, _, errors = mobinet("finetune rwp-slow --steps 50 --model imported.safetensors --out m")
    assert (actual_status, f"outputs {output}" in "".join(errors)) == (status, status == 2)


def test_finetune_prints_trace_notes(mobinet):
    rows = [f"{time},{node},{time + 20 * node},0" for time in range(60) for node in range(3)]
    Path("trace.csv").write_text("\n".join(["time,node,x,y", *rows, rows[-1]]))
    (note,) = load_trace("trace.csv").notes
    status, _, (error,) = mobinet("finetune --trace trace.csv --out m")
    assert status == 0 and note in error
