"""Calling a function on many tasks through a Dask scheduler."""

import functools
import itertools
import sys
import warnings
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from mobinet_env.errors import InputError, import_optional
from mobinet_experiments.runs.workers import Outcomes, Task, call_safely

MAX_PENDING_TASKS = 10_000  # At the scheduler. No result is stored until this many have been submitted.


def map_on_cluster(function: Callable[..., Any], tasks: Sequence[Task], address: str) -> Outcomes:
    """Yield each task's index and outcome from the scheduler at `address`. A shared `bytes` argument is sent once."""
    distributed = import_optional("distributed", "cluster")
    try:
        client = distributed.Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot reach a Dask scheduler at {address}: {error}") from None
    with client, warnings.catch_warnings():
        if not client.nthreads():
            print(f"mobinet: waiting for workers to join {address}", file=sys.stderr)
        # Dask advises `scatter`, but scattered data is lost with its worker, whereas a task is recomputed.
        warnings.filterwarnings("ignore", "Sending large graph")
        groups: deque[Sequence[int]] = deque([range(len(tasks))])
        while groups:
            group, killed_indices = groups.popleft(), []
            for index, future in _yield_completed(client, function, {index: tasks[index] for index in group}):
                if future.cancelled():
                    raise InputError(f"lost the Dask scheduler at {address}; repeat the command to resume")
                if len(group) > 1 and isinstance(future.exception(), distributed.KilledWorker):
                    killed_indices.append(index)
                else:
                    yield index, call_safely(future.result)
            # Dask fails every task queued on a dead worker. Bisection finds the tasks that kill it.
            groups.extend(half for half in (killed_indices[::2], killed_indices[1::2]) if half)


def _yield_completed(client: Any, function: Callable[..., Any], tasks: Mapping[int, Task]) -> Iterator[tuple[int, Any]]:
    """Yield each task's index and finished future, with at most `MAX_PENDING_TASKS` submitted at a time."""
    from distributed import as_completed

    upload_bytes = functools.cache(lambda content: client.submit(bytes, content, pure=False))
    pending_indices, running, task_indices = iter(tasks), as_completed(loop=client.loop), {}

    def submit_tasks(count: int) -> None:
        for index in itertools.islice(pending_indices, count):
            arguments = [upload_bytes(part) if isinstance(part, bytes) else part for part in tasks[index]]
            future = client.submit(call_safely, function, *arguments, pure=False)
            task_indices[future] = index
            running.add(future)

    submit_tasks(MAX_PENDING_TASKS)
    for future in running:
        yield task_indices.pop(future), future
        submit_tasks(1)
