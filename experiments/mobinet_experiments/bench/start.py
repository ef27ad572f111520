"""A whole `mobinet run` of its default policies on a run of negligible length."""

import sys
import tempfile
from collections.abc import Iterator

from mobinet_experiments.bench.cases import Case, Options, time_command

_COMMAND = (sys.executable, "-m", "mobinet_experiments", "run", "rwp-mix3", "--steps", "100")


def _time_first_use() -> float:
    with tempfile.TemporaryDirectory() as cache_directory:
        return time_command(_COMMAND, env={"NUMBA_CACHE_DIR": cache_directory})


def cases(options: Options) -> Iterator[Case]:
    if not options.quick:
        yield Case("first use", _time_first_use, most_seconds=40, own_process=True)
    time_command(_COMMAND)
    yield Case("later starts", lambda: time_command(_COMMAND), most_seconds=2, own_process=True)
