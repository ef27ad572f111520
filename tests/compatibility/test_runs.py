"""Stores and reports of earlier releases open with all their content."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pandas as pd

from mobinet_experiments.report import Report
from mobinet_experiments.report.document import write_index
from mobinet_experiments.runs.store import open_store

RELEASE_0_2 = Path(__file__).parent / "release_0_2"


def test_store_of_0_1_opens(tmp_path):
    shutil.copy(Path(__file__).parent / "runs_0_1.sqlite", tmp_path / "runs.sqlite")
    with open_store(tmp_path) as store:
        assert list(store.find_records("key", "code")) == [{"delay": 1.5, "energy": None}]
        assert list(store.find_records("key", "other")) == []


def test_store_of_0_2_keeps_every_record(tmp_path):
    with closing(sqlite3.connect(shutil.copy(RELEASE_0_2 / "runs.sqlite", tmp_path))) as connection:
        rows = connection.execute("SELECT key, code, record FROM runs").fetchall()
    assert len(rows) == 4
    for _ in ("upgrade", "reopen"):
        with open_store(tmp_path) as store:
            for key, code, record in rows:
                assert list(store.find_records(key, code)) == [json.loads(record)]


def test_sweep_reuses_runs_of_0_2_and_archives_its_report(mobinet, monkeypatch):
    monkeypatch.setattr("mobinet_experiments.runs.runner.__version__", "0.2.0")  # The version is part of a run's key.
    monkeypatch.setattr(Report, "figure", lambda *arguments: None)
    Path("out/study").mkdir(parents=True)
    for name in ("runs.sqlite", "report.json", "results.csv"):
        shutil.copy(RELEASE_0_2 / name, "out/study")
    assert ">study</a>" in write_index(Path("out")).read_text()
    shutil.copy(RELEASE_0_2 / "study.toml", ".")
    assert "0 runs simulated, 4 reused" in mobinet("sweep study.toml --workers 1 --any-code")[1]
    old, new = (pd.read_csv(Path(directory, "results.csv")) for directory in (RELEASE_0_2, "out/study"))
    pd.testing.assert_frame_equal(new.drop(columns="settings"), old.drop(columns="settings"))
    for name in ("report.json", "results.csv"):
        assert Path("out/study/earlier/1", name).read_bytes() == (RELEASE_0_2 / name).read_bytes()
