"""Files in the shapes of public data sets."""

from pathlib import Path

import numpy as np
import pytest

from mobinet_agents import make_policy
from mobinet_env import InputError, make_scenario, simulate
from mobinet_env.traces import open_trace, statistics
from mobinet_env.traces.links import compute_contacts

DIRECTORY = Path(__file__).with_name("awkward")
ONE_BAD_FIX = {"mean_speed": 2.78, "durations": [201]}
EXPECTED = {  # "durations" are those of the contacts in order of their start, at 150 m for movement.
    "sci.txt,time=1,node=2,x=3,y=4": {"nodes": 2, "start": 0, "end": 149},
    "nullfix.txt,node=1,time=2,lon=3,lat=4": {"mean_speed": 3.38, "note": "1 failed fixes"},
    "activity/mobility.tcl": {"durations": [], "mean_speed": 10},
    "directed.txt": {"durations": [90, 10]},
    "fixednode.csv": {"durations": [75], "note": "1 nodes with a single row"},
    "ion.txt": {"nodes": 3, "durations": [30, 20]},
    "speedzero.tcl": {"mean_speed": 0, "note": "3 setdest commands have speed 0"},
    "dated_contacts.csv": {"steps": 82_861},
    "dated_positions.csv": {"steps": 86_461, "durations": []},
    "altitude.csv,flatten=true": {"durations": [61], "note": "heights are ignored"},
    "kilometers.csv": {"durations": [], "mean_speed": 5},
    "kilometers.csv,x=3,y=4": {"durations": [], "mean_speed": 5},
    "spike.csv": ONE_BAD_FIX | {"note": "1 wild GPS fixes"},
    "signflip.csv": ONE_BAD_FIX | {"note": "1 wild GPS fixes"},
    "pointid.csv,node=trip_id": {"nodes": 2, "durations": [194]},
    "quad.movements,dimensions=3": {"end": 40, "mean_speed": 7.5},
    "tij.dat,format=sightings": {"nodes": 3, "durations": [60, 20, 20, 20], "start": 80, "end": 320},
    "scans.csv": {"nodes": 3, "durations": [600, 300]},
    "selfcontact.dat,format=contacts": {"durations": [60, 30, 90], "note": "1 contacts that link a node to itself"},
    "duration.csv,format=contacts,duration=4,time_unit=ms": {"durations": [45, 7, 20]},
    "openend.csv": {"durations": [40, 30]},
    "comment.txt,format=contacts": {"durations": [20, 35]},
    "namedids.tcl": {"nodes": 2, "end": 12},
    "folder,lat=1,lon=2,time=4": {"nodes": 2, "span": 130, "mean_speed": (1.85 + 1.24) / 2},
    "gpx.gpx": {"nodes": 2, "span": 40},
    "plt.plt": {"nodes": 1, "span": 20, "mean_speed": 1.11},
    "wkt.txt": {"nodes": 2, "span": 16.25},
    "ais.csv": {"nodes": 2, "span": 60},
    "zip.csv.zip": {"nodes": 3, "durations": [20, 10]},
    "unavailable.csv": ONE_BAD_FIX | {"note": "1 failed fixes"},
    "blankfix.csv": ONE_BAD_FIX | {"note": "2 failed fixes"},
    "switch.tcl": {"nodes": 2, "mean_speed": 10, "durations": [13]},
    "remarks.tcl": {"nodes": 2, "span": 40, "durations": [8]},
    "course.mob": {"nodes": 2, "span": 60, "durations": [28]},
    "fcd.parquet": {"nodes": 2, "start": 0, "end": 44, "durations": [19]},
    "plan.ccp": {"nodes": 3, "steps": 101, "durations": [101, 25, 40]},
}


@pytest.mark.parametrize("name", EXPECTED)
def test_load_awkward_file(name):
    trace, expected = open_trace(f"{DIRECTORY}/{name}"), dict(EXPECTED[name])
    assert expected.pop("note", "") in " ".join(trace.notes)
    if (durations := expected.pop("durations", None)) is not None:
        contacts = compute_contacts(trace, 150) if trace.has_positions else trace
        assert statistics.compute_contact_times(contacts).tolist() == durations
    summary = statistics.describe_trace(trace) | {"span": trace.end - trace.start}
    assert {key: summary[key] for key in expected} == pytest.approx(expected, abs=0.006)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("midnight.csv", "past midnight"),
        ("altitude.csv", "flatten=true"),
        ("pointid.csv", "node=trip_id"),
        ("quad.movements", "dimensions=3"),
        ("tij.dat", "format=sightings"),
        ("ion.txt,node=5,peer=6,up=3,down=4", "does not apply to the format contact-plan"),
        ("ion.txt,format=contacts,node=5,peer=6,up=3,down=4", "without format="),
    ],
)
def test_refuse_ambiguous_file(name, message):
    with pytest.raises(InputError, match=message):
        open_trace(f"{DIRECTORY}/{name}")


def test_ns2_warm_up_moves_nodes():
    trace = open_trace(DIRECTORY / "negtime.tcl")
    assert (trace.start, trace.position(0, 0)) == (0, (20, 0))


@pytest.mark.parametrize(
    ("trace_name", "messages_name", "delays"),
    [
        ("minutes.csv,time_unit=min", "minutes.msg.csv", [61]),
        ("mixed.txt", "mixed.txt", [19, 1]),
        ("early.txt", "early.msg", [31]),
    ],
)
def test_oracle_delays(trace_name, messages_name, delays):
    scenario = make_scenario(trace=f"{DIRECTORY}/{trace_name}", messages=DIRECTORY / messages_name)
    packets = simulate(scenario, make_policy("oracle")).packets
    np.testing.assert_array_equal(packets["delivered"] - packets["created"], delays)
