import json
from pathlib import Path

import numpy as np
import pytest
import torch

from mobinet_agents import POLICIES, make_policy
from mobinet_agents.adapters import as_policy
from mobinet_agents.export import export_onnx
from mobinet_agents.networks.model import list_shipped_models, load_model
from mobinet_env import InputError, Needs, Policy, Simulation, make_scenario
from support.torch_modules import EdgeConvolution, SelfAttention, create_mlp

SCENARIO = make_scenario("rwp-mix2", nodes=25, range_m=80, steps=300, packet_rate=0.05)

MODULES = {
    "ReLU": lambda: create_mlp("ReLU"),
    "rows": SelfAttention,
    "edges": EdgeConvolution,
}
SINGLE_COPY = [name for name in list_shipped_models() if name in POLICIES and make_policy(name).needs.copies is None]


@pytest.mark.parametrize("source", [*SINGLE_COPY, *MODULES])
def test_exported_model_makes_the_same_choices(source, tmp_path):
    runtime = pytest.importorskip("onnxruntime")
    policy = make_policy(source) if source in POLICIES else as_policy(MODULES[source]())
    export_onnx(policy, tmp_path / "policy.onnx")
    options = runtime.SessionOptions()
    options.intra_op_num_threads = 1
    session = runtime.InferenceSession(tmp_path / "policy.onnx", options)
    specification = json.loads(session.get_modelmeta().custom_metadata_map["mobinet"])["features"]

    class Exported(Policy):
        needs = Needs(features=specification["name"])

        def act(self, batch):
            assert list(batch.columns) == specification["columns"]
            decisions = np.split(batch.features, batch.start[1:-1])
            inputs = [{"features": rows} for rows in decisions]
            for entry, edges in zip(inputs, batch.edges, strict=True) if source == "edges" else ():
                entry["edges"] = np.float32(edges[: len(entry["features"]), : len(entry["features"])])
            return [session.run(["choice"], entry)[0] for entry in inputs]

    def list_choices(chooser):
        return np.concatenate([batch.choices for batch in Simulation(SCENARIO, chooser).batches()])

    expected = list_choices(policy)
    assert expected.tolist() == list_choices(Exported()).tolist()
    assert len(expected) > 200 and expected.max() > 1


@pytest.mark.parametrize("name", list_shipped_models())
def test_every_shipped_model_exports(name, tmp_path):
    model = load_model(name)
    if model.kind == "spray":  # Its rule for copies is not a score for each row.
        with pytest.raises(InputError, match="has no export"):
            export_onnx(model, tmp_path / "policy.onnx")
    else:
        assert export_onnx(model, tmp_path / "policy.onnx")["inputs_used"] == model.columns


def test_export_command_refuses_a_policy_without_a_network(mobinet):
    status, _, (error,) = mobinet("export utility --out a.onnx")
    assert status == 2 and "no network" in error
    assert mobinet("export drl-cl --out a.pt")[0] == 2
    assert mobinet("export drl-cl --out b.onnx")[0] == 0
    assert [path.name for path in Path().iterdir()] == ["b.onnx"]


def test_module_with_data_dependent_control_flow_is_refused(tmp_path):
    class DataDependentBranch(torch.nn.Module):
        def forward(self, rows):
            return rows[:, 0] if rows[0, 0] > 0 else rows[:, 1]

    with pytest.raises(InputError, match="torch cannot export"):
        export_onnx(DataDependentBranch(), tmp_path / "policy.onnx")
    assert not list(tmp_path.iterdir())
