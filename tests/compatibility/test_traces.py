"""The native traces that release 0.2.0 wrote."""

import json
from pathlib import Path

import numpy as np
import pytest
import safetensors

from mobinet_env.traces import load_trace, save_trace, trace_from_contacts

DIRECTORY = Path(__file__).with_name("release_0_2")


@pytest.mark.parametrize("name", ["movement.mntrace", "contacts.mntrace"])
def test_stored_trace_keeps_digest_and_notes(tmp_path, name):
    with safetensors.safe_open(DIRECTORY / name, "numpy") as file:
        metadata = json.loads(file.metadata()["mobinet-trace"])
    trace = load_trace(DIRECTORY / name)
    assert (metadata["version"], trace.digest, list(trace.notes)) == (1, metadata["digest"], metadata["notes"])
    assert load_trace(save_trace(trace, tmp_path / name)[0]) == trace


def test_stored_contacts_keep_whole_second_times():
    trace = load_trace(DIRECTORY / "contacts.mntrace")
    assert np.column_stack(trace.exact_intervals).tolist() == [[0, 1, 10, 21], [1, 2, 31, 45]]
    assert trace == trace_from_contacts(["a", "b"], ["b", "c"], [10, 31], [21, 45])


def test_stored_movement_can_be_cut():
    whole, part = (load_trace(DIRECTORY / "movement.mntrace", **cut) for cut in ({}, {"start": 5, "end": 9}))
    assert (len(whole.node_ids), whole.start, whole.end) == (2, 0, 20)
    np.testing.assert_allclose(part.positions(0, 5), whole.positions(5, 5))
