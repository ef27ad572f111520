"""Runs of built-in policies on explicit contacts, with access to their compiled state."""

import numpy as np

from mobinet_agents import make_policy
from mobinet_env import Message, Simulation, make_scenario
from mobinet_env.constants import Event
from mobinet_env.traces import trace_from_contacts


def make_contact_scenario(node_count, contacts, messages=(), steps=200, **settings):
    """Return a scenario from (a, b, up, down) contacts and (time, source, destination[, bytes]) messages.

    Node k has index k. A chain of contacts after the run's end declares the nodes.
    """
    chain = [(node, node + 1, steps, steps + 1) for node in range(node_count - 1)]
    trace = trace_from_contacts(*np.array([*chain, *contacts], float).T, start=0)
    assert list(trace.node_ids) == [str(node) for node in range(node_count)]
    packets = tuple(Message(time, str(a), str(b), *size) for time, a, b, *size in messages)
    return make_scenario(trace=trace, messages=packets, steps=steps, cooldown=0, **settings)


def create_simulation(scenario, spec):
    """Return a simulation and its policy's compiled state."""
    policy, compiled_policies = make_policy(spec), []
    original_compile = policy.compile
    policy.compile = lambda world: compiled_policies.append(original_compile(world)) or compiled_policies[0]
    return Simulation(scenario, policy), compiled_policies[0].state


def list_events(scenario, spec, event=Event.SENT, fields=("packet", "node", "peer")):
    """Return `fields` of each event of the kind `event`, in order."""
    events = Simulation(scenario, make_policy(spec), events=True).run().events
    return events[events["event"] == event][list(fields)].tolist()
