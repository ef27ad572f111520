"""The last 1000 s of a 1 GB file of floating car data in which 3,000 nodes never stop moving."""

import importlib
import importlib.util
from collections.abc import Iterator

from mobinet_env.traces import load_trace
from mobinet_experiments.bench.cases import Case, Options, timed
from mobinet_experiments.bench.readers import generate_random_walk, write_fcd

_PEER = "sumolib parse, first 1%"


def cases(options: Options) -> Iterator[Case]:
    directory, nodes, steps = options.scratch, options.size(3000), options.size(3800)
    if importlib.util.find_spec("sumolib"):
        # It streams, so its rate holds for the whole file. Asking for "timestep" elements is slower still.
        parse = importlib.import_module("sumolib.xml").parse
        part = write_fcd(directory / "part.xml", generate_random_walk(max(1, steps // 100), nodes))
        yield Case(_PEER, timed(lambda: sum(1 for _ in parse(str(part), "vehicle"))), part.stat().st_size / 1e6, "MB")
    path = write_fcd(directory / "large.xml", generate_random_walk(steps, nodes))
    cut = timed(lambda: load_trace(path, start=steps - options.size(1000), throughout=True))
    yield Case("cut to a window", cut, path.stat().st_size / 1e6, "MB", _PEER, at_least=2, most_mb=500)
