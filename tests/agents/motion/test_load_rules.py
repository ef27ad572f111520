"""`beacons=compact`: its control bytes, and its rules for load, loss and link rates."""

import numpy as np
import pytest

from mobinet_agents import make_policy
from mobinet_agents.export import export_onnx
from mobinet_agents.motion.policy import DrlMotion
from mobinet_agents.networks.model import Model
from mobinet_env import InputError, Message, make_scenario, simulate
from mobinet_env.constants import Fate
from support.networks import (
    draw_messages,
    draw_positions,
    get_cluster_coordinates,
    make_line_scenario,
    make_scripted_scenario,
)

POLICIES = ("drl-motion", "drl-spray")
# Predicts e^5 s at a stationary node and less at a moving one, so a packet prefers the moving node.
PREFERS_SPEED = Model("delay", "motion", ("speed",), ((np.float32([[-0.4]]), np.float32([5])),))


def count_hops(beacons, neighbour_x, messages=(), **settings):
    """Node 0 has a packet for the distant node 2 from step 1 on. Return its transmissions, as node 1 passes by."""
    scenario = make_line_scenario([[0, x, 5000] for x in neighbour_x], [*messages, (1, 0, 2)], **settings)
    return simulate(scenario, DrlMotion(PREFERS_SPEED, beacons=beacons)).packets["transmissions"][-1]


@pytest.mark.parametrize(
    ("neighbour_x", "messages", "settings"),
    [
        ([0, 10], [(1, 1, 2)] * 4, {"buffer": 4}),
        ([36, 46, 56, 66], [], {"link_loss": 0.9, "keep_failed": False, "retries": 0}),
        ([10, 20, 30, 40, 50, 60], [], {"link_rate": 10**6, "message_bytes": 2 * 10**7}),
    ],
    ids=["full neighbour", "link that drops packets", "transfer longer than contact"],
)
def test_drl_motion_avoids_hop_that_would_fail(neighbour_x, messages, settings):
    assert count_hops("compact", neighbour_x) == 1
    assert count_hops("tables", neighbour_x, messages, **settings) >= 1
    assert count_hops("compact", neighbour_x, messages, **settings) == 0


def test_smallest_delivery_is_sent_first():
    messages = tuple(Message(0, 0, 1, size) for size in (300_000, 100_000, 200_000))
    scenario = make_scenario(
        make_line_scenario([get_cluster_coordinates(2, (0, 1))] * 10), messages=messages, link_rate=100_000
    )
    for name in POLICIES:
        delivery_times = simulate(scenario, make_policy(f"{name},beacons=compact")).packets["delivered"]
        assert delivery_times.argsort().tolist() == [1, 2, 0]


def test_drl_spray_drops_largest_copy():
    messages = tuple(Message(time, 0, 1, size) for time, size in enumerate((100, 700, 100, 200)))
    scenario = make_scenario(make_line_scenario([get_cluster_coordinates(2)] * 6), messages=messages, buffer_bytes=1000)
    fates = simulate(scenario, make_policy("drl-spray,beacons=compact")).packets["fate"]
    assert np.flatnonzero(fates != Fate.IN_FLIGHT).tolist() == [1]


@pytest.mark.parametrize("name", POLICIES)
def test_compact_beacons_deliver_more_under_load_with_fewer_bytes(name):
    load = {"packet_rate": 0.2, "send_limit": 1, "buffer": 10, "ttl_seconds": 500, "drop_policy": "oldest"}
    scenario = make_scenario("rwp-mix3", nodes=50, steps=800, cooldown=400, flow_duration=200, **load)
    tables, compact = (simulate(scenario, make_policy(spec)).metrics() for spec in (name, f"{name},beacons=compact"))
    assert compact["delivery_rate"] > tables["delivery_rate"] + 0.05
    assert compact["control_bytes_per_contact"] < tables["control_bytes_per_contact"] / 10


@pytest.mark.parametrize("name", POLICIES)
def test_unheard_nodes_change_no_decision_and_no_control_bytes(name):
    positions, messages = draw_positions(0, 20, 150, 400), draw_messages(0, 20, 100, 80)
    padded = np.concatenate([positions, np.full((150, 2, 200), np.nan)], axis=2)
    expected, actual = (
        simulate(make_scripted_scenario(each, messages, buffer=6), make_policy(f"{name},beacons=compact"))
        for each in (positions, padded)
    )
    assert expected.packets["forwards"].max() > 2
    np.testing.assert_array_equal(actual.packets, expected.packets)
    assert actual.control_bytes == expected.control_bytes


def test_export_refuses_compact_beacons(tmp_path):
    with pytest.raises(InputError, match="beacons=compact has no export"):
        export_onnx(make_policy("drl-motion,beacons=compact"), tmp_path / "motion.onnx")


@pytest.mark.parametrize(("send_limit", "expected_transmissions"), [(None, 0), (1, 1)])
def test_full_buffer_is_offloaded_only_over_slow_link(send_limit, expected_transmissions):
    """Both nodes have the same prediction. Without a limit, all packets would move in every step."""
    scenario = make_line_scenario(
        [get_cluster_coordinates(3, (0, 1))], [(0, 0, 2)] * 8, buffer=8, send_limit=send_limit
    )
    result = simulate(scenario, DrlMotion(PREFERS_SPEED, beacons="compact"))
    assert result.packets["transmissions"].sum() == expected_transmissions
