"""Message tables and The ONE's message events."""

import pytest

from mobinet_env import InputError, Message
from mobinet_env.scenario.messages import align_messages, load_messages
from mobinet_env.traces import load_trace, save_trace

MAY_1 = 1714521600
CONTACTS = "a,b,start,end\n1,2,50,70\n"
DATED_CONTACTS = "date,a,b,start,end\n01/05/2024,1,2,10:00:00,10:01:00\n13/05/2024,1,2,09:00:00,09:01:00\n"


@pytest.mark.parametrize(
    ("column", "cell", "size"),
    [
        ("bytes", "1500", 1500),
        ("size", "250k", 250_000),
        ("Size", "1.5 MB", 1_500_000),
        ("size", "1,5M", 1_500_000),
        ("size", "2KiB", 2048),
        ("size (kB)", "2", 2000),
        ("size_bits", "800", 100),
        ("bytes", "", None),
    ],
)
def test_parse_size(write, column, cell, size):
    assert load_messages(write(f"time;source;destination;{column}\n1;a;b;{cell}\n"))[0].bytes == size


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("time,source,destination,bytes\n1,a,b,5q\n", "line 2: bytes '5q' is not a size"),
        ("time,source,destination,bytes\n1,a,b,-5\n", "line 2: bytes '-5' is not a size"),
        ("time,source,destination,size (blocks)\n1,a,b,5\n", "unknown size unit 'blocks'"),
        ("time,source,destination\n45413.41667,a,b\n", r"'time \(serial\)'"),
        ("time,source\n1,a\n", "no destination column"),
        ("1 CONN 0 1 up\n", "lists no message"),
    ],
)
def test_refuse_invalid_messages(write, text, message):
    with pytest.raises(InputError, match=message):
        load_messages(write(text))


def test_unused_column_is_named(write):
    with pytest.warns(UserWarning, match="not used: 'ttl'"):
        load_messages(write("time,source,destination,ttl\n1,a,b,5\n"))


@pytest.mark.parametrize(("hosts", "expected"), [("0 1", ("0", "1")), ("p0 c1", ("p0", "c1"))])
def test_one_host_names_match_by_number(write, hosts, expected):
    path = write(f"0 CONN {hosts} up\n2 C M1 p0 1 1M\n9 CONN {hosts} down\n11.5 C M2 0 c1 50\n")
    messages, trace = align_messages(path, load_trace(path))
    assert [(m.time, m.source, m.destination, m.bytes) for m in messages] == [
        (2, *expected, 10**6),
        (11.5, *expected, 50),
    ]
    assert trace.end == 12


@pytest.mark.parametrize(("header", "time"), [("time", 3600), ("time (s)", 60)])
def test_messages_inherit_time_unit(load, write, tmp_path, header, time):
    trace = load(CONTACTS, time_unit="min")
    path = write(f"{header},source,destination\n60,1,2\n", "messages.csv")
    for source in (trace, load_trace(save_trace(trace, tmp_path / "a.mntrace")[0])):
        assert align_messages(path, source)[0][0].time == time


def test_messages_inherit_date_format(load, write):
    path = write("day,time,source,destination\n02/05/2024,00:00:05,1,2\n", "messages.csv")
    assert align_messages(path, load(DATED_CONTACTS))[0][0].time == MAY_1 + 86405


def test_times_of_day_need_trace_of_one_day(load, write):
    path = write("time,source,destination\n10:00:30,1,2\n", "messages.csv")
    assert align_messages(path, load(DATED_CONTACTS, end=MAY_1 + 40000))[0][0].time == MAY_1 + 36030
    with pytest.raises(InputError, match="several dates"):
        align_messages(path, load(DATED_CONTACTS))


@pytest.mark.parametrize(("options", "start"), [({}, 20), ({"start": 0}, 20), ({"start": 60}, 60)])
def test_early_message_extends_uncut_contacts(load, options, start):
    assert align_messages([Message(20, 1, 2)], load(CONTACTS, **options))[1].start == start
