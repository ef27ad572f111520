"""Traces through the command line and the simulator."""

import numpy as np
import pytest

from mobinet_env import make_scenario, simulate
from mobinet_env.traces import load_trace, trace_from_positions
from mobinet_experiments.bench.readers import write_samples

# b passes a twice at 10 m/s, and is within 20 m of it at 8..12 s and at 28..32 s.
PASSING = "time,node,x,y\n0,a,100,0\n40,a,100,0\n0,b,0,0\n20,b,200,0\n40,b,0,0\n"
CONTACTS = "a,b,start,end\nann,bob,0,5\nbob,cy,10,15\nann,cy,30,31\n"


def test_info_reports_contact_statistics(command, write, tmp_path):
    status, summary, _ = command(
        "trace", "info", write(PASSING), "--range", 20, "--json", "--picture", tmp_path / "a.png"
    )
    assert (status, summary["nodes"], summary["start"], summary["end"], summary["contacts"]) == (0, 2, 0, 40, 2)
    assert (summary["mean_degree"], summary["mean_contact_time"], summary["mean_inter_contact_time"]) == (
        10 / 41,
        5,
        15,
    )
    assert (tmp_path / "a.png").read_bytes().startswith(b"\x89PNG")


def test_info_on_contacts_needs_no_range(command, write):
    status, text, _ = command("trace", "info", write(CONTACTS))
    assert status == 0
    assert "contact time mean 3.7 s, median 5 s" in " ".join(text.split())


def test_convert_cuts_and_requires_overwrite(command, write, tmp_path):
    source, out = write(PASSING, "a, b.csv"), tmp_path / "cut.mntrace"
    assert command("trace", "convert", f"{source},start=5,end=15,area=[60,-1,300,1]", out)[0] == 0
    assert load_trace(out) == load_trace(source, start=5, end=15, area=(60, -1, 300, 1))
    before = out.read_bytes()
    assert command("trace", "convert", source, out)[0] == 2
    assert command("trace", "convert", write("time,node,x,y\n0,a,?,1\n"), out, "--overwrite")[0] == 2
    assert out.read_bytes() == before


def test_convert_contacts_at_range(command, write, tmp_path):
    _, _, notes = command("trace", "convert", write(PASSING), tmp_path / "c.txt", "--to", "one-contacts", "--range", 20)
    assert (tmp_path / "c.txt").read_text() == "8 CONN 0 1 up\n13 CONN 0 1 down\n28 CONN 0 1 up\n33 CONN 0 1 down\n"
    assert "numbered from 0" in notes


def test_one_exports_count_hosts_and_time_from_zero(command, write, tmp_path):
    source = write("a,b,start,end\n7,30,1000.5,1004\n")
    _, _, notes = command("trace", "convert", source, tmp_path / "c.txt", "--to", "one-contacts")
    assert (tmp_path / "c.txt").read_text() == "0.5 CONN 0 1 up\n4 CONN 0 1 down\n"
    assert "numbered from 0" in notes and "count from 1000 s" in notes
    command("trace", "convert", write("time,node,x,y\n50,7,1,2\n51,7,3,4\n"), tmp_path / "a.one")
    assert (tmp_path / "a.one").read_text() == "0 1 1.0 3.0 2.0 4.0\n0 0 1.0 2.0\n1 0 3.0 4.0\n"


def test_picture_does_not_replace_user_file(command, write):
    source, picture = write(CONTACTS), write("a photograph", "a.svg")
    assert command("trace", "info", source, "--picture", picture)[0] == 2
    assert picture.read_text() == "a photograph"
    assert command("trace", "info", source, "--picture", picture, "--overwrite")[0] == 0
    assert "<svg" in picture.read_text()


def test_one_export_refuses_absent_nodes(command, write, tmp_path):
    status, _, error = command("trace", "convert", f"{write(PASSING)},area=[60,-1,300,1]", tmp_path / "a.one")
    assert (status, "come and go" in error, (tmp_path / "a.one").exists()) == (2, True, False)


def test_run_on_contacts(command, write):
    run = ("run", "--trace", write(CONTACTS), "--messages", write("time,source,destination\n1,ann,cy\n", "m.csv"))
    _, (oracle, direct), _ = command(*run, "--policy", "oracle", "--policy", "direct", "--json")
    assert (oracle["delay"], oracle["forwards"], direct["delay"]) == (10, 2, 30)
    status, _, error = command(*run, "--policy", "utility")
    assert (status, "needs positions" in error) == (2, True)


def test_run_prints_trace_notes(command, write):
    _, _, notes = command("run", "--trace", write(PASSING + "0,a,100,0\n"), "--policy", "direct")
    assert "1 rows that repeat" in notes


def test_traffic_is_only_between_present_nodes():
    positions = np.random.default_rng(0).uniform(0, 200, (400, 8, 2))
    positions[:200, :3] = positions[200:, 5:] = np.nan
    trace = trace_from_positions(positions)
    packets = simulate(make_scenario(trace=trace, flows_per_node=5, packet_rate=0.1)).packets
    assert len(packets) > 100
    for end in ("source", "destination"):
        assert np.isfinite(positions[packets["created"], packets[end]]).all()


@pytest.mark.parametrize("setting", ['trace = "a.csv,end=20"', '[trace]\nfile = "a.csv"\nend = 20'])
def test_scenario_file_passes_options(write, setting):
    source = write(PASSING, "a.csv")
    assert make_scenario(write(setting, "scenario.toml")).trace == load_trace(source, end=20)


def test_benchmark_samples_are_equivalent(tmp_path):
    traces = {name: load_trace(path) for name, path in write_samples(tmp_path, steps=4)}
    assert traces["position table"] == traces["The ONE movement"] == traces["BonnMotion"] == traces["native"]
    assert traces["SUMO XML"] == traces["SUMO CSV"]
    assert traces["position table"] == traces["Parquet"] == traces["zip"]
    assert traces["GPS table"] == traces["GPX"] == traces["directory"] == traces["GeoLife"]
    assert traces["contact table"] == traces["ION plan"]
    assert {len(trace.node_ids) for trace in traces.values()} == {100, 101}
