"""Tables as people save them give the same trace, or a message that names the cause."""

import math

import numpy as np
import pytest
from pyproj import Geod

from mobinet_env import InputError
from mobinet_env.scenario.messages import load_messages
from mobinet_env.traces import trace_from_contacts, trace_from_fixes

CLEAN = "time,node,x,y\n0,a,1200.5,2\n0,b,7,8.25\n10,a,1210.5,2\n10,b,7,18.25\n"
TRACE = trace_from_fixes([0, 0, 10, 10], list("abab"), [1200.5, 7, 1210.5, 7], [2, 8.25, 2, 18.25])
GERMAN = CLEAN.replace(",", ";").replace(".", ",")
GPS = "id,bus_id,timestamp,lat,lon\n1,7,{},44.5,11.3\n2,7,{},44.501,11.3\n"

VARIANTS = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "aligned": CLEAN.replace(",", "   "),
    "spaces after commas": CLEAN.replace(",", ", "),
    "decimal commas": GERMAN,
    "thousands points": GERMAN.replace("12", "1.2"),
    "thousands commas": CLEAN.replace("1200.5", '"1,200.5"'),
    "capitals": CLEAN.replace("time,node,x,y", "Time,NODE_ID,X,Y"),
    "byte-order mark": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "empty rows": "\n" + CLEAN.replace("\n", "\n,,,\n\n"),
    "title": "Node x and y over time, May 2024\n\n" + CLEAN,
    "commented header": "# " + CLEAN.replace(",", " "),
    "header again": CLEAN.replace("10,a", "time,node,x,y\n10,a"),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "no last newline": CLEAN.strip(),
    "unsorted and repeated": "y,x,node,time\n18.25,7,b,10\n2,1210.5,a,10\n2,1200.5,a,0\n8.25,7,b,0\n8.25,7,b,0\n",
    "milliseconds": CLEAN.replace("time", "time (ms)").replace("\n10,", "\n10000,"),
    "clock times": CLEAN.replace("\n0,", "\n00:00:00,").replace("\n10,", "\n00:00:10,"),
}


@pytest.mark.parametrize("text", VARIANTS.values(), ids=VARIANTS)
def test_table_variants_give_same_trace(load, text):
    assert load(text) == TRACE


def test_select_columns_by_name_number_or_order(load):
    body = CLEAN.split("\n", 1)[1]
    assert load("when,who,east,north\n" + body, time="when", node="who", x="East", y=4) == TRACE
    assert load(body, format="table") == load(body, time=1, node=2, x=3, y=4) == TRACE


@pytest.mark.parametrize("name", ["x_kilometres", "X in km", "xKm", "km east", "Kilometers east", "x / km"])
def test_chosen_column_keeps_its_unit(load, name):
    assert load(f"minutes since start,node,{name},y (km)\n2,a,3,4\n", time=1, x=3).position("a", 120) == (3000, 4000)


def test_read_units_from_names_and_options(load):
    assert load(CLEAN.replace("x,y", "x [cm],y [cm]")).position("b", 0) == pytest.approx((0.07, 0.0825))
    assert load(CLEAN, units="km", time_unit="min").position("b", 600) == (7000, 18250)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("time,node,x,y\n", "holds no positions"),
        (CLEAN[:-8], "line 5: 3 cells, not 4; is the file cut off"),
        (CLEAN.replace("8.25\n10", "8,25\n10"), "line 3: 5 cells, not 4"),
        (CLEAN.replace("1210.5", "n/a"), "line 4: x 'n/a' is not a number"),
        (CLEAN.replace("1210.5", "nan"), "line 4: x 'nan' is not a number"),
        (CLEAN.replace("1210.5", ""), "line 4: x '' is not a number"),
        (CLEAN.replace("10,a", "#VALUE!,a"), "line 4: time '#VALUE!' is not a number"),
        (CLEAN.replace("0,b", "0,", 1), "line 3: node is empty"),
        (CLEAN.replace("0,b", '0,"b', 1), "badly quoted"),
        (CLEAN.replace("1210.5", "1e300"), "line 4: .* is not a position"),
        (CLEAN.replace("10,b", "1700000000,b"), "line 5"),
        (CLEAN.replace("10,b", "1700000000000,b"), "line 5: .*time_unit=ms"),
        (CLEAN + "10,a,5,5\n", "line 6: node 'a' is elsewhere at this time on line 4"),
        (CLEAN.replace("node", "thing"), "line 1: no node column .* give node=NAME"),
        (CLEAN.split("\n", 1)[1], "no header .*format=table"),
        (CLEAN.replace("x,y", "x_km,y"), "share one unit"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
        (GERMAN.replace("8,25\n10", "8.25\n10"), "line 3: y '8.25' is not a number with a decimal comma"),
        ("time;node;x;y\n0;a;1,200;2\n", "line 2: .*decimal=comma or decimal=point"),
        ("time;node;x;y\n0;a;1.200;2\n", "line 2: .*decimal=comma or decimal=point"),
        ("t,id,x,y\n0,a,11.3,44.5\n1,a,11.3001,44.5\n", "look like degrees"),
        ("t,id,x,y,z\n0,a,1,1,5\n1,a,2,1,50\n", "line 3: .*flatten=true"),
        ("t,id,x,y\n0,1,5,5\n1,2,6,5\n2,3,7,5\n", "node of its own"),
        ("t,id,x,y\n0,a,1,1\n1,a,2,1\n3,a,3,1\n8,a,4,1\n900,a,5,1\n", "line 6: .*gap=SECONDS, or gap=inf"),
        (GPS.format("01/02/2024 10:00:00", "01/02/2024 10:00:30"), "line 2: .*fits two layouts"),
        (GPS.format("2024-02-01 10:00:00Z", "2024-02-01 10:00:30"), "line 3: .*with and without a time zone"),
        (GPS.format("2024-02-01 10:00:00", "now"), "line 3: .*is not a date"),
        (GPS.format(0, 1707818400) + "3,7,1707818401,44.5,11.3\n4,7,1707818402,44.5,11.3\n", "line 2 and line 5"),
        (GPS.format(45000.9999, 45001.0003), "serial dates.* time_unit=serial"),
        (GPS.format(0, 30000), "time_unit=ms"),
        (GPS.format(0, 30) + "3,8,60,50,20\n", "line 4: this fix is over 450 km"),
        ("t,id,x,y\n0,a,0,0\n1,a,5000,0\n", "would move at 5000 m/s; .*time_unit="),
        (GPS.format(0, 30).replace("44.501", "144.5"), "line 3: .* is not a longitude and a latitude"),
        ("a,b,start,end\n1,2,5,3\n", "line 2: this contact ends before it starts"),
        ("a,b,start,end\n1,1,2,3\n", "holds no contacts"),
        ("a,b,start,end\n1,2,0,3\n1,3,2,3000000000\n", r"\(lines 2 and 3\), past the limit"),
    ],
)
def test_refuse_invalid_table(load, text, message):
    with pytest.raises(InputError, match=message):
        load(text)


def test_options_resolve_ambiguity(load):
    assert load("time;node;x;y\n0;a;1,200;2\n", decimal="comma").position("a", 0) == (1.2, 2)
    assert load("time;node;x;y\n0;a;1,200;2\n", decimal="point").position("a", 0) == (1200, 2)
    assert load(CLEAN + "10,a,5,5\n", repeats="last").position("a", 10) == (5, 5)
    assert load(CLEAN + "10,a,5,5\n", repeats="first") == TRACE
    assert load("t,id,x,y,z\n0,a,1,1,5\n1,a,2,1,50\n", flatten=True).notes == ("heights are ignored",)


@pytest.mark.parametrize(
    ("stamps", "options"),
    [
        (("2024-02-13T10:00:00Z", "2024-02-13T11:00:30+01:00"), {}),
        (("2024-02-13 10:00", "2024-02-13 10:00:30.000"), {}),
        (("13/02/2024 10:00:00", "13/02/2024 10:00:30"), {}),
        (("2/13/2024 10:00:00 AM", "2/13/2024 10:00:30 AM"), {}),
        (("20240213100000", "20240213100030"), {"time_format": "%Y%m%d%H%M%S"}),
        ((1707818400000, 1707818430000), {"time_unit": "ms"}),
    ],
)
def test_parse_dates(load, stamps, options):
    trace = load(GPS.format(*stamps), **options)
    assert (trace.node_ids, trace.start, trace.end) == (("7",), 1707818400, 1707818430)


def test_node_is_absent_in_gap(load):
    text = "time,id,lat,lon\n" + "".join(f"{t},a,{44.5 + t / 1e5},11.3\n" for t in (0, 30, 60, 4000, 4030))
    trace = load(text)
    assert trace.present([45, 60, 61, 3999, 4000], [0] * 5).tolist() == [True, True, False, False, True]
    assert "1 gaps of more than 150 s" in trace.notes[0]
    assert not math.isnan(load(text, gap=4000).position("a", 2000)[0])
    assert math.isnan(load(text, gap=29).position("a", 45)[0])


@pytest.mark.parametrize(("lon", "lat"), [(11, 44), (180, -17), (20, 80), (0, 0)])
def test_projection_error_below_one_thousandth(lon, lat):
    rng, earth, count = np.random.default_rng(0), Geod(ellps="WGS84"), 200
    radii = np.append(np.zeros(count // 2 + 1), rng.uniform(0, 449e3, count // 2 - 1))
    a = earth.fwd(np.full(count, lon), np.full(count, lat), rng.uniform(0, 360, count), radii)[:2]
    b = earth.fwd(*a, rng.uniform(0, 360, count), np.full(count, 50))[:2]
    trace = trace_from_fixes(np.zeros(2 * count), np.arange(2 * count), *np.hstack([a, b]), units="degrees")
    coordinates = trace.positions(0, 1)[0]
    np.testing.assert_allclose(np.hypot(*(coordinates[:, :count] - coordinates[:, count:])), 50, rtol=1e-3)


@pytest.mark.parametrize("mark", ".,")
def test_degrees_have_no_thousands_mark(load, mark):
    assert load("t;id;lat;lon\n0;a;52.000;4.100\n".replace(".", mark)).degrees("a", 0) == pytest.approx((4.1, 52))


def test_load_contact_tables(load):
    expected = trace_from_contacts(["p", "q"], ["q", "r"], [0, 2], [4, 9])
    assert load("Node 1;Node 2;Start;End\np;q;0;4\nq;r;2;9\n") == expected
    assert load("a,b,start,end\n1,2.0,0,4\n2,3.0,2,9\n").node_ids == ("1", "2", "3")
    assert load("p q 0 4 1 0\nq r 2 9 1 0\n", format="contacts") == expected
    assert load("me,you,s,e\np,q,0,4\nq,r,2,9\n", node="me", peer="you", up="s", down="e") == expected


def test_combine_date_and_time_columns(load):
    text = "date,time,id,x,y\n1970-01-01,23:59:55,a,0,0\n1970-01-02,00:00:05,a,10,0\n"
    assert load(text).position("a", 86400) == (5, 0)
    with pytest.raises(InputError, match="past midnight"):
        load(text.replace("1970-01-0", "remark").replace("date", "remark"))


def test_note_names_chosen_column(load):
    assert load(GPS.format(0, 30)).notes == ("the node column is 'bus_id'; node= chooses another",)


def test_load_large_numeric_id(load):
    assert load(CLEAN.replace(",a,", f",{10**18},")).node_ids == (str(10**18), "b")


def format_walk(period, metres, header="time,node,x,y", stamp=str):
    return f"{header}\n" + "".join(f"{stamp(k * period)},a,{500 + k * metres},300\n" for k in range(12))


@pytest.mark.parametrize(("period", "metres"), [(100, 0.14), (1000, 1.4), (1000, 30), (30_000, 400)])
def test_detect_relative_milliseconds(load, period, metres):
    with pytest.raises(InputError, match="look like milliseconds; add time_unit=ms"):
        load(format_walk(period, metres))
    assert load(format_walk(period, metres), time_unit="ms").end == 11 * period / 1000
    assert load(format_walk(period, metres), time_unit="s") == load(format_walk(period, metres, "time (s),node,x,y"))


@pytest.mark.parametrize("period", [60, 300, 3600, 86_400])
def test_note_only_very_slow_nodes(load, period):
    assert load(format_walk(period, period / 2)).notes == load(format_walk(1000, 500)).notes == ()
    slow_trace = load(format_walk(period, period / 100))
    assert slow_trace.end == 11 * period and "time_unit=ms" in slow_trace.notes[0]
    assert load(format_walk(period, period / 100, stamp=lambda time: 1_700_000_000 + time)).notes == ()


@pytest.mark.parametrize("stamps", [(0, 3600), (1707818400, 1707821917), ("2024-02-13 10:00", "2024-02-13 11:07")])
def test_load_hourly_gps_fixes(load, stamps):
    assert load(GPS.format(*stamps)).steps > 3500


def test_detect_contact_milliseconds(load):
    def format_contacts(unit):
        return "a,b,start,end\n" + "".join(f"1,{k + 2},{2 * k * unit},{(2 * k + 1) * unit}\n" for k in range(5))

    with pytest.raises(InputError, match="time_unit=ms"):
        load(format_contacts(1000))
    assert load(format_contacts(1000), time_unit="ms") == load(format_contacts(1))
    assert load(format_contacts(3600)).end == 9 * 3600


@pytest.mark.parametrize(
    ("time", "advice", "corrected"),
    [("1,200", "fourth decimal", "1,2000"), ("01/02/1970 00:00:01", "write dates as", "1970-01-01 00:00:01.2")],
)
def test_message_errors_advise_no_trace_options(write, time, advice, corrected):
    with pytest.raises(InputError, match=f"line 2: [^=]*{advice}[^=]*$"):
        load_messages(write(f"time;source;destination\n{time};1;2\n"))
    assert load_messages(write(f"time;source;destination\n{corrected};1;2\n"))[0].time == 1.2
