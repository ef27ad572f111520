"""Four nodes, each a process of its own, exchange beacons and forward packets over UDP on 127.0.0.1.

The movement is scripted, and a node sends only to the nodes in its range, as a radio would. A real node would start
each round by its clock. Here every neighbour sends one datagram a round, possibly empty, so nobody has to sleep.

    python examples/udp_nodes.py
"""

import collections
import contextlib
import json
import socket
import subprocess
import sys

import numpy as np

from mobinet_agents import make_policy
from mobinet_agents.device import ROUND_COUNT, Device
from mobinet_env import Message, Simulation, make_scenario
from mobinet_env.constants import Event
from mobinet_env.traces import trace_from_positions

HOST, POLICY, RANGE_M, STEPS = "127.0.0.1", "drl-motion,beacons=compact", 50.0, 150
TIMEOUT_SECONDS = 300  # The first run compiles kernels.
# Nodes 0 and 3 are stationary and 300 m apart. Nodes 1 and 2 oscillate between them, out of phase.
TIMES = np.arange(STEPS)
X = np.stack([0 * TIMES, 150 + 150 * np.cos(TIMES / 12), 150 - 150 * np.cos(TIMES / 17), 0 * TIMES + 300], axis=1)
POSITIONS = np.stack([X, np.broadcast_to([0, 20, -20, 0], X.shape)], axis=2)  # [step, node, (x, y)]
NODE_COUNT = POSITIONS.shape[1]
PACKETS = [(10, 0, 3), (20, 3, 0), (60, 0, 3)]  # (step, source, destination)


def run_node(node_id):
    """Print this node's port, read all ports from stdin, run, and print its hops as (step, packet, from, to)."""
    device, buffer, hops = Device(node_id, POLICY, range_m=RANGE_M, max_nodes=NODE_COUNT), [], []
    datagrams = collections.defaultdict(collections.deque)  # Address -> received, and not yet read.
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as radio:
        radio.bind((HOST, 0))
        radio.settimeout(TIMEOUT_SECONDS)
        print(radio.getsockname()[1], flush=True)
        addresses = [(HOST, port) for port in json.loads(input())]

        def exchange_datagrams(data, neighbours):
            for neighbour in neighbours:
                radio.sendto(data, addresses[neighbour])
            while not all(datagrams[addresses[neighbour]] for neighbour in neighbours):
                received, address = radio.recvfrom(65_535)
                datagrams[address].append(received)
            return filter(None, [datagrams[addresses[neighbour]].popleft() for neighbour in neighbours])

        for step, positions in enumerate(POSITIONS):
            distances = np.linalg.norm(positions - positions[node_id], axis=1)
            neighbours = [node for node in range(NODE_COUNT) if node != node_id and distances[node] <= RANGE_M]
            buffer += [packet for packet, (time, source, _) in enumerate(PACKETS) if (time, source) == (step, node_id)]
            device.start_step(*positions[node_id], [PACKETS[packet][2] for packet in buffer], len(buffer) / 200)
            for _ in range(ROUND_COUNT):
                for beacon in exchange_datagrams(device.emit_beacon(), neighbours):
                    device.receive_beacon(beacon)
            choices = [(packet, device.choose_next_hop(PACKETS[packet][2])) for packet in buffer]
            sends = [(packet, next_hop) for packet, next_hop in choices if next_hop is not None]
            buffer = [packet for packet, next_hop in choices if next_hop is None]
            hops += [(step, packet, node_id, next_hop) for packet, next_hop in sends]
            for data in exchange_datagrams(json.dumps(sends).encode(), neighbours):
                buffer += [packet for packet, to in json.loads(data) if to == node_id != PACKETS[packet][2]]
    print(json.dumps(hops))


def run_processes():
    """Return the hops of all nodes, in order of time."""
    with contextlib.ExitStack() as stack:
        processes = []
        for node_id in range(NODE_COUNT):
            command = [sys.executable, __file__, "--node", str(node_id)]
            process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
            processes.append(stack.enter_context(process))
            stack.callback(process.kill)
        ports = [int(process.stdout.readline()) for process in processes]
        for process in processes:
            print(json.dumps(ports), file=process.stdin, flush=True)
        outputs = [process.communicate(timeout=TIMEOUT_SECONDS)[0] for process in processes]
    return sorted(tuple(hop) for output in outputs for hop in json.loads(output))


def simulate_hops():
    """Return the simulator's hops for the same movement and packets."""
    messages = tuple(Message(*packet) for packet in PACKETS)
    scenario = make_scenario(trace=trace_from_positions(POSITIONS), range_m=RANGE_M, messages=messages, buffer=200)
    events = Simulation(scenario, make_policy(POLICY), events=True).run().events
    started = events[events["event"] == Event.STARTED][["time", "packet", "node", "peer"]]
    return sorted((int(time), *rest) for time, *rest in started.tolist())


if __name__ == "__main__":
    if sys.argv[1:2] == ["--node"]:
        run_node(int(sys.argv[2]))
    else:
        simulated_hops, hops = simulate_hops(), run_processes()
        for step, packet, sender, receiver in hops:
            print(f"{step:>4} s: packet {packet} from node {sender} to node {receiver}")
        print(f"same hops as the simulator: {len(hops) > 0 and hops == simulated_hops}")
