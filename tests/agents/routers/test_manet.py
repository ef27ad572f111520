"""The MANET protocols: each update rule against a manually computed example."""

import itertools
import math

import numpy as np
import pytest

from mobinet_agents import make_policy
from mobinet_agents.routers.manet.common import collaborative, q_learning
from mobinet_agents.routers.manet.common.monte_carlo import ReturnAverages, update_average
from mobinet_agents.routers.manet.lq_routing import predict_link_lifetime
from mobinet_env import InputError, Simulation, make_scenario, simulate
from support.layouts import make_chain_scenario, make_static_scenario
from support.networks import make_line_scenario
from support.routers import create_simulation

DIAMOND = [(0, 20), (35, 0), (35, 40), (70, 20)]  # From 0 to 3 via 1 or 2.


def run_to_end(scenario, spec):
    simulation, state = create_simulation(scenario, spec)
    simulation.run()
    return state


def test_q_routing_update():
    # Step 0: Q0 = 0 + (1 + 0 - 0) / 2. Step 1: node 1 reports 0 before its update, and the second packet has waited a
    # step, so Q0 = 0.5 + (2 + 0 - 0.5) / 2. Node 1 delivers twice: 0.5, then 0.75. Last, Q0 += (1 + 0.75 - 1.25) / 2.
    simulation, state = create_simulation(
        make_chain_scenario(3, [(0, 0, 2), (0, 0, 2), (10, 0, 2)], send_limit=1), "q-routing,rate=0.5"
    )
    observed = [(simulation.run(until), state.table.q[0, 1, 2], state.table.q[1, 2, 2])[1:] for until in (1, 2, 3, 11)]
    assert observed == [(0.5, 0), (1.25, 0.5), (1.25, 0.75), (1.5, 0.75)]
    assert simulation.result().control_bytes == 5 * 4


@pytest.mark.parametrize(
    ("spec", "estimate_after_leave", "q_after_return"), [("q-routing", 2, 2), ("mq-routing", 9, 0)]
)
def test_leave_and_arrive_rules(spec, estimate_after_leave, q_after_return):
    together, away = [40, 80, 0, 900], [40, 500, 0, 900]
    simulation, state = create_simulation(make_line_scenario([together, away, together]), spec)
    simulation.run(until=1)
    state.table.q[0, 1:3, 3] = 2, 9
    simulation.run(until=2)
    assert q_learning.estimate_delivery_time(simulation.world, state.table, 0, 3) == estimate_after_leave
    simulation.run()
    assert state.table.q[0, 1:3, 3].tolist() == [q_after_return, 9]


def test_link_lifetime():
    assert predict_link_lifetime(30, 0, 2, 0, 50) == 10
    assert predict_link_lifetime(30, 0, -2, 0, 50) == 40
    assert predict_link_lifetime(30, 0, 0, 4, 50) == 10
    assert predict_link_lifetime(30, 0, 0, 0, 50) == math.inf


def test_path_expires_with_shortest_lived_link():
    # Node 2 walks away from node 1 at 1 m/s, and is last in range at step 20.
    state = run_to_end(make_line_scenario([[0, 40, 70 + step] for step in range(10)]), "lq-routing,period=1,rate=1")
    assert (state.table.q[0, 1, 2], state.expiry[0, 1, 2]) == (2, 21)


@pytest.mark.parametrize(("expiry", "relay"), [(100, 1), (1, 2)])
def test_lq_routing_prefers_longer_lifetime(expiry, relay):
    # At step 1, a path of 2 s that ends at once costs 2 + 2, and one of 3 s that lasts costs 3.
    simulation, state = create_simulation(make_static_scenario(DIAMOND, [(1, 0, 3)]), "lq-routing,period=10,penalty=1")
    simulation.run(until=1)
    state.table.q[0, 1:3, 3], state.expiry[0, 1:3, 3] = (2, 3), (expiry, 100)
    batch = next(simulation.batches())
    assert batch.candidate[batch.choices[0]] == relay


@pytest.mark.parametrize(("least_rate", "mean"), [(0, 5), (0.5, 6)])
def test_average_of_returns(least_rate, mean):
    averages = ReturnAverages(
        value=np.ones((1, 1), np.float32), count=np.zeros((1, 1), np.float32), min_rate=least_rate
    )
    for result in (2, 4, 9):
        update_average(averages, 0, 0, result)
    assert averages.value[0, 0] == mean


def test_receipt_propagates_return_one_hop_per_step():
    simulation, state = create_simulation(make_chain_scenario(4, [(0, 0, 3)]), "mc-routing,epsilon=0")
    times = state.averages.value.reshape(4, 4, 4)
    times[1, 0, 3] = 99  # So that node 1 does not send it back.
    observed = [(simulation.run(until), times[0, 1, 3], times[1, 2, 3])[1:] for until in (3, 4, 5)]
    assert observed == [(0, 0), (0, 2), (3, 2)]
    assert simulation.result().control_bytes == 2 * 20


def test_first_visit_update_and_receipt_timeout():
    scenario = make_static_scenario(
        [(0, 0), (40, 0), (500, 0)], [(0, 0, 2)], ttl=8
    )  # The packet alternates between nodes 0 and 1.
    averages = run_to_end(scenario, "mc-routing,timeout=20").averages
    assert averages.count.sum(axis=1).tolist() == [1, 1, 0]
    assert averages.value.sum(axis=1).tolist() == [20, 20, 0]


def test_sample_link_cost_and_decay():
    # Three successes in three attempts, on a belief of a half: p = 3.5 / 4, so the cost is 1 + 7 (1 - p) / p = 2.
    spec = "sample,belief=0.5,hearing_weight=0,window=1e12,decay=1.1,discovery=0"
    simulation, state = create_simulation(make_chain_scenario(3, [(0, 1, 2)] * 3 + [(1, 1, 2)]), spec)
    simulation.run(until=1)
    assert collaborative.compute_route_cost(simulation.world, state.model, 1, 2) == pytest.approx(2)
    # Node 0 overhears that cost at step 1. It has never tried its own link, which costs 1 + 7.
    simulation.run(until=4)
    assert collaborative.compute_route_cost(simulation.world, state.model, 0, 2) == pytest.approx(8 + 2 * 1.1**3)


def test_sample_failure_counts_decay():
    spec = "sample,belief=0.5,hearing_weight=0,window=10,discovery=0"
    simulation, state = create_simulation(
        make_chain_scenario(2, [(0, 0, 1)], spacing=50, link_loss=1, retries=3, keep_failed=False), spec
    )
    simulation.run(until=10)
    assert collaborative.estimate_success_probability(simulation.world, state.model, 0, 1) == pytest.approx(
        0.5 / (4 / math.e + 1)
    )


@pytest.mark.parametrize(("spec", "share"), [("sample,temperature=2", 1 / (1 + math.exp(-0.5))), ("snl-q", 1)])
def test_boltzmann_choice_excludes_higher_costs(spec, share):
    simulation, state = create_simulation(
        make_static_scenario([*DIAMOND, (0, 60)], [(0, 0, 3)] * 2000), spec + ",link_model=false"
    )
    state.model.advertised_cost[0, [1, 2, 4], 3] = 1, 1.99, 2  # Node 0's own cost is 2.
    batch = next(simulation.batches())
    chosen = batch.candidate[batch.start[:-1] + batch.choices]
    assert set(chosen) <= {1, 2}
    assert np.mean(chosen == 1) == pytest.approx(share, abs=0.03)


def test_sample_discovers_a_route():
    # The query reaches node 3 in 3 steps, the advertisement returns in 3 more, and the packet takes 4.
    assert simulate(make_chain_scenario(5, [(0, 0, 4)]), make_policy("sample")).delays.tolist() == [10]


@pytest.mark.parametrize(("settings", "value"), [({}, (1 + 0.9**2) / 2), ({"malicious": [1]}, 0.5)])
def test_reputation_mc_update(settings, value):
    # An unknown neighbour's reputation is a half: the middle level. Its value starts as one return of 1.
    state = run_to_end(
        make_chain_scenario(3, [(5, 0, 2)], **settings), "reputation-mc,discount=0.9,timeout=10,least_rate=0,slack=0"
    )
    assert state.averages.value[0] == pytest.approx([1, 1, value, 1, 1])


def test_selfish_gradient_update():
    # The controller predicts f = sigmoid(-2 + 4). A drop moves each weight by -0.1 f, and the estimate at lose_rate.
    spec = "selfish-gradient,step_size=0.1,win_rate=0.1,lose_rate=0.4"
    simulation, state = create_simulation(make_chain_scenario(3, [(5, 0, 2), (10, 0, 2)], malicious=[1]), spec)
    simulation.run(until=10)
    weights = np.array([-2, 4, 0]) - 0.1 / (1 + math.exp(-2))
    assert state.weights[0] == pytest.approx(weights)
    assert state.forward_rate[0, 1] == pytest.approx(0.6)
    simulation.world.misbehaviour.malicious_drop = 0.0
    simulation.run()
    inputs = np.array([1, 0.6, 1])
    assert state.weights[0] == pytest.approx(weights + 0.1 * (1 - 1 / (1 + math.exp(-weights @ inputs))) * inputs)
    assert state.forward_rate[0, 1] == pytest.approx(0.6 + 0.1 * 0.4)


@pytest.mark.parametrize("spec", ["reputation-mc", "selfish-gradient", "selfish-informed"])
def test_traffic_avoids_malicious_node(spec):
    scenario = make_static_scenario(DIAMOND, [(time, 0, 3) for time in range(5, 500)], steps=510, malicious=[1])
    assert simulate(scenario, make_policy("distance-vector,spread_ties=true")).metrics()["delivery_rate"] < 0.6
    assert simulate(scenario, make_policy(spec)).metrics()["delivery_rate"] > 0.9


def enumerate_paths(points, charge):
    """Yield (path, energy, minimum relay battery, cost) for every path from the first node to the last."""
    last = len(points) - 1
    for relays in itertools.chain.from_iterable(itertools.permutations(range(1, last), n) for n in range(last)):
        path = [0, *relays, last]
        shares = np.linalg.norm(np.diff(points[path], axis=0), axis=1) / 50
        if shares.max() <= 1:
            energy = shares**2 + 0.1
            yield path, energy.sum(), min(charge[list(relays)], default=1), (energy / charge[path[:-1]]).sum()


@pytest.mark.parametrize("seed", range(5))
def test_path_rules_against_brute_force(seed):
    rng = np.random.default_rng(seed)
    points = np.column_stack([np.linspace(0, 100, 7), rng.uniform(0, 30, 7)])
    charge = rng.uniform(0.05, 1, 7)
    paths = list(enumerate_paths(points, charge))
    best = {
        "min-energy": min(paths, key=lambda path: path[1]),
        "max-min": min(paths, key=lambda path: (-path[2], path[1])),
        "min-cost": min(paths, key=lambda path: path[3]),
    }
    energy = {"battery": 1e9, "energy_exponent": 2, "receive_energy": 0.1}
    scenario = make_static_scenario(points.tolist(), [(10, 0, 6)], **energy)
    for rule, (path, *_) in best.items():
        simulation, _ = create_simulation(scenario, f"energy-mc,rule={rule},thrift=1")
        simulation.world.energy.charge[:] = 1e9 * charge
        assert [batch.packets["holder"][0] for batch in simulation.batches()] == path[:-1]

    # The learner tries each rule once. Its cost is energy over the minimum battery, as a multiple of the ideal.
    simulation, state = create_simulation(
        make_static_scenario(points.tolist(), [(10, 0, 6)] * 3, **energy), "energy-mc,epsilon=0,thrift=1"
    )
    simulation.world.energy.charge[:] = 1e9 * charge
    simulation.run()
    ideal = best["min-energy"][1] / best["max-min"][2]
    expected = [spent / min_battery / ideal for _, spent, min_battery, _ in best.values()]
    assert state.averages.value[state.averages.count > 0] == pytest.approx(expected)


def test_route_longer_than_header():
    result = simulate(make_chain_scenario(25, [(30, 0, 24)], steps=60), make_policy("energy-mc,horizon=30"))
    assert result.delays.tolist() == [24]


def test_distance_vectors_propagate_one_hop_per_round():
    # Node 0 hears of node 3 in the third round, at step 10. Adverts list 1, 1, 1, 1, then 2, 3, 3, 2, then 3, 4, 4, 3.
    result = simulate(make_chain_scenario(4, [(0, 0, 3)], steps=15), make_policy("distance-vector,period=5"))
    assert result.delays.tolist() == [13]
    assert result.control_bytes == 12 * 12 + 8 * (4 + 10 + 14)


def test_on_demand_discovery_propagates_one_hop_per_step():
    result = simulate(make_chain_scenario(4, [(0, 0, 3), (20, 0, 3)]), make_policy("on-demand,patience=10"))
    assert result.delays.tolist() == [3 + 3 + 3, 3]
    assert result.control_bytes == 6 * 24


def test_neighbour_table_node_limit():
    with pytest.raises(InputError, match="limit is 600 nodes"):
        Simulation(make_scenario("rwp-slow", nodes=601), make_policy("q-routing"))
