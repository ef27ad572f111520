"""Calling a function on many tasks, in this process or in local worker processes."""

import os
import signal
import threading
import time
import traceback
import warnings
from collections import Counter, deque
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from typing import Any, NamedTuple

import loky
from loky.backend import get_context

from mobinet_env.errors import InputError

MAX_ATTEMPTS = 3  # Of a task whose worker dies.
_DRIVER_POLL_SECONDS = 0.2
Task = tuple[Any, ...]  # The arguments of one call.
Outcomes = Generator[tuple[int, Any]]  # Each task's index, and its result or `Failure`, in order of completion.


class Failure(NamedTuple):
    """The outcome of a task that raised an exception or killed its worker."""

    reason: str


def count_local_cores() -> int:
    """Return the number of cores that this process may use, within its affinity mask and its container's quota."""
    return loky.cpu_count()


def call_safely(function: Callable[..., Any], *arguments: Any) -> Any:
    """Return the call's result, or a `Failure` that describes its exception."""
    try:
        return function(*arguments)
    except InputError as error:
        return Failure(str(error))
    except (Exception, SystemExit) as error:  # A user's policy may raise anything, and the other tasks must continue.
        frame = traceback.extract_tb(error.__traceback__)[-1]
        return Failure(f"{type(error).__name__}: {error} (in {frame.name}, line {frame.lineno})")


def map_serially(function: Callable[..., Any], tasks: Sequence[Task]) -> Outcomes:
    """Yield each task's index and outcome, computed in this process."""
    for index, task in enumerate(tasks):
        yield index, call_safely(function, *task)


def map_in_processes(function: Callable[..., Any], tasks: Sequence[Task], workers: int) -> Outcomes:
    """Yield each task's index and outcome, computed in `workers` processes. Closing the generator kills them.

    A dead worker breaks its whole executor, so each worker has its own: a death then affects only one task.
    """
    executors = [_create_executor() for _ in range(min(workers, len(tasks)))]
    idle_slots, pending_indices = list(range(len(executors))), deque(range(len(tasks)))
    running: dict[Future[Any], tuple[int, int]] = {}  # -> (slot in `executors`, task index)
    death_counts = Counter[int]()
    try:
        while pending_indices or running:
            while idle_slots and pending_indices:
                slot, index = idle_slots.pop(), pending_indices.popleft()
                try:
                    running[executors[slot].submit(call_safely, function, *tasks[index])] = slot, index
                except loky.BrokenProcessPool:  # The worker died while it was idle.
                    executors[slot] = _create_executor()
                    idle_slots.append(slot)
                    pending_indices.appendleft(index)
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                slot, index = running.pop(future)
                idle_slots.append(slot)
                if not isinstance(future.exception(), loky.BrokenProcessPool):
                    yield index, call_safely(future.result)
                    continue
                executors[slot] = _create_executor()
                death_counts[index] += 1
                if death_counts[index] < MAX_ATTEMPTS:
                    pending_indices.appendleft(index)
                else:
                    yield index, Failure(f"its worker died {MAX_ATTEMPTS} times, perhaps for lack of memory")
    finally:
        for executor in executors:
            executor.shutdown(kill_workers=True)


def _create_executor() -> Any:
    # loky replaces a worker whose memory has grown, as it does by importing torch, and warns of a leak.
    warnings.filterwarnings("ignore", "A worker was restarted", module="loky")
    context = get_context("loky_init_main")  # Workers import the main script, whose kernels are pickled by name.
    return loky.ProcessPoolExecutor(1, context=context, initializer=_initialize_worker, initargs=(os.getpid(),))


def _initialize_worker(driver_pid: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The driver handles Ctrl-C.
    os.environ.setdefault("OMP_NUM_THREADS", "1")  # Every core already has a worker.
    threading.Thread(target=_exit_with_driver, args=(driver_pid,), daemon=True).start()


def _exit_with_driver(driver_pid: int) -> None:
    """loky's workers would outlive a driver that is killed."""
    while os.getppid() == driver_pid:
        time.sleep(_DRIVER_POLL_SECONDS)
    os._exit(1)
