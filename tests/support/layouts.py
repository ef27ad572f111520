"""Tiny fixed networks for the radio's and the protocols' tests."""

import numpy as np

from mobinet_env import Message, Needs, Policy, make_scenario
from mobinet_env.mobility import Static


def make_static_scenario(points, messages, steps=50, **settings):
    """Nodes at `points`, with a range of 50 m, and packets (time, source, destination)."""
    packets = tuple(Message(*message) for message in messages)
    return make_scenario(mobility=Static(points=tuple(points)), messages=packets, steps=steps, cooldown=0, **settings)


def make_chain_scenario(nodes, messages, spacing=40, **settings):
    return make_static_scenario([(spacing * node, 0) for node in range(nodes)], messages, **settings)


class HighestNeighbour(Policy):
    """To the neighbour with the greatest number."""

    needs = Needs()

    def act(self, batch):
        return batch.best(batch.candidate)


class BinarySpray(Policy):
    """Binary spraying in Python: half of the tokens to the first neighbour, if it lacks the packet."""

    needs = Needs(copies=8)

    def act(self, batch):
        tokens, stay, held = np.zeros(batch.rows, int), batch.start[:-1], batch.packets["tokens"]
        tokens[stay + 1] = held // 2 * ~batch.has_copy[stay + 1]
        tokens[stay] = held - tokens[stay + 1]
        batch.give(tokens)


class CopyToAllNeighbours(Policy):
    """A copy to every neighbour that lacks one."""

    needs = Needs(copies=1, features="radio")

    def act(self, batch):
        tokens = ~batch.has_copy
        tokens[batch.start[:-1]] = True
        batch.give(tokens)
