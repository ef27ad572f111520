"""Memory is flat if a million further steps need at most 2% more than the first tenth of that did."""

import math
from collections.abc import Iterator

from mobinet_env import parallel_env
from mobinet_experiments.bench.cases import Case, Options, Timer, read_peak_mb, timed
from mobinet_experiments.bench.environments import (
    ENV_COUNT,
    ENV_ID,
    prepare_parallel_steps,
    prepare_single_steps,
    prepare_vector_steps,
)


def _repeat_ten_times(timer: Timer) -> Timer:
    return timed(lambda: [timer() for _ in range(10)])


def cases(options: Options) -> Iterator[Case]:
    steps = options.size(100_000)
    timers = {
        ENV_ID: timed(prepare_single_steps(ENV_ID, steps)),
        f"{ENV_COUNT} environments": timed(prepare_vector_steps(steps)),
        "PettingZoo": timed(prepare_parallel_steps(parallel_env(), steps)),
    }
    for timer in timers.values():
        timer()
    limit = math.ceil(1.02 * (read_peak_mb() or 0))
    for name, timer in timers.items():
        yield Case(f"{name}, {10 * steps:,} steps", _repeat_ten_times(timer), 10 * steps, "steps", most_mb=limit)
