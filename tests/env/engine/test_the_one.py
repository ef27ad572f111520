"""Agreement with a recorded run of The ONE (see one_crosscheck/README.md)."""

import csv
import lzma
from pathlib import Path

import pytest

from mobinet_agents import make_policy
from mobinet_env import Policy, make_scenario, simulate

DATA = Path(__file__).with_name("one_crosscheck")


def read_lines(name):
    return lzma.decompress((DATA / f"{name}.xz").read_bytes()).decode().splitlines()


def load_scenario(trace):
    return make_scenario(trace=DATA / f"{trace}.xz", messages=DATA / "messages.txt.xz")


def list_arrival_times(network, policy):
    return [time + network.origin if time >= 0 else None for time in simulate(network, policy).packets["delivered"]]


def test_contacts_match_the_one():
    class ContactRecorder(Policy):
        waits_for_destination = True
        up = frozenset()

        def on_step(self, step):
            if step.time >= 1:  # The ONE first looks at t = 1.
                now = {(a, b) for a, b in step.links.tolist() if a < b}
                events.update((step.time, *pair, "up" if pair in now else "down") for pair in now ^ self.up)
                self.up = now

    events = set()
    simulate(load_scenario("movement.txt"), ContactRecorder())
    expected_values = {
        (float(t), int(a), int(b), what) for t, _, a, b, what in map(str.split, read_lines("one_contacts.txt"))
    }
    assert len(expected_values) == 7388
    assert events == expected_values


@pytest.mark.parametrize("trace", ["movement.txt", "one_contacts.txt"])
@pytest.mark.parametrize(("policy", "column"), [("direct", "direct"), ("oracle", "flood_hop")])
def test_arrival_times_match_expected(trace, policy, column):
    expected = [int(row[column]) + 1 if row[column] else None for row in csv.DictReader(read_lines("model_times.csv"))]
    assert list_arrival_times(load_scenario(trace), make_policy(policy)) == expected


def test_direct_delivery_matches_the_one_except_for_queueing():
    actual_values = list_arrival_times(load_scenario("movement.txt"), make_policy("direct"))
    expected_values = {
        int(row[1][1:]): float(row[0]) for row in map(str.split, read_lines("one_direct.txt")) if row[0] != "#"
    }
    assert expected_values.keys() == {packet for packet, time in enumerate(actual_values) if time}
    differences = [time - actual_values[packet] for packet, time in expected_values.items()]
    assert set(differences) <= {0, 1, 2}
    assert (len(differences), differences.count(0)) == (195, 178)


def test_spray_wait_matches_the_one_on_random_waypoint():
    expected_values = dict(line.split(": ") for line in (DATA / "one_spray_stats.txt").read_text().splitlines()[1:])
    actual_values = simulate(make_scenario("rwp-mix3"), make_policy("spray-wait,copies=8")).metrics()
    expected = [
        float(expected_values["latency_avg"]),
        float(expected_values["hopcount_avg"]),
        1 + float(expected_values["overhead_ratio"]),
    ]
    assert [actual_values["delay"], actual_values["forwards"], actual_values["transmissions"]] == pytest.approx(
        expected, rel=0.1
    )
