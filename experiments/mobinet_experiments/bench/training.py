"""The first round of each recipe. A whole training takes too long, and its model records its CPU time."""

from collections.abc import Iterator
from functools import partial
from importlib.util import find_spec

import numpy as np

from mobinet_experiments.bench.cases import Case, Options, timed
from mobinet_experiments.recipes import RECIPES


def _run_first_round(name: str) -> None:
    RECIPES[name]().create_learner(0).run_round(0, 0, np.random.default_rng(0))


def cases(options: Options) -> Iterator[Case]:
    for name in RECIPES if find_spec("torch") else ():
        if name == "fast" or not options.quick:
            yield Case(f"{name}, its first round", timed(partial(_run_first_round, name)), warm_up=True)
