"""Models stored by earlier releases open, give the same results, and can be trained further."""

import json
from pathlib import Path

import numpy as np
import pytest

from mobinet_agents import make_policy
from mobinet_agents.networks.model import list_shipped_models, load_model
from mobinet_agents.networks.scorer import create_scorer
from mobinet_env import make_scenario, simulate
from mobinet_env.features.paper import PAPER

RELEASE_0_1, RELEASE_0_2 = (Path(__file__).with_name(name) for name in ("release_0_1", "release_0_2"))
EXPECTED_METRICS = json.loads((RELEASE_0_2 / "model_metrics.json").read_text())
SHORT_TRAINING = {
    "q": "--set epochs=1",
    "delay": "--set rounds=1 --set rollouts=1 --set evaluations=2000 --set pairs=50",
    "spray": "--set rounds=1 --set runs=1 --set messages=10",
}


@pytest.mark.parametrize("name", EXPECTED_METRICS)
def test_model_v2_gives_recorded_metrics(name):
    scenario = make_scenario("rwp-mix3", nodes=20, steps=1000, flow_duration=50)
    metrics = simulate(scenario, make_policy(str(RELEASE_0_2 / f"{name}.safetensors")), seed=3).metrics()
    assert {key: metrics[key] for key in EXPECTED_METRICS[name]} == pytest.approx(EXPECTED_METRICS[name])


def test_q_model_v1_computes_known_function():
    model, row = load_model(RELEASE_0_1 / "start.safetensors", "q"), np.full((1, 63), 0.25, np.float32)
    row[0, PAPER.columns.index("ttl")] = 1
    assert create_scorer(model.get_full_width_layers())(row).tolist() == [2 * 0.75 - 3 * 0.75 - 1]


def test_spray_model_v1_gives_recorded_metrics():
    scenario = make_scenario("rwp-mix3", nodes=20, steps=3000, flow_duration=50)
    metrics = simulate(scenario, make_policy(str(RELEASE_0_1 / "spray.safetensors")), seed=3).metrics()
    assert (metrics["delay_all"], metrics["transmissions"]) == pytest.approx((46.94, 7.447), rel=0.01)


@pytest.mark.parametrize(
    "path",
    [
        *(RELEASE_0_1 / f"{name}.safetensors" for name in ("delay", "spray")),
        *(RELEASE_0_2 / f"{name}.safetensors" for name in ("q", "delay", "spray")),
    ],
    ids=lambda path: f"{path.parent.name}-{path.stem}",
)
def test_finetune_stored_model(mobinet, path):
    initial = load_model(path)
    initial.save(Path("initial.safetensors"))
    options = f"--nodes 20 --steps 300 --set packet_rate=0.05 {SHORT_TRAINING[initial.kind]}"
    assert mobinet(f"finetune rwp-mix3 --model initial.safetensors {options} --out out")[::2] == (0, [])
    tuned = load_model("out", initial.kind)
    assert tuned.provenance["recipe"]["start_from"] == initial.digest != tuned.digest


def test_ppo_logits_v2_are_refused_by_finetune_and_accepted_as_initial_weights(mobinet):
    Path("ppo.safetensors").write_bytes((RELEASE_0_2 / "ppo.safetensors").read_bytes())
    for option in ("--model ppo.safetensors", "--set start_from=ppo.safetensors"):
        status, _, (error,) = mobinet(f"finetune rwp-slow {option} --out out")
        assert status == 2 and "needs Q-values" in error and "logits" in error
    assert not Path("out").exists()
    status, _, (note,) = mobinet("train --set start_from=ppo.safetensors --set steps=100 --out out")
    assert status == 0 and "only initial weights" in note
    assert load_model("out").has_q_values


def test_shipped_model_names_v2_load():
    names = ["drl-cl", "drl-motion", "drl-spray"]
    names += [f"drl-cl-{suffix}" for suffix in ("fast", "finetuned", "old-features", "stage-1", "stage-2")]
    names += [f"motion-no-{suffix}" for suffix in ("history", "neighbours", "pairs", "velocity")]
    names += [f"motion-{suffix}" for suffix in ("paper", "seed-1", "seed-2", "short", "short-seed-1", "short-seed-2")]
    assert set(names) <= set(list_shipped_models())
    assert len({load_model(name).digest for name in names}) == 18
