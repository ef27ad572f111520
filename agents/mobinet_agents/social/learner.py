"""Evolution strategies for `drl-social`, with a perturbation for each packet.

Packets do not interact, so one run evaluates thousands of networks. Each message is sent as a pair of packets with
opposite perturbations. The objective is log(delivery rate) - transmission_cost * log(transmissions).
"""

import math

import numpy as np
import torch

from mobinet_agents.learning.evolution import decay_learning_rate, list_round_runs
from mobinet_agents.learning.learner import Round, RoundMetrics
from mobinet_agents.networks.model import Model, load_model
from mobinet_agents.networks.trainable import TrainableNetwork
from mobinet_agents.social.policy import (
    BIAS_ROW,
    HIDDEN_COUNT,
    INPUTS,
    MAX_COST,
    MIN_COST,
    OUTPUT_ROW,
    PARAMETER_SHAPE,
    DrlSocial,
    pack_parameters,
    unpack_parameters,
)
from mobinet_agents.social.recipe import SocialRecipe
from mobinet_env import InputError, Message, Scenario, make_scenario, simulate
from mobinet_env.compiled.arrays import Array
from mobinet_env.contacts import find_contacts
from mobinet_env.traces import trace_from_contacts

_MIN_SAMPLED_NODES = 50
# The initial score: copy to a neighbour that is better connected to the destination, less often as copies multiply.
_INITIAL_RULE = {
    "gain_two_hop_long": 1.0,
    "lineage_gain_two_hop": 0.5,
    "lineage_gain_direct": 0.5,
    "gain_activity_short": 0.5,
    "splits": -0.5,
    "transmission_cost": -0.3,
}


def _create_initial_parameters(rng: np.random.Generator) -> Array:
    """The first two hidden units give `_INITIAL_RULE`, as relu(x) - relu(-x). The others are random and weak."""
    parameters = np.zeros(PARAMETER_SHAPE, np.float32)
    parameters[:BIAS_ROW, 2:] = rng.normal(0, 0.3, (BIAS_ROW, HIDDEN_COUNT - 2))
    parameters[OUTPUT_ROW] = 1, -1, *np.resize([0.1, -0.1], HIDDEN_COUNT - 2)
    for name, weight in _INITIAL_RULE.items():
        parameters[INPUTS.index(name), :2] = weight, -weight
    return parameters


class SocialLearner:
    """The `Learner` of a `SocialRecipe`."""

    def __init__(self, recipe: SocialRecipe, seed: int) -> None:
        self.recipe, self.seed, self._trace_contacts = recipe, seed, dict[int, Array]()
        if recipe.start_from:
            parameters = pack_parameters(load_model(recipe.start_from, "social"))
        else:
            parameters = _create_initial_parameters(np.random.default_rng(seed))
        self.network = TrainableNetwork(((parameters, np.zeros(1, np.float32)),), recipe.learning_rate)  # For Adam.

    def count_rounds(self, stage: int) -> int:
        return self.recipe.rounds

    def get_model(self) -> Model:
        return unpack_parameters(self.network.get_layers()[0][0])

    def get_state(self) -> dict[str, Array]:
        return self.network.get_state()

    def set_state(self, arrays: dict[str, Array], completed_rounds: list[Round]) -> None:
        self.network.set_state(arrays)

    def run_round(self, stage: int, index: int, rng: np.random.Generator) -> RoundMetrics:
        recipe = self.recipe
        runs = list_round_runs(recipe, self.seed, stage, index, recipe.runs)
        estimates = [self._estimate_gradient(scenario, seed, rng) for scenario, seed in runs]
        gradient, delivery_rate, transmissions = (np.mean(values, axis=0) for values in zip(*estimates, strict=True))
        self.network.set_learning_rate(decay_learning_rate(recipe.learning_rate, index / recipe.rounds))
        self.network.step_optimiser(-(self.network.parameter_list[0] * torch.from_numpy(gradient)).sum())
        return {"scenario": "contacts", "delivery_rate": float(delivery_rate), "transmissions": float(transmissions)}

    def _estimate_gradient(self, scenario: Scenario, seed: int, rng: np.random.Generator) -> tuple[Array, float, float]:
        """Return the gradient of the objective, the delivery rate and the mean transmissions of one run."""
        recipe = self.recipe
        sample, step_seconds = self._draw_run(scenario, seed, rng)
        policy = DrlSocial(self.get_model(), MIN_COST * (MAX_COST / MIN_COST) ** rng.random())
        noise = rng.standard_normal((recipe.messages, *PARAMETER_SHAPE), np.float32)
        perturbations = np.float32(recipe.noise) * np.stack([noise, -noise], 1).reshape(-1, *PARAMETER_SHAPE)
        policy.parameter_sets, policy.step_seconds = policy.parameter_sets + perturbations, step_seconds
        packets = simulate(sample, policy, seed).packets
        is_delivered, transmissions = packets["delivered"] >= 0, packets["transmissions"]
        # The offsets keep a run in which little is deliverable from dominating the gradient.
        cost = policy.transmission_cost * transmissions / (transmissions.mean() + 0.1)
        reward = is_delivered / (is_delivered.mean() + 0.03) - cost
        differences = (reward[::2] - reward[1::2]).astype(np.float32)
        gradient = np.tensordot(differences, noise, 1) / np.float32(len(reward) * recipe.noise)
        return gradient, is_delivered.mean(), transmissions.mean()

    def _draw_run(self, scenario: Scenario, seed: int, rng: np.random.Generator) -> tuple[Scenario, int]:
        """Return a time-compressed contact trace with pairs of messages, and the seconds that each step stands for."""
        recipe, contacts = self.recipe, self._get_contacts(scenario, seed)
        step_seconds = int(np.clip(np.median(contacts["down"] - contacts["up"]), 1, recipe.max_step_seconds))
        start = min(rng.choice(contacts["up"]), max(0, scenario.steps - recipe.max_seconds))
        sampled_count = max(rng.uniform(0.5, 1) * min(scenario.node_count, recipe.max_nodes), _MIN_SAMPLED_NODES)
        is_kept = rng.random(scenario.node_count) < sampled_count / scenario.node_count
        contacts = contacts[(contacts["down"] > start) & (contacts["up"] < start + recipe.max_seconds)]
        is_kept[[contacts["a"][0], contacts["b"][0]]] = True  # So that at least one contact remains.
        contacts = contacts[is_kept[contacts["a"]] & is_kept[contacts["b"]]]
        up, down = ((contacts[end] - start).clip(0, recipe.max_seconds) / step_seconds for end in ("up", "down"))
        trace = trace_from_contacts(contacts["a"], contacts["b"], np.floor(up), np.ceil(down))

        deadline = math.ceil((scenario.ttl_seconds or rng.choice(recipe.deadlines)) / step_seconds)
        node_ids, node_count = trace.node_ids, len(trace.node_ids)
        times = np.sort(rng.integers(max(trace.steps - deadline // 2, trace.steps // 2, 1), size=recipe.messages))
        sources = rng.integers(node_count, size=recipe.messages)
        destinations = (sources + rng.integers(1, node_count, recipe.messages)) % node_count
        rows = zip((trace.origin + times).tolist(), sources, destinations, strict=True)
        messages = [Message(time, node_ids[source], node_ids[destination]) for time, source, destination in rows]
        pairs = tuple(message for message in messages for _ in range(2))
        return make_scenario(trace=trace, messages=pairs, ttl_seconds=deadline, buffer=len(pairs)), step_seconds

    def _get_contacts(self, scenario: Scenario, seed: int) -> Array:
        """Return the `CONTACT` records of a run. Those of a trace do not depend on the seed, and are cached."""
        if (contacts := self._trace_contacts.get(id(scenario))) is None:
            contacts = find_contacts(scenario, seed)
            contacts["down"] = contacts["down"].clip(max=scenario.steps)
        if not len(contacts):
            raise InputError(f"{scenario.name} has no contacts to train on")
        if scenario.trace:
            self._trace_contacts[id(scenario)] = contacts
        return contacts
