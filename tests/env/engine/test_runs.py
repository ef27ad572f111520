"""What holds for whole runs of every registered policy."""

import copy
import pickle

import numpy as np
import pytest

from mobinet_agents import POLICIES, make_policy
from mobinet_env import Simulation, make_scenario, simulate
from mobinet_env.constants import Fate
from mobinet_env.metrics import compute_mean_ci95, summarize

CONSTRAINED = make_scenario("rwp-mix2", nodes=20, steps=400, cooldown=50, packet_rate=0.2, ttl=6, buffer=8)


@pytest.fixture(params=POLICIES)
def policy_name(request):
    return request.param


def test_packets_are_conserved_and_bounded_by_the_oracle(policy_name):
    simulation = Simulation(CONSTRAINED, make_policy(policy_name), seed=1)
    result, oracle = simulation.run(), simulate(CONSTRAINED, make_policy("oracle"), seed=1).packets
    packets, metrics, same = result.packets, result.metrics(), ["id", "created", "source", "destination"]
    assert packets[same].tolist() == oracle[same].tolist()
    assert packets["id"].tolist() == list(range(simulation.world.packets.created))
    assert metrics["in_flight"] == np.count_nonzero(packets["fate"] == Fate.IN_FLIGHT)
    assert metrics["dropped"] == np.count_nonzero(packets["fate"] > Fate.DELIVERED)
    assert packets["copies"].sum() == simulation.step.queues.sum()
    assert (result.peak_buffer or 0) <= CONSTRAINED.buffer
    arrived, best = packets[packets["delivered"] >= 0], oracle[packets["delivered"] >= 0]
    assert len(arrived)
    assert ((best["delivered"] > 0) & (best["delivered"] <= arrived["delivered"])).all()
    assert (arrived["forwards"] <= np.minimum(CONSTRAINED.ttl, arrived["delivered"] - arrived["created"])).all()
    assert (arrived["forwards"] <= arrived["transmissions"]).all()


def test_result_is_independent_of_pauses_and_pickling(policy_name):
    policy = make_policy(policy_name)
    whole = simulate(CONSTRAINED, policy, seed=2)
    simulation = Simulation(CONSTRAINED, policy, seed=2)
    simulation.run(until=133)
    for resumed in (pickle.loads(pickle.dumps(simulation)), copy.deepcopy(simulation), simulation):
        result = resumed.run()
        assert result.packets.tolist() == whole.packets.tolist()
        assert result.control_bytes == whole.control_bytes


@pytest.mark.parametrize("link_loss", [0, 0.5])
def test_control_bytes_are_shared_among_the_contacts(policy_name, link_loss):
    scenario = make_scenario(CONSTRAINED, range_m=120, link_loss=link_loss)
    contacts = simulate(scenario, make_policy("utility")).contacts
    result = simulate(scenario, make_policy(policy_name))
    expected = result.control_bytes and result.control_bytes / contacts
    assert result.metrics()["control_bytes_per_contact"] == expected


def test_control_bytes_per_contact_is_undefined_without_contact_tracking():
    simulation = Simulation(CONSTRAINED)
    simulation.step.count_control(100)
    assert simulation.run().metrics()["control_bytes_per_contact"] is None


def test_intervals_use_students_t():
    assert compute_mean_ci95([1, 2, None, 3]) == pytest.approx((2, 4.302653 / np.sqrt(3)))
    assert compute_mean_ci95([4]) == (4, None)
    assert summarize([{"created": 2, "delay": None}, {"created": 3, "delay": None}]) == {
        "runs": 2,
        "created": 5,
        "delay_runs": 0,
        "delay": None,
        "delay_ci95": None,
    }
