"""Policy iteration for the delay network."""

import math

import numpy as np
import torch

from mobinet_agents.learning.learner import Round, RoundMetrics
from mobinet_agents.learning.method_runner import MethodRunner
from mobinet_agents.learning.replay import Reservoir, draw_balanced, make_shuffled_batches, split_indices
from mobinet_agents.motion.pairs import Pairs
from mobinet_agents.motion.recipe import MotionRecipe
from mobinet_agents.motion.rollout import run_rollout
from mobinet_agents.networks.model import Model, load_model
from mobinet_agents.networks.trainable import TrainableNetwork, create_random_layers
from mobinet_env.compiled.arrays import Array
from mobinet_env.errors import make_unknown_name_error
from mobinet_env.features.motion import GROUPS, MOTION, NODE_COLUMNS
from mobinet_env.seeds import training_seed

_INITIAL_DELAY = 250.0  # s, the output of the untrained network.


class DelayLearner:
    """The `Learner` of a `MotionRecipe`."""

    def __init__(self, recipe: MotionRecipe, seed: int) -> None:
        self.recipe, self.seed = recipe, seed
        if recipe.start_from:
            initial = load_model(recipe.start_from, "delay")
            self.columns, layers = initial.columns, initial.layers
        else:
            for group in set(recipe.without) - GROUPS.keys():
                raise make_unknown_name_error("group of features", group, GROUPS)
            self.columns = tuple(name for group in GROUPS if group not in recipe.without for name in GROUPS[group])
            widths = [len(self.columns), *recipe.hidden, 1]
            *hidden_layers, (weight, bias) = create_random_layers(widths, np.random.default_rng(seed))
            layers = (*hidden_layers, (weight / 10, bias + math.log(_INITIAL_DELAY)))
        self.network = TrainableNetwork(layers, recipe.learning_rate)
        self.method = MethodRunner(recipe.method, self.network)
        self.reservoirs: dict[int, Reservoir[Pairs]] = {}
        # (stage, round) -> the weights of its rollouts. A checkpoint stores these, and the replay buffer is rebuilt.
        self.rollout_weights: dict[tuple[int, int], Array] = {}

    def count_rounds(self, stage: int) -> int:
        return self.recipe.rounds

    def get_model(self) -> Model:
        return Model("delay", MOTION.name, self.columns, self.network.get_layers())

    def run_round(self, stage: int, index: int, rng: np.random.Generator) -> RoundMetrics:
        recipe = self.recipe
        self.method.start_round(rng)
        new_pairs = self._collect_pairs(stage, index)
        self.network.set_learning_rate(recipe.learning_rate * np.clip(1.5 * (1 - index / recipe.rounds), 0.01, 1))
        draws = draw_balanced(list(self.reservoirs.values()), 1.0, recipe.samples, rng)
        draws = self.method.draw_samples(list(self.reservoirs.values()), draws)
        losses = self._fit_network(draws, rng) if draws else {}
        if index + 1 == recipe.rounds:
            self.method.end_stage([self.reservoirs[stage]], lambda draw: self._get_inputs(draw).flatten(0, 1).float())
        names = sorted({scenario.name for scenario in recipe.stages[stage]})
        return {
            "scenario": " + ".join(names) if len(names) <= 3 else f"{len(recipe.stages[stage])} scenarios",
            "samples": sum(map(len, draws)),
            "stored": sum(map(len, self.reservoirs.values())),
            **losses,
            "delay_to_go": float(np.exp(np.log(new_pairs.costs).mean())) if len(new_pairs) else None,
        }

    def get_state(self) -> dict[str, Array]:
        weights = {f"behind.{stage}.{index}": vector for (stage, index), vector in self.rollout_weights.items()}
        return self.network.get_state() | self.method.get_state() | weights

    def set_state(self, arrays: dict[str, Array], completed_rounds: list[Round]) -> None:
        for stage, index, _ in completed_rounds:
            if (vector := arrays.get(f"behind.{stage}.{index}")) is not None:
                self.network.set_parameter_vector(vector)
                self._collect_pairs(stage, index)
        self.network.set_state(arrays)
        self.method.set_state(arrays)

    def _collect_pairs(self, stage: int, index: int) -> Pairs:
        recipe, scenarios = self.recipe, self.recipe.stages[stage]
        layers = self.get_model().get_full_width_layers(tuple(NODE_COLUMNS))
        new_pairs = Pairs.concatenate(
            [
                run_rollout(scenarios[run % len(scenarios)], training_seed(self.seed, stage, run), layers, recipe)
                for run in range(index * recipe.rollouts, (index + 1) * recipe.rollouts)
            ]
        )
        reservoir = self.reservoirs.setdefault(stage, Reservoir())
        if not recipe.replay:
            self.reservoirs = {stage: reservoir}
        # Early returns are inaccurate, so the buffer keeps at most the latest third of the stage's rounds.
        kept_rounds = reservoir.append_chunk(new_pairs, 1 + index // 3, recipe.reservoir)
        self.rollout_weights[stage, index] = self.network.get_parameter_vector()
        self.rollout_weights = {
            (old_stage, old_index): vector
            for (old_stage, old_index), vector in self.rollout_weights.items()
            if old_stage in self.reservoirs and (old_stage < stage or old_index > index - kept_rounds)
        }
        return new_pairs

    def _get_inputs(self, pairs: Pairs) -> torch.Tensor:
        """Return the float16 [pair, 2, input] rows, reduced to the network's columns."""
        rows = torch.from_numpy(pairs.rows)
        if len(self.columns) == len(NODE_COLUMNS):
            return rows
        return rows[..., [list(NODE_COLUMNS).index(name) for name in self.columns]]

    def _fit_network(self, draws: list[Pairs], rng: np.random.Generator) -> RoundMetrics:
        pairs = Pairs.concatenate(draws) if len(draws) > 1 else draws[0]
        inputs, costs, totals = self._get_inputs(pairs), torch.from_numpy(pairs.costs), torch.zeros(2)
        horizons = torch.from_numpy(pairs.horizons)[:, None]
        batches = make_shuffled_batches(split_indices(draws), self.recipe.batch_size, rng)
        for batch in map(torch.from_numpy, batches):
            rows = inputs.index_select(0, batch).flatten(0, 1).float()
            log_delay = self.network(rows).view(-1, 2)
            # The cost of an exponential delay with that mean, discounted as the returns are.
            log_cost = log_delay - torch.log1p(log_delay.exp() / horizons.index_select(0, batch))
            predicted, observed = log_cost.exp(), costs.index_select(0, batch)
            deviance = (observed / predicted + log_cost).mean()  # The gamma deviance, up to a constant.
            # Two neighbours' returns are strongly correlated, so the difference of their errors has low variance.
            errors = (predicted - observed) / predicted.detach().mean(1, keepdim=True)
            pair_loss = torch.nn.functional.huber_loss(errors[:, 0], errors[:, 1], delta=2.0, reduction="none")
            gap = (log_delay[:, 0] - log_delay[:, 1]).detach().abs()
            pair_loss = (pair_loss / (1 + gap / self.recipe.close_call)).mean()
            self.method.step_optimiser(rows, deviance + self.recipe.pair_weight * pair_loss)
            totals += torch.stack([deviance, pair_loss]).detach()
        deviance, pair_loss = totals / len(batches)
        return {"loss": float(deviance - 1 - costs.log().mean()), "pair_loss": float(pair_loss)}
