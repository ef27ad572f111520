"""Windows from a stream, and from real SUMO."""

import io

import numpy as np
import pytest

from mobinet_env import InputError
from mobinet_env.traces import load_trace
from mobinet_env.traces.formats import sumo
from mobinet_experiments.cities import WindowPlan, street_windows
from mobinet_experiments.cities.streets import WARM_UP, write_city
from mobinet_experiments.cities.sumo import run_program
from mobinet_experiments.cities.windows import cut_windows

# id: first second, last second, x at 0, speed
CARS = {
    "stays": (0, 29, 0, 1),
    "early": (0, 14, 50, 1),
    "late": (5, 29, 80, 1),
    "parked": (0, 29, 9, 0),
    "far": (0, 29, 5000, 1),
}


def list_windows(**plan):
    steps = "".join(
        f'<timestep time="{t}">'
        + "".join(f'<vehicle id="{car}" x="{x + v * t}" y="0"/>' for car, (a, b, x, v) in CARS.items() if a <= t <= b)
        + "</timestep>"
        for t in range(30)
    )
    stream = io.BytesIO(f"<fcd-export>{steps}</fcd-export>".encode())
    return {window.origin: window.node_ids for window in cut_windows(stream, "city", WindowPlan(length=10, **plan))}


@pytest.mark.parametrize("block", [61, 10**6])
def test_windows_keep_nodes_present_throughout(block, monkeypatch):
    monkeypatch.setattr(sumo, "_BLOCK_BYTES", block)
    later = ("far", "late", "parked", "stays")
    assert list_windows() == {0: ("early", "far", "parked", "stays"), 10: later, 20: later}
    assert list_windows(starts=(8, 5), square=200, drop_standing=True) == {
        5: ("early", "late", "stays"),
        8: ("late", "stays"),
    }


def test_refuse_window_past_end():
    with pytest.raises(InputError, match="the window from 25 s is not whole"):
        list_windows(starts=(25,))


def test_generated_city_depends_only_on_seed(command, tmp_path):
    (window,) = street_windows(3, nodes=30, length=100)
    assert (len(window.node_ids), window.origin, window.steps) == (30, WARM_UP, 100)
    moves = np.diff(window.positions(0, 100), axis=0)
    speeds = np.hypot(moves[:, 0], moves[:, 1])
    assert 5 < speeds.max() < 30 and 0.05 < (speeds == 0).mean() < 0.95

    configuration = write_city(tmp_path, 3, WARM_UP + 100, nodes=30)
    assert command("trace", "sumo", configuration, "--out", tmp_path, "--length", 100)[0] == 0
    assert load_trace(tmp_path / f"window_{WARM_UP}.mntrace") == window
    assert command("trace", "streets", "--out", tmp_path, "--seed", 4, "--cities", 1, "--length", 100)[0] == 0
    assert load_trace(tmp_path / f"streets_4_{WARM_UP}.mntrace") != window


def test_report_sumo_error(command, write, tmp_path):
    broken = write('<configuration><net-file value="gone.net.xml"/><language value="de"/></configuration>', "a.sumocfg")
    status, _, error = command("trace", "sumo", broken, "--out", tmp_path / "out")
    assert (status, "gone.net.xml" in error, error.count("\n")) == (2, True, 1)


@pytest.mark.parametrize(
    ("option", "value", "outcome"),
    [
        ("person-fcd-output", "persons.xml", "2 nodes"),
        ("device.fcd.probability", "0", "2 nodes"),
        ("person-device.fcd.probability", "0", "2 nodes"),
        ("device.fcd.explicit", "bus", "2 nodes"),
        ("device.fcd.begin", "99", "2 nodes"),
        ("person-device.fcd.period", "7", "2 nodes"),
        ("fcd-output.filter-edges.input-file", "no_edges.txt", "2 nodes"),
        ("fcd-output.filter-shapes", "square", "2 nodes"),
        ("output.format", "csv", "2 nodes"),
        ("output-prefix", "run_", "2 nodes"),
        ("verbose", "true", "2 nodes"),
        ("print-options", "true", "2 nodes"),
        ("step-length", "0.5", "2 nodes"),
        ("step-length", "0.4", "every whole second"),
        ("begin", "0.5", "every whole second"),
    ],
)
def test_configuration_options_drop_no_node(command, write, tmp_path, option, value, outcome):
    ends = write('<nodes><node id="a" x="0" y="0"/><node id="b" x="900" y="0"/></nodes>', "a.nod.xml")
    road = write('<edges><edge id="e" from="a" to="b" sidewalkWidth="2"/></edges>', "a.edg.xml")
    files = {"node-files": ends, "edge-files": road, "output-file": tmp_path / "a.net.xml"}
    with run_program("netconvert", {key: str(path) for key, path in files.items()}) as output:
        output.read()
    car = '<vehicle id="car" depart="1"><route edges="e"/></vehicle>'
    write(
        f'<routes>{car}<person id="walker" depart="1"><walk edges="e" arrivalPos="800"/></person></routes>', "a.rou.xml"
    )
    write("edge:other", "no_edges.txt")
    settings = {"net-file": "a.net.xml", "route-files": "a.rou.xml", "end": 25, option: value}
    lines = "".join(f'<{key} value="{setting}"/>' for key, setting in settings.items())
    configuration = write(f"<configuration>{lines}</configuration>", "a.sumocfg")
    _, out, error = command("trace", "sumo", configuration, "--out", tmp_path, "--length", 10)
    assert outcome in out + error
