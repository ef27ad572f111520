"""Evolution strategies for the spraying head, with a perturbation for each packet.

One run thus evaluates hundreds of heads. Each message is sent as antithetic pairs of packets,
whose perturbations are opposite: the difference of their costs is free of the variance between messages.
"""

import dataclasses

import numpy as np
import torch

from mobinet_agents.learning.evolution import decay_learning_rate, list_round_runs
from mobinet_agents.learning.learner import Round, RoundMetrics
from mobinet_agents.motion.recipe import SprayRecipe
from mobinet_agents.motion.spray import HEAD_SHAPE, HIDDEN_COUNT, INPUTS, MOVE, SPLIT, DrlSpray, pad_head
from mobinet_agents.motion.training_traffic import draw_messages
from mobinet_agents.networks.model import Model, load_model
from mobinet_agents.networks.trainable import TrainableNetwork
from mobinet_agents.routers.dtn.oracle import Oracle
from mobinet_env import InputError, Message, Policy, Scenario, Simulation
from mobinet_env.compiled.arrays import Array

_PACKETS_PER_MESSAGE = 4  # Two antithetic pairs, which share the delay network's evaluations.
_CREATION_INTERVAL = (100, 700)  # s
_MAX_STEPS = 5000


def _create_initial_head(rng: np.random.Generator) -> Array:
    """Split freely at first and then only for a gain, halve the budget, and move only for a large gain."""
    head = np.zeros(HEAD_SHAPE, np.float32)
    head[:HIDDEN_COUNT] = rng.normal(0, 0.3, (HIDDEN_COUNT, len(INPUTS)))
    rules = {SPLIT: {"bias": -0.3, "gain": 1, "spread": -0.5, "delay": 0.3}, MOVE: {"bias": -1.5, "gain": 1}}
    for output, weights in rules.items():
        head[HIDDEN_COUNT + output, [INPUTS.index(name) for name in weights]] = list(weights.values())
    return head


def _simulate_messages(
    scenario: Scenario, messages: list[Message], policy: Policy, seed: int, steps: int
) -> tuple[Array, Array]:
    """Return each message's delay in seconds, censored at `steps`, and its transmissions, with unlimited buffers."""
    groups = tuple(dataclasses.replace(group, buffer=None, buffer_bytes=None) for group in scenario.groups)
    unlimited = dataclasses.replace(scenario, messages=tuple(messages), groups=groups, buffer=10**6, buffer_bytes=None)
    simulation = Simulation(unlimited, policy, seed)
    for end_step in range(min(_CREATION_INTERVAL[1] + 1, steps), steps + 100, 100):
        if not (packets := simulation.run(min(end_step, steps)).packets)["copies"].any():
            break
    delay = np.where(packets["delivered"] >= 0, packets["delivered"], steps) - packets["created"]
    return delay, packets["transmissions"]


def _simulate_heads(
    scenario: Scenario, messages: list[Message], policy: DrlSpray, seed: int, steps: int
) -> tuple[Array, Array]:
    """As `_simulate_messages`, for each of `policy.heads`. Consecutive heads send the same message."""
    if not scenario.is_timed:
        repeated = [message for message in messages for _ in range(_PACKETS_PER_MESSAGE)]
        return _simulate_messages(scenario, repeated, policy, seed, steps)
    # A message's packets would compete for the same links, so each is sent in a run of its own.
    all_heads, outcomes = policy.heads, []
    for offset in range(_PACKETS_PER_MESSAGE):
        policy.heads = all_heads[offset::_PACKETS_PER_MESSAGE]
        outcomes.append(_simulate_messages(scenario, messages, policy, seed, steps))
    delays, transmissions = (np.column_stack(values).ravel() for values in zip(*outcomes, strict=True))
    return delays, transmissions


class SprayLearner:
    """The `Learner` of a `SprayRecipe`."""

    def __init__(self, recipe: SprayRecipe, seed: int) -> None:
        self.recipe, self.seed, self.initial = recipe, seed, load_model(recipe.start_from or "drl-motion")
        if self.initial.kind == "spray":
            head = pad_head(self.initial.extras["head"])
        elif self.initial.kind == "delay":
            head = _create_initial_head(np.random.default_rng(seed))
        else:
            raise InputError(f"{recipe.start_from}: expected a 'delay' or 'spray' model, found {self.initial.kind!r}")
        self.head = TrainableNetwork(((head, np.zeros(1, np.float32)),), recipe.learning_rate)  # For its optimiser.

    def count_rounds(self, stage: int) -> int:
        return self.recipe.rounds

    def get_model(self) -> Model:
        return dataclasses.replace(self.initial, kind="spray", extras={"head": self.head.get_layers()[0][0]})

    def run_round(self, stage: int, index: int, rng: np.random.Generator) -> RoundMetrics:
        recipe = self.recipe
        runs = list_round_runs(recipe, self.seed, stage, index, recipe.runs)
        estimates = [self._estimate_gradient(scenario, seed, rng) for scenario, seed in runs]
        gradient, log_delay, log_transmissions = (np.mean(values, axis=0) for values in zip(*estimates, strict=True))
        self.head.set_learning_rate(decay_learning_rate(recipe.learning_rate, index / recipe.rounds))
        self.head.step_optimiser((self.head.parameter_list[0] * torch.from_numpy(gradient)).sum())
        return {
            "scenario": "spraying",
            "delay": float(np.exp(log_delay)),
            "transmissions": float(np.exp(log_transmissions)),
        }

    def get_state(self) -> dict[str, Array]:
        return self.head.get_state()

    def set_state(self, arrays: dict[str, Array], completed_rounds: list[Round]) -> None:
        self.head.set_state({key: pad_head(array) if array.ndim == 2 else array for key, array in arrays.items()})

    def _estimate_gradient(self, scenario: Scenario, seed: int, rng: np.random.Generator) -> tuple[Array, float, float]:
        """Return the gradient of the recipe's objective, and the logarithms of the mean delay and transmissions."""
        recipe, steps = self.recipe, min(scenario.steps, _MAX_STEPS)
        first_step, last_step = (min(time, steps * time // 1000) for time in _CREATION_INTERVAL)
        messages = draw_messages(scenario, recipe.messages, first_step, last_step, rng)
        noise = rng.standard_normal((len(messages) * _PACKETS_PER_MESSAGE // 2, *HEAD_SHAPE), np.float32)
        policy = DrlSpray(self.get_model(), int(rng.choice(recipe.budgets)))
        policy.heads = policy.heads + np.float32(recipe.noise) * np.stack([noise, -noise], 1).reshape(-1, *HEAD_SHAPE)
        delay, transmissions = _simulate_heads(scenario, messages, policy, seed, steps)
        oracle_delay = _simulate_messages(scenario, messages, Oracle(), seed, steps)[0].mean()
        mean_transmissions = max(transmissions.mean(), 1)
        avoidable_share = 1 - recipe.floor_share * oracle_delay / delay.mean()
        price = recipe.transmission_price + recipe.transmission_cost / mean_transmissions
        cost = delay / delay.mean() + price * avoidable_share * transmissions
        differences = (cost[::2] - cost[1::2]).astype(np.float32)
        gradient = np.einsum("p,pij->ij", differences, noise) / (len(cost) * recipe.noise)
        return gradient, np.log(delay.mean()), np.log(mean_transmissions)
