"""Each rule of the radio, on a network small enough to work out by hand."""

import copy
import json

import numpy as np
import pytest
from typer.testing import CliRunner

from mobinet_agents import make_policy
from mobinet_env import InputError, Needs, Simulation, make_scenario, simulate
from mobinet_env.constants import Fate
from mobinet_env.traces import trace_from_contacts
from mobinet_experiments.commands.run import app
from support.layouts import BinarySpray, HighestNeighbour, make_chain_scenario, make_static_scenario

UNLINKED_POINTS = [(0, 0), (500, 0)]


def list_arrival_times(scenario, policy=None):
    return simulate(scenario, policy).packets["delivered"].tolist()


def list_fates(scenario, policy=None):
    return [Fate(fate).name for fate in simulate(scenario, policy).packets["fate"]]


def test_send_limit_makes_a_queue():
    assert list_arrival_times(make_chain_scenario(2, [(0, 0, 1)] * 5, send_limit=2)) == [1, 1, 2, 2, 3]


def test_queue_is_served_in_order_of_arrival_not_of_creation():
    # Packet 0 reaches node 2 at step 2, behind packets 1 to 3, which were created there at step 1.
    messages = [(0, 0, 4), (1, 2, 4), (1, 2, 4), (1, 2, 4)]
    assert list_arrival_times(make_chain_scenario(5, messages, send_limit=1), HighestNeighbour()) == [6, 3, 4, 5]


def test_deliveries_are_sent_first():
    assert list_arrival_times(make_chain_scenario(3, [(0, 0, 2), (0, 0, 1)], send_limit=1), HighestNeighbour()) == [
        3,
        1,
    ]


@pytest.mark.parametrize(("drop_policy", "lost"), [("newest", [2, 3]), ("oldest", [0, 1])])
def test_drop_policies(drop_policy, lost):
    result = simulate(
        make_static_scenario(UNLINKED_POINTS, [(time, 0, 1) for time in range(4)], buffer=2, drop_policy=drop_policy)
    )
    assert np.flatnonzero(result.packets["fate"] == Fate.BUFFER).tolist() == lost
    assert result.peak_buffer == 2


def test_most_forwarded_drops_the_highest_hop_count():
    points, messages = [(0, 0), (40, 0), (500, 0)], [(0, 1, 2), (0, 0, 2), (3, 1, 2)]
    scenario = make_static_scenario(points, messages, buffer=2, drop_policy="most-forwarded")
    assert list_fates(scenario, HighestNeighbour()) == ["IN_FLIGHT", "BUFFER", "IN_FLIGHT"]


def test_random_drops_are_even():
    scenario = make_static_scenario(UNLINKED_POINTS, [(0, 0, 1)] * 400, buffer=200, drop_policy="random")
    lost = simulate(scenario).packets["fate"] == Fate.BUFFER
    assert lost.sum() == 200
    assert 80 < lost[:200].sum() < 120


@pytest.mark.parametrize("policy", [HighestNeighbour(), make_policy("oracle")])
def test_ttl_seconds_is_the_longest_delay(policy):
    assert list_fates(make_chain_scenario(5, [(0, 0, 3), (0, 0, 4)], ttl_seconds=3), policy) == ["DELIVERED", "EXPIRED"]


@pytest.mark.parametrize("send_limit", [None, 1])
def test_loss_and_retries_follow_the_geometric_law(send_limit):
    loss, count = 0.8 * (40 / 50) ** 2, 3000
    messages = [(3 * index, 0, 1) for index in range(count)]
    scenario = make_chain_scenario(
        2, messages, steps=3 * count, link_loss=0.8, retries=2, keep_failed=False, send_limit=send_limit
    )
    result = simulate(scenario)
    metrics = result.metrics()
    assert metrics["dropped_link"] / count == pytest.approx(loss**3, abs=0.02)
    assert metrics["transmissions"] == pytest.approx(1 + loss + loss**2, abs=0.05)
    assert result.packets["transmissions"].max() == 3
    assert result.control_bytes == 14 * metrics["delivered"]
    assert result.delays.max() == (3 if send_limit else 1)


def test_sender_keeps_an_unacknowledged_packet_by_default():
    result = simulate(make_chain_scenario(2, [(0, 0, 1)] * 50, steps=200, link_loss=1, retries=0))
    assert result.metrics()["delivered"] == 50
    assert (result.packets["transmissions"] == result.delays).all()


def test_unacknowledged_tokens_stay_with_the_sender():
    points = [(0, 0), (50, 0), (500, 0)]
    run = Simulation(make_static_scenario(points, [(0, 0, 2)], link_loss=1, retries=0), BinarySpray())
    assert run.run().metrics()["transmissions"] == 50
    assert run.get_copies()["tokens"].sum() == 8


def test_batteries_pay_for_each_use():
    costs = {"send_energy": 2, "energy_exponent": 2, "receive_energy": 0.5, "beacon_energy": 0.01}
    policy = HighestNeighbour()
    policy.needs = Needs(beacon_bytes=100)
    run = Simulation(make_chain_scenario(3, [(0, 0, 2)], steps=10, battery=100, control_energy=0.3, **costs), policy)
    metrics = run.run().metrics()
    expected = [[1.28, 0, 0.1, 0.3], [1.28, 0.5, 0.1, 0.3], [0, 0.5, 0.1, 0.3]]
    assert run.world.energy.spent == pytest.approx(np.array(expected))
    assert metrics["energy_per_delivery"] == pytest.approx(np.sum(expected))
    assert (metrics["network_lifetime"], metrics["dead_nodes"]) == (10, 0)


def test_dead_node_loses_its_queue_its_links_and_its_new_packets():
    # The relay pays 1 to receive and 1 to send, so it dies on receiving the second packet.
    messages = [(0, 0, 2), (5, 0, 2), (10, 0, 2), (10, 1, 2)]
    scenario = make_chain_scenario(3, messages, battery=3, receive_energy=1, beacon_energy=0)
    assert list_fates(scenario, HighestNeighbour()) == ["DELIVERED", "BATTERY", "IN_FLIGHT", "BATTERY"]
    metrics = simulate(scenario, HighestNeighbour()).metrics()
    assert (metrics["network_lifetime"], metrics["dead_nodes"]) == (6, 1)


def test_malicious_node_drops_only_what_it_should_relay():
    scenario = make_chain_scenario(3, [(0, 0, 2), (0, 0, 1), (0, 1, 2)], malicious=[1])
    assert list_fates(scenario, HighestNeighbour()) == ["MALICIOUS", "DELIVERED", "DELIVERED"]
    assert simulate(scenario, HighestNeighbour()).metrics()["bad_relay_share"] == 1


def test_selfish_drop_rate_rises_as_charge_falls():
    messages = [(time, 0, 2) for time in range(2000)]
    settings = {"selfish": [1], "selfish_drop": 0.2, "steps": 2002}
    assert list_fates(make_chain_scenario(3, messages, **settings), HighestNeighbour()).count(
        "SELFISH"
    ) == pytest.approx(400, abs=60)
    drained = list_fates(
        make_chain_scenario(3, messages, battery=1e6, beacon_energy=490, **settings), HighestNeighbour()
    )
    assert drained[:500].count("SELFISH") < 200 < 400 < drained[1500:].count("SELFISH")


def test_misbehaving_nodes_depend_only_on_the_seed():
    scenario = make_scenario("rwp-slow", nodes=20, selfish=0.25, malicious=0.1)
    runs = [Simulation(scenario, policy, seed) for policy, seed in ((None, 0), (BinarySpray(), 0), (None, 1))]
    first, second, other = (run.world.misbehaviour.conduct.tolist() for run in runs)
    assert first == second != other
    assert np.bincount(first).tolist() == [13, 5, 2]


def test_features_show_what_the_holder_has_seen():
    # Node 3 hears both ends of the link from 0 to 1, and node 2 only one.
    class ToNodeOne(HighestNeighbour):
        needs = Needs(features="radio")

        def act(self, batch):
            return batch.best(batch.candidate == 1)

    points = [(0, 0), (40, 0), (80, 0), (20, 30), (500, 0)]
    messages = [(0, 0, 4), (1, 0, 4), (5, 2, 4), (5, 3, 4)]
    settings = {"link_loss": 0.5, "retries": 100, "battery": 1e9, "energy_exponent": 2, "ttl_seconds": 10}
    for batch in Simulation(make_static_scenario(points, messages, malicious=[1], **settings), ToNodeOne()).batches(
        until=6
    ):
        rows = batch.candidate == 1
        seen = {name: batch.column(name)[rows] for name in batch.columns}
    assert seen["reputation"] == pytest.approx([1 / 2, 1 / (1.95 + 2)])
    assert seen["link_quality"] == pytest.approx([1 - 0.5 * 0.64, 1 - 0.5 * 0.52])
    assert seen["send_cost"] == pytest.approx([0.64, 0.52])


def test_radio_features_begin_with_the_papers():
    scenario, rows = make_scenario("rwp-mix2", nodes=15, steps=300, packet_rate=0.1), {}
    for name in ("paper", "radio"):
        policy = HighestNeighbour()
        policy.needs = Needs(features=name)
        rows[name] = np.vstack([batch.features for batch in Simulation(scenario, policy).batches()])
    assert np.array_equal(rows["paper"], rows["radio"][:, :63])


def test_oracle_stays_the_ideal_bound():
    ideal = make_scenario("rwp-mix2", nodes=15, steps=1000, packet_rate=0.1)
    constrained = make_scenario(ideal, send_limit=1, link_loss=0.9, battery=1, malicious=0.5)
    assert list_arrival_times(constrained, make_policy("oracle")) == list_arrival_times(ideal, make_policy("oracle"))
    assert simulate(constrained, make_policy("oracle")).metrics()["network_lifetime"] is None


def test_deep_copy_resumes_identically():
    scenario = make_scenario("rwp-mix2", nodes=15, steps=600, packet_rate=0.2, link_loss=0.9, battery=50)
    run = Simulation(scenario, make_policy("random"))
    run.run(until=300)
    clone = copy.deepcopy(run)
    assert run.run().packets.tolist() == clone.run().packets.tolist()


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"send_limit": 0}, "send_limit should be greater"),
        ({"link_loss": 1.5}, "link_loss should be less"),
        ({"battery": float("nan")}, "battery should be"),
        ({"drop_policy": "fifo"}, "'oldest'"),
        ({"selfish": 0.7, "malicious": 0.7}, "more than all the nodes"),
        ({"malicious": [100]}, "no node '100'"),
        ({"selfish": [1], "malicious": [1]}, "both selfish and malicious"),
    ],
)
def test_invalid_settings_are_refused(settings, cause):
    with pytest.raises(InputError, match=cause):
        make_scenario("rwp-slow", **settings)


def test_loss_by_distance_needs_distances():
    trace = trace_from_contacts([0], [1], [0], [100])
    with pytest.raises(InputError, match="loss_exponent=0"):
        make_scenario(trace=trace, link_loss=0.5)
    scenario = make_scenario(
        trace=trace, link_loss=1, loss_exponent=0, keep_failed=False, flows_per_node=5, packet_rate=0.1
    )
    assert set(list_fates(scenario)) == {"LINK"}


def test_command_line_takes_the_options_from_a_file_and_from_set(tmp_path):
    path = tmp_path / "harsh.toml"
    path.write_text('base = "rwp-fast"\nnodes = 15\nsteps = 2000\nbattery = 30\nlink_loss = 0.5\n')
    command = [str(path), "--policy", "random", "--set", "malicious=[1,2]"]
    (row,) = json.loads(CliRunner().invoke(app, [*command, "--json"]).stdout)
    assert row["dropped_malicious"] > 0
    assert row["energy_per_delivery"] > 0
    output = CliRunner().invoke(app, command).stdout
    assert all(word in output for word in ("lifetime", "malicious", "throughput"))
