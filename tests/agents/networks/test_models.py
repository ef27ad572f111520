import dataclasses
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.numpy import save_file

from mobinet_agents.networks.archive import read_archive, write_archive
from mobinet_agents.networks.model import FORMAT_VERSION, load_model
from mobinet_agents.networks.scorer import create_scorer
from mobinet_agents.networks.trainable import TrainableNetwork, create_random_layers
from mobinet_env import InputError

MODEL_PATH = Path(__file__).parents[2] / "compatibility" / "release_0_1" / "start.safetensors"


@pytest.mark.parametrize(("widths", "shared"), [([63, 630, 31, 1], 45), ([7, 33, 1], 0), ([5, 3, 70, 2, 1], 4)])
def test_compiled_scorer_equals_torch(widths, shared):
    rng = np.random.default_rng(0)
    layers = [
        (weight, rng.normal(0, 0.3, len(weight)).astype(np.float32)) for weight, _ in create_random_layers(widths, rng)
    ]
    counts = rng.integers(0, 9, 40)
    shared_inputs, specific_inputs = (
        rng.random((40, shared), np.float32),
        rng.random((counts.sum(), widths[0] - shared), np.float32),
    )
    rows = np.hstack([np.repeat(shared_inputs, counts, axis=0), specific_inputs])
    expected = TrainableNetwork(layers, 1e-3)(torch.from_numpy(rows)).detach().numpy()
    scorer = create_scorer(layers, shared)
    assert expected.std() > 1e-3
    assert scorer(rows) == pytest.approx(expected, abs=1e-5)
    assert (
        scorer.score_groups(shared_inputs, specific_inputs, np.append(0, counts.cumsum())).tolist()
        == scorer(rows).tolist()
    )


def rewrite_model(path, change):
    arrays, metadata = read_archive(MODEL_PATH, "model", FORMAT_VERSION)
    version = change(arrays, metadata) or FORMAT_VERSION
    write_archive(path, "model", version, arrays, metadata)


CORRUPTIONS = {
    "no such model": lambda path: None,
    "is damaged": lambda path: path.write_bytes(MODEL_PATH.read_bytes()[:-9]),
    "checksum": lambda path: path.write_bytes(MODEL_PATH.read_bytes()[:-2] + b"\x01\x02"),
    "not a MobiNet model": lambda path: save_file({"weight": np.zeros(3)}, path),
    "found a checkpoint": lambda path: path.write_bytes(MODEL_PATH.with_name("q-checkpoint.safetensors").read_bytes()),
    "newer MobiNet": lambda path: rewrite_model(path, lambda arrays, metadata: FORMAT_VERSION + 1),
    "not finite": lambda path: rewrite_model(
        path, lambda arrays, _: arrays.update({"layer.1.bias": np.array([np.nan])})
    ),
    "do not match": lambda path: rewrite_model(path, lambda arrays, _: arrays.update({"layer.0.bias": np.zeros(5)})),
    "version 99": lambda path: rewrite_model(path, lambda _, metadata: metadata["features"].update(version=99)),
    "'other' model": lambda path: dataclasses.replace(load_model(MODEL_PATH), kind="other").save(path),
}


@pytest.mark.parametrize("message", CORRUPTIONS)
def test_damaged_model_is_refused_with_file_name(tmp_path, message):
    CORRUPTIONS[message](tmp_path / "mine.safetensors")
    with pytest.raises(InputError, match=rf"mine\.safetensors.*{message}"):
        load_model(tmp_path / "mine.safetensors", "q")


def test_shipped_finetuned_model_starts_from_shipped_base_model():
    assert load_model("drl-cl-finetuned").provenance["recipe"]["start_from"] == load_model("drl-cl").digest
