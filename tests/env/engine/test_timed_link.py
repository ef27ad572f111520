"""Links with a rate, on networks small enough to work out by hand."""

import numpy as np
import pytest

from mobinet_agents import make_policy
from mobinet_env import InputError, Message, Needs, Policy, make_scenario, simulate
from mobinet_env.kernels import Compiled, Stateless, kernel
from support.contact_tables import list_events, make_contact_scenario
from support.networks import make_scripted_scenario

MB = 1_000_000


def run_table(contacts, messages, policy="direct", **settings):
    return simulate(make_contact_scenario(contacts, messages, **settings), make_policy(policy), events=True)


def test_transfer_aborts_when_contact_ends_and_restarts_from_zero():
    result = run_table([("a", "b", 10, 13), ("a", "b", 100, 110)], [(10, "a", "b", MB)], link_rate="250k")
    assert list_events(result) == [
        (10, "created", 0, "a", "b", ""),
        (10, "started", 0, "a", "b", ""),
        (13, "aborted", 0, "a", "b", "link_down"),
        (100, "started", 0, "a", "b", ""),
        (104, "sent", 0, "a", "b", ""),
        (104, "delivered", 0, "b", "a", ""),
    ]
    metrics = result.metrics()
    assert (metrics["delay"], metrics["aborted"], metrics["transmissions"], metrics["overhead_ratio"]) == (94, 1, 2, 0)


def test_opposite_messages_share_one_half_duplex_link():
    result = run_table([("a", "b", 0, 20)], [(0, "a", "b", MB), (0, "b", "a", MB)], link_rate="100k")
    assert result.delays.tolist() == [10, 20]
    assert (result.metrics()["delay_median"], result.metrics()["delay_p95"]) == (15, 19.5)


@pytest.mark.parametrize("policy", ["direct", "oracle"])
@pytest.mark.parametrize(("size", "arrival"), [(100_000, 20.65), (125_000, 20.75), (125_001, -1)])
def test_contact_between_whole_seconds(policy, size, arrival):
    result = run_table([("a", "b", 20.25, 20.75)], [(3, "a", "b", size)], policy, link_rate="250k")
    assert result.packets["delivered"].tolist() == [pytest.approx(arrival)]


def test_many_transfers_fit_in_one_second_without_rounding_drift():
    result = run_table([("a", "b", 0, 3)], [(0, "a", "b", 1000)] * 30, link_rate="10k")
    assert result.delays == pytest.approx(np.arange(1, 31) / 10)


def test_message_time_keeps_its_fraction():
    result = run_table([("a", "b", 0, 9)], [(2.5, "a", "b", 250)], link_rate=1000)
    assert result.packets[["created", "delivered"]].tolist() == [(2.5, 2.75)]


def test_deadline_aborts_the_transfer():
    result = run_table([("a", "b", 0, 30)], [(0, "a", "b", MB)], link_rate="100k", ttl_seconds=4)
    assert list_events(result, "aborted", "dropped") == [
        (4, "aborted", 0, "a", "b", "expired"),
        (4, "dropped", 0, "a", "", "expired"),
    ]
    assert result.metrics()["delay_all"] == 4


def test_deadline_is_rounded_down_to_its_resolution():
    settings = {"link_rate": 1, "ttl_seconds": 120, "deadline_resolution": 60}
    result = run_table([("a", "b", 300, 301)], [(10, "a", "b", 1), (60, "a", "b", 1)], **settings)
    assert [event[0] for event in list_events(result, "dropped")] == [120, 180]


@pytest.mark.parametrize(("down", "expected"), [(2.4, [1, 2]), (2.75, [1, 2, 2.75]), (9, [1, 2, 3, 4])])
def test_transfer_duration_is_rounded_up_to_its_resolution(down, expected):
    contacts = [("a", "b", 0, down), ("a", "c", 9, 10)]
    result = run_table(contacts, [(0, "a", "b", 1)] * 4, link_rate="1k", transfer_resolution=1)
    assert result.delays.tolist() == expected


def test_contact_times_are_solved_from_movement():
    """Node 1 passes node 0 at 40 m/s, 30 m to its side: it is within 50 m from 1.5 to 3.5 s."""
    positions = np.zeros((8, 2, 2))
    positions[:, 0, 1], positions[:, 1, 1] = 40 * np.arange(8) - 100, 30
    result = simulate(
        make_scripted_scenario(positions, [(0, 0, 1, 1500), (0, 0, 1, 1000)], link_rate=1000), events=True
    )
    expected = [(1.5, "started"), (3, "sent"), (3, "started"), (3.5, "aborted")]
    assert [event[:2] for event in list_events(result, "started", "sent", "aborted")] == expected


class Beaconing(Policy):
    waits_for_destination = True
    needs = Needs(beacon_bytes=125)


@pytest.mark.parametrize(("free_control", "delay"), [(False, 4), (True, 3)])
def test_control_bytes_take_link_time(free_control, delay):
    """Both beacons take a quarter of each second."""
    scenario = make_contact_scenario(
        [("a", "b", 0, 9)], [(0, "a", "b", 3000)], link_rate=1000, free_control=free_control
    )
    assert simulate(scenario, Beaconing()).delays.tolist() == [delay]


def test_lost_attempts_take_link_time_and_are_retried():
    settings = {"link_rate": 1000, "link_loss": 1, "loss_exponent": 0, "retries": 2, "keep_failed": False}
    result = run_table([("a", "b", 0, 9)], [(0, "a", "b", 1500)], **settings)
    assert [(time, cause) for time, *_, cause in list_events(result, "aborted", "dropped")] == [
        (1.5, "loss"),
        (3, "loss"),
        (4.5, "loss"),
        (4.5, "link"),
    ]


def test_send_limit_caps_the_transfers_that_start_in_a_step():
    result = run_table([("a", "b", 0, 9)], [(0, "a", "b", 100)] * 3, link_rate=1000, send_limit=2)
    assert result.delays == pytest.approx([0.1, 0.2, 1.1])


def test_death_of_the_sender_aborts_its_transfer():
    result = run_table([("a", "b", 0, 9)], [(0, "a", "b", 5000)], link_rate=1000, battery=1)
    assert sorted(list_events(result, "aborted", "dropped")) == [
        (1, "aborted", 0, "a", "b", "battery"),
        (1, "dropped", 0, "a", "", "battery"),
    ]


@pytest.mark.parametrize(("make_room", "delivered"), [("arrival", [False, True]), ("start", [False, False])])
def test_room_made_at_the_start_is_lost_if_the_transfer_aborts(make_room, delivered):
    contacts, messages = [("a", "b", 5, 6), ("b", "c", 20, 30)], [(0, "a", "c", 2000), (1, "b", "c", 2000)]
    settings = {"link_rate": 1000, "buffer_bytes": 3000, "drop_policy": "oldest", "make_room": make_room}
    assert (run_table(contacts, messages, "epidemic", **settings).packets["delivered"] > 0).tolist() == delivered


def test_kept_copy_is_delivered_once_and_occupies_the_buffer():
    messages = [(0, "a", "b", 600), (5, "a", "b", 600)]
    result = run_table([("a", "b", 0, 9)], messages, link_rate=1000, buffer_bytes=1000, keep_delivered=True)
    assert result.get_packet_table()[["status", "transmissions"]].values.tolist() == [["delivered", 1], ["buffer", 0]]


class SmallestFirst(Policy):
    def rank_sends(self, step, sends):
        return -sends["size"]

    def rank_drops(self, step, copies):
        return -copies["size"]


@kernel
def rank_sends_by_size(world, state):
    for send in world.sends.records[: world.sends.count]:
        send.priority = -send.size


@kernel
def rank_drops_by_size(world, state):
    for eviction in world.evictions.records[: world.evictions.count]:
        eviction.priority = -world.copies.records[eviction.copy].size


class CompiledSmallestFirst(Policy):
    def compile(self, world):
        return Compiled(Stateless(), rank_sends=rank_sends_by_size, rank_drops=rank_drops_by_size)


@pytest.mark.parametrize("policy", [SmallestFirst, CompiledSmallestFirst])
@pytest.mark.parametrize(("link", "arrivals"), [({"link_rate": 100}, [13, -1, 11]), ({"send_limit": 1}, [12, -1, 11])])
def test_policy_orders_its_queue_and_picks_the_drop(policy, link, arrivals):
    messages = [(0, "a", "b", 200), (1, "a", "b", 300), (2, "a", "b", 100)]
    scenario = make_contact_scenario([("a", "b", 10, 20)], messages, buffer_bytes=500, **link)
    assert simulate(scenario, policy()).packets["delivered"].tolist() == arrivals


@pytest.mark.parametrize(("priorities", "message"), [([1], "must return 2 numbers"), ([1, np.nan], "NaN")])
def test_invalid_priorities_are_refused(priorities, message):
    class Invalid(Policy):
        def rank_sends(self, step, sends):
            return priorities

    with pytest.raises(InputError, match=message):
        simulate(make_contact_scenario([("a", "b", 0, 9)], [(0, "a", "b", 1)] * 2, link_rate=1), Invalid())


def test_sizes_change_neither_movement_nor_packets():
    plain = make_scenario("rwp-mix3", nodes=10, steps=2000)
    first, second = (simulate(each).packets for each in (plain, make_scenario(plain, message_bytes=["1k", "2k"])))
    fields = ["source", "destination", "created", "delivered"]
    assert first[fields].tolist() == second[fields].tolist()
    assert 1000 <= second["size"].min() < second["size"].max() <= 2000


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"message_bytes": "6M", "buffer_bytes": "5M"}, "6000000 bytes is larger than every buffer"),
        ({"messages": (Message(0, 0, 1, 11),), "buffer_bytes": 10}, "11 bytes is larger than every buffer"),
        ({"message_bytes": 1, "link_rate": 0}, "link_rate should be greater than 0"),
        ({"message_bytes": "5X"}, "message_bytes should be a number of bytes.*'5X'"),
        ({"message_bytes": 1, "link_rate": "2Mbps"}, "link_rate should be a number of bytes"),
        ({"message_bytes": [2, 1]}, "least, greatest"),
        ({"link_rate": "1k"}, "link_rate needs packet sizes"),
        ({"buffer_bytes": "1k"}, "buffer_bytes needs packet sizes"),
        ({"make_room": "start"}, "needs a link_rate"),
    ],
)
def test_invalid_link_settings_are_refused(settings, message):
    with pytest.raises(InputError, match=message):
        make_scenario("rwp-slow", **settings)


@pytest.mark.parametrize(
    ("text", "size"), [("250k", 250_000), ("1.1M", 1_100_000), ("2 GB", 2 * 10**9), ("1KiB", 1024)]
)
def test_size_units(text, size):
    assert make_scenario("rwp-slow", message_bytes=1, buffer_bytes=text).buffer_bytes == size
