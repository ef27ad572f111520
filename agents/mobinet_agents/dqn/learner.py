"""Fitted Q-iteration with balanced replay: Section V of the paper."""

import numpy as np
import torch

from mobinet_agents.dqn.policy import DrlCl
from mobinet_agents.dqn.recipe import QRecipe
from mobinet_agents.dqn.transitions import TransitionRecorder, Transitions
from mobinet_agents.learning.learner import Round, RoundMetrics
from mobinet_agents.learning.method_runner import MethodRunner
from mobinet_agents.learning.replay import Reservoir, draw_balanced, make_shuffled_batches, split_indices
from mobinet_agents.networks.model import Model, load_model
from mobinet_agents.networks.trainable import TrainableNetwork, create_random_layers
from mobinet_env.compiled.arrays import Array
from mobinet_env.features.paper import NEW_COLUMNS, PAPER
from mobinet_env.seeds import training_seed


class QLearner:
    """The `Learner` of a `QRecipe`."""

    def __init__(self, recipe: QRecipe, seed: int) -> None:
        self.recipe, self.seed = recipe, seed
        if recipe.start_from:
            initial = load_model(recipe.start_from, "q")
            # Convert the output from the reward scale of the initial model's training.
            initial_scale = initial.provenance.get("recipe", initial.provenance).get(
                "reward_scale", recipe.reward_scale
            )
            factor, (weight, bias) = np.float32(recipe.reward_scale / initial_scale), initial.layers[-1]
            self.columns, layers = initial.columns, (*initial.layers[:-1], (factor * weight, factor * bias))
        else:
            self.columns = tuple(name for name in PAPER.columns if recipe.new_features or name not in NEW_COLUMNS)
            width = len(self.columns)
            layers = create_random_layers([width, 10 * width, width // 2, 1], np.random.default_rng(seed))
        self.network = TrainableNetwork(layers, recipe.learning_rate)
        self.method = MethodRunner(recipe.method, self.network)
        self.policy = DrlCl(self.get_model(), recipe.epsilon)
        self.reservoirs: list[Reservoir[Transitions]] = []
        self.recorders: list[TransitionRecorder] = []
        # A checkpoint stores the choices, from which the much larger replay buffer is rebuilt.
        self.choices: dict[str, Array] = {}

    def count_rounds(self, stage: int) -> int:
        return -(-max(scenario.steps for scenario in self.recipe.stages[stage]) // self.recipe.round_steps)

    def get_model(self) -> Model:
        return Model("q", PAPER.name, self.columns, self.network.get_layers())

    def run_round(self, stage: int, index: int, rng: np.random.Generator) -> RoundMetrics:
        recipe = self.recipe
        self.method.start_round(rng)
        self._collect_transitions(stage, index, rng)
        decay_progress = max(0.0, 2 * (index + 1) / self.count_rounds(stage) - 1)
        self.network.set_learning_rate(recipe.learning_rate * recipe.final_rate**decay_progress)
        draws = draw_balanced(self.reservoirs, recipe.alpha, recipe.most_samples, rng)
        draws = self.method.draw_samples(self.reservoirs, draws)
        losses = self._fit_network(draws, rng) if draws else {}
        if index + 1 == self.count_rounds(stage):
            stage_reservoirs = self.reservoirs[-len(recipe.stages[stage]) :]
            self.method.end_stage(stage_reservoirs, lambda draw: self._select_inputs(draw.get_all_rows()))
        run_metrics = self.recorders[0].simulation.result().metrics()
        return {
            "scenario": " + ".join(scenario.name for scenario in recipe.stages[stage]),
            "samples": sum(map(len, draws)),
            "stored": sum(map(len, self.reservoirs)),
            **losses,
            **{name: run_metrics[name] for name in ("delivery_rate", "delay", "forwards")},
        }

    def get_state(self) -> dict[str, Array]:
        return self.network.get_state() | self.method.get_state() | self.choices

    def set_state(self, arrays: dict[str, Array], completed_rounds: list[Round]) -> None:
        self.choices = {key: array for key, array in arrays.items() if key.startswith("choices.")}
        self.network.set_state(arrays)
        self.method.set_state(arrays)
        self._update_policy()
        for stage, index, rng in completed_rounds:
            self._collect_transitions(stage, index, rng)

    def _update_policy(self) -> None:
        self.policy.scorer.set_layers(self.get_model().get_full_width_layers())

    def _collect_transitions(self, stage: int, index: int, rng: np.random.Generator) -> None:
        recipe, scenarios = self.recipe, self.recipe.stages[stage]
        if index == 0:
            seeds = (training_seed(self.seed, stage, scenario_index) for scenario_index in range(len(scenarios)))
            self.recorders = [
                TransitionRecorder(scenario, self.policy, seed, recipe.gamma, PAPER.shared)
                for scenario, seed in zip(scenarios, seeds, strict=True)
            ]
            earlier_reservoirs = self.reservoirs if recipe.replay else []
            self.reservoirs = earlier_reservoirs + [Reservoir(recipe.reservoir) for _ in scenarios]
        for scenario_index, recorder in enumerate(self.recorders):
            key, end_step = f"choices.{stage}.{index}.{scenario_index}", (index + 1) * recipe.round_steps
            transitions, self.choices[key] = recorder.record_until(end_step, self.choices.get(key))
            self.reservoirs[scenario_index - len(scenarios)].add_samples(transitions, rng)

    def _fit_network(self, draws: list[Transitions], rng: np.random.Generator) -> RoundMetrics:
        recipe, transitions = self.recipe, Transitions.concatenate(draws)
        splits = [
            np.split(rng.permutation(group), [int(recipe.validation * len(group))]) for group in split_indices(draws)
        ]
        validation_groups, training_groups = zip(*splits, strict=True)
        validation_indices = np.concatenate(validation_groups)
        inputs, best_loss, epoch_count = self._select_inputs(transitions.chosen_rows), np.inf, 0
        while epoch_count < recipe.epochs:
            targets, epoch_count = self._compute_targets(transitions), epoch_count + 1
            batches = make_shuffled_batches(training_groups, recipe.batch_size, rng)
            order, sizes = np.concatenate(batches), [len(batch) for batch in batches]
            split_targets = torch.from_numpy(targets[order]).split(sizes)
            for rows, batch_targets in zip(inputs[order].split(sizes), split_targets, strict=True):
                self.method.step_optimiser(rows, torch.nn.functional.mse_loss(self.network(rows), batch_targets))
            self._update_policy()
            validation_loss = (
                self._compute_loss(transitions, targets, validation_indices) if len(validation_indices) else None
            )
            if recipe.early_stop and validation_loss is not None:
                if validation_loss >= best_loss:
                    break
                best_loss = validation_loss
        loss = self._compute_loss(transitions, targets, order)
        return {"epochs": epoch_count, "loss": loss, "validation_loss": validation_loss}

    def _select_inputs(self, rows: Array) -> torch.Tensor:
        """Return [row, column] features, reduced to the network's columns."""
        column_indices = [PAPER.columns.index(name) for name in self.columns]
        return torch.from_numpy(rows[:, column_indices].copy())

    def _compute_loss(self, transitions: Transitions, targets: Array, indices: Array) -> float:
        with np.errstate(invalid="ignore", over="ignore"):  # `train` reports a loss that is not finite.
            return float(((self.policy.scorer(transitions.chosen_rows[indices]) - targets[indices]) ** 2).mean())

    def _compute_targets(self, transitions: Transitions) -> Array:
        """Return reward + discount * max Q(next). No reward is positive, so Q is capped at 0."""
        start, has_next = transitions.next_start, transitions.next_counts > 0
        scores = self.policy.scorer.score_groups(transitions.next_shared, transitions.next_specific, start)
        next_values = np.zeros(len(transitions), np.float32)
        if has_next.any():
            next_values[has_next] = np.maximum.reduceat(scores, start[:-1][has_next]).clip(max=0)
        return np.float32(self.recipe.reward_scale) * transitions.reward + transitions.discount * next_values
