"""Whole `mobinet reproduce --quick` commands: from scratch, and from stored runs, which only writes the report."""

import sys
import tempfile
from collections.abc import Iterator
from functools import partial

from mobinet_experiments.bench.cases import Case, Options, time_command

_NAMES = ("table2", "table3")  # The others train, or take minutes, and write their reports with the same code.


def _time_reproduction(name: str, directories: list[str], options: Options, from_scratch: bool) -> float:
    if from_scratch:
        directories.append(tempfile.mkdtemp(dir=options.scratch))
    command = [sys.executable, "-m", "mobinet_experiments", "reproduce", name, "--quick", "--workers", "1"]
    return time_command([*command, "--out", directories[-1]])


def cases(options: Options) -> Iterator[Case]:
    for name in _NAMES[:1] if options.quick else _NAMES:
        timer = partial(_time_reproduction, name, [], options)
        yield Case(f"{name}, with its runs", partial(timer, True), own_process=True)
        yield Case(
            f"{name}, from stored runs", partial(timer, False), against=f"{name}, with its runs", own_process=True
        )
