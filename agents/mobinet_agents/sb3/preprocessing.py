"""Recovering what the wrappers of an SB3 model's environment do to observations, so that scoring can repeat it."""

import copy
import functools
import re
from collections.abc import Callable, Sequence
from typing import Any

import gymnasium
import numpy as np
from gymnasium.wrappers import NormalizeObservation
from stable_baselines3.common.vec_env import DummyVecEnv, VecEnv, VecEnvWrapper, VecNormalize

from mobinet_agents.sb3.vec_env import LanesVecEnv
from mobinet_env import InputError
from mobinet_env.compiled.arrays import Array
from mobinet_env.views.config import EnvConfig

type Preprocessing = list[Callable[[Any], Any]]  # Functions of a batch of observations, the innermost first.

# Wrappers that leave observations unchanged. They are matched by name, which is all that a subprocess reveals.
_TRANSPARENT_WRAPPERS = {
    "ActionMasker", "Autoreset", "ClipReward", "HumanRendering", "Monitor", "NormalizeReward", "OrderEnforcing",
    "PassiveEnvChecker", "RecordEpisodeStatistics", "RecordVideo", "RenderCollection", "StickyAction", "TimeLimit",
    "TransformReward", "VecCheckNan", "VecMonitor", "VecVideoRecorder",
}  # fmt: skip
_PROBE_STEPS = 20


def inspect_training_env(env: VecEnv | None) -> tuple[EnvConfig | None, Preprocessing]:
    """Return the configuration of `env` and its observation preprocessing, with running statistics frozen.

    Raises:
        InputError: If a wrapper's output is not a function of the present observation, or cannot be inspected.
    """
    if env is None:
        return None, []
    if isinstance(env, VecEnvWrapper):
        config, preprocessing = inspect_training_env(env.venv)
        if isinstance(env, VecNormalize):
            # A copy has the statistics, and no environment.
            return config, [*preprocessing, copy.deepcopy(env).normalize_obs] if env.norm_obs else preprocessing
        if type(env).__name__ not in _TRANSPARENT_WRAPPERS:
            raise _make_wrapper_error(type(env).__name__, "whose effect on observations is unknown")
        return config, preprocessing
    if isinstance(env, DummyVecEnv):
        return getattr(env.envs[0].unwrapped, "config", None), _inspect_wrappers(env.envs)
    if not isinstance(env, LanesVecEnv):
        *wrapper_names, _ = re.findall(r"<(\w+)(?=<|\s)", env.env_method("__str__", indices=0)[0])
        for name in set(wrapper_names) - _TRANSPARENT_WRAPPERS:
            raise _make_wrapper_error(name, "in a subprocess, where it cannot be inspected; use DummyVecEnv")
    return env.get_attr("config", 0)[0] if env.has_attr("config") else None, []


def apply_preprocessing(preprocessing: Preprocessing, observations: Array) -> Array:
    """Return what the model would get for a batch of raw `observations`."""
    for transform in preprocessing:
        observations = transform(observations)
    return observations


def _inspect_wrappers(envs: Sequence[gymnasium.Env]) -> Preprocessing:
    """Return the preprocessing of Gymnasium wrappers, after checking each on a copy of the environment."""
    preprocessing: Preprocessing = []
    layers: list[gymnasium.Wrapper] = []
    for same_depth in zip(*map(_list_wrappers, envs), strict=True):
        wrapper = same_depth[0]
        if type(wrapper).__name__ in _TRANSPARENT_WRAPPERS:
            continue
        try:
            layers.append(frozen := _copy_wrapper(wrapper, None))
        except TypeError as error:
            raise _make_wrapper_error(type(wrapper).__name__, f"which cannot be copied ({error})") from None
        if isinstance(frozen, NormalizeObservation):
            frozen.update_running_mean = False
            for other in same_depth[1:]:  # Each environment has its own estimate of the same moments.
                frozen.obs_rms.update_from_moments(other.obs_rms.mean, other.obs_rms.var, other.obs_rms.count)
        if isinstance(frozen, gymnasium.ObservationWrapper):
            preprocessing.append(functools.partial(_transform_each, frozen))
        if not _is_reproduced(envs[0].unwrapped, layers, preprocessing):
            reason = "whose output is not a function of the present observation alone"
            raise _make_wrapper_error(type(wrapper).__name__, reason)
    return preprocessing


def _list_wrappers(env: gymnasium.Env) -> list[Any]:
    return [*_list_wrappers(env.env), env] if isinstance(env, gymnasium.Wrapper) else []


def _copy_wrapper(wrapper: Any, inner_env: gymnasium.Env | None) -> Any:
    """Return a deep copy of `wrapper`'s own state around `inner_env`, or around the same environment."""
    return copy.deepcopy(wrapper, {id(wrapper.env): inner_env or wrapper.env})


def _transform_each(wrapper: gymnasium.ObservationWrapper, observations: Array) -> Array:
    return np.array([wrapper.observation(observation) for observation in observations])


def _is_reproduced(
    base_env: gymnasium.Env, wrappers: Sequence[gymnasium.Wrapper], preprocessing: Preprocessing
) -> bool:
    """Return whether `preprocessing` turns the observations of `base_env` into those of `wrappers` around it."""
    raw_env, wrapped_env = copy.deepcopy(base_env), copy.deepcopy(base_env)
    for wrapper in wrappers:
        wrapped_env = _copy_wrapper(wrapper, wrapped_env)
    pairs = [(raw_env.reset(seed=0)[0], wrapped_env.reset(seed=0)[0])]
    for step in range(_PROBE_STEPS):
        raw, wrapped = raw_env.step(step % 2), wrapped_env.step(step % 2)
        if any(raw[2:4]) or any(wrapped[2:4]):
            raw, wrapped = raw_env.reset(), wrapped_env.reset()  # type: ignore[assignment]
        pairs.append((raw[0], wrapped[0]))
    # In reverse order of time, which exposes a transform that keeps state.
    actual, expected = (np.array(observations[::-1]) for observations in zip(*pairs, strict=True))
    return np.array_equal(apply_preprocessing(preprocessing, actual), expected)


def _make_wrapper_error(name: str, reason: str) -> InputError:
    return InputError(
        f"cannot score a model whose environment has the wrapper {name}, {reason}; "
        "if it leaves observations unchanged, pass model.policy instead"
    )
