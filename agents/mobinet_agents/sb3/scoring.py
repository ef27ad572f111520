"""An SB3 model as a policy, with the observation preprocessing and the action masks of its training."""

import hashlib
from typing import Any

import numpy as np
import torch
from gymnasium.spaces import Box

from mobinet_agents.function_policies import ObservationPolicy
from mobinet_agents.sb3.preprocessing import Preprocessing, apply_preprocessing, inspect_training_env
from mobinet_env import FEATURE_SETS, FeatureSet, InputError
from mobinet_env.compiled.arrays import Array
from mobinet_env.features.copies import COPIES
from mobinet_env.features.joined import Features, load_features
from mobinet_env.views.actions import SPLIT_COUNT


class _Predictor:
    """Maps [decision, K * column] raw observations to [decision, 1] actions."""

    def __init__(self, network: Any, preprocessing: Preprocessing) -> None:
        self.network, self.preprocessing = network, preprocessing

    def __call__(self, observations: Array, action_masks: Array | None = None) -> Array:
        observations = apply_preprocessing(self.preprocessing, observations)
        if not hasattr(self.network, "q_net"):  # Torch's distributions raise an error for NaN; an argmax does not.
            is_maskable = hasattr(getattr(self.network, "action_dist", None), "apply_masking")
            keywords = {"action_masks": action_masks} if is_maskable else {}
            return self.network.predict(observations, deterministic=True, **keywords)[0][:, None]
        self.network.set_training_mode(False)
        with torch.no_grad():
            values = self.network.q_net(self.network.obs_to_tensor(observations)[0]).numpy(force=True)
        return values if np.isnan(values).any() else values.argmax(axis=1, keepdims=True)


class Sb3Policy(ObservationPolicy):
    """Takes an SB3 model's deterministic actions. SB3's networks treat each observation of a batch separately.

    Attributes:
        network: The model's `policy`.
        scorer: The network that scores one raw row, if there is one. It serves any number of neighbours.
    """

    def __init__(self, model: Any, features: Features | None) -> None:
        self.network = getattr(model, "policy", model)
        if hasattr(self.network, "lstm_actor"):
            raise InputError("a recurrent model cannot be scored, since no hidden state travels with a packet")
        if not isinstance(model.observation_space, Box):
            raise InputError("an SB3 model with Dict observations cannot be scored; pass a module(rows, mask, edges)")
        config, preprocessing = inspect_training_env(getattr(model, "env", None))
        copies = getattr(model.action_space, "copies", None)
        candidates = int(model.action_space.n) // (SPLIT_COUNT if copies else 1)
        if features is None and config:
            features = config.chosen_features
        if not preprocessing:
            width = np.prod(model.observation_space.shape) / candidates - len(COPIES.columns) * bool(copies)
            features = _match_features(features, width)
        super().__init__(_Predictor(self.network, preprocessing), features or "paper", candidates, copies)
        if not preprocessing:
            _require_raw_observations(model, self.features)
        self._preprocessing, self._observation_size = preprocessing, candidates * len(self.features.columns)
        self.scorer = None if preprocessing else getattr(self.network, "scorer", None)

    def compute_scores(self, rows: Array, action_mask: Array, edges: Array | None) -> Array:
        return self._convert_to_scores(self.function(rows.reshape(len(rows), -1), action_mask), action_mask.shape[1])

    def identity(self) -> dict[str, Any]:
        """Add a digest of the preprocessing: a small change of its statistics may leave the probed actions alone."""
        inputs = np.random.default_rng(0).random((2, self._observation_size), np.float32)
        outputs = apply_preprocessing(self._preprocessing, inputs)
        return super().identity() | {"preprocessing": hashlib.sha256(outputs.tobytes()).hexdigest()}


def _match_features(features: Features | None, width: float) -> FeatureSet:
    feature_sets = FEATURE_SETS.values() if features is None else [load_features(features)]
    matches = [feature_set for feature_set in feature_sets if len(feature_set.columns) == width]
    if len(matches) != 1:
        raise InputError(f"the model takes rows of {width:g} features; name the set that they come from with features=")
    return matches[0]


def _require_raw_observations(model: Any, features: FeatureSet) -> None:
    """Raise `InputError` if `model` shows signs of an observation wrapper that its present environment lacks."""
    (low, high), space = np.array(features.bounds, np.float32), model.observation_space
    last = getattr(model, "_last_obs", None)  # SB3 saves it, and discards it when a model is loaded with `env=`.
    if last is not None:
        was_transformed = last.min() < low - 1e-3 or last.max() > high + 1e-3
    else:  # An on-policy model has `_last_original_obs` only after `VecNormalize`, which may have had norm_obs=False.
        was_normalised = hasattr(model, "rollout_buffer") and model._last_original_obs is not None
        was_transformed = was_normalised and not (model.get_vec_normalize_env() or hasattr(model.policy, "scorer"))
    if was_transformed or len(space.shape) != 1 or (space.low != low).any() or (space.high != high).any():
        raise InputError(
            "the model was trained under a wrapper that changes observations, such as NormalizeObservation or "
            "VecNormalize; load it with env= set to the wrapped environment and its statistics"
        )
