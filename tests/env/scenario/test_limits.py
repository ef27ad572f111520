import gc
import types
import weakref

import psutil
import pytest

from mobinet_agents import POLICIES, make_policy
from mobinet_env import InputError, Simulation, make_scenario


@pytest.fixture
def limit_memory(monkeypatch):
    monkeypatch.setattr(psutil, "virtual_memory", lambda: types.SimpleNamespace(available=1e8))


@pytest.mark.parametrize(
    ("policy", "settings", "cause"),
    [
        ("direct", {"steps": 10**10}, r"1,200,000,000 packets would need \d+\.\d GB of memory, and 0.1 GB are free"),
        ("direct", {"nodes": 100_000, "range_m": 1e300}, "5,000,000,000 links would need 420.0 GB"),
        ("utility", {"nodes": 5000, "steps": 10}, "a table for 5000 nodes and its exchange would need 0.4 GB"),
        ("utility", {"nodes": 20_000, "steps": 10}, "3.2 GB; the limit for policies that keep tables is 10000 nodes"),
    ],
)
def test_run_that_cannot_fit_is_refused_before_it_starts(limit_memory, policy, settings, cause):
    with pytest.raises(InputError, match=cause):
        Simulation(make_scenario("rwp-slow", **settings), make_policy(policy))


@pytest.mark.parametrize("policy", ["epidemic", "oracle"])
def test_run_stops_when_live_packets_exceed_memory(limit_memory, policy):
    scenario = make_scenario("rwp-slow", nodes=3000, steps=20, packet_rate=20, range_m=20)
    with pytest.raises(InputError, match="live packets, copies and links would need"):
        Simulation(scenario, make_policy(policy)).run()


@pytest.mark.parametrize("name", POLICIES)
def test_finished_run_frees_its_memory_at_once(name):
    scenario = make_scenario("rwp-slow", nodes=10, steps=20)
    Simulation(scenario, make_policy(name)).run()  # Compiling leaves cycles of its own.
    gc.disable()
    try:
        simulation = Simulation(scenario, make_policy(name))
        simulation.run()
        world = weakref.ref(simulation.world)
        del simulation
        assert world() is None
    finally:
        gc.enable()
