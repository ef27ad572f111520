"""PRoPHET and its presets, against a plain implementation of the equations."""

import numpy as np
import pytest

from mobinet_agents import make_policy
from mobinet_env import simulate
from support.layouts import make_chain_scenario
from support.networks import (
    compute_link_matrix,
    draw_messages,
    draw_positions,
    list_outcomes,
    make_line_scenario,
    make_scripted_scenario,
)
from support.reference import Reference


def update_rfc(old, elapsed):
    return 0.5 if old < 0.1 else old + (1 - 0.01 - old) * 0.7 * min(1, elapsed / 60)


def update_v1(old, elapsed):
    return old + (1 - old) * 0.75


def update_v2(old, elapsed):
    return old + (1 - old) * 0.5 * min(1, elapsed / 1800)


def compute_tables(positions, ageing, update_direct, combine, exchange_interval, advertise_updates):
    """Yield each step's [node, destination] predictabilities: the nodes' own, and those that they last sent."""
    nodes = positions.shape[2]
    own, advertised = np.zeros((2, nodes, nodes))
    exchange_time, was_linked = np.full((nodes, nodes), -np.inf), np.zeros((nodes, nodes), bool)
    for time, linked in enumerate(compute_link_matrix(positions)):
        own, advertised = own * ageing, advertised * ageing
        is_due = linked & (~was_linked | (time - exchange_time >= exchange_interval))
        senders = is_due.any(axis=1)
        advertised[senders] = own[senders]
        for node, peer in np.argwhere(is_due):
            direct = update_direct(advertised[node, peer], time - exchange_time[node, peer])
            own[node, peer], exchange_time[node, peer] = max(own[node, peer], direct), time
            own[node] = combine(own[node], direct * advertised[peer])
        if advertise_updates:
            advertised[senders] = own[senders]
        was_linked = linked
        yield own, advertised


def combine_max(old, product):
    return np.maximum(old, 0.9 * product)


def combine_sum(old, product):
    return old + (1 - old) * 0.25 * product


@pytest.mark.parametrize(
    ("spec", "rules", "forward_ties"),
    [
        (
            "prophet,time_unit=0.2,typical_interval=60,exchange_interval=4",
            (0.999**5, update_rfc, combine_max, 4, False),
            False,
        ),
        ("prophet-v1,time_unit=2", (0.98**0.5, update_v1, combine_sum, np.inf, True), False),
        ("prophet-v2,time_unit=1", (0.999885791, update_v2, combine_max, np.inf, True), True),
    ],
)
def test_matches_equations(spec, rules, forward_ties):
    nodes = 12
    positions, messages = draw_positions(4, nodes, 400, 350), draw_messages(4, nodes, 400, 60)
    tables = list(compute_tables(positions, *rules))

    def choose_grtr(reference, copy):
        own, advertised = (table[:, copy.packet.destination] for table in tables[reference.time])
        is_tie = np.isclose(advertised, own[copy.holder], rtol=1e-9, atol=0)
        is_better = np.where(is_tie, forward_ties, advertised > own[copy.holder])
        receivers = [node for node in reference.neighbours[copy.holder] if is_better[node]]
        return {node: 1 for node in receivers if not reference.has(node, copy.packet)} | {copy.holder: 1}

    expected = Reference(positions, messages, copies=1).run(choose_grtr).packets
    result = simulate(make_scripted_scenario(positions, messages), make_policy(spec))
    assert list_outcomes(result, "delivered", "transmissions") == [(p.delivered, p.transmissions) for p in expected]
    assert result.metrics()["transmissions"] > 2


@pytest.mark.parametrize(("interval", "exchange_count"), [(30, 4), (10, 10), (0, 1)])
def test_counts_bytes_of_repeated_exchanges(interval, exchange_count):
    result = simulate(make_chain_scenario(2, [], steps=100), make_policy(f"prophet,exchange_interval={interval}"))
    assert result.control_bytes == exchange_count * 2 * (2 * 4)  # Each of two nodes sends two entries of 4 bytes.


@pytest.mark.parametrize(("interval", "transmissions"), [(30, [(1,)]), (31, [(0,)]), (0, [(0,)])])
def test_ignores_neighbour_update_until_it_is_sent(interval, transmissions):
    # Nodes 0 and 1 are linked in steps 0 to 30. Node 1 meets the destination in step 5, and the packet is made in 10.
    scenario = make_line_scenario([[0, 40, 80 if step == 5 else 900] for step in range(31)], [(10, 0, 2)])
    result = simulate(scenario, make_policy(f"prophet,exchange_interval={interval}"))
    assert list_outcomes(result, "transmissions") == transmissions


def test_delivers_along_static_chain():
    # A predictability for node 3 reaches node 2 in step 0, node 1 in step 30, and node 0 in step 60.
    assert simulate(make_chain_scenario(4, [(0, 0, 3)], steps=100), make_policy("prophet")).delays.tolist() == [63]
