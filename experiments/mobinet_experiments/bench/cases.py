"""Benchmark cases, and the measurement of a group of them."""

import gc
import importlib
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from mobinet_agents import make_policy
from mobinet_env import InputError, Policy, Scenario, Simulation
from mobinet_env.compiled.kernel import has_compiled_kernels

Timer = Callable[[], float]  # Does the work once, and returns the CPU seconds that it took.
Row = dict[str, Any]
MAX_CASE_SECONDS = 15  # A case that has used this much is not repeated.


@dataclass(frozen=True)
class Options:
    quick: bool = False  # Small inputs and one run each: for trying the command, not for figures.
    repeats: int = 3
    only: str = ""  # Keep the cases whose names contain this, and their baselines.
    the_one: Path | None = None
    pons: Path | None = None
    scratch: Path = Path()  # An empty directory for the files of a group, set while it is measured.
    one_settings: Path | None = None  # For the `town` groups, in place of the shipped town.

    def size(self, full: int) -> int:
        """Return the input size `full`, or a twentieth of it under `quick`."""
        return max(1, full // 20) if self.quick else full


@dataclass(frozen=True)
class Case:
    name: str
    timer: Timer
    work: float = 1  # How many `unit`s one call does. Speeds are compared by work a second.
    unit: str = ""
    against: str = ""  # The case of the same group to compare with. It may be missing.
    at_least: float | None = None  # The target, as a multiple of that case's speed.
    most_seconds: float | None = None
    most_mb: float | None = None
    warm_up: bool = False  # The first call loads or compiles something, and is not counted.
    own_process: bool = False  # The work is another process's, so its memory is not measured.


def timed(function: Callable[[], object]) -> Timer:
    """Return a timer that calls `function`."""

    def measure_call() -> float:
        started_at = time.process_time()
        function()
        return time.process_time() - started_at

    return measure_call


def simulating(scenario: Scenario, policy: str | Policy) -> Timer:
    """Return a timer for one run. It includes movement and traffic, and excludes loading and compilation."""
    return lambda: Simulation(scenario, make_policy(policy)).run().cpu_seconds


def time_command(
    command: Sequence[str | Path], working_directory: str | None = None, env: Mapping[str, str] = {}
) -> float:
    """Run `command` with `env` added to the environment, and return the CPU seconds of all its threads."""
    before = os.times()
    process = subprocess.run(command, cwd=working_directory, env={**os.environ, **env}, capture_output=True, text=True)
    after = os.times()
    if process.returncode:
        raise InputError(f"{command[0]} failed: {(process.stderr or process.stdout).strip()[-300:]}")
    return after.children_user + after.children_system - before.children_user - before.children_system


def measure_group(group: str, options: Options) -> tuple[list[Row], bool]:
    """Measure the cases of the module `group` that `options.only` selects.

    Returns:
        The rows, and whether a memory target was judged on a peak that includes the compiler's memory.
    """
    module = importlib.import_module(f"mobinet_experiments.bench.{group}")
    with tempfile.TemporaryDirectory() as scratch:
        cases = list(module.cases(replace(options, scratch=Path(scratch))))
        selected_names = {name for case in cases if options.only in case.name for name in (case.name, case.against)}
        cases = [case for case in cases if case.name in selected_names]
        rows = [{"group": group, **row} for row in measure_cases(cases, options)]
    return rows, has_compiled_kernels() and not options.quick and any(case.most_mb for case in cases)


def measure_cases(cases: Sequence[Case], options: Options) -> list[Row]:
    """Return a row for each case. Runs are interleaved, so that changes in the machine's load affect all equally."""
    seconds: dict[str, list[float]] = {case.name: [] for case in cases}
    peaks: dict[str, float | None] = {}
    for case in cases:
        if case.warm_up:
            case.timer()
    for _ in range(1 if options.quick else options.repeats):
        for case in cases:
            if sum(seconds[case.name]) < MAX_CASE_SECONDS:
                _reset_peak_memory()
                seconds[case.name].append(max(case.timer(), 1e-6))
                peaks[case.name] = None if case.own_process else read_peak_mb()
    rates = {case.name: case.work / statistics.median(seconds[case.name]) for case in cases}
    return [_make_result_row(case, seconds[case.name], peaks[case.name], rates, options.quick) for case in cases]


def _make_result_row(case: Case, samples: list[float], peak: float | None, rates: dict[str, float], quick: bool) -> Row:
    seconds = statistics.median(samples)
    speed = rates[case.name] / rates[case.against] if case.against in rates else None
    checks = {}  # Only those that were measured.
    if case.at_least and speed:
        checks[f"≥ {case.at_least:.3g}x"] = speed >= case.at_least
    if case.most_seconds:
        checks[f"< {case.most_seconds:g} s"] = seconds < case.most_seconds
    if case.most_mb and peak:
        checks[f"< {case.most_mb:g} MB"] = peak < case.most_mb
    return {
        "case": case.name,
        "cpu_seconds": seconds,
        "runs": len(samples),
        "rate": rates[case.name] if case.unit else None,
        "unit": case.unit,
        "peak_mb": peak,
        "against": case.against if speed else "",
        "speed": speed,
        "target": "" if quick else ", ".join(checks),
        "met": all(checks.values()) if checks and not quick else None,
    }


def _reset_peak_memory() -> None:
    gc.collect()
    if sys.platform == "linux":
        Path("/proc/self/clear_refs").write_text("5")


def read_peak_mb() -> float | None:
    """Return the process's peak resident memory since the last reset, in MB. It is None except on Linux."""
    match = sys.platform == "linux" and re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    return int(match[1]) * 1024 / 1e6 if match else None
