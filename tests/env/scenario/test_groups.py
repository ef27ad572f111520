"""Node groups: their ids, movement, buffers and radios."""

import numpy as np
import pytest

from mobinet_agents import make_policy
from mobinet_env import InputError, Message, NodeGroup, Radio, Simulation, find_contacts, make_scenario, simulate
from mobinet_env.mobility import Static
from mobinet_env.traces import trace_from_positions
from support.contact_tables import list_events, make_contact_scenario


def make_static_group(name, *x_values, **settings):
    return NodeGroup(name, mobility=Static(points=tuple((x, 0) for x in x_values)), **settings)


def list_pairs(scenario):
    return find_contacts(scenario)[["a", "b"]].tolist()


def test_roadside_units_stand_among_cars(tmp_path):
    (tmp_path / "road.toml").write_text(
        """
        steps = 200
        [mobility]
        area_m = [2000, 100]
        fast_share = 1
        [[groups]]
        name = "cars"
        nodes = 20
        [[groups]]
        name = "units"
        nodes = 3
        traffic = false
        buffer = 7
        mobility = { model = "static" }
        """
    )
    scenario = make_scenario(tmp_path / "road.toml", flows_per_node=5)
    simulation = Simulation(scenario)
    first, last = (simulation.run(step) and simulation.step.positions for step in (1, 200))
    assert scenario.get_bounds() == (0, 0, 2000, 100)
    assert ((last >= 0) & (last <= (2000, 100))).all()
    assert (first == last).all(axis=1).tolist() == [False] * 20 + [True] * 3
    assert scenario.node_table.buffer.tolist() == [2000] * 20 + [7] * 3
    packets = simulation.result().packets
    assert {*packets["source"], *packets["destination"]} == set(range(20))


def test_groups_without_their_own_settings_change_nothing():
    plain = make_scenario("rwp-mix3", nodes=12, steps=1500)
    grouped = make_scenario(plain, groups=[{"name": "a", "nodes": 5}, {"name": "b", "nodes": 7}])
    first, second = (simulate(scenario, make_policy("spray-wait")).packets for scenario in (plain, grouped))
    assert len(first)
    assert first.tolist() == second.tolist()


def test_nodes_link_on_a_shared_radio_at_the_lesser_range():
    both, long = (Radio(), Radio("long", 1000)), (Radio("long", 400),)
    groups = [
        make_static_group("a", 0, 500, radios=both),
        make_static_group("b", 10, radios=long),
        make_static_group("c", 30),
    ]
    assert list_pairs(make_scenario(groups=groups, steps=3)) == [(0, 1), (0, 2), (0, 3)]


def test_transfer_uses_the_fastest_radio_that_is_up():
    radios = (Radio("slow", 500, 100), Radio("fast", 50, 1000))
    groups, messages = (
        [make_static_group("all", 0, 40, 300, radios=radios)],
        (Message(0, 0, 1, 500), Message(5, 0, 2, 500)),
    )
    assert simulate(make_scenario(groups=groups, messages=messages, steps=20)).delays.tolist() == [0.5, 5]


def test_transfer_is_aborted_when_its_own_radio_goes_down():
    x = np.array([[0, 30 + 10 * step] for step in range(20)], float)
    trace = trace_from_positions(np.stack([x, 0 * x], axis=-1))
    groups = [NodeGroup("all", radios=(Radio("slow", 500, 300), Radio("fast", 55, 1000)))]
    result = simulate(make_scenario(trace=trace, groups=groups, messages=(Message(0, 0, 1, 3000),)), events=True)
    assert [event[:2] for event in list_events(result, "aborted", "sent")] == [(2.5, "aborted"), (13, "sent")]


def test_group_adds_nodes_to_a_trace():
    x = np.array([[10 * step, 900] for step in range(60)], float)
    trace = trace_from_positions(np.stack([x, 0 * x], axis=-1))
    scenario = make_scenario(trace=trace, groups=[make_static_group("mast", 400)], messages=(Message(0, "0", "mast0"),))
    assert scenario.node_ids == ("0", "1", "mast0")
    assert simulate(scenario).delays.tolist() == [36]


def test_groups_select_the_nodes_of_a_contact_trace():
    groups = [{"name": "rest"}, {"name": "fast", "ids": ["b", "c"], "link_rate": 1000, "ttl_seconds": 50}]
    contacts, messages = [("a", "b", 0, 10), ("b", "c", 20, 30)], [(0, "a", "b", 500), (20, "b", "c", 500)]
    packets = simulate(make_contact_scenario(contacts, messages, link_rate=100, groups=groups)).packets
    assert packets[["delivered", "deadline"]].tolist() == [(5, np.inf), (20.5, 70)]


def test_message_too_large_for_a_relay_is_dropped_there():
    groups = [{"name": "small", "ids": ["b"], "buffer_bytes": 10}]
    scenario = make_contact_scenario([("a", "b", 0, 1), ("b", "c", 5, 6)], [(0, "a", "c", 11)], groups=groups)
    result = simulate(scenario, make_policy("first-contact"), events=True)
    assert list_events(result, "dropped") == [(1, "dropped", 0, "b", "", "buffer")]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"groups": [{"name": "a"}]}, "needs nodes= or ids="),
        ({"groups": [{"nodes": 3}]}, "'name' is required"),
        ({"groups": [{"name": "a", "nodes": 3, "bufer": 1}]}, "group 'a'.*did you mean 'buffer'"),
        ({"groups": [{"name": "a", "nodes": 3}] * 2}, "group name 'a' is used 2 times"),
        ({"groups": [{"name": "a", "ids": ["x", "x"]}]}, "node id 'x' is used 2 times"),
        ({"groups": [{"name": "a", "nodes": 3}], "nodes": 9}, "nodes=9 differs from the 3 nodes"),
        ({"groups": [{"name": "a", "nodes": 3, "radios": [{}, {}]}]}, "radio name"),
        ({"groups": [{"name": "a", "nodes": 1, "link_rate": 5}, {"name": "b", "nodes": 1}]}, "has no link_rate"),
        ({"groups": 3}, "groups should be a valid list"),
    ],
)
def test_invalid_groups_are_refused(settings, message):
    with pytest.raises(InputError, match=message):
        make_scenario("rwp-slow", **settings)
