"""The store never returns a record that differs from the one that was added."""

import sqlite3
from contextlib import closing, suppress
from pathlib import Path

import pytest

from mobinet_env import InputError, make_scenario
from mobinet_experiments.runs import Runner, grid
from mobinet_experiments.runs.store import FORMAT_VERSION, open_store

RECORDS = {"key-0": {"delay": 87.25}, "key-1": {"delay": 12.5}}


def test_no_single_changed_byte_yields_a_wrong_record(tmp_path):
    with open_store(tmp_path) as store:
        for key, record in RECORDS.items():
            store.add_record(key, "code", record)
    path, corrupt_count = tmp_path / "runs.sqlite", 0
    original = path.read_bytes()
    for index in (index for index, byte in enumerate(original) if byte):
        for mask in (0x01, 0x03, 0x80):
            path.write_bytes(original[:index] + bytes([original[index] ^ mask]) + original[index + 1 :])
            with suppress(InputError), open_store(tmp_path) as store:
                for key, expected in RECORDS.items():
                    assert list(store.find_records(key, "code")) in ([], [expected])
                corrupt_count += store.corrupt_count
    assert corrupt_count > 100


def test_corrupt_run_is_reported_and_simulated_again(tmp_path, capsys):
    jobs = grid([make_scenario("rwp-fast", nodes=10, steps=200, packet_rate=0.1)], ["direct"], [0, 1])
    expected = Runner(tmp_path, 1).run(jobs)["created"].tolist()
    with closing(sqlite3.connect(tmp_path / "runs.sqlite")) as connection, connection:
        connection.execute("UPDATE runs SET record = json_set(record, '$.created', 999) WHERE rowid = 1")
    for simulated_count in (1, 0):
        assert (runner := Runner(tmp_path, 1)).run(jobs)["created"].tolist() == expected
        assert runner.simulated == simulated_count
        assert ("1 stored runs are corrupt" in capsys.readouterr().err) == bool(simulated_count)


def test_newer_format_and_other_files_are_refused(tmp_path):
    path = Path(tmp_path, "runs.sqlite")
    with closing(sqlite3.connect(path)) as connection:
        connection.execute(f"PRAGMA user_version = {FORMAT_VERSION + 1}")
    with pytest.raises(InputError, match="newer MobiNet"), open_store(tmp_path):
        pass
    path.write_text("not a database")
    with pytest.raises(InputError, match="cannot be used"), open_store(tmp_path):
        pass
