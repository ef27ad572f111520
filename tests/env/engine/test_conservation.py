"""Packets, bytes and energy are conserved, and every limit holds, under any mix of settings and for every policy."""

import numpy as np
import pytest

from mobinet_agents import POLICIES as REGISTERED
from mobinet_agents import make_policy
from mobinet_env import Simulation, make_scenario, simulate
from mobinet_env.constants import CAUSE_DUPLICATE, Event, Fate
from mobinet_env.engine.loop import SENT
from mobinet_env.engine.state.radio import RECEIVING, SENDING
from mobinet_env.metrics import DROP_METRICS
from support.layouts import BinarySpray, CopyToAllNeighbours

NODES, STEPS = 12, 100
OPTIONS = {
    "send_limit": [1, 3],
    "send_order": ["random"],
    "buffer": [1, 4],
    "buffer_bytes": [1000, 3000],
    "drop_policy": ["oldest", "most-forwarded", "random"],
    "ttl": [2, 6],
    "ttl_seconds": [1, 5, 40],
    "link_rate": [400, 5000],
    "free_control": [True],
    "keep_delivered": [True],
    "link_loss": [0.4, 1.0],
    "retries": [0, 6],
    "keep_failed": [False],
    "battery": [3.0, 40.0, 1e6],
    "energy_exponent": [2.0],
    "selfish": [0.3],
    "malicious": [0.2],
    "watch_error": [0.2],
    "delivery_news": [False],
    "position_noise": [5.0],
}
GROUPS = [
    {"name": "walkers", "nodes": 9},
    {"name": "masts", "nodes": 3, "mobility": {"model": "static"}, "radios": [{}, {"name": "long", "range_m": 250}]},
]
POLICIES = ["direct", "random", "drl-cl", "oracle", BinarySpray(), CopyToAllNeighbours()]
OTHERS = [name for name in REGISTERED if name not in POLICIES]


def draw_scenario(seed):
    rng = np.random.default_rng(seed)
    settings = {name: rng.choice(values).item() for name, values in OPTIONS.items() if rng.random() < 0.5}
    if "link_rate" in settings and rng.random() < 0.5:
        settings["make_room"] = "start"
    settings["groups"] = GROUPS if rng.random() < 0.3 else None
    load = {"nodes": NODES, "range_m": rng.choice([60, 150]), "flows_per_node": 1, "packet_rate": 0.1}
    return make_scenario("rwp-mix2", steps=STEPS, message_bytes=[100, 1000], **load, **settings)


def check_packets(simulation, result):
    metrics, copies, scenario, world = result.metrics(), simulation.get_copies(), simulation.scenario, simulation.world
    assert result.packets["id"].tolist() == list(range(world.packets.created))
    assert metrics["created"] == simulate(scenario, None, simulation.seed).metrics()["created"]
    assert metrics["dropped"] == sum(metrics[name] for name in DROP_METRICS)
    assert metrics["in_flight"] == np.count_nonzero(result.packets["delivered"][np.unique(copies["id"])] < 0)
    assert np.array_equal(np.bincount(copies["id"], minlength=len(result.packets)), result.packets["copies"])
    assert np.array_equal(np.bincount(copies["holder"], minlength=NODES), world.copies.queue)
    assert np.array_equal(np.bincount(copies["holder"], copies["size"], NODES), world.buffers.used_bytes)
    assert result.delays.max(initial=0) <= (scenario.ttl_seconds or np.inf)
    if world.settings.tokens > 1:
        assert np.bincount(copies["id"], copies["tokens"]).max(initial=0) <= world.settings.tokens


def check_event_log(simulation, result):
    """The log alone gives every count, every delay and the content of every buffer."""
    metrics, packets, events, world = result.metrics(), result.packets, result.events, simulation.world
    created, started, sent, aborted, dropped, delivered = (events[events["event"] == kind] for kind in Event)
    assert (np.diff(events["time"]) >= 0).all()
    assert created[["packet", "time", "size"]].tolist() == packets[["id", "created", "size"]].tolist()
    arrivals = packets[packets["delivered"] >= 0][["id", "delivered", "forwards"]]
    assert sorted(delivered[["packet", "time", "hops"]].tolist()) == arrivals.tolist()
    assert np.array_equal(np.bincount(started["packet"], minlength=len(packets)), packets["transmissions"])
    assert len(started) == len(sent) + len(aborted) + world.transfers.active_count
    assert metrics["aborted"] == len(aborted)
    assert metrics["overhead_ratio"] == ((len(sent) - len(delivered)) / len(delivered) if len(delivered) else None)
    causes = set(dropped[dropped["cause"] != CAUSE_DUPLICATE][["packet", "cause"]].tolist())
    assert causes >= set(packets[packets["fate"] > Fate.DELIVERED][["id", "fate"]].tolist())
    relayed, handed_over = sent[sent["peer"] != packets["destination"][sent["packet"]]], sent[~sent["kept"]]
    gains = np.bincount(created["node"], created["size"], NODES) + np.bincount(relayed["peer"], relayed["size"], NODES)
    losses = sum(np.bincount(rows["node"], rows["size"], NODES) for rows in (dropped, handed_over))
    assert np.array_equal(gains - losses, world.buffers.used_bytes)


def check_energy(simulation, result):
    scenario, world, energy = simulation.scenario, simulation.world, simulation.world.energy
    assert energy.charge + energy.spent.sum(axis=1) == pytest.approx(np.full(NODES, scenario.battery))
    assert energy.charge.min() >= 0
    assert np.array_equal(energy.dead, energy.charge == 0)
    assert not world.copies.queue[energy.dead].any()
    if not energy.deaths:
        attempts = result.packets["transmissions"].sum()
        sending, receiving = energy.spent[:, SENDING].sum(), energy.spent[:, RECEIVING].sum()
        assert receiving == pytest.approx(attempts * scenario.receive_energy)
        assert sending <= attempts if scenario.energy_exponent else sending == pytest.approx(attempts)
        paid_bytes = result.control_bytes - world.control.pending_bytes.sum()  # The rest came after the last payment.
        others = STEPS * NODES * scenario.beacon_energy + paid_bytes / 1000 * scenario.control_energy
        assert result.metrics()["energy"] == pytest.approx(sending + receiving + others)


@pytest.mark.parametrize(
    "policy", POLICIES + OTHERS, ids=lambda policy: policy if isinstance(policy, str) else type(policy).__name__
)
def test_conservation(policy):
    for seed in range(10 if policy in OTHERS else 40):
        scenario = draw_scenario(seed)
        simulation = Simulation(scenario, make_policy(policy), seed, events=True)
        world = simulation.world
        for _ in simulation.events(SENT):
            assert world.copies.queue.max() <= scenario.buffer
            assert world.buffers.used_bytes.max() <= (scenario.buffer_bytes or np.inf)
        result = simulation.result()
        check_packets(simulation, result)
        if policy == "oracle":
            continue
        check_event_log(simulation, result)
        started = result.events[result.events["event"] == Event.STARTED]
        _, counts = np.unique(started["time"].astype(int) * NODES + started["node"], return_counts=True)
        assert counts.max(initial=0) <= (scenario.send_limit or np.inf)
        if scenario.battery:
            check_energy(simulation, result)


@pytest.mark.parametrize("policy", POLICIES[:3] + POLICIES[4:])
def test_limits_that_are_never_reached_change_nothing(policy):
    ideal = make_scenario(
        "rwp-mix2", nodes=12, range_m=100, steps=300, packet_rate=0.3, buffer=5, ttl=8, message_bytes=1
    )
    limits = {"send_limit": 10**6, "battery": 1e9, "ttl_seconds": 10**6, "buffer_bytes": 10**6}
    limited = make_scenario(ideal, malicious=0.5, malicious_drop=0, **limits)
    fields = ["id", "delivered", "forwards", "transmissions", "copies", "fate"]
    first, second = (simulate(scenario, make_policy(policy)).packets[fields] for scenario in (ideal, limited))
    assert len(first) > 50
    assert first.tolist() == second.tolist()
