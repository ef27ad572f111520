"""The shipped networks on batches of 256 rows, against what this machine's BLAS reaches on one core."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from mobinet_agents.networks.model import list_shipped_models, load_model
from mobinet_agents.networks.scorer import create_scorer
from mobinet_experiments.bench.cases import Case, Options, Timer, timed

ROW_COUNT, MATRIX_SIZE = 256, 1024
_BASELINE_NAME = f"NumPy, {MATRIX_SIZE} x {MATRIX_SIZE} float32 product"


def cases(options: Options) -> Iterator[Case]:
    rng, total_operations = np.random.default_rng(0), options.size(40 * 2 * MATRIX_SIZE**3)

    def make_case(name: str, call: Callable[[], object], operations: int, against: str = "") -> Case:
        call()
        calls = total_operations // operations
        timer: Timer = timed(lambda: [call() is None for _ in range(calls)])
        return Case(name, timer, calls * operations / 1e9, "GFLOP", against, at_least=0.5)

    square = rng.random((MATRIX_SIZE, MATRIX_SIZE), np.float32)
    yield make_case(_BASELINE_NAME, partial(np.matmul, square, square.copy(), square.copy()), 2 * MATRIX_SIZE**3)
    measured_shapes = []
    for name in list_shipped_models():
        layers = load_model(name).layers
        if (shapes := [weight.shape for weight, _ in layers]) in measured_shapes:
            continue
        measured_shapes.append(shapes)
        rows = rng.random((ROW_COUNT, layers[0][0].shape[1]), np.float32)
        operations = 2 * ROW_COUNT * sum(weight.size for weight, _ in layers)
        yield make_case(name, partial(create_scorer(layers), rows), operations, _BASELINE_NAME)
