"""From jobs to a table of runs, simulating only those that the store lacks."""

import functools
import json
import os
import sys
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from mobinet_env import __version__
from mobinet_experiments.progress import create_progress_bar
from mobinet_experiments.runs import identity
from mobinet_experiments.runs.cluster import map_on_cluster
from mobinet_experiments.runs.components import JobComponents, prepare_components
from mobinet_experiments.runs.dependencies import compute_path_digest
from mobinet_experiments.runs.job import Job, Record, RowCallback, execute_job
from mobinet_experiments.runs.store import FILE_NAME, Store, open_store
from mobinet_experiments.runs.workers import Failure, Outcomes, Task, count_local_cores, map_in_processes, map_serially

_LAST_COLUMNS = ("error", "version", "code", "key", "settings")


@dataclass
class Runner:
    """Runs jobs, and keeps their results in a store."""

    out: Path  # The output directory, which holds the store.
    workers: int | None = None  # Local processes. By default, one for each core.
    scheduler: str | None = None  # The address of a Dask scheduler, to use instead of local processes.
    any_code: bool = False  # Also reuse runs from before MobiNet's source last changed.
    simulated: int = 0  # Counts of runs, over all calls of `run`.
    reused: int = 0

    def run(self, jobs: Sequence[Job], title: str = "runs", on_row: RowCallback | None = None) -> pd.DataFrame:
        """Return one row for each job, in order. A failed run has its reason in `error`, and is not stored.

        Args:
            jobs: The runs. Jobs with the same scenario, policy, measure and seed are simulated once.
            title: The label of the progress bar.
            on_row: Called with the row of each distinct run, when it is found in the store or finishes.
        """
        components, code = prepare_components(jobs), identity.compute_code_digest()
        keys = [
            identity.compute_digest([component.key for component in job_components] + [job.seed, __version__])
            for job, job_components in zip(jobs, components, strict=True)
        ]
        job_indices = {key: index for index, key in enumerate(keys)}

        def create_row(index: int) -> Record:
            return _create_row(jobs[index], components[index], keys[index], records[keys[index]])

        with open_store(self.out) as store, create_progress_bar() as bar:
            records = self._find_reusable_records(store, list(job_indices), code)
            self.reused += len(records)
            if on_row:
                for key in records:
                    on_row(create_row(job_indices[key]))
            missing_indices = [index for key, index in job_indices.items() if key not in records]
            tasks = [_create_task(jobs[index], components[index], code) for index in missing_indices]
            bar_task = bar.add_task(title, total=len(job_indices), completed=len(records))
            with closing(self.map_tasks(execute_job, tasks, self.scheduler)) as outcomes:
                for task_index, outcome in outcomes:
                    index = missing_indices[task_index]
                    records[keys[index]] = record = _create_record(outcome, components[index], code)
                    if not isinstance(outcome, Failure):
                        store.add_record(keys[index], code, record)
                        self.simulated += 1
                    if on_row:
                        on_row(create_row(index))
                    bar.advance(bar_task)
        _warn_of_outdated_files([records[keys[index]] for index in missing_indices])
        table = pd.DataFrame(map(create_row, range(len(jobs))))
        return table.reindex(columns=[*(name for name in table if name not in _LAST_COLUMNS), *_LAST_COLUMNS])

    def map_tasks(self, function: Callable[..., Any], tasks: Sequence[Task], scheduler: str | None = None) -> Outcomes:
        """Yield each task's index and outcome, from the local workers or from those of `scheduler`."""
        worker_count = self.workers or count_local_cores()
        if scheduler and tasks:
            return map_on_cluster(function, tasks, scheduler)
        if worker_count == 1 or not tasks:
            return map_serially(function, tasks)
        return map_in_processes(function, tasks, worker_count)

    def _find_reusable_records(self, store: Store, keys: Sequence[str], code: str) -> dict[str, Record]:
        """Return the stored records whose checksum is correct and whose dependencies are unchanged."""
        records, get_digest = {}, functools.cache(compute_path_digest)
        for key in keys:
            for record in store.find_records(key, code, self.any_code):
                if all(get_digest(path) == digest for path, digest in record.get("dependencies", {}).items()):
                    records[key] = record
                    break
        if store.corrupt_count:
            message = f"{store.corrupt_count} stored runs are corrupt (checksum mismatch), and are simulated again"
            print(f"mobinet: {self.out / FILE_NAME}: {message}", file=sys.stderr)
        return records


def _create_task(job: Job, components: JobComponents, code: str) -> Task:
    user_components = [component for component in components if component.fingerprint.has_user_code]
    owner = " ".join(component.key for component in user_components) or None
    uses_process_state = any(component.fingerprint.uses_process_state for component in user_components)
    return (*(component.pickled for component in components), job.seed, code, owner, uses_process_state)


def _create_record(outcome: Record | Failure, components: JobComponents, code: str) -> Record:
    if isinstance(outcome, Failure):
        return {"error": outcome.reason, "version": __version__, "code": code}
    record = outcome | {"version": __version__, "code": code}
    if dependencies := components.policy.dependencies | outcome.get("dependencies", {}):
        # Relative paths make a copy of a study check its own files, and not those of the original.
        record["dependencies"] = {os.path.relpath(path): digest for path, digest in sorted(dependencies.items())}
    return record


def _warn_of_outdated_files(records: Sequence[Record]) -> None:
    dependencies = {item for record in records for item in record.get("dependencies", {}).items()}
    if paths := sorted({path for path, digest in dependencies if compute_path_digest(path) != digest}):
        message = (
            "changed after being loaded; the runs that used the old content are in this result, but will not be reused"
        )
        print(f"mobinet: {', '.join(paths)} {message}", file=sys.stderr)


def _create_row(job: Job, components: JobComponents, key: str, record: Record) -> Record:
    scenario = job.scenario
    cell = {"scenario": scenario.name, "nodes": scenario.node_count, "range_m": scenario.range_m}
    labels = {"policy": job.policy, **job.labels, "seed": job.seed, "steps": scenario.steps}
    settings = json.dumps({"scenario": components.scenario.settings, "policy": components.policy.settings}, default=str)
    row = cell | labels | record | {"key": key, "settings": sys.intern(settings)}
    row.pop("dependencies", None)
    return row
