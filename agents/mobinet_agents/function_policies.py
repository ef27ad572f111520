"""Policies that take the choices of a user's function or torch module."""

import hashlib
from collections.abc import Callable
from typing import Any

import numpy as np

from mobinet_agents.decision_function import DecisionFunction, find_input_parameters, is_module
from mobinet_env import Batch, InputError, Needs, Policy
from mobinet_env.compiled.arrays import Array
from mobinet_env.features.candidates import add_neighbour_bitmap
from mobinet_env.features.copies import COPIES
from mobinet_env.features.joined import Features, load_features
from mobinet_env.options import PositiveInt, validate_value
from mobinet_env.views.actions import SPLIT_COUNT, STAY, count_sent_tokens
from mobinet_env.views.config import CandidateCount

_PROBE_DECISIONS, _PROBE_ROWS = 256, 4  # The size of the fixed input whose outputs are part of the identity.


class FunctionPolicy(Policy):
    """Shows a function each decision as the environments do, and takes the valid action that it scores highest.

    Args:
        function: A subclass defines its inputs and outputs.
        features: The columns of a row.
        candidates: K, to pad or cut every decision to that many rows. By default a decision has all its rows.
        copies: The tokens of a new packet, for multi-copy actions.
    """

    def __init__(
        self,
        function: Callable[..., Any],
        features: Features = "paper",
        candidates: int | None = None,
        copies: int | None = None,
    ) -> None:
        self.function, self._evaluator = function, DecisionFunction(function)
        self.candidates = validate_value("candidates", candidates, CandidateCount | None)
        self.copies = validate_value("copies", copies, PositiveInt | None)
        self.chosen_features = load_features(features)
        self.features = load_features([self.chosen_features, COPIES]) if self.copies else self.chosen_features
        self.input_parameters = find_input_parameters(function)
        self._split_count = SPLIT_COUNT if self.copies else 1

    @property
    def needs(self) -> Needs:
        has_edges = "edges" in self.input_parameters
        return Needs(features=add_neighbour_bitmap(self.features) if has_edges else self.features, copies=self.copies)

    def compute_scores(self, rows: Array, action_mask: Array, edges: Array | None) -> Array:
        """Return [decision, action] scores.

        Args:
            rows: [decision, row, column] features.
            action_mask: [decision, action] whether each action is valid.
            edges: [decision, row, row] the links among the candidates, if the function takes them.
        """
        raise NotImplementedError

    def act(self, batch: Batch) -> Array | None:
        start, features = batch.start, batch.features
        row_counts, actions = np.diff(start), np.zeros(len(batch), np.int64)
        sizes = np.full(len(batch), self.candidates) if self.candidates else row_counts
        all_edges = batch.edges if "edges" in self.input_parameters else None
        if self.copies:
            tokens, lacks_copy = batch.packets["tokens"], ~batch.has_copy
            sent_tokens = count_sent_tokens(tokens[:, None], np.arange(SPLIT_COUNT))  # [decision, split]
        for size in set(sizes.tolist()):  # Equal sizes need no padding, so the result depends on no other decision.
            (decisions,) = (sizes == size).nonzero()
            mask = is_used = np.arange(size) < row_counts[decisions, None]
            indices = start[decisions, None] + np.arange(size) * is_used
            if self.copies:
                mask = (lacks_copy[indices][:, None] & (sent_tokens[decisions, :, None] > 0)).reshape(
                    len(decisions), -1
                )
                has_choice = mask.any(axis=1)
                decisions, indices, mask = decisions[has_choice], indices[has_choice], mask[has_choice]
                mask[:, STAY] = True
                if not len(decisions):
                    continue
            edges = None if all_edges is None else _resize_edges(all_edges[decisions], size)
            scores = np.where(mask, self.compute_scores(features[indices], mask, edges), -np.inf)
            if np.isnan(scores).any():
                raise InputError(f"the policy returned a score of NaN at step {batch.time}")
            actions[decisions] = scores.argmax(axis=1)
        if not self.copies:
            return actions
        splits, rows = np.divmod(actions, sizes)
        given_tokens, sent = np.zeros(batch.rows, np.int64), sent_tokens[np.arange(len(batch)), splits] * (rows > 0)
        given_tokens[start[:-1] + rows] = sent
        given_tokens[start[:-1]] = tokens - sent
        batch.give(given_tokens)
        return None

    def identity(self) -> dict[str, Any]:
        """Return a digest of the weights that can be found, and of the scores of a fixed input."""
        size, rng = self.candidates or _PROBE_ROWS, np.random.default_rng(0)
        low, high = np.clip(self.features.bounds, -10, 10)
        rows = rng.uniform(low, high, (_PROBE_DECISIONS, size, len(self.features.columns))).astype(np.float32)
        mask, edges = np.ones((len(rows), self._split_count * size), bool), np.zeros((len(rows), size, size), np.int8)
        checksum = hashlib.sha256(self.compute_scores(rows, mask, edges + 1 - np.eye(size, dtype=np.int8)).tobytes())
        network: Any = getattr(self.function, "network", self.function)
        for weights in network.state_dict().values() if is_module(network) else ():
            checksum.update(weights.numpy(force=True).tobytes())
        features = [self.features.name, self.features.version]
        return {
            "features": features,
            "candidates": self.candidates,
            "copies": self.copies,
            "model": checksum.hexdigest(),
        }


class RowPolicy(FunctionPolicy):
    """For `function(rows)` on the [row, column] rows of one decision, or `function(rows, mask)` on a batch of one.

    The function returns a score for each row; with `copies`, one for each row and split.
    """

    def __init__(self, *arguments: Any, **keywords: Any) -> None:
        super().__init__(*arguments, **keywords)
        self._is_row_wise = False
        if is_module(self.function):
            from mobinet_agents.networks.rows import is_row_wise

            self._is_row_wise = is_row_wise(self.function)  # type: ignore[arg-type]

    def compute_scores(self, rows: Array, action_mask: Array, edges: Array | None) -> Array:
        decision_count, size, _ = rows.shape
        if self._is_row_wise:
            scores = self._evaluator.evaluate_together(rows)
        elif self.input_parameters:
            inputs = {"mask": action_mask[:, :size].copy(), "edges": edges is not None and edges.astype(np.float32)}
            keywords: Any = {parameter: inputs[name][:, None] for name, parameter in self.input_parameters.items()}  # type: ignore[index]
            scores = self._evaluator.evaluate_each(rows[:, None], keywords)
        else:
            scores = self._evaluator.evaluate_each(rows, {})
        if scores.size != action_mask.size:
            raise InputError(
                f"the policy returned shape {scores.shape[1:]} for a decision of {size} rows; "
                f"expected {'3 scores' if self.copies else 'one score'} for each row"
            )
        if self.copies and scores.shape[-2:] == (size, SPLIT_COUNT) and scores.ndim > 2:
            scores = scores.swapaxes(-1, -2)
        return scores.reshape(decision_count, -1)


class ObservationPolicy(FunctionPolicy):
    """For `function(observations)` on a batch of one flat observation. It returns an action, or a score for each."""

    def compute_scores(self, rows: Array, action_mask: Array, edges: Array | None) -> Array:
        outputs = self._evaluator.evaluate_each(rows.reshape(len(rows), 1, -1), {})
        return self._convert_to_scores(outputs.reshape(len(rows), -1), action_mask.shape[1])

    def _convert_to_scores(self, outputs: Array, action_count: int) -> Array:
        """Turn [decision, 1] actions into one-hot scores, so that a masked action leaves stay as the first maximum."""
        if outputs.shape[1] == action_count:
            return outputs
        if (
            outputs.shape[1] != 1
            or outputs.dtype.kind not in "iu"
            or outputs.min() < 0
            or outputs.max() >= action_count
        ):
            raise InputError(
                f"the policy must return an action from 0 to {action_count - 1} or {action_count} scores for each "
                f"observation, not {np.array2string(outputs[0], threshold=4)}"
            )
        return (outputs == np.arange(action_count)).astype(np.float32)


def _resize_edges(edges: Array, size: int) -> Array:
    resized, kept = np.zeros((len(edges), size, size), np.int8), min(size, edges.shape[1])
    resized[:, :kept, :kept] = edges[:, :kept, :kept]
    return resized
