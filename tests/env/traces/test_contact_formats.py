"""Contact tables, sightings, contact plans and The ONE's events."""

import numpy as np
import pytest

from mobinet_env import InputError
from mobinet_env.traces import trace_from_contacts

MAY_1 = 1714521600
TWO_DAYS = trace_from_contacts(
    ["b", "a"], ["c", "b"], MAY_1 + np.array([36000, 118800]), MAY_1 + np.array([36060, 118860])
)


def list_contacts(trace):
    a, b, up, down = (column.tolist() for column in trace.intervals)
    return [(trace.node_ids[i] + trace.node_ids[j], *times) for i, j, *times in zip(a, b, up, down, strict=True)]


@pytest.mark.parametrize(
    ("header", "first", "second", "options"),
    [
        (
            "start_date,start_time,end_date,end_time",
            "2024-05-01,10:00:00,2024-05-01,10:01:00",
            "2024-05-02,09:00:00,2024-05-02,09:01:00",
            {},
        ),
        ("Start Day,Start,End Day,End", "2024-05-01,10:00,2024-05-01,10:01", "2024-05-02,9:00,2024-05-02,9:01", {}),
        ("service_date,start,end", "20240501,10:00:00,10:01:00", "20240501,33:00:00,33:01:00", {}),
        ("Date (UTC),start,end", "1 May 2024,10:00 AM,10:01 AM", "2 May 2024,9:00 AM,9:01 AM", {}),
        ("when,start,end", "01.05.2024,10:00:00,10:01:00", "02.05.2024,09:00:00,09:01:00", {}),
        ("date,start,end", "01/05/2024,10:00:00,10:01:00", "02/05/2024,09:00:00,09:01:00", {"time_format": "%d/%m/%Y"}),
        ("date,start,end", "2024-05-01 00:00:00,10:00:00,10:01:00", "2024-05-02 00:00:00,09:00:00,09:01:00", {}),
        ("date,start,end", "2024-05-01,12:00:00+02:00,12:01:00+02:00", "2024-05-02,09:00:00Z,09:01:00Z", {}),
        ("date,start,end", "45413,10:00:00,10:01:00", "45414,09:00:00,09:01:00", {}),
        ("date,start,end", "2024-05-01,36000,36060", "2024-05-02,32400,32460", {"date": "date"}),
        ("date,time,duration", "2024-05-01,10:00:00,00:01:00", "2024-05-02,09:00:00,00:01:00", {}),
        ("date,arrival,end", "2024-05-01,10:00:00,10:01:00", "2024-05-02,09:00:00,09:01:00", {}),
        ("start_date,end_date", "2024-05-01 10:00,2024-05-01 10:01", "2024-05-02 09:00,2024-05-02 09:01", {}),
        ("start,duration (min)", "2024-05-01T10:00,1", "2024-05-02T09:00,1", {}),
        ("start,end", "20240501100000,20240501100100", "20240502090000,20240502090100", {}),
        ("start,end", "45413.41667,45413.41736", "45414.375,45414.37569", {"time_unit": "serial"}),
    ],
)
def test_dates_give_same_contacts(load, header, first, second, options):
    assert load(f"a,b,{header}\nb,c,{first}\na,b,{second}\n", **options) == TWO_DAYS


def test_duration_beside_serial_dates_needs_unit(load):
    text = "a,b,start,duration\nb,c,45413.41667,60\na,b,45414.375,60\n"
    with pytest.raises(InputError, match="days or seconds"):
        load(text, time_unit="serial")
    assert load(text.replace("duration", "duration (s)"), time_unit="serial") == TWO_DAYS


def test_date_column_without_header(load):
    text = "2024-05-01 b c 10:00:00 10:01:00\n2024-05-02 a b 09:00:00 09:01:00\n"
    assert load(text, node=2, peer=3, up=4, down=5) == TWO_DAYS


def test_contact_runs_past_midnight_of_its_date(load):
    assert list_contacts(load("day,a,b,start,end\n0,a,b,23:59:00,00:01:00\n")) == [("ab", 86340, 86460)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,b,start,end\na,b,23:55:00,00:05:00\n", "past midnight"),
        ("a,b,start,end\n" + "".join(f"a,b,{h:02}:00:00,{h:02}:10:00\n" for h in (14, 22, 3, 11)), "past midnight"),
        ("date,a,b,start,end\n2024-05-01,a,b,50,60\n2024-05-02,a,b,10,20\n", "date=NAME"),
        ("date,a,b,start,end\n01/05/2024,a,b,10:00:00,10:01:00\n", "time_format=%d/%m/%Y or time_format=%m/%d/%Y"),
        ("month,day,a,b,start,end\n5,1,a,b,10:00:00,10:01:00\n", "date is unclear"),
        ("a,b,start,end\na,b,10:00,10:05\n", "time_format=%H:%M or time_format=%M:%S"),
        ("a,b,start,end\na,b,45413.41667,45413.41736\n", "time_unit=serial"),
        ("a,b,start,end\na,b,0.41667,0.41736\n", "time_unit=day"),
        ("a,b,start,end\na,b,1700000000000000,1700000001000000\n", "time_unit=us"),
        ("a,b,start (ticks),end (ticks)\na,b,0,5\n", "unknown up unit 'ticks'"),
        ("a,b,start,end,unit\na,b,0,5,min\n", "column 'unit' holds the unit min"),
        ("a,b,start,end\n9.01E+08,1,0,5\n", "has lost digits"),
        ("time,a,b,state\n0,a,b,up\n20,a,b,down\n", "'state' is unclear"),
        ("t,i,j\n0,a,b\n7,a,c\n300,a,b\n307,a,c\n600,a,b\n", "period=SECONDS; .* 300 s apart"),
        ("a contact +9 +5 1 2 100\n", "line 1: this contact ends before"),
        ("a contact +0 +5 1 2 100\nd contact +0 1 2\n", "line 2: expected"),
        ("a fixed hub mast 10mbit\n", "end="),
    ],
)
def test_refuse_ambiguous_contacts(load, text, message):
    with pytest.raises(InputError, match=message):
        load(text)


@pytest.mark.parametrize("end", ["-1", "", "NA", "inf"])
@pytest.mark.parametrize("column", ["end", "duration"])
def test_open_contact_lasts_to_end(load, end, column):
    trace = load(f"a,b,start,{column}\na,b,1,{end}\nb,c,0,2\n", time_unit="min")
    assert list_contacts(trace) == [("bc", 0, 120), ("ab", 60, 120)]


@pytest.mark.parametrize(
    "comment", ["# start and end times", "% node, node, start, end, in s", "Contacts of May 2024 (all)"]
)
def test_comment_is_not_header(load, comment):
    assert list_contacts(load(f"{comment}\na b 10 30\n", format="contacts")) == [("ab", 10, 30)]


def test_notes_name_unused_columns_and_similar_ids(load):
    trace = load("a,b,start,end,bandwidth\nAnn,ann,0,5,9\n7,007,0,5,9\nZo\u00eb,Zoe\u0308,0,5,9\nbob,70,0,5,9\n")
    assert len(trace.node_ids) == 8
    assert "'bandwidth'" in trace.notes[0] and trace.notes[1].startswith("6 ids differ only by case")


@pytest.mark.parametrize("seed", range(8))
def test_sightings_cover_period_before_each_row(load, seed):
    rng = np.random.default_rng(seed)
    period = int(rng.choice([5, 20, 300]))
    rows = [(period * int(t), *rng.choice([-1, 1, 2, 3], 2, replace=False)) for t in rng.integers(1, 12, 60)]
    trace = load("".join("{} {} {}\n".format(*row) for row in rows), format="sightings")
    expected = {(f"{min(a, b)}{max(a, b)}", s) for t, a, b in rows if min(a, b) > 0 for s in range(t - period, t)}
    assert {(pair, s) for pair, up, down in list_contacts(trace) for s in range(up, down)} == expected


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("style", ["directions", "interfaces", "report", "plan"])
def test_pair_is_linked_while_any_link_is_up(load, seed, style):
    rng, events, plan, intervals = np.random.default_rng(seed), [], [], []
    for a, b, link in ((a, b, link) for a, b in ((0, 1), (1, 2)) for link in (0, 1)):
        for up, down in np.sort(rng.choice(200, 8, replace=False)).reshape(-1, 2).tolist():
            hosts = f"{b} {a}" if style in ("directions", "plan") and link else f"{a} {b}"
            interface = f" radio{link}" * (style == "interfaces")
            events += [(up, f"{up} CONN {hosts} up{interface}\n"), (down, f"{down} CONN {hosts} down{interface}\n")]
            plan.append(f"a contact +{up} +{down} {hosts} 1000\na range +0 +999 {hosts} 1\n")
            intervals.append((a, b, up, down))
    text = "".join(plan if style == "plan" else [line for _, line in sorted(events)])
    assert load(text) == trace_from_contacts(*zip(*intervals, strict=True))


@pytest.mark.parametrize(
    ("events", "expected"),
    [
        ("1 1 2 up;2 1 2 up;3 1 2 down;7 1 2 up;9 1 2 down", [("12", 1, 3), ("12", 7, 9)]),
        ("1 1 2 up;3 2 1 down;7 2 1 up;9 1 2 down", [("12", 1, 3), ("12", 7, 9)]),
        ("1 1 2 up wifi;3 1 2 down bt;9 1 2 down wifi", [("12", 1, 9)]),
        ("1 p1 c2 up;9 1 2 down", [("12", 1, 9)]),
        ("1 p1 c1 up;9 p1 c1 down", [("c1p1", 1, 9)]),
    ],
)
def test_irregular_one_events(load, events, expected):
    assert list_contacts(load("\n".join(event.replace(" ", " CONN ", 1) for event in events.split(";")))) == expected


def test_ion_plan_with_dates(load):
    text = "1 1 ''\ns\n@ 2024/05/01-10:00:00\na contact +0 +60 b c 9\na contact +0 +9 b b 9\n"
    assert load(text + "a contact 2024/05/02-09:00:00 2024/05/02-09:01:00 a b 9\n") == TWO_DAYS
