"""Running the trackers on several threads. They share no state, so the results do not depend on the threads.

A vector step takes about 0.2 ms, and waking a thread takes a good part of that. So a worker polls for the next round
for a short time before it sleeps. The caller runs every tracker that no worker has claimed, and never waits for a
worker to wake.
"""

import threading
import time
import weakref

import numpy as np

from mobinet_env.compiled.arrays import Longs, allocate_aligned
from mobinet_env.compiled.atomics import compare_and_swap, load_atomic, store_atomic
from mobinet_env.compiled.hooks import call_hook
from mobinet_env.compiled.kernel import kernel, routine
from mobinet_env.compiled.struct import Struct
from mobinet_env.views.tracker import AgentTable, are_all_idle

_STRIDE = 8  # int64 entries in a cache line: each counter has a line of its own.
_MAX_POLLS = 1_000_000  # About 0.5 ms.
_UNFINISHED, _ALL_IDLE, _NEEDS_PYTHON = range(3)


class _Schedule(Struct):
    table: AgentTable
    round: Longs  # [0] the present round, from 1.
    progress: Longs  # [tracker * _STRIDE] 2r - 1 while a thread runs the tracker in round r, and 2r afterwards.


class TrackerThreadPool:
    """`thread_count - 1` workers and the calling thread. The workers end on `close`, or when the pool is collected."""

    def __init__(self, table: AgentTable, thread_count: int) -> None:
        tracker_count, is_closed = len(table.tasks), threading.Event()
        self._schedule = _Schedule(
            table=table,
            round=allocate_aligned((_STRIDE,), np.int64),
            progress=allocate_aligned((tracker_count * _STRIDE,), np.int64),
        )
        self._errors: list[Exception] = []
        self._wake_events, workers = [threading.Event() for _ in range(1, thread_count)], []
        for number, wake_event in enumerate(self._wake_events, 1):
            arguments = (self._schedule, number * tracker_count // thread_count, wake_event, is_closed, self._errors)
            workers.append(threading.Thread(target=_run_worker, args=arguments, name="mobinet-env", daemon=True))
            workers[-1].start()
        self.close = weakref.finalize(self, _stop_workers, workers, self._wake_events, is_closed)

    def run_trackers(self) -> bool:
        """Run every tracker's task, and return whether all are IDLE. After an exception, close the pool."""
        for wake_event in self._wake_events:
            if not wake_event.is_set():
                wake_event.set()
        status = _run_round(self._schedule)
        while status == _UNFINISHED:
            if self._errors:
                raise self._errors[0]
            time.sleep(1e-5)  # A worker was preempted, and may need this core.
            status = _wait_for_round(self._schedule)
        return status == _ALL_IDLE


def _run_worker(
    schedule: _Schedule, first: int, wake_event: threading.Event, is_closed: threading.Event, errors: list[Exception]
) -> None:
    try:
        while not is_closed.is_set():
            wake_event.wait()
            _poll_rounds(schedule, first)
            wake_event.clear()
    except Exception as error:  # Raised by a user's kernel.
        errors.append(error)


def _stop_workers(
    workers: list[threading.Thread], wake_events: list[threading.Event], is_closed: threading.Event
) -> None:
    is_closed.set()
    for worker, wake_event in zip(workers, wake_events, strict=True):
        wake_event.set()
        if worker is not threading.current_thread():  # The garbage collector can run in a worker.
            worker.join()


@kernel
def _run_round(schedule: _Schedule) -> int:
    store_atomic(schedule.round, 0, schedule.round[0] + 1)
    _run_unclaimed(schedule, 0, schedule.round[0])
    return _wait_for_round(schedule)


@kernel
def _wait_for_round(schedule: _Schedule) -> int:
    finished, polls = 2 * schedule.round[0], 0
    for index in range(0, len(schedule.progress), _STRIDE):
        while load_atomic(schedule.progress, index) != finished:
            polls += 1
            if polls > _MAX_POLLS:
                return _UNFINISHED
    return _ALL_IDLE if are_all_idle(schedule.table) else _NEEDS_PYTHON


@kernel
def _poll_rounds(schedule: _Schedule, first: int) -> None:
    """Take part in each round, starting at tracker `first`, until none begins for `_MAX_POLLS` polls."""
    last_round, polls = 0, 0
    while polls < _MAX_POLLS:
        present_round, polls = load_atomic(schedule.round, 0), polls + 1
        if present_round != last_round:
            _run_unclaimed(schedule, first, present_round)
            last_round, polls = present_round, 0


@routine
def _run_unclaimed(schedule: _Schedule, first: int, present_round: int) -> None:
    progress, unclaimed, count = schedule.progress, 2 * present_round - 2, len(schedule.progress) // _STRIDE
    for offset in range(count):
        index = (first + offset) % count
        if load_atomic(progress, index * _STRIDE) == unclaimed and compare_and_swap(
            progress, index * _STRIDE, unclaimed, unclaimed + 1
        ):
            call_hook(schedule.table.trackers, index, schedule.table)
            store_atomic(progress, index * _STRIDE, unclaimed + 2)
