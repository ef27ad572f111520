import numpy as np
import pytest

from mobinet_agents import make_policy
from mobinet_agents.device import ROUND_COUNT, Device
from mobinet_env import InputError, Simulation, find_contacts
from mobinet_env.constants import Event
from mobinet_env.engine.transfers import ACKNOWLEDGEMENT_BYTES
from support.networks import compute_link_matrix, draw_messages, draw_positions, make_scripted_scenario

DEVICE_POLICIES = ["geographic,beacons=compact", "drl-motion,beacons=compact"]


def exchange_beacons(devices, linked, get_quality=lambda sender, receiver: 1.0):
    """Run one step's rounds, and return the beacons of the nodes that have a neighbour."""
    sent = []
    for _ in range(ROUND_COUNT):
        beacons = [device.emit_beacon() for device in devices]
        sent += [beacon for beacon, row in zip(beacons, linked, strict=True) if beacon and row.any()]
        for sender, receiver in np.argwhere(linked).tolist():
            if beacons[sender]:
                devices[receiver].receive_beacon(beacons[sender], get_quality(sender, receiver))
    return sent


@pytest.mark.parametrize("name", DEVICE_POLICIES)
@pytest.mark.parametrize(
    "settings",
    [
        {"buffer": 200},
        {"buffer": 6, "link_loss": 0.4, "retries": 1, "send_limit": 2, "keep_failed": False},
        {"buffer": 200, "link_rate": 1e5, "message_bytes": 60_000},
    ],
)
def test_devices_decide_and_send_as_the_simulator(name, settings):
    node_count, steps = 12, 130
    positions = draw_positions(5, node_count, steps, 260, absences=True) + np.array([[5e5], [4.4e6]])  # As in UTM.
    scenario = make_scripted_scenario(positions, draw_messages(5, node_count, steps, 90), **settings)
    options = {key: settings[key] for key in settings.keys() & {"retries", "keep_failed", "link_rate", "send_limit"}}
    policy = make_policy(name)
    devices = [Device(node, policy, max_nodes=20, **options) for node in range(node_count)]
    simulation, steps_with_decisions = Simulation(scenario, policy, events=True), {}
    for batch in simulation.batches():
        choices = batch.candidate[batch.start[:-1] + batch.choices].tolist()
        decisions = zip(batch.packets["holder"].tolist(), batch.packets["destination"].tolist(), choices, strict=True)
        steps_with_decisions[batch.time] = list(decisions), simulation.world.copies.queue / settings["buffer"]

    byte_count, move_count = 0, 0
    links = compute_link_matrix(positions)
    if "link_rate" in settings:  # Neighbours are then the nodes whose contact overlaps the second.
        for a, b, up, down in find_contacts(scenario, 0)[["a", "b", "up", "down"]].tolist():
            links[int(up) : int(np.ceil(min(down, steps))), [a, b], [b, a]] = True
    for step, linked in enumerate(links):
        decisions, fullness = steps_with_decisions.get(step, ([], np.zeros(node_count)))
        for node, device in enumerate(devices):
            destinations = [destination for holder, destination, _ in decisions if holder == node]
            device.start_step(*positions[step, :, node], destinations, fullness[node])
        distances = np.linalg.norm(positions[step, :, :, None] - positions[step, :, None], axis=0)
        qualities = 1 - settings.get("link_loss", 0) * (distances / 50) ** 2
        byte_count += sum(map(len, exchange_beacons(devices, linked, qualities.item)))
        for holder, destination, choice in decisions:
            next_hop = devices[holder].choose_next_hop(destination, settings.get("message_bytes", 0))
            assert next_hop == (None if choice == holder else choice)
            move_count += choice != holder
    result = simulation.result()
    acknowledgement_count = (result.events["event"] == Event.SENT).sum() * ("link_loss" in settings)
    assert move_count > 40
    assert byte_count == result.control_bytes - ACKNOWLEDGEMENT_BYTES * acknowledgement_count


@pytest.mark.parametrize("is_lossy", [False, True])
def test_damaged_beacons_are_refused_or_harmless(is_lossy):
    """Refused beacons change nothing. With `is_lossy`, beacons are also lost or have a random byte."""
    rng, positions = np.random.default_rng(0), draw_positions(6, 6, 40, 130)
    fuzzed, clean = ([Device(node, max_nodes=8) for node in range(6)] for _ in range(2))
    refused_count = 0
    for step, linked in enumerate(compute_link_matrix(positions)):
        for device in fuzzed + clean:
            device.start_step(*positions[step, :, device.node_id], range(8))
        expected_beacons, sent = exchange_beacons(clean, linked), []
        for _ in range(ROUND_COUNT):
            beacons = [device.emit_beacon() for device in fuzzed]
            sent += [beacon for beacon, row in zip(beacons, linked, strict=True) if beacon and row.any()]
            for sender, receiver in np.argwhere(linked).tolist():
                if not (data := bytearray(beacons[sender])):
                    continue
                for damaged in (data[: rng.integers(len(data))], data + rng.bytes(rng.integers(1, 40))):
                    with pytest.raises(InputError, match=r"(truncated|oversized) beacon"):
                        fuzzed[receiver].receive_beacon(bytes(damaged))
                if is_lossy and rng.random() < 0.5:
                    data[rng.integers(len(data))] = rng.integers(256)
                try:
                    fuzzed[receiver].receive_beacon(bytes(data))
                except InputError:
                    refused_count += 1
        choices, expected_choices = ([device.choose_next_hop(7) for device in group] for group in (fuzzed, clean))
        assert is_lossy or (sent, choices) == (expected_beacons, expected_choices)
        assert all(choice in (None, *range(8)) for choice in choices)
    assert refused_count > 50 if is_lossy else refused_count == 0


def test_delivers_to_a_neighbouring_destination():
    devices = [Device(node, max_nodes=2) for node in range(2)]
    for device in devices:
        device.start_step(10.0 * device.node_id, 0.0, [1])
    exchange_beacons(devices, ~np.eye(2, dtype=bool))
    assert devices[0].choose_next_hop(1) == 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((256,), "node_id must be an integer from 0 to 255"),
        ((0, "direct"), "a device runs drl-motion or geographic"),
        ((0, "geographic"), "needs compact beacons"),
    ],
)
def test_refuses_invalid_arguments(arguments, message):
    with pytest.raises(InputError, match=message):
        Device(*arguments)


def test_refuses_calls_out_of_order():
    device = Device(0, max_nodes=2)
    with pytest.raises(RuntimeError, match="call start_step first"):
        device.emit_beacon()
    device.start_step(0.0, 0.0, [1])
    with pytest.raises(RuntimeError, match="after the step's 5 calls"):
        device.choose_next_hop(1)
