"""`mobinet one`: batches, and the content of each report on a case that is worked by hand."""

from pathlib import Path

import pytest

from mobinet_experiments.one.batch import REPORTS
from mobinet_experiments.one.report import format_fixed
from support.one_settings import GENERATOR, LISTED_LINKS, write_settings

ALL_REPORTS = "Report.nrofReports = 8\n" + "".join(f"Report.report{n} = {name}\n" for n, name in enumerate(REPORTS, 1))
# At 1 kB/s, A needs 4 s a hop. Its first transfer is aborted; it then goes from n0 through n1 to n2. B expires.
EVENTS = """\
2 C A n0 n2 4k
10 CONN 0 1 up
12.5 CONN 0 1 down
15 CONN 0 1 up
20 CONN 0 1 down
30 CONN 1 2 up
35 CONN 1 2 down
45 C B n2 n0 1k
"""
SETTINGS = """\
Scenario.endTime = 130
Group.router = FirstContactRouter
Group.bufferSize = 10k
Group.msgTtl = 2
BufferOccupancyReport.occupancyInterval = 25
Report.precision = 1
"""


def read_report(name, directory="reports", scenario="test"):
    return Path(directory, f"{scenario}_{name}Report.txt").read_text().splitlines()


def read_statistics(**keywords):
    return {
        key: float(value) for key, value in (line.split(": ") for line in read_report("MessageStats", **keywords)[1:])
    }


def test_reports_match_worked_example(mobinet, tmp_path):
    write_settings(tmp_path, LISTED_LINKS + SETTINGS + ALL_REPORTS, events_txt=EVENTS)
    assert mobinet("one settings.txt")[0] == 0
    assert "|".join(read_report("MessageStats")) == (
        "Message stats for scenario test|sim_time: 130.0|created: 2|started: 3|relayed: 2|aborted: 1|dropped: 1"
        "|removed: 2|delivered: 1|delivery_prob: 0.5|response_prob: 0.0|overhead_ratio: 1.0|latency_avg: 32.0"
        "|latency_med: 32.0|hopcount_avg: 2.0|hopcount_med: 2|buffertime_avg: 35.7|buffertime_med: 17.0"
        "|rtt_avg: NaN|rtt_med: NaN"
    )
    assert read_report("CreatedMessages")[1:] == ["2.0 A 4000 n0 n2 2 N ", "45.0 B 1000 n2 n0 2 N "]
    assert read_report("DeliveredMessages")[1:] == ["34.0 A 4000 2 32.0 n0 n2 1 N n0->n1->n2"]
    assert read_report("MessageDelay") == ["# messageDelay  cumulativeProbability", "32.0 0.5"]
    assert read_report("ConnectivityONE")[:3] == ["10.00 CONN 0 1 up", "12.50 CONN 0 1 down", "15.00 CONN 0 1 up"]
    assert read_report("ContactTimes") == ["0.0 0", "1.0 0", "2.0 1", "3.0 0", "4.0 0", "5.0 2", "6.0 0"]
    assert read_report("InterContactTimes") == ["0.0 0", "1.0 0", "2.0 1", "3.0 0"]
    expected = ["25.0 13.3 3.6", "50.0 3.3 0.2", "75.0 3.3 0.2", "100.0 3.3 0.2", "125.0 0.0 0.0"]
    assert read_report("BufferOccupancy") == expected


def test_warmup_omits_earlier_messages_and_contacts(mobinet, tmp_path):
    write_settings(tmp_path, LISTED_LINKS + SETTINGS + ALL_REPORTS + "Report.warmup = 16", events_txt=EVENTS)
    assert mobinet("one settings.txt")[0] == 0
    assert [read_statistics()[key] for key in ("created", "started", "dropped", "delivered")] == [1, 0, 1, 0]
    assert read_report("ConnectivityONE") == ["30.00 CONN 1 2 up", "35.00 CONN 1 2 down"]
    assert read_report("MessageDelay")[1] == "# no messages delivered in sim time 130.0"


@pytest.mark.parametrize("workers", [1, 2])
def test_batch_range_selects_runs(mobinet, tmp_path, workers):
    text = "Scenario.name = n%%Group.nrofHosts%%\nGroup.nrofHosts = [3; 4; 5]\n"
    text += "MessageStatsReport.output = a/%%Group.nrofHosts%%"
    write_settings(tmp_path, GENERATOR + text)
    assert mobinet(f"one -b 2:4 settings.txt --workers {workers}")[0] == 0
    headers = {path.name: path.read_text().split("\n")[0] for path in Path("a").iterdir()}
    assert headers == {count: f"Message stats for scenario n{count}" for count in "345"}


def test_existing_report_is_replaced_only_if_ours_or_on_request(mobinet, tmp_path):
    write_settings(tmp_path, "")
    assert [mobinet("one -b 3 settings.txt")[0] for _ in range(2)] == [0, 0]
    Path("reports/test_MessageStatsReport.txt").write_text("Message stats for scenario test\nfrom: The ONE")
    status, _, errors = mobinet("one settings.txt")
    assert (status, read_report("MessageStats")[1]) == (2, "from: The ONE")
    assert "--overwrite" in errors[0]
    assert mobinet("one settings.txt --overwrite")[0] == 0


@pytest.mark.parametrize(
    ("arguments", "text", "expected"),
    [
        ("-b 0", "", ["-b takes a number"]),
        ("-b 3:2", "", ["-b takes a number"]),
        ("-b 2", "MovementModel.rngSeed = [1; 2]", ["would be written by"]),
        ("-b 2", "Report.report1 = EventLogReport\nGroup.router = [EpidemicRouter; X]", ["line 1", "line 2"]),
        ("", "Report.interval = 10", ["split into intervals"]),
        ("missing.txt", "", ["cannot read missing.txt"]),
    ],
)
def test_invalid_batch_writes_nothing(mobinet, tmp_path, arguments, text, expected):
    write_settings(tmp_path, text)
    status, _, errors = mobinet(f"one {arguments} settings.txt")
    assert (status, len(errors), Path("reports").exists()) == (2, len(expected), False)
    assert all(part in line for part, line in zip(expected, errors, strict=True))


def test_numbers_are_rounded_half_up_as_in_java():
    assert [format_fixed(value, 4) for value in (1 / 32, 0.00015, 1e-9, 2e15)] == [
        "0.0313",
        "0.0002",
        "0.0000",
        "2000000000000000.0000",
    ]
