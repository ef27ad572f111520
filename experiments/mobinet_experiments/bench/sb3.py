"""A whole training, and the part of that same run spent in the environment and its SB3 adapter."""

from collections.abc import Iterator
from importlib.util import find_spec
from typing import Any

from mobinet_experiments.bench.cases import Case, Options, timed


class _TrainingTimer:
    def __init__(self, learner: str, steps: int) -> None:
        self.learner, self.steps, self.environment_seconds = learner, steps, 0.0

    def __call__(self) -> float:
        from mobinet_experiments.sb3_learners import create_learner

        model, callbacks = create_learner(self.learner, seed=0)
        vec_env: Any = model.env.unwrapped
        step, self.environment_seconds = vec_env.step_wait, 0.0

        def run_timed_step() -> Any:
            results = []
            self.environment_seconds += timed(lambda: results.append(step()))()
            return results[0]

        vec_env.step_wait = run_timed_step
        return timed(lambda: model.learn(self.steps, callbacks))()

    def get_environment_seconds(self) -> float:
        if not self.environment_seconds:
            self()
        return self.environment_seconds


def cases(options: Options) -> Iterator[Case]:
    steps = options.size(163_840)
    for learner in ("DQN", "PPO") if find_spec("sb3_contrib") else ():
        training = _TrainingTimer(learner, steps)
        yield Case(f"{learner}, the whole training", training, steps, "steps")
        yield Case(
            f"{learner}, its environment",
            training.get_environment_seconds,
            steps,
            "steps",
            f"{learner}, the whole training",
            5,
        )
