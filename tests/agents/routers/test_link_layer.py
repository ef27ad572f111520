"""The rule-based policies under link rates, byte buffers, node groups and several radios."""

import numpy as np
import pytest

from mobinet_agents import POLICIES, make_policy
from mobinet_env import NodeGroup, Radio, Simulation, make_scenario, simulate
from mobinet_env.constants import Event
from mobinet_env.mobility import Static, Waypoint
from support.layouts import make_chain_scenario
from support.networks import list_outcomes, make_line_scenario
from support.routers import create_simulation, list_events, make_contact_scenario

ROUTERS = [name for name, path in POLICIES.items() if path.startswith("routers.") and name != "oracle"]
TIMED = {"link_rate": 1000, "free_control": True}


@pytest.mark.parametrize("name", ROUTERS)
def test_conserves_packets_and_delivers_in_heterogeneous_network(name):
    short, long = Radio("short", 60, "100k"), Radio("long", 150, "1M")
    groups = (
        NodeGroup("cars", 14, mobility=Waypoint(fast_share=1), buffer_bytes="600k", radios=(short,)),
        NodeGroup("units", 4, mobility=Static(), buffer=5, radios=(short, long)),
    )
    settings = {"steps": 600, "packet_rate": 0.1, "message_bytes": [50_000, 400_000], "ttl_seconds": 200}
    scenario = make_scenario("rwp-fast", groups=groups, link_loss=0.2, **settings)
    result = Simulation(scenario, make_policy(name), events=True).run()
    counts = np.bincount(result.events["event"], minlength=len(Event))
    metrics = result.metrics()
    assert 0 <= counts[Event.STARTED] - counts[Event.SENT] - counts[Event.ABORTED] <= 9  # Still in progress.
    assert metrics["aborted"] > 0
    assert 0 < metrics["delivered"] <= simulate(scenario, make_policy("oracle")).metrics()["delivered"]


@pytest.mark.parametrize("name", ROUTERS)
def test_retries_after_abort_with_no_remaining_neighbour(name):
    # The link is down in steps 12 to 19. The transfer takes 5 s, and cannot start before 10 s.
    steps = [[0, 900 if 12 <= step < 20 else 40] for step in range(80)]
    result = simulate(make_line_scenario(steps, [(10, 0, 1, 5000)], **TIMED), make_policy(name))
    assert result.packets["delivered"][0] >= 24
    assert result.packets["forwards"][0] == 1


def test_q_routing_learns_transfer_duration():
    simulation, state = create_simulation(
        make_chain_scenario(3, [(0, 0, 2, 3000), (20, 0, 2, 3000)], **TIMED), "q-routing,epsilon=0"
    )
    assert simulation.run().delays.tolist() == [6, 6]
    assert (state.table.q[0, 1, 2], state.table.q[1, 2, 2]) == (6, 3)


def test_epidemic_receives_from_idle_holder():
    # Nodes 0 and 1 have packet 0. From 10 s, node 0 is busy for 20 s with a delivery, and both can reach node 2.
    contacts = [(0, 1, 0, 5), (0, 3, 10, 40), (0, 2, 11, 15), (1, 2, 11, 15)]
    scenario = make_contact_scenario(5, contacts, [(0, 0, 4, 1000), (10, 0, 3, 20_000)], **TIMED)
    assert list_events(scenario, "epidemic", fields=("time", "node", "peer"))[:2] == [(1, 0, 1), (12, 1, 2)]


@pytest.mark.parametrize("spec", ["spray-wait", "spray-wait,mode=source", "spray-focus"])
def test_spraying_conserves_tokens_across_aborts(spec):
    scenario = make_scenario("rwp-fast", nodes=25, steps=400, link_rate="100k", message_bytes="500k", packet_rate=0.05)
    simulation = Simulation(scenario, make_policy(spec))
    result, copies = simulation.run(), simulation.get_copies()
    undelivered = result.packets["id"][result.packets["delivered"] < 0]
    assert result.metrics()["aborted"] > 10 and len(undelivered) > 3
    assert set(np.bincount(copies["id"], copies["tokens"])[undelivered]) == {8}


@pytest.mark.parametrize(("strategy", "order"), [("grtr", [0, 1]), ("grtr-max", [1, 0])])
def test_prophet_strategy_orders_sends(strategy, order):
    contacts = [(1, 2, 0, 1), (1, 3, 5, 6), (0, 1, 20, 30)]
    scenario = make_contact_scenario(4, contacts, [(10, 0, 2, 1000), (11, 0, 3, 1000)], **TIMED)
    assert [packet for packet, *_ in list_events(scenario, f"prophet,time_unit=1,strategy={strategy}")] == order


@pytest.mark.parametrize(("refuse_late", "dropped"), [(False, []), (True, [(1, 0)])])
def test_first_contact_late_refusal_evicts(refuse_late, dropped):
    # Node 0 hands packet 0 to node 1 and fills its buffer. At their next contact, too short for a transfer, node 1
    # offers the packet back first, since it is the older one.
    groups = (NodeGroup("small", ids=("0",), buffer=1), NodeGroup("others"))
    messages = [(0, 0, 2, 1000), (10, 0, 2, 1000)]
    contacts = [(0, 1, 0, 5), (0, 1, 20, 20.5)]
    scenario = make_contact_scenario(
        3, contacts, messages, groups=groups, make_room="start", drop_policy="oldest", **TIMED
    )
    spec = f"first-contact,refuse_late={refuse_late}"
    assert list_events(scenario, spec, Event.DROPPED, ("packet", "node")) == dropped
    assert list_events(scenario, spec) == [(0, 0, 1)]


def make_long_range_line(points, messages):
    radios = (Radio("long", 200),)
    group = NodeGroup("all", len(points), mobility=Static(points=tuple((x, 0) for x in points)), radios=radios)
    return make_scenario(make_chain_scenario(len(points), messages), groups=(group,))


def test_energy_mc_plans_with_radio_ranges():
    result = simulate(make_long_range_line([0, 150, 300, 450], [(10, 0, 3)]), make_policy("energy-mc"))
    assert list_outcomes(result, "delivered", "forwards") == [(13, 3)]


def test_lq_routing_predicts_lifetime_with_radio_range():
    # Node 1 moves away from 100 m at 5 m/s, and is last within 200 m in step 20.
    steps = [[0, 100 + 5 * step] for step in range(10)]
    scenario = make_line_scenario(steps, groups=(NodeGroup("all", 2, radios=(Radio("long", 200),)),))
    simulation, state = create_simulation(scenario, "lq-routing")
    simulation.run()
    assert state.expiry[0, 1, 1] == 21
