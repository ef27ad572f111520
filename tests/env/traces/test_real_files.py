"""Files as the real tools write them. They are not ours to ship, so these tests skip without them."""

import csv
import itertools
import json
import os
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import pytest
from pyproj import Geod

from mobinet_env.traces import load_trace, statistics
from mobinet_env.traces.links import compute_contacts

DATA = Path(os.environ.get("MOBINET_SHARED", Path(__file__).parents[4] / "shared")) / "data"
if not (DATA / "formats").is_dir():
    pytest.skip("the data set is not available", allow_module_level=True)
FORMATS = DATA / "formats"
EXPECTED = json.loads((FORMATS / "expected.json").read_text())


def list_files(prefix):
    return [name for name in EXPECTED if name.startswith(prefix)]


def compute_mean_degree(trace, range_m):
    return statistics.describe_trace(trace, compute_contacts(trace, float(range_m)))["mean_degree"]


@pytest.mark.parametrize("name", [*list_files("bonnmotion/"), *list_files("ns2/"), "one/pons_scenario1.one"])
def test_nodes_and_positions(name):
    trace, expected = load_trace(FORMATS / name), EXPECTED[name]
    assert len(trace.node_ids) == expected["nodes"]
    for node, time, x, y in expected.get("positions", []):
        assert trace.position(str(node), time) == pytest.approx((x, y), abs=1e-6)
    if "id_range" in expected:
        assert [int(trace.node_ids[0]), int(trace.node_ids[-1])] == expected["id_range"]
    if span := expected.get("time_range") or expected.get("waypoint_time_range"):
        assert [trace.start, trace.end] == span


@pytest.mark.parametrize("name", list_files("bonnmotion/"))
def test_three_formats_give_same_contacts(name):
    stem = FORMATS / name.removesuffix(".movements.gz")
    own, one, ns2 = (load_trace(f"{stem}.{kind}", end=199) for kind in ("movements.gz", "one", "ns_movements"))
    np.testing.assert_allclose(one.positions(0, 200), own.positions(0, 200), atol=1e-9)
    np.testing.assert_allclose(ns2.positions(0, 200) - 10, own.positions(0, 200), atol=1e-9)
    for range_m, expected in EXPECTED[name]["mean_degree_2d"].items():
        assert compute_mean_degree(own, range_m) == pytest.approx(expected, abs=1e-6)
        assert compute_contacts(own, range_m) == compute_contacts(one, range_m) == compute_contacts(ns2, range_m)


def test_contacts_match_one_report():
    name = "one/rpgm2_r50_ConnectivityONEReport.txt"
    trace, expected = load_trace(FORMATS / name), EXPECTED[name]
    assert (len(trace.node_ids), [trace.start, trace.end]) == (expected["nodes_seen"], expected["time_range"])
    assert len(trace.intervals.a) == expected["up"]
    assert len(trace.pairs(0, 198)[1]) == expected["link_seconds"]
    assert trace == compute_contacts(load_trace(FORMATS / "bonnmotion/rpgm2.one", start=1), 50)


def test_sumo_xml_and_csv():
    name = "sumo/bologna_persons.fcd.xml.gz"
    trace, expected = load_trace(FORMATS / name), EXPECTED[name]
    assert (trace.start, trace.end) == (float(expected["first"]), float(expected["last"]))
    assert np.isfinite(trace.positions(0, expected["timesteps"])[:, 0]).sum() == expected["rows"]
    for _, node, time, x, y in expected["positions"]:
        assert trace.position(node, float(time)) == (x, y)
    assert load_trace(FORMATS / "sumo/bologna_persons.fcd.csv") == trace
    for file, kind in itertools.product((name, "sumo/bologna_persons.fcd.csv"), ("vehicle", "person")):
        assert len(load_trace(FORMATS / file, only=kind).node_ids) == expected[f"{kind}s"]
    persistent = load_trace(FORMATS / name, throughout=True)
    assert len(persistent.node_ids) == expected["present_throughout"]
    for range_m, mean in expected["mean_degree_of_those"].items():
        assert compute_mean_degree(persistent, range_m) == pytest.approx(mean, abs=5e-4)


def test_sumo_in_degrees():
    name = "sumo/bologna_persons_geo.fcd.xml.gz"
    trace, flat = load_trace(FORMATS / name), load_trace(FORMATS / "sumo/bologna_persons.fcd.xml.gz")
    for _, node, time, lon, lat in EXPECTED[name]["positions"]:
        assert trace.degrees(node, float(time)) == pytest.approx((lon, lat), abs=1e-9)
    assert trace.node_ids == flat.node_ids
    assert compute_mean_degree(trace, 100) == pytest.approx(compute_mean_degree(flat, 100), rel=0.002)


def test_ns2_presence_times_match_sumo():
    exported = load_trace(FORMATS / "ns2/bologna_traceExporter.tcl")
    vehicles = load_trace(FORMATS / "sumo/bologna_persons.fcd.xml.gz", only="vehicle")
    (arrivals, departures), (sumo_arrivals, sumo_departures) = (
        statistics.get_presence_intervals(exported),
        statistics.get_presence_intervals(vehicles),
    )
    assert sorted(zip(arrivals, departures - 1, strict=True)) == sorted(
        zip(sumo_arrivals, sumo_departures, strict=True)
    )


@pytest.mark.parametrize("name", list_files("gps/"))
def test_gps_tables(name):
    trace, expected = load_trace(FORMATS / name), EXPECTED[name]
    assert (len(trace.node_ids), [trace.start, trace.end]) == (expected["nodes"], expected["epoch_range"])

    def get_position(node, stamp):
        date = datetime.fromisoformat(stamp)
        return np.array(trace.position(node, date.replace(tzinfo=date.tzinfo or UTC).timestamp()))

    two = expected["two_fixes"]
    metres = np.hypot(*(get_position(*two["a"][:2]) - get_position(*two["b"][:2])))
    assert metres == pytest.approx(two["wgs84_distance_m"], rel=1e-5)
    with (FORMATS / name).open() as file:
        rows = list(csv.DictReader(file))[::20]
    coordinates = np.array([get_position(row["vehicle_id"], row["timestamp"]) for row in rows])
    lon, lat = np.array([(float(row["longitude"]), float(row["latitude"])) for row in rows]).T
    true = Geod(ellps="WGS84").inv(lon[1:], lat[1:], lon[:-1], lat[:-1])[2]
    np.testing.assert_allclose(np.hypot(*np.diff(coordinates, axis=0).T), true, rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize("path", sorted(DATA.glob("cities/*/windows/*.gz")), ids=lambda path: path.name)
def test_city_windows(path):
    trace, expected = load_trace(path), json.loads((path.parent / "expected.json").read_text())[path.name]
    summary = statistics.describe_trace(trace)
    assert (summary["present_throughout"], [trace.start, trace.end]) == (expected["nodes"], expected["times"])
    assert (trace.steps, round(summary["mean_speed"], 2)) == (1000, expected["mean_speed"])
    moves = np.diff(trace.positions(0, 1000), axis=0)
    assert np.hypot(moves[:, 0], moves[:, 1]).max() == pytest.approx(expected["max_step_m"], abs=0.05)
    assert len(load_trace(path, only="person").node_ids) == expected["persons"]
    for range_m, mean in expected["mean_degree"].items():
        assert compute_mean_degree(trace, range_m) == pytest.approx(mean, abs=5e-4)


@pytest.mark.parametrize(
    ("name", "node_count", "contact_count"),
    [
        ("train/SFHH_tij.dat.gz", 403, 26_040),
        ("train/workplace_InVS15_tij.dat.gz", 217, 33_751),
        ("train/workplace_InVS_tij.dat.zip", 92, 4_592),
        ("test/hospital_lyon_contacts.dat.gz", 75, 14_037),
        ("test/ht2009_contact_list.dat.gz", 113, 9_865),
        ("test/primaryschool.csv.gz", 242, 77_521),
    ],
)
def test_sociopatterns_counts(name, node_count, contact_count):
    trace = load_trace(DATA / "people" / name, format="sightings")
    assert (len(trace.node_ids), len(trace.intervals.a)) == (node_count, contact_count)
