"""The network model, one rule at a time, on networks built by hand."""

import numpy as np
import pytest

from mobinet_agents import make_policy
from mobinet_env import Needs, Policy, Simulation, load_trace, make_scenario, simulate
from mobinet_env.constants import Fate
from support.networks import ABSENT, get_chain_coordinates, get_cluster_coordinates, list_outcomes, make_line_scenario


class HighestCandidate(Policy):
    """Move to the highest-numbered candidate."""

    needs = Needs()

    def act(self, batch):
        return batch.best(batch.candidate)


class CopyToAll(Policy):
    """Give a token to each neighbour that lacks the packet, and keep one."""

    needs = Needs(copies=1)

    def act(self, batch):
        give = ~batch.has_copy
        give[batch.start[:-1]] = True
        batch.give(give)


def list_fates(result):
    return [Fate(fate).name for fate in result.packets["fate"]]


@pytest.mark.parametrize(("gap", "delivered"), [(50, 1), (50.000001, -1), (0, 1), (ABSENT, -1)])
def test_present_nodes_are_linked_up_to_the_range(gap, delivered):
    assert list_outcomes(simulate(make_line_scenario([[0, gap]], [(0, 0, 1)])), "delivered") == [(delivered,)]


def test_packet_makes_one_hop_a_step():
    assert list_outcomes(
        simulate(make_line_scenario([get_chain_coordinates(5)] * 9, [(2, 0, 4)]), HighestCandidate())
    ) == [(6, 4, 4)]


def test_absent_node_keeps_its_packets():
    steps = [[0, 900], [ABSENT, 900], [ABSENT, ABSENT], [900, 900]]
    assert list_outcomes(simulate(make_line_scenario(steps, [(0, 0, 1)]))) == [(4, 1, 1)]


def test_auto_delivery_overrides_the_policy_unless_disabled():
    class NoAutoDelivery(HighestCandidate):
        needs = Needs(auto_deliver=False)

    network = make_line_scenario([[0, 0, 0]] * 3, [(0, 1, 0), (0, 1, 2)])
    assert list_outcomes(simulate(network, HighestCandidate())) == [(1, 1, 1), (1, 1, 1)]
    assert list_outcomes(simulate(network, NoAutoDelivery())) == [(-1, 0, 1), (1, 1, 1)]


@pytest.mark.parametrize(("ttl", "fate", "transmissions"), [(4, "DELIVERED", 4), (3, "TTL", 3)])
def test_ttl_counts_forwards_not_seconds(ttl, fate, transmissions):
    result = simulate(
        make_line_scenario([get_cluster_coordinates(5)] * 20 + [get_chain_coordinates(5)] * 5, [(0, 0, 4)], ttl=ttl),
        HighestCandidate(),
    )
    assert (list_fates(result), list_outcomes(result, "transmissions")) == ([fate], [(transmissions,)])


def test_full_source_drops_the_new_packet():
    assert list_fates(simulate(make_line_scenario([get_cluster_coordinates(2)], [(0, 0, 1)] * 3, buffer=2))) == [
        "IN_FLIGHT"
    ] * 2 + ["BUFFER"]


def test_arrivals_fill_a_buffer_in_order_of_id():
    network = make_line_scenario([[0, 80, 40, 900]], [(0, 1, 3), (0, 0, 3)], buffer=1)
    assert list_fates(simulate(network, HighestCandidate())) == ["IN_FLIGHT", "BUFFER"]


def test_leaving_packet_makes_room_for_an_arriving_one():
    network = make_line_scenario([[*get_chain_coordinates(3), 900]], [(0, 0, 3), (0, 1, 3)], buffer=1)
    assert list_fates(simulate(network, HighestCandidate())) == ["IN_FLIGHT"] * 2


def test_tables_spread_one_hop_a_step():
    class DistanceObserver(Policy):
        def score(self, batch):
            known.append(round(float(batch.column("holder_distance")[0]) * 1501 - 1))
            return np.zeros(batch.rows)

    known = []
    simulate(make_line_scenario([get_chain_coordinates(5)] * 5, [(0, 0, 4)]), DistanceObserver())
    assert known == [750, 750, 750, 160, 160]


@pytest.mark.parametrize(("news", "transmissions"), [(True, 2), (False, 3)])
def test_news_of_a_delivery_clears_the_copies_that_it_reaches(news, transmissions):
    steps = [get_cluster_coordinates(3, (0, 1)), get_cluster_coordinates(3, (1, 2)), get_cluster_coordinates(3, (0, 2))]
    result = simulate(make_line_scenario(steps, [(0, 0, 2)], delivery_news=news), CopyToAll())
    assert list_outcomes(result, "delivered", "forwards", "transmissions", "copies") == [(2, 2, transmissions, 0)]


def test_copy_keeps_spreading_until_news_reaches_it():
    steps = [get_cluster_coordinates(4, (0, 1)), get_cluster_coordinates(4, (1, 3)), get_cluster_coordinates(4, (0, 2))]
    assert list_outcomes(simulate(make_line_scenario(steps, [(0, 0, 3)]), CopyToAll()), "transmissions", "copies") == [
        (3, 2)
    ]


def test_packet_with_one_lost_copy_is_still_in_flight():
    result = simulate(make_line_scenario([get_cluster_coordinates(3, (0, 1))], [(0, 0, 2)], ttl=1), CopyToAll())
    assert (list_fates(result), result.metrics()["in_flight"]) == (["IN_FLIGHT"], 1)


def test_oracle_takes_the_fewest_hops_among_the_earliest_arrivals():
    steps = [
        get_cluster_coordinates(4, (0, 1)),
        get_cluster_coordinates(4, (1, 2)),
        get_cluster_coordinates(4, (0, 2)),
        get_cluster_coordinates(4, (2, 3)),
        get_cluster_coordinates(4, (0, 3)),
    ]
    assert list_outcomes(simulate(make_line_scenario(steps, [(0, 0, 3)]), make_policy("oracle"))) == [(4, 2, 2)]


def test_metrics_count_the_undelivered():
    steps = [get_cluster_coordinates(3)] * 4 + [get_cluster_coordinates(3, (0, 1))] * 6
    metrics = simulate(make_line_scenario(steps, [(1, 0, 1), (2, 0, 2), (3, 0, 2)], buffer=2)).metrics()
    assert [metrics[name] for name in ("created", "delivered", "dropped", "in_flight")] == [3, 1, 1, 1]
    assert (metrics["delay"], metrics["forwards"], metrics["peak_buffer"]) == (4, 1, 2)
    assert metrics["delay_all"] == pytest.approx((4 + 8 + 7) / 3)
    assert metrics["delivery_rate"] == metrics["transmissions"] == pytest.approx(1 / 3)


def test_run_with_no_packet_has_no_means():
    metrics = simulate(make_line_scenario([[0, 0]])).metrics()
    assert (metrics["created"], metrics["delivery_rate"], metrics["delay_all"]) == (0, None, None)


def test_control_traffic_is_counted_per_contact():
    class BeaconSender(Policy):
        waits_for_destination = True
        needs = Needs(beacon_bytes=10, table_bytes=2)

    result = simulate(
        make_line_scenario(
            [get_cluster_coordinates(3, (0, 1))] * 2 + [get_cluster_coordinates(3), get_cluster_coordinates(3, (0, 1))]
        ),
        BeaconSender(),
    )
    assert (result.contacts, result.control_bytes) == (2, 6 * 16)
    assert result.metrics()["control_bytes_per_contact"] == 48


def test_noise_moves_the_reported_positions_and_not_the_links():
    simulation = Simulation(make_line_scenario([[0, 50]] * 500, position_noise=5), Policy())
    seen = []
    for step in range(1, 501):
        simulation.run(step)
        assert len(simulation.step.links) == 2
        seen.append(simulation.step.positions - [[0, 0], [50, 0]])
    assert np.std(seen) == pytest.approx(5, rel=0.06)


def test_contact_list_needs_no_positions(tmp_path):
    path = tmp_path / "contacts.txt"
    path.write_text("0 CONN 0 1 up\n2 CONN 0 1 down\n5 CONN 1 2 up\n7 CONN 1 2 down\n")
    (tmp_path / "messages.csv").write_text("time,source,destination\n1,0,2\n")
    network = make_scenario(trace=load_trace(path), messages=tmp_path / "messages.csv")
    assert list_outcomes(simulate(network, HighestCandidate())) == [(6, 2, 2)]
    with pytest.raises(ValueError, match="needs positions"):
        simulate(network, make_policy("utility"))
