import json
import struct
from pathlib import Path

import pytest
import wandb

from mobinet_experiments.report import Report
from mobinet_experiments.wandb_logging import open_wandb_log


@pytest.fixture(autouse=True)
def offline_mode(tmp_path, monkeypatch):
    monkeypatch.setenv("WANDB_MODE", "offline")
    monkeypatch.setenv("WANDB_ERROR_REPORTING", "false")
    monkeypatch.setenv("WANDB_DOCKER", "none")  # Otherwise, in a pod, wandb asks Kubernetes for the image's name.
    for kind in ("CACHE", "CONFIG", "DATA"):
        monkeypatch.setenv(f"WANDB_{kind}_DIR", str(tmp_path / ".wandb"))
    yield
    wandb.teardown()


def read_records(directory):
    """Yield the records of the offline run, which is a LevelDB log of one block."""
    from wandb.proto.wandb_internal_pb2 import Record

    (path,) = Path(directory).glob("wandb/offline-run-*/*.wandb")
    content, offset = path.read_bytes(), 7
    while offset < len(content):
        (length,) = struct.unpack_from("<4xH", content, offset)
        yield Record.FromString(content[offset + 7 : offset + 7 + length])
        offset += 7 + length


def read_history(directory):
    rows = [record.history.item for record in read_records(directory) if record.HasField("history")]
    return [{item.key or item.nested_key[0]: json.loads(item.value_json) for item in row} for row in rows]


def test_logging_ignores_users_run_and_omits_host_name(tmp_path, monkeypatch):
    monkeypatch.setattr("socket.gethostname", lambda: "private-host")
    quiet = wandb.Settings(x_disable_meta=True, x_disable_stats=True, x_save_requirements=False, console="off")
    with wandb.init(dir=tmp_path / "user_run", settings=quiet) as user_run:
        with open_wandb_log("trial", tmp_path / "mobinet_run", {}) as log:
            log({"delay": 1})
        user_run.log({"loss": 2})
    assert [row["delay"] for row in read_history(tmp_path / "mobinet_run")] == [1]
    assert [row["loss"] for row in read_history(tmp_path / "user_run")] == [2]
    sent = {name: "".join(map(str, read_records(tmp_path / name))) for name in ("mobinet_run", "user_run")}
    assert "private-host" in sent["user_run"] and "private-host" not in sent["mobinet_run"]


def test_training_is_logged_only_on_request_with_one_step_counter(mobinet):
    line = "train --out m --set steps=200,round_steps=100,epochs=1"
    assert mobinet(line)[0] == 0 and not Path("m/wandb").exists()
    assert mobinet(f"{line} --wandb trial")[0] == 0
    local = [json.loads(text) for text in Path("m/metrics.jsonl").read_text().splitlines()]
    assert [(row["_step"], row["stage"], row["stored"]) for row in read_history("m")] == [
        (row["round"], row["stage"], row["stored"]) for row in local
    ]


def test_sweep_logs_each_run_once(study, mobinet, monkeypatch):
    monkeypatch.setattr(Report, "figure", lambda *arguments: None)
    study("seeds = 1")
    mobinet("sweep s.toml --workers 1")
    study("seeds = 3")
    assert mobinet("sweep s.toml --workers 1 --wandb trial")[0] == 0
    assert [(row["_step"], row["seed"]) for row in read_history("out/s")] == [(1, 0), (2, 1), (3, 2)]
