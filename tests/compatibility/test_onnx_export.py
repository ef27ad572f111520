"""The ONNX file that release 0.2.0 exported agrees with today's export and with the simulator."""

import json
import shutil
from pathlib import Path

import numpy as np
import onnx
from onnx.reference import ReferenceEvaluator

from mobinet_agents import make_policy
from mobinet_agents.export import export_onnx
from mobinet_env import Simulation, make_scenario

RELEASE_0_2 = Path(__file__).with_name("release_0_2")


def test_export_v2_makes_same_choices_as_simulator():
    evaluator, actual, expected = ReferenceEvaluator(onnx.load(RELEASE_0_2 / "q.onnx")), [], []
    scenario = make_scenario("rwp-mix3", nodes=20, steps=300, packet_rate=0.05)
    for batch in Simulation(scenario, make_policy(str(RELEASE_0_2 / "q.safetensors"))).batches():
        for rows in np.split(batch.features, batch.start[1:-1]):
            actual.append(evaluator.run(["choice"], {"features": rows})[0])
        expected += batch.choices.tolist()
    assert actual == expected and len(expected) > 100


def test_export_replaces_export_v2_with_same_specification(tmp_path):
    path = shutil.copy(RELEASE_0_2 / "q.onnx", tmp_path)
    stored = json.loads(onnx.load(path).metadata_props[0].value)
    specification = json.loads(json.dumps(export_onnx(make_policy(str(RELEASE_0_2 / "q.safetensors")), path)))
    assert stored.items() <= specification.items()
    assert onnx.load(path).graph == onnx.load(RELEASE_0_2 / "q.onnx").graph


def test_export_does_not_replace_other_file(mobinet):
    Path("policy.onnx").write_text("another model")
    status, _, (error,) = mobinet("export drl-cl --out policy.onnx")
    assert status == 2 and "--overwrite" in error and Path("policy.onnx").read_text() == "another model"
    assert mobinet("export drl-cl --out policy.onnx --overwrite")[0] == 0
    assert onnx.load("policy.onnx").producer_name == "mobinet"
