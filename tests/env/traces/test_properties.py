"""Seeded random traces against plain references, through every writer, and through damage."""

import itertools
import os
import pickle
import random
from pathlib import Path

import numpy as np
import pytest

from mobinet_env import InputError
from mobinet_env.scenario.messages import align_messages
from mobinet_env.traces import (
    cutting,
    load_trace,
    save_trace,
    trace_from_contacts,
    trace_from_fixes,
    trace_from_positions,
)
from mobinet_env.traces.links import compute_contacts

SEEDS = range(12)
FUZZ_CASES = int(os.environ.get("MOBINET_FUZZ_CASES", "60"))


def generate_walk(seed, absent=0.15):
    """Times, and positions [time, node, 2] with standstills and absences."""
    rng = np.random.default_rng(seed)
    times = np.append(3, 3 + rng.choice([0.5, 1, 1, 2.25, 4], 19).cumsum())
    moves = rng.uniform(-20, 20, (20, 6, 2)) * (rng.random((20, 6, 1)) < 0.6)
    positions = rng.uniform(0, 100, (6, 2)) + moves.cumsum(axis=0)
    positions[1:-1][rng.random((18, 6)) < absent] = np.nan
    return times, positions


def interpolate_reference(times, positions, seconds):
    """np.interp gives NaN beside a NaN, except exactly at a sample."""
    return np.array([[np.interp(seconds, times, track) for track in axis] for axis in positions.T]).transpose(2, 0, 1)


def get_all_positions(trace):
    return trace.positions(0, trace.steps)


def collect_links(trace, first, count):
    offsets, pairs = trace.pairs(first, count)
    names = [frozenset(trace.node_ids[node] for node in pair) for pair in pairs]
    steps = np.repeat(np.arange(count), np.diff(offsets)) + first + trace.origin
    assert len(set(zip(steps, names, strict=True))) == len(pairs)
    return set(zip(steps.tolist(), names, strict=True))


@pytest.mark.parametrize("seed", SEEDS)
def test_interpolate_positions_in_chunks(seed):
    times, positions = generate_walk(seed)
    trace = pickle.loads(pickle.dumps(trace_from_positions(positions, times)))
    expected = interpolate_reference(times, positions, trace.origin + np.arange(trace.steps))
    np.testing.assert_allclose(np.vstack([trace.positions(0, 7), trace.positions(7, trace.steps - 7)]), expected)
    steps, nodes = np.indices((trace.steps, 6)).reshape(2, -1)
    assert (trace.present(steps, nodes) == np.isfinite(expected[steps, 0, nodes])).all()
    assert not any(array.flags.writeable for array in trace.get_arrays())


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("throughout", [False, True])
def test_cut_matches_reference(seed, throughout, monkeypatch):
    monkeypatch.setattr(cutting, "_CHUNK_SIZE", 25)
    times, positions = generate_walk(seed, absent=0.05)
    area = (0, -10, 110, 100)
    cut = trace_from_positions(positions, times, start=7, end=19, area=area, throughout=throughout)
    seconds = np.arange(7, 19.001, 0.125)
    expected = interpolate_reference(times, positions, seconds)
    inside = ((expected >= np.c_[[0, -10]]) & (expected <= np.c_[[110, 100]])).all(axis=1)
    kept = np.flatnonzero(inside.all(axis=0) if throughout else inside.any(axis=0))
    assert cut.node_ids == tuple(map(str, kept))
    found = np.array([[cut.position(node, second) for node in kept] for second in seconds]).transpose(0, 2, 1)
    np.testing.assert_allclose(found, np.where(inside[:, None], expected, np.nan)[:, :, kept], atol=1e-9)


def test_drop_stationary_nodes():
    trace = trace_from_fixes([0, 9, 0, 5, 9], [10, 10, 2, 2, 2], [1, 1, 0, 0, 4], [0] * 5, drop_standing=True)
    assert (trace.node_ids, trace.notes) == (("2",), ("1 nodes that never move are left out",))


@pytest.mark.parametrize("seed", SEEDS)
def test_contact_pairs_match_reference(seed):
    rng = np.random.default_rng(seed)
    a = rng.integers(5, size=40)
    b, up = (a + rng.integers(1, 5, 40)) % 5, rng.uniform(0, 200, 40)
    down = up + 1 + rng.pareto(1, 40).clip(0, 300)
    trace = trace_from_contacts(a, b, up, down)
    expected = {
        (t, frozenset(map(str, pair)))
        for *pair, i, j in zip(a, b, up, down, strict=True)
        for t in range(600)
        if i <= t < j
    }
    assert collect_links(trace, 0, 90) | collect_links(trace, 90, trace.steps - 90) == expected


@pytest.mark.parametrize("seed", SEEDS)
def test_contacts_at_range_match_distances(seed):
    times, positions = generate_walk(seed)
    trace = trace_from_positions(positions, times)
    expected = {
        (trace.origin + step, frozenset((str(a), str(b))))
        for step, coordinates in enumerate(get_all_positions(trace))
        for a, b in itertools.combinations(range(6), 2)
        if np.hypot(*(coordinates[:, a] - coordinates[:, b])) <= 60
    }
    assert collect_links(compute_contacts(trace, 60), 0, trace.steps) == expected


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize(("name", "absent"), [("a.mntrace", 0.2), ("a.tcl", 0.2), ("a.tcl.gz", 0), ("a.one", 0)])
def test_movement_round_trip(tmp_path, seed, name, absent):
    times, positions = generate_walk(seed, absent)
    trace = trace_from_positions(positions, times)
    reloaded = load_trace(save_trace(trace, tmp_path / name)[0])
    origin = 0 if name == "a.one" else trace.origin
    assert (reloaded.node_ids, reloaded.origin, reloaded.steps) == (trace.node_ids, origin, trace.steps)
    shift = get_all_positions(reloaded)[0, :, :1] - get_all_positions(trace)[0, :, :1] if ".tcl" in name else 0
    np.testing.assert_allclose(get_all_positions(reloaded), get_all_positions(trace) + shift, atol=1e-9)
    assert ".tcl" not in name or min(reloaded.waypoints.x.min(), reloaded.waypoints.y.min()) > 0


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize(("name", "format"), [("a.mntrace", None), ("a.txt", "one-contacts")])
def test_contacts_round_trip(tmp_path, seed, name, format):
    times, positions = generate_walk(seed)
    trace = compute_contacts(trace_from_positions(positions, times), 60)
    reloaded = load_trace(save_trace(trace, tmp_path / name, format)[0])
    time_zero = trace.origin if format else 0
    assert {(time + time_zero, pair) for time, pair in collect_links(reloaded, 0, reloaded.steps)} == collect_links(
        trace, 0, trace.steps
    )


def test_load_native_v1():
    stored = Path(__file__).with_name("version_1.mntrace")
    assert load_trace(stored) == trace_from_fixes([0, 10, 4], ["car", "car", "walker"], [0, 100, 7], [5, 5, 9])
    assert load_trace(stored, start=2, end=3).position("car", 2.5) == (25, 5)


def test_refuse_damaged_or_newer_native_file(load):
    stored = Path(__file__).with_name("version_1.mntrace").read_bytes()
    with pytest.raises(InputError, match="has version 9"):
        load(stored.replace(b'version\\": 1', b'version\\": 9'), "a.mntrace")
    with pytest.raises(InputError, match="checksum"):
        load(stored.replace(np.float64(100).tobytes(), np.float64(101).tobytes()), "a.mntrace")


SAMPLES = {
    "a.xml": '<fcd-export>\n<timestep time="0.00">\n<vehicle id="a" x="1.5" y="2"/>\n<person id="b" x="9" y="2"/>\n'
    '</timestep>\n<timestep time="1.00">\n<vehicle id="a" x="3" y="2"/>\n</timestep>\n</fcd-export>\n',
    "fcd.csv": "timestep_time;vehicle_id;vehicle_x;vehicle_y;vehicle_lane;vehicle_edge\n"
    "0;a;1;2;l;\n1;a;2;2;l;\n1;b;2;5;;e\n",
    "a.csv": "time;node;x;y\n0;a;1,5;2\n0;b;7;8\n10;a;3;2\n10;b;7;9\n",
    "gps.csv": "id,time,lat,lon\n7,2024-02-13 10:00:00,44.5,11.3\n7,2024-02-13 10:00:30,44.501,11.3\n",
    "contacts.csv": "a,b,start,end\n1,2,0,4\n2,3,2.5,9\n",
    "a.one": "0 9 0 9 0 9\n0 0 1 1\n0 1 2 2\n5 0 3.5 1\n5 1 2 4\n",
    "events.txt": "1 CONN 1 2 up\n2.5 CONN 1 3 up\n4 CONN 1 2 down\n",
    "a.movements": "0.0 1 1 5.0 2 2 9.5 3 1\n0.0 4 4\n",
    "a.tcl": '$node_(0) set X_ 1\n$node_(0) set Y_ 2\n$ns_ at 1 "$node_(0) setdest 9 9 2"\n'
    '$ns_ at 3 "$node_(0) set X_ 4"\n',
    "a.mntrace": Path(__file__).with_name("version_1.mntrace").read_bytes(),
    **{
        name: (Path(__file__).with_name("awkward") / name).read_bytes()
        for names in (
            ("scans.csv", "ion.txt", "plan.ccp", "mixed.txt", "directed.txt", "dated_contacts.csv", "openend.csv"),
            ("spike.csv", "blankfix.csv", "altitude.csv", "wkt.txt", "gpx.gpx", "plt.plt", "fixednode.csv"),
            ("course.mob", "switch.tcl", "negtime.tcl", "zip.csv.zip", "fcd.parquet"),
        )
        for name in names
    },
}
SPLICES = [
    *(bytes([mark]) for mark in b'\n\r\t ,;.:-"#<>&0\0\xff'),
    b"",
    b"nan",
    b"inf",
    b"1e400",
    b"1e-320",
    b"9" * 25,
]


def mutate_bytes(data, rng):
    for _ in range(rng.randint(1, 3)):
        index, other = rng.randrange(len(data) + 1), rng.randrange(len(data) + 1)
        splice = rng.choice([*SPLICES, data[other : other + 12]])
        data = data[:index] + splice + data[index + rng.choice([0, 1, 1, 2, 5, 999]) :]
    return data


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "sample", [b"date,time,from,to,size\n2024-05-01,10:00:00,a,b,1.5M\n", b"2 C M1 p0 2 500\n3 CONN 0 1 up\n"]
)
def test_fuzz_message_reader(write, sample):
    rng, trace = random.Random(sample), trace_from_contacts(["a"], ["b"], [5], [9])
    for _ in range(FUZZ_CASES):
        data = mutate_bytes(sample, rng)
        try:
            messages, _ = align_messages(write(data, "messages.txt"), trace)
        except InputError as error:
            assert "messages.txt" in str(error) and "\n" not in str(error), data
            continue
        assert messages and np.isfinite([message.time for message in messages]).all(), data


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", SAMPLES)
def test_fuzz_trace_readers(load, name):
    rng, sample = random.Random(name), SAMPLES[name]
    for _ in range(FUZZ_CASES):
        data = mutate_bytes(sample if isinstance(sample, bytes) else sample.encode(), rng)
        try:
            trace = load(data, name)
        except InputError as error:
            assert name in str(error) and "\n" not in str(error), data
            continue
        assert trace.steps >= 1 and trace.node_ids, data
        if trace.has_positions:
            assert not np.isinf(trace.positions(0, 3)).any(), data
        else:
            assert trace.pairs(0, 3)[1].max(initial=0) < len(trace.node_ids), data
