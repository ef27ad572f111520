import os
import signal
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import distributed
import pandas as pd
import pytest

from mobinet_agents import make_policy
from mobinet_agents.networks.model import load_model
from mobinet_env import InputError, make_scenario, simulate
from mobinet_env.traces import save_trace, trace_from_positions
from mobinet_experiments.runs import Runner, grid, identity, job
from mobinet_experiments.runs.cluster import map_on_cluster
from mobinet_experiments.runs.workers import Failure, map_in_processes
from support.networks import draw_positions

POLICIES = ["random", "drl-cl,model=mine.safetensors", "my_policies:Mine", "my_policies:Broken", "my_policies:Fatal"]
LOOPBACK = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "scheduler_kwargs": {"dashboard": False}}


def create_jobs(policies=POLICIES, **settings):
    """Files are named relative to this directory, which a Dask worker is not in."""
    settings = {"packet_rate": 0.1} | settings
    synthetic = make_scenario("rwp-fast", nodes=10, steps=300, range_m=60, **settings)
    return grid([synthetic, make_scenario(trace="town.mntrace", **settings)], policies, range(2))


def get_results(runner):
    return runner.run(create_jobs()).drop(columns="cpu_seconds")


def test_rows_match_direct_simulation_and_failures_are_isolated(study):
    runs = get_results(Runner(Path("out"), 1))
    for row_job, row in zip(create_jobs(), runs.to_dict("records"), strict=True):
        assert (row["scenario"], row["policy"], row["seed"]) == (row_job.scenario.name, row_job.policy, row_job.seed)
        if (row["policy"], row["range_m"]) == ("my_policies:Broken", 60):
            assert row["error"].startswith("RuntimeError: <b>no</b> (in reset, line")
            continue
        result = simulate(row_job.scenario, make_policy(row_job.policy), row_job.seed)
        assert (row["delay"], sum(row["delay_counts"])) == (result.delays.mean(), len(result.delays))


def test_process_pool_matches_serial_results_after_worker_kill(study):
    serial = get_results(Runner(Path("serial"), 1))
    Path("kill").touch()
    pd.testing.assert_frame_equal(get_results(Runner(Path("local"), 2)), serial)
    assert not Path("kill").exists()


def test_dask_without_shared_directory_matches_serial_results_after_worker_kill(study, tmp_path_factory):
    serial = get_results(Runner(Path("serial"), 1))
    Path("kill").touch()
    with distributed.LocalCluster(n_workers=0, protocol="tcp", **LOOPBACK) as cluster, ExitStack() as stack:
        command = [sys.executable, "-m", "distributed.cli.dask_worker", cluster.scheduler_address, "--no-nanny"]
        command += ["--nthreads", "1", "--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        workers = [
            stack.enter_context(subprocess.Popen(command, cwd=tmp_path_factory.mktemp("worker"))) for _ in range(2)
        ]
        for worker in workers:
            stack.callback(worker.kill)
        cluster.wait_for_workers(2, timeout=120)
        remote = get_results(Runner(Path("cluster"), scheduler=cluster.scheduler_address))
        assert {worker.poll() for worker in workers} == {None, -signal.SIGKILL}
    pd.testing.assert_frame_equal(remote, serial)


def test_dask_fails_only_the_task_that_kills_its_worker():
    options = LOOPBACK | {"scheduler_kwargs": {"dashboard": False, "allowed_failures": 0}}
    with distributed.LocalCluster(n_workers=1, threads_per_worker=1, protocol="tcp", **options) as cluster:
        outcomes = dict(
            map_on_cluster(signal.raise_signal, [(signal.SIGKILL,), (signal.SIGCONT,)], cluster.scheduler_address)
        )
    assert "KilledWorker" in outcomes[0].reason and outcomes[1] is None


def test_dask_limits_pending_tasks_and_reports_lost_scheduler(monkeypatch):
    monkeypatch.setattr("mobinet_experiments.runs.cluster.MAX_PENDING_TASKS", 2)
    with distributed.LocalCluster(n_workers=1, processes=False, protocol="tcp", **LOOPBACK) as cluster:
        tasks = [(b"x" * size,) for size in range(7)]
        assert dict(map_on_cluster(len, tasks, cluster.scheduler_address)) == dict(enumerate(range(7)))
        outcomes = map_on_cluster(len, tasks, cluster.scheduler_address)
        next(outcomes)
        assert len(cluster.scheduler.tasks) <= 4  # With their arguments.
    with pytest.raises(InputError, match="lost the Dask scheduler"):
        list(outcomes)


def test_task_fails_after_max_attempts(monkeypatch):
    monkeypatch.setattr("mobinet_experiments.runs.workers.MAX_ATTEMPTS", 1)
    outcomes = dict(map_in_processes(signal.raise_signal, [(signal.SIGKILL,)], 2))
    assert isinstance(outcomes[0], Failure) and "died" in outcomes[0].reason


def test_killed_driver_resumes_without_lost_or_duplicate_runs(study, mobinet):
    study("seeds = 3", ["random", "my_policies:Fatal"])
    Path("kill").touch()
    command = [sys.executable, "-m", "mobinet_experiments", "sweep", "s.toml", "--workers", "1"]
    assert subprocess.run(command).returncode == -signal.SIGKILL
    assert "3 runs simulated, 3 reused, 0 failed" in mobinet("sweep s.toml --workers 1")[1]
    assert pd.read_csv("out/s/results.csv")["seed"].tolist() == [0, 1, 2, 0, 1, 2]


CHANGES = {
    "nothing": (0, lambda: os.utime("mine.safetensors")),
    "model": (4, lambda: load_model("drl-cl-stage-1").save(Path("mine.safetensors"))),
    "trace": (
        6,
        lambda: save_trace(
            trace_from_positions(draw_positions(1, 10, 300, 300).transpose(0, 2, 1)),
            Path("town.mntrace"),
            overwrite=True,
        ),
    ),
    "a module that a policy imports": (4, lambda: Path("my_settings.py").write_text('COLUMN = "candidate_aoi"')),
}


@pytest.mark.parametrize("change", CHANGES)
def test_only_runs_with_changed_files_are_simulated_again(study, change):
    Runner(Path("out"), 1).run(create_jobs(POLICIES[:3]))
    expected, apply = CHANGES[change]
    apply()
    (runner := Runner(Path("out"), 1)).run(create_jobs(POLICIES[:3]))
    assert (runner.simulated, runner.reused) == (expected, 12 - expected)


def test_key_depends_on_resolved_settings_only(study):
    def count_simulated(policy, **settings):
        (runner := Runner(Path("out"), 1)).run(create_jobs([policy], **settings))
        return runner.simulated

    assert [count_simulated("utility"), count_simulated("utility,threshold=10", name="other", ttl=3000)] == [4, 0]
    assert [count_simulated("utility,threshold=11"), count_simulated("utility", ttl=2)] == [4, 4]


def test_runs_of_other_code_are_reused_only_with_any_code(study, monkeypatch):
    Runner(Path("out"), 1).run(create_jobs(["direct"]))
    monkeypatch.setattr(identity, "compute_code_digest", lambda: "edited")
    assert Runner(Path("out"), 1, any_code=True).run(create_jobs(["direct"]))["error"].isna().all()
    # Only the driver was edited, so the worker refuses.
    assert Runner(Path("out"), 1).run(create_jobs(["direct"]))["error"].str.contains("source differs").all()
    monkeypatch.setattr(job, "compute_code_digest", lambda: "edited")
    assert set(Runner(Path("out"), 1).run(create_jobs(["direct"]))["code"]) == {"edited"}
