import csv
import errno
import json

import pytest

from mobinet_agents import POLICIES
from mobinet_agents.networks.model import WEIGHTS_DIRECTORY
from mobinet_env import SCENARIOS

SMALL = "run rwp-mix2 --nodes 25 --steps 1000"


def test_json_agrees_with_packet_table(mobinet, tmp_path):
    status, out, _ = mobinet(f"{SMALL} --policy utility,threshold=5 --policy oracle --runs 3 --json --packets p.csv")
    summaries, rows = json.loads(out), list(csv.DictReader((tmp_path / "p.csv").read_text().splitlines()))
    assert (status, [summary["policy"] for summary in summaries]) == (0, ["utility,threshold=5", "oracle"])
    assert ",".join(rows[0]) == "policy,run,id,source,destination,created,delivered,forwards,transmissions,status,bytes"
    for summary in summaries:
        own = [row for row in rows if row["policy"] == summary["policy"]]
        assert len(own) == summary["created"] == summary["delivered"] + summary["dropped"] + summary["in_flight"]
        delays = [
            [int(row["delivered"]) - int(row["created"]) for row in own if row["delivered"] and row["run"] == run]
            for run in "012"
        ]
        assert summary["delay"] == pytest.approx(sum(sum(run) / len(run) for run in delays) / 3)
        assert min(summary["delay_ci95"], summary["cpu_seconds"]) > 0


def test_table_marks_the_oracle(mobinet):
    status, out, _ = mobinet(f"{SMALL} --policy oracle --policy direct")
    assert status == 0
    assert "oracle *" in out
    assert "direct *" not in out


def test_messages_replace_the_traffic(mobinet, tmp_path):
    (tmp_path / "m.csv").write_text("time,source,destination\n900,3,4\n5,1,2\n")
    mobinet(f"{SMALL} --policy oracle --messages m.csv --packets p.csv")
    rows = list(csv.reader((tmp_path / "p.csv").read_text().splitlines()))
    assert [row[3:6] for row in rows[1:]] == [["1", "2", "5"], ["3", "4", "900"]]


def test_user_policy_is_imported_from_working_directory(mobinet, tmp_path):
    (tmp_path / "biased_policy.py").write_text(
        "from mobinet_env import Policy\n"
        "class Biased(Policy):\n"
        "    def __init__(self, bias=1): self.bias = bias\n"
        "    def score(self, batch): return self.bias * batch.column('transmit')\n"
    )
    own = "--policy biased_policy:Biased"
    forwarding, waiting = json.loads(mobinet(f"{SMALL} {own} {own},bias=-1 --json")[1])
    assert forwarding["forwards"] > waiting["forwards"] == 1


def test_scenario_file(mobinet, tmp_path):
    (tmp_path / "s.toml").write_text('base = "grid-slow"\nnodes = 9\nsteps = 50\n[mobility]\nblock_m = 100\n')
    assert mobinet("run s.toml --policy direct")[1].startswith("s: 9 nodes, 50 m, 50 s")


def test_list_names_every_scenario_and_policy(mobinet):
    assert {*SCENARIOS, *POLICIES} <= set(mobinet("list")[1].split())


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("run", "give a scenario or a trace"),
        ("run rwp-mx3", "did you mean 'rwp-mix3'"),
        ("run missing.toml", "missing.toml"),
        ("run rwp-slow --policy utilty", "did you mean 'utility'"),
        ("run rwp-slow --policy utility,treshold=1", "did you mean 'threshold'"),
        ("run rwp-slow --policy utility,speed=0", "speed should be greater than 0"),
        ("run rwp-slow --policy utility,speed", "key=value"),
        ("run rwp-slow --policy nowhere:Mine", "cannot import"),
        ("run rwp-slow --policy json:JSONDecoder", "no subclass"),
        ("run rwp-slow --rnage 5", "--rnage"),
        ("run rwp-slow --range -5", "greater than 0"),
        ("run rwp-slow --range nan", "range_m"),
        ("run rwp-slow --nodes 1", "nodes"),
        ("run rwp-slow --runs 0", "--runs"),
        ("run rwp-slow --steps 100 --cooldown 200", "cooldown=200 must be less than steps=100"),
        ("run rwp-slow --set tll=3", "did you mean 'ttl'"),
        ("run rwp-slow --set mobility=static", "mobility.model"),
        ("run rwp-slow --set mobility=static --set mobility.layout=grid", "mobility is set twice"),
        ("run rwp-slow --messages notes.txt", "notes.txt"),
        ("run rwp-slow --packets notes.txt", "--overwrite"),
        ("run rwp-slow --events notes.txt", "--overwrite"),
        ("run rwp-slow --packets blank.txt", "--overwrite"),
        ("run rwp-slow --packets out.csv --events out.csv", "both name"),
        ("run rwp-slow --set ttl=3 --set ttl=4", "ttl is given twice, as 3 and as 4"),
        ("run rwp-slow --range 20 --set range_m=80", "range_m is given twice"),
        ("run rwp-slow --policy spray-wait,copies=2,copies=4", "copies is given twice"),
        ("run rwp-slow --set link_rate=0 --set message_bytes=1M", "link_rate should be greater than 0"),
        (
            "run rwp-slow --nodes 12000 --set flows_per_node=100 --set flow_duration=1 --set packet_rate=1e-9",
            "1,200,000 flows a second",
        ),
        ("run rwp-slow --policy drl-cl,model=cut.safetensors", "cut.safetensors"),
        ("run rwp-slow --policy drl-cl,model=flipped.safetensors", "flipped.safetensors"),
        ("run rwp-slow --policy drl-cl,model=notes.txt", "notes.txt"),
        ("run rwp-slow --policy utility --nodes 50000", "GB"),
    ],
)
def test_bad_input_gets_one_line_and_status_2(mobinet, tmp_path, line, cause):
    model = (WEIGHTS_DIRECTORY / "drl-cl.safetensors").read_bytes()
    files = {
        "notes.txt": b"my notes\n",
        "blank.txt": b"\nmy notes\n",
        "cut.safetensors": model[:-100],
        "flipped.safetensors": model[:-100] + bytes([model[-100] ^ 1]) + model[-99:],
    }
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
    status, out, errors = mobinet(line)
    assert (status, out, len(errors)) == (2, "", 1)
    assert cause in errors[0]
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == files


def test_each_run_has_a_new_policy_instance(mobinet, tmp_path):
    (tmp_path / "stateful.py").write_text(
        "from mobinet_env import Policy\n"
        "class Stateful(Policy):\n"
        "    batches = 0\n"
        "    def score(self, batch):\n"
        "        self.batches += 1\n"
        "        return batch.column('transmit' if self.batches < 50 else 'stay')\n"
    )

    def measure_forwards(options):
        return json.loads(mobinet(f"{SMALL} --policy stateful:Stateful --json {options}")[1])[0]["forwards"]

    assert measure_forwards("--runs 2") == pytest.approx(
        (measure_forwards("--seed 0") + measure_forwards("--seed 1")) / 2
    )


def test_mobility_setting_does_not_replace_a_scenario_files_trace(mobinet, tmp_path):
    (tmp_path / "pair.csv").write_text("time,node,x,y\n0,a,0,0\n0,b,10,0\n500,a,0,0\n500,b,10,0\n")
    (tmp_path / "pair.toml").write_text('trace = "pair.csv"')
    status, _, errors = mobinet("run pair.toml --policy direct --set mobility.pause_s=[0,60]")
    assert (status, len(errors)) == (2, 1)
    assert "takes no mobility settings" in errors[0]


def test_demo_prints_its_tables_and_draws_its_pictures(mobinet, tmp_path):
    status, out, _ = mobinet("demo --steps 300 --runs 2")
    assert status == 0
    assert {"drl-cl", "spray-wait"} <= set(out.split())
    assert "of the paper's delay" in out
    for name in ("demo.png", "leaderboard.png"):
        assert (tmp_path / "out" / name).read_bytes().startswith(b"\x89PNG")


def test_full_disk_keeps_the_earlier_list_of_packets(mobinet, tmp_path, monkeypatch):
    def raise_disk_full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    mobinet(f"{SMALL} --policy direct --packets p.csv")
    before = (tmp_path / "p.csv").read_bytes()
    monkeypatch.setattr("os.fsync", raise_disk_full)
    status, _, errors = mobinet(f"{SMALL} --policy oracle --packets p.csv")
    assert (status, len(errors)) == (2, 1)
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == {"p.csv": before}


def test_events_and_status_say_why_a_packet_was_lost(mobinet, tmp_path):
    (tmp_path / "contacts.csv").write_text("a,b,start,end\n=x,b,10,13\n=x,b,100,110\n")
    (tmp_path / "m.csv").write_text("time,source,destination,bytes\n10,=x,b,1M\n11,=x,b,600k\n")
    settings = "--set link_rate=250k --set buffer_bytes=1.5M --events e.csv --packets p.csv"
    status, out, _ = mobinet(f"run --trace contacts.csv --messages m.csv --policy direct {settings} --json")
    assert (status, *(json.loads(out)[0][name] for name in ("delay", "aborted", "dropped_buffer"))) == (0, 94, 1, 1)
    assert (tmp_path / "e.csv").read_text().splitlines() == [
        "time,event,packet,node,peer,cause,bytes,hops,policy,run",
        "10,created,0,'=x,b,,1000000,0,direct,0",
        "10,started,0,'=x,b,,1000000,0,direct,0",
        "11,created,1,'=x,b,,600000,0,direct,0",
        "11,dropped,1,'=x,,buffer,600000,0,direct,0",
        "13,aborted,0,'=x,b,link_down,1000000,0,direct,0",
        "100,started,0,'=x,b,,1000000,0,direct,0",
        "104,sent,0,'=x,b,,1000000,1,direct,0",
        "104,delivered,0,b,'=x,,1000000,1,direct,0",
    ]
    assert (tmp_path / "p.csv").read_text().splitlines()[1:] == [
        "direct,0,0,'=x,b,10,104,1,2,delivered,1000000",
        "direct,0,1,'=x,b,11,,,0,buffer,600000",
    ]


def test_table_shows_drops_and_the_runs_that_a_mean_covers(mobinet, tmp_path):
    (tmp_path / "m.csv").write_text("time,source,destination\n0,0,1\n0,0,1\n")
    command = "run rwp-fast --nodes 4 --steps 20 --messages m.csv --set buffer=1 --policy direct --runs 8"
    (summary,), out = json.loads(mobinet(f"{command} --json")[1]), mobinet(command)[1]
    assert 0 < summary["delay_runs"] == summary["delivered"] < 8
    assert f"({summary['delay_runs']} of 8 runs)" in out
    assert out.splitlines()[-1].split() == ["direct", "8"]


def test_nested_list_setting(mobinet):
    status, out, _ = mobinet(
        "run rwp-slow --set mobility.model=static --set mobility.points=[[0,0],[10,0]] --policy direct"
    )
    assert (status, out.split(",")[0]) == (0, "rwp-slow+static: 2 nodes")
