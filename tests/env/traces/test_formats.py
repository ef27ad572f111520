"""One rule of each simulator's format at a time."""

import gzip
import math

import numpy as np
import pytest

from mobinet_env import InputError
from mobinet_env.traces import load_trace
from mobinet_env.traces.formats import sumo

NS2 = "$node_(6) set X_ 0\n$node_(6) set Y_ 0\n"


def format_fcd(*steps, period=1, times=None):
    """Each step is a string of `kind:id:x` words."""
    lines = ["<fcd-export>"]
    for time, step in zip(times or range(0, period * len(steps), period), steps, strict=True):
        rows = ('<{} id="{}" x="{}" y="200"/>'.format(*word.split(":")) for word in step.split())
        lines += [f'<timestep time="{time}">', *rows, "</timestep>"]
    return "\n".join([*lines, "</fcd-export>"])


def list_x_values(trace, node):
    return [None if math.isnan(x) else x for x in trace.positions(0, trace.steps)[:, 0, trace.index(node)]]


def test_sumo_nodes_are_absent_from_timesteps_that_omit_them(load):
    trace = load(format_fcd("vehicle:a:0", "vehicle:a:4 person:b:1", "person:b:3", "vehicle:a:9", period=2), "t.xml.gz")
    assert list_x_values(trace, "a") == [0, 2, 4, None, None, None, 9]
    assert list_x_values(trace, "b") == [None, None, 1, 2, 3, None, None]


def test_sumo_person_and_vehicle_may_share_an_id(load):
    trace = load(format_fcd("vehicle:0:5 person:0:50 person:1:7"))
    assert trace.node_ids == ("1", "person:0", "vehicle:0")
    assert trace.position("person:0", 0) == (50, 200)


def test_sumo_drop_riders(load):
    text = format_fcd("vehicle:v:0 person:p:3 person:q:3", "vehicle:v:5 person:p:5", "vehicle:v:9 person:p:8")
    assert list_x_values(load(text), "p") == [3, 5, 8]
    assert list_x_values(load(text, riders=False), "p") == [3, None, 8]
    assert load(text, only="vehicle").node_ids == ("v",)


def test_sumo_clock_times(load):
    trace = load(format_fcd("vehicle:a:0", "vehicle:a:4", times=["23:59:59", "1:00:00:00.50"]))
    assert (trace.start, trace.end, trace.steps) == (86399, 86400.5, 2)


def test_sumo_csv_empty_timestep(load):
    text = "timestep_time;vehicle_id;vehicle_x;vehicle_y\n0;a;0;200\n1;a;1;200\n2;;;\n3;a;7;200\n4;a;8;200\n"
    assert list_x_values(load(text), "a") == [0, 1, None, 7, 8]


def test_sumo_csv_with_columns_for_each_kind(load):
    header = "timestep_time;vehicle_id;vehicle_x;vehicle_y;person_id;person_x;person_y\n"
    trace = load(header + "0;a;0;200;;;\n0;;;;b;5;200\n1;;;;b;6;200\n")
    assert trace == load(format_fcd("vehicle:a:0 person:b:5", "person:b:6"))


def test_sumo_cut_matches_full_read(load, monkeypatch):
    text = format_fcd(*(f"vehicle:a:{step} person:b{step // 40}:{step * 2}" for step in range(300)), period=3)
    whole = load(text)
    monkeypatch.setattr(sumo, "_BLOCK_BYTES", 157)
    part = load(text[:-2000], start=400, end=500)  # What follows the cut is never read.
    assert part.node_ids == ("a", "b3", "b4")
    assert list_x_values(part, "a") == pytest.approx(list_x_values(whole, "a")[400:501])


def test_ns2_setdest_rules(load):
    moves = [(10, "10 50 2"), (0, "99 99 5"), (0, "100 0 1"), (15, "0 0 0")]
    text = "# scene\nset god_ [God instance]\n$god_ set-dist 1 2 2\n" + NS2
    trace = load(text + "".join(f'$ns_ at {time} "\\$node_(6) setdest {move}"\n' for time, move in moves), end=30)
    assert [trace.position(6, time) for time in (5, 10, 12, 30)] == [(5, 0), (10, 0), (10, 4), (10, 10)]


def test_ns2_reads_activity_file(write):
    write('$ns_ at 2.0 "$g(6) start"; # SUMO-ID: a\n$ns_ at 4.0 "$g(6) stop"\n', "cars.activity.tcl")
    trace = load_trace(write(NS2 + '$ns_ at 0 "$node_(6) setdest 9 0 1"\n', "cars.tcl"))
    assert (trace.start, list_x_values(trace, 6)) == (2, [2, 3, 4])


@pytest.mark.parametrize("prefix", ["", "ns2", "city_"])
def test_ns2_finds_sumo_activity_file(write, prefix):
    write('$ns_ at 2.0 "$g(6) start"\n$ns_ at 4.0 "$g(6) stop"\n', f"{prefix}activity.tcl")
    assert load_trace(write(NS2, f"{prefix}mobility.tcl")).start == 2
    assert "activity=" in load_trace(write(NS2, "other.tcl")).notes[0]


@pytest.mark.parametrize("seed", range(6))
def test_ns3_nodes_keep_velocity_between_course_changes(load, seed):
    rng = np.random.default_rng(seed)
    velocities = rng.integers(-9, 9, (20, 2)).repeat(3, axis=0)  # [second, (x, y)]
    positions = np.vstack([(0, 0), velocities.cumsum(axis=0)])
    positions[30:] += 500  # A jump.
    line = "now=+{:g}ns node=4 pos={}:{}:0 vel={}:{}:0\n"
    trace = load("".join(line.format(t * 1e9, *positions[t], *velocities[t]) for t in range(0, 60, 3)), end=60)
    np.testing.assert_allclose(trace.positions(0, 61)[..., 0], positions, atol=1e-9)


def test_bonnmotion_uses_params_duration(write):
    write("nn=2\nduration=4.0\n", "walk.params")
    trace = load_trace(write("0.0 0 0 2.0 -8 0\n0.0 5 5\n", "walk.movements.gz"))
    assert (list_x_values(trace, 0), list_x_values(trace, 1)) == ([0, -4, -8, -8, -8], [5] * 5)
    with pytest.raises(InputError, match="line 1: the file ends after 1 nodes"):
        load_trace(write("0.0 0 0 2.0 -8 0\n", "walk.movements.gz"))


def test_bonnmotion_in_three_dimensions(load):
    assert list_x_values(load("#3D\n0 0 0 9 2 4 0 9\n", "a.movements"), 0) == [0, 2, 4]
    assert list_x_values(load("0 0 0 9 2 4 0 9\n", "a.movements"), 0) == [0, 2, 4]
    assert list_x_values(load("#3D\n0 0 0 9 2 4 0 99\n", "a.movements", flatten=True), 0) == [0, 2, 4]


def test_one_movement_span_comes_from_rows(load):
    trace = load("0 3600 0 9 0 9\r\n0 a 0 0\r\n0 b 7 7\r\n2 a 4 0\r\n")
    assert (list_x_values(trace, "a"), list_x_values(trace, "b")) == ([0, 2, 4], [7, 7, 7])


def test_one_contact_events(load):
    events = ["0 C M1 1 2 10", "1 CONN 1 2 up", "2 CONN 1 2 up", "3 CONN 1 2 down", "3.2 CONN 1 3 up"]
    trace = load("\n".join([*events, "3.7 CONN 1 3 down", "4 CONN 2 3 up", "5 CONN 1 3 down"]))
    offsets, pairs = trace.pairs(0, 5)
    links = [step.tolist() for step in np.split(pairs, offsets[1:-1])]
    assert links == [[[0, 1]], [[0, 1]], [], [[0, 2], [1, 2]], [[1, 2]]]
    assert [note.split()[0] for note in trace.notes] == ["1", "2", "1", "1", "1"]


BOMB = '<!DOCTYPE a [\n<!ENTITY a "aaaa">\n<!ENTITY b "&a;&a;">]>\n<fcd-export>&b;</fcd-export>'


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.xml", format_fcd("vehicle:a:0", "vehicle:a:1")[:-35], "line 6: the file is cut off"),
        ("a.xml", format_fcd("vehicle:a:0", "vehicle:a:one"), "line 6: x 'one' is not a number"),
        ("a.xml", format_fcd("vehicle:a:0").replace(' y="200"', ""), "line 3: the attribute 'y' is missing"),
        ("a.xml", format_fcd("", "", times=[5, 4]), "line 4: the time '4' is before"),
        ("a.xml", format_fcd("vehicle:a:0", "vehicle:a:1", times=[0, 1e9]), "line 3 and line 6.* past the limit"),
        ("a.xml", format_fcd("", ""), "holds no positions"),
        ("a.xml", "<routes/>", "line 1: this XML is 'routes'"),
        ("a.xml", BOMB, "line 2: XML entities are not allowed"),
        ("a.tcl", NS2 + '$ns_ at 1 "$node_(6) setdest 5', "line 3: expected one of"),
        ("a.tcl", NS2 + '$ns_ at 1 "$node_(6) setdest 5 5 -1"', "line 3: '-1' is not a number from 0"),
        ("a.tcl", NS2 + '$ns_ at 1 "$node_(7) setdest 5 5 1"', "line 3: this node moves before"),
        ("a.tcl", NS2 + "exec touch done", "line 3: expected one of"),
        ("a.movements", "0 1 1 5 2\n", "line 1: 5 values"),
        ("a.movements", "5 1 1 4 2 2\n", "line 1: time '4' is before"),
        ("a.movements", "#3D\n0 0 0 9 2 4 0 99\n", "line 2: .*flatten=true"),
        ("a.one", "0 9 0 9 0 9\n0 a 1 1\n1 a 2", "line 3: 3 values"),
        ("a.one", "0 9 0 9 0 9\n", "holds no positions"),
        ("a.txt", "1 CONN 1 2 up\n2 CONN 1 2 do", "line 2: state 'do' is invalid"),
    ],
)
def test_refuse_invalid_file(load, name, text, message):
    with pytest.raises(InputError, match=message):
        load(text, name)


def test_refuse_truncated_gzip(tmp_path):
    (tmp_path / "a.xml.gz").write_bytes(gzip.compress(format_fcd("vehicle:a:0").encode())[:-12])
    with pytest.raises(InputError, match=r"cut off after \d+ bytes"):
        load_trace(tmp_path / "a.xml.gz")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"thruout": True}, "did you mean 'throughout'"),
        ({"lat": "north"}, "lat does not apply to the format sumo"),
        ({"start": 5, "end": 2}, "must not be after"),
        ({"start": "soon"}, "start must be seconds or a date"),
        ({"start": 30}, "misses the file's times, 0 to 1 s"),
        ({"area": [0, 0, 9, 9]}, "holds no node"),
        ({"gap": "long"}, "gap should be a valid number"),
    ],
)
def test_refuse_invalid_option(load, options, message):
    with pytest.raises(InputError, match=message):
        load(format_fcd("vehicle:a:0", "vehicle:a:1"), **options)
