"""The networks of the survey's experiments, and what is measured on them. All their settings are ours."""

from typing import Any

import numpy as np

from mobinet_env import Scenario, Simulation, make_scenario
from mobinet_env.engine.loop import SENT
from mobinet_env.mobility import Static, Waypoint
from mobinet_env.traces import trace_from_contacts

STEPS, GRID_STEPS = 3000, 10_000
DEADLINE = 30  # s
EARLY_FRACTION = 0.1  # The initial fraction of a run, which shows how quickly a protocol learns.


def make_irregular_grid(load: float, steps: int = GRID_STEPS) -> Scenario:
    """Return Boyan and Littman's network, with `load` packets per second between random nodes and `send_limit=1`.

    Two blocks of 3 x 5 nodes are joined by one link in the middle, and by a longer path along the top row.
    """
    horizontal_links = [(node, node + 1) for node in range(24) if node % 3 < 2]
    vertical_links = [(node, node + 6) for node in range(24)]
    links = [
        *horizontal_links,
        *vertical_links,
        (20, 21),
        (25, 26),
        (27, 28),
        (24, 30),
        (29, 35),
        *((node, node + 1) for node in range(30, 35)),
    ]
    a, b = np.array(links).T
    trace = trace_from_contacts(a, b, 0 * a, 0 * a + steps, name="irregular grid")
    traffic = {"flows_per_node": 1, "flow_duration": 1, "packet_rate": load / 36}
    return make_scenario(trace=trace, steps=steps, cooldown=steps // 20, send_limit=1, buffer=100, **traffic)


def make_connected(name: str, speed: float, steps: int = STEPS, **settings: Any) -> Scenario:
    """Return 50 nodes at 0.5 to 1.5 times `speed` (m/s), with ten flows of a packet every 2 s and a deadline."""
    mobility = Waypoint(slow_speed=(speed / 2, speed * 3 / 2)) if speed else Static()
    defaults = {"nodes": 50, "range_m": 180, "packet_rate": 0.5, "flow_duration": 1000, "ttl_seconds": DEADLINE}
    return make_scenario(mobility=mobility, name=name, steps=steps, cooldown=DEADLINE, **defaults | settings)


def make_mobile(speed: float, steps: int = STEPS) -> Scenario:
    """Return `make_connected` with a range of 140 m, so that routes break more often."""
    return make_connected(f"{speed:g} m/s", speed, steps, range_m=140)


def make_lossy(speed: float, steps: int = STEPS, keep_failed: bool = False) -> Scenario:
    """Return a network with lossy links. By default a sender drops a packet after its last retry, as 802.11 does."""
    return make_connected(f"{speed:g} m/s", speed, steps, link_loss=0.9, keep_failed=keep_failed)


def make_misbehaving(kind: str, steps: int = STEPS, watch_error: float = 0.1) -> Scenario:
    """Return a network in which a fifth of the nodes are of `kind`: "malicious" or "selfish"."""
    return make_connected(kind, 1, steps, watch_error=watch_error, **{kind: 0.2})


def make_battery_powered(speed: float, steps: int = STEPS) -> Scenario:
    """Return a network with power control and many short flows, in which a battery empties during every run."""
    energy = {"battery": steps / 3, "energy_exponent": 2, "receive_energy": 0.1}
    return make_connected(f"{speed:g} m/s", speed, 5 * steps, flow_duration=100, **energy)


def make_sparse(range_m: float, steps: int = STEPS) -> Scenario:
    """Return the forwarding paper's rwp-mix2, with no deadline and five times its packet rate."""
    return make_scenario("rwp-mix2", nodes=50, range_m=range_m, steps=2 * steps, packet_rate=0.05)


def measure_phases(simulation: Simulation) -> dict[str, Any]:
    """Return the run's metrics, with delivery and delay for the packets of its first tenth and of its second half."""
    result = simulation.run()
    record, created = result.metrics(), result.packets["created"] / result.steps
    for phase, packets in (
        ("early", result.packets[created < EARLY_FRACTION]),
        ("late", result.packets[created >= 0.5]),
    ):
        delivered = packets[packets["delivered"] >= 0]
        record[f"{phase}_delivery"] = len(delivered) / len(packets) if len(packets) else None
        record[f"{phase}_delay"] = (
            float((delivered["delivered"] - delivered["created"]).mean()) if len(delivered) else None
        )
    return record


def measure_until_first_death(simulation: Simulation) -> dict[str, Any]:
    """Run until the first battery is empty, and return the metrics up to that step."""
    world = simulation.world
    for _ in simulation.events(SENT):
        if world.energy.deaths:
            break
    return simulation.result().metrics()
