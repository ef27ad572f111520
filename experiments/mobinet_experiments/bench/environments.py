"""Random actions, drawn beforehand. Environments are made by their public names, with the usual wrappers."""

import functools
import timeit
from collections.abc import Callable, Iterator
from importlib.util import find_spec
from typing import Any

import gymnasium
import numpy as np

from mobinet_env import parallel_env
from mobinet_experiments.bench.cases import Case, Options, timed

ENV_ID, ENV_COUNT = "MobiNet-RWPmix-v0", 64
_CARTPOLE, _MPE, _VECTOR = "CartPole-v1", "MPE simple_spread", f"{ENV_COUNT} environments"


def prepare_single_steps(env_id: str, step_count: int) -> Callable[[], None]:
    env: Any = gymnasium.make(env_id)
    env.reset(seed=0)
    actions = np.random.default_rng(0).integers(env.action_space.n, size=step_count).tolist()

    def run_steps() -> None:
        for action in actions:
            _, _, terminated, truncated, _ = env.step(action)
            if terminated or truncated:
                env.reset()

    return run_steps


def prepare_vector_steps(step_count: int, **options: Any) -> Callable[[], None]:
    envs: Any = gymnasium.make_vec(ENV_ID, ENV_COUNT, **options)
    envs.reset(seed=0)
    actions = np.random.default_rng(0).integers(envs.single_action_space.n, size=(step_count // ENV_COUNT, ENV_COUNT))

    def run_steps() -> None:
        for step_actions in actions:
            envs.step(step_actions)

    return run_steps


def prepare_parallel_steps(env: Any, step_count: int) -> Callable[[], None]:
    env.reset(seed=0)
    shape = (997, len(env.possible_agents))
    actions = np.random.default_rng(0).integers(env.action_space(env.agents[0]).n, size=shape).tolist()

    def run_steps() -> None:
        for step in range(step_count):
            if not env.agents:
                env.reset()
            env.step(dict(zip(env.agents, actions[step % len(actions)], strict=False)))

    return run_steps


def _compute_progress(rows: Any) -> Any:
    return rows.column("holder_distance") - rows.column("candidate_distance")


def _compute_reward(step: Any) -> Any:
    return -step.elapsed - step.transmissions


def cases(options: Options) -> Iterator[Case]:
    steps = options.size(128_000)
    run_cartpole = prepare_single_steps(_CARTPOLE, steps)
    yield Case(_CARTPOLE, timed(run_cartpole), steps, "steps")
    yield Case(ENV_ID, timed(prepare_single_steps(ENV_ID, steps)), steps, "steps", _CARTPOLE, 0.25)
    yield Case(_VECTOR, timed(prepare_vector_steps(2 * steps)), 2 * steps, "steps", _CARTPOLE, 1.5)
    run_functions = prepare_vector_steps(steps, features=["paper", _compute_progress], rewards=_compute_reward)
    yield Case(f"{_VECTOR}, NumPy feature and reward", timed(run_functions), steps, "steps", _VECTOR, 1 / 3)
    cartpole_wall, run_threads = f"{_CARTPOLE}, wall time", prepare_vector_steps(2 * steps, threads=2)
    yield Case(cartpole_wall, functools.partial(timeit.timeit, run_cartpole, number=1), steps, "steps")
    threads_timer = functools.partial(timeit.timeit, run_threads, number=1)
    yield Case(f"{_VECTOR} on 2 threads, wall time", threads_timer, 2 * steps, "steps", cartpole_wall, 3)
    if find_spec("mpe2"):
        from mpe2.simple_spread import simple_spread

        yield Case(_MPE, timed(prepare_parallel_steps(simple_spread.parallel_env(), steps // 40)), steps // 40, "steps")
    yield Case("PettingZoo", timed(prepare_parallel_steps(parallel_env(), steps // 5)), steps // 5, "steps", _MPE, 3)
