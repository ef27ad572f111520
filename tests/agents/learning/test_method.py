"""The hook for continual-learning methods, and the two methods that are written on it."""

import dataclasses
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
import torch

from mobinet_agents.dqn.recipe import QRecipe
from mobinet_agents.learning import rounds
from mobinet_agents.learning.ewc import ElasticWeightConsolidation
from mobinet_agents.learning.method import ContinualMethod
from mobinet_agents.learning.replay import Reservoir
from mobinet_agents.learning.reservoir_replay import ReservoirReplay
from mobinet_agents.motion.pairs import Pairs
from mobinet_agents.motion.recipe import MotionRecipe
from mobinet_agents.networks.model import load_model
from mobinet_env import InputError, make_scenario

STAGES = tuple((make_scenario(name, nodes=20, steps=200, packet_rate=0.1),) for name in ("rwp-slow", "rwp-fast"))
RECIPES = {
    "q": QRecipe(STAGES, round_steps=100, epochs=1, alpha=1.0),
    "delay": MotionRecipe(STAGES, rounds=2, rollouts=1, evaluations=2000, pairs=200, batch_size=64, hidden=(8,)),
}
RECIPE_MODULE = """
from mobinet_agents.learning.method import ContinualMethod
from mobinet_experiments.curricula import load_recipe

class Frozen(ContinualMethod):
    def adjust_loss(self, network, rows, loss):
        return 0 * loss

def make_recipe():
    return load_recipe("fast", {"method": Frozen(), "packet_rate": 0.1})
"""


@dataclass
class RandomPenalty(ContinualMethod):
    """Uses every part of the hook: the generator, a scalar and a matrix in `state`, and draws of unequal size."""

    weight: float = 1.0

    def adjust_loss(self, network, rows, loss):
        self.state["count"] = self.state.get("count", torch.tensor(0)) + 1
        assert self.state["count"].shape == ()
        return (
            loss + self.weight * self.rng.random() / self.state["count"] * network(self.state.get("rows", rows)).mean()
        )

    def draw_samples(self, reservoirs, draws):
        return [reservoir.draw_samples(10 * (index + 1), self.rng) for index, reservoir in enumerate(reservoirs)]

    def end_stage(self, network, rows):
        self.state["rows"] = rows[:16]


@pytest.mark.parametrize("kind", RECIPES)
def test_default_method_changes_nothing(tmp_path, kind):
    with_method = dataclasses.replace(RECIPES[kind], method=ContinualMethod())
    assert rounds.train(with_method, tmp_path / "a").digest == rounds.train(RECIPES[kind], tmp_path / "b").digest


@pytest.mark.parametrize("kind", RECIPES)
def test_resumed_training_with_method_equals_uninterrupted(tmp_path, monkeypatch, kind):
    def interrupt(row, _):
        if row["round"] == 3:
            raise KeyboardInterrupt

    monkeypatch.setattr(rounds, "CHECKPOINT_SECONDS", -1)
    recipe, rows = dataclasses.replace(RECIPES[kind], method=RandomPenalty()), []
    expected = rounds.train(recipe, tmp_path / "uninterrupted", on_round=lambda row, _: rows.append(row))
    assert [row["samples"] for row in rows] == [10, 10, 30, 30]
    with pytest.raises(KeyboardInterrupt):
        rounds.train(recipe, tmp_path / "resumed", on_round=interrupt)
    with pytest.raises(InputError, match="other method"):
        rounds.train(dataclasses.replace(recipe, method=RandomPenalty(2.0)), tmp_path / "resumed")
    assert rounds.train(recipe, tmp_path / "resumed").digest == expected.digest


@pytest.mark.parametrize(
    ("hook", "implementation", "message"),
    [
        ("adjust_loss", lambda self, network, rows, loss: None, "adjust_loss must return a scalar"),
        ("adjust_loss", lambda self, network, rows, loss: network(rows), "adjust_loss must return a scalar"),
        ("adjust_loss", lambda self, network, rows, loss: loss * np.nan, "diverged"),
        ("draw_samples", lambda self, reservoirs, draws: draws[0], "draw_samples must return a list"),
        ("end_stage", lambda self, network, rows: self.state.update(count=1), "must be a tensor"),
    ],
)
def test_invalid_method_is_refused_with_cause(tmp_path, hook, implementation, message):
    method = type("Invalid", (ContinualMethod,), {hook: implementation})()
    with pytest.raises(InputError, match=message):
        rounds.train(dataclasses.replace(RECIPES["q"], method=method), tmp_path)


def test_train_loads_recipe_from_module(mobinet):
    Path("frozen_recipe.py").write_text(RECIPE_MODULE)
    assert mobinet("train --recipe frozen_recipe:make_recipe --set steps=100 --out out")[0] == 0
    assert load_model("out/stage-1.safetensors").digest == load_model("out").digest
    assert load_model("out").provenance["recipe"]["method"]["class"] == "Frozen"
    status, _, (error,) = mobinet("train --recipe frozen_recipe:Frozen --out other")
    assert status == 2 and "must be a Recipe" in error


def test_ewc_penalty_of_linear_network():
    """The gradient of w x + b is (x, 1), so the inputs 1 and 3 give the Fisher information (5, 1), with mean 3."""
    network = torch.nn.Sequential(torch.nn.Linear(1, 1), torch.nn.Flatten(0))
    method, rows = ElasticWeightConsolidation(strength=4, damping=0.5).create_copy(), torch.tensor([[1.0], [3.0]])
    assert method.adjust_loss(network, rows, torch.tensor(7.0)) == 7
    for stage_count in (1, 2):
        method.end_stage(network, rows)
        network[0].weight.data += 1
        network[0].bias.data -= 2
        expected = 7 + 4 / 2 * stage_count * ((5 + 1.5) * 1 + (1 + 1.5) * 4)
        assert method.adjust_loss(network, rows, torch.tensor(7.0)).item() == pytest.approx(expected)


def test_reservoir_replay_repeats_same_samples_of_earlier_task():
    reservoirs, rng = [Reservoir(), Reservoir()], np.random.default_rng(0)
    for reservoir, values in zip(reservoirs, np.arange(200).reshape(2, 100), strict=True):
        reservoir.add_samples(Pairs(values, values, values), rng)
    method, latest = ReservoirReplay(capacity=5), reservoirs[1].draw_samples(20, rng)
    (first, current), (second, _) = (method.draw_samples(reservoirs, [None, latest]) for _ in range(2))
    assert current is latest and first.costs.tolist() == second.costs.tolist()
    assert np.unique(first.costs, return_counts=True)[1].tolist() == [4] * 5 and first.costs.max() < 100
