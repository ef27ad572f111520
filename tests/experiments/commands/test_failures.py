"""Full disks, kills, Ctrl-C and concurrent processes."""

import io
import resource
import signal
import subprocess
import sys
import threading
from contextlib import contextmanager
from pathlib import Path

import pytest

from mobinet_env.files import LOCK_FILE_NAME, lock_directory, write_atomically
from mobinet_env.traces import load_trace
from mobinet_experiments import cli
from mobinet_experiments.tables import print_table

TABLE = "time,node,x,y\n0,a,0,0\n900,a,4500,0\n0,b,900,20\n900,b,900,20\n"
# A command that receives SIGINT, and handles the exception as a library might.
INTERRUPTED = """
import os, signal, threading
from mobinet_experiments import cli

def command(arguments):
    try:
        os.kill(os.getpid(), signal.SIGINT)
        threading.Event().wait()
    except KeyboardInterrupt:
        {}

signal.signal(signal.SIGINT, signal.default_int_handler)
cli._run_command = command
cli.main()
"""


@contextmanager
def limit_file_size(size):
    original_limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, original_limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, original_limits)


@pytest.mark.parametrize("reaction", ["threading.Event().wait()", "return", "raise SystemError"])
def test_sigint_exits_even_if_the_exception_is_swallowed(reaction):
    process = subprocess.run([sys.executable, "-c", INTERRUPTED.format(reaction)], capture_output=True, timeout=60)
    assert (process.returncode, process.stderr) == (130, b"")


def test_failed_write_names_its_file_and_keeps_the_old_content(mobinet):
    Path("t.csv").write_text(TABLE)
    assert mobinet("trace convert t.csv,end=9 t.mntrace")[0] == 0
    with limit_file_size(100):
        status, _, errors = mobinet("trace convert t.csv t.mntrace --overwrite")
    assert (status, errors) == (2, ["mobinet: t.mntrace: File too large"])
    assert load_trace("t.mntrace").end == 9 and sorted(map(str, Path().iterdir())) == ["t.csv", "t.mntrace"]


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="not Linux")
def test_full_standard_output_is_one_error_line(mobinet, monkeypatch):
    Path("t.csv").write_text(TABLE)
    with Path("/dev/full").open("w") as full, monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", full)
        assert mobinet("trace info t.csv")[::2] == (2, ["mobinet: standard output: No space left on device"])


def test_error_about_another_file_keeps_its_file_name(tmp_path):
    with pytest.raises(FileNotFoundError, match="absent"), write_atomically(tmp_path / "new"):
        (tmp_path / "absent").read_text()


def test_lock_directory_waits_until_the_holder_is_killed(tmp_path):
    code = f"import filelock, sys\nwith filelock.FileLock({LOCK_FILE_NAME!r}): print(flush=True); sys.stdin.read()"
    with subprocess.Popen([sys.executable, "-c", code], cwd=tmp_path, stdin=-1, stdout=-1) as holder:
        holder.stdout.readline()
        killed = threading.Event()
        threading.Timer(0.2, lambda: (killed.set(), holder.send_signal(signal.SIGKILL))).start()
        with lock_directory(tmp_path):
            assert killed.is_set()


@pytest.mark.parametrize(("encoding", "expected"), [("ascii", "2 +/- 1"), ("latin-1", "2 ± 1")])
def test_table_is_printed_in_a_limited_encoding(monkeypatch, encoding, expected):
    monkeypatch.setattr(sys, "stdout", stream := io.TextIOWrapper(io.BytesIO(), encoding, write_through=True))
    monkeypatch.setattr(sys, "stderr", io.StringIO())
    cli._configure_output_streams()
    print_table(["policy", "delay"], [["東", "2 ± 1"]])
    assert stream.buffer.getvalue().decode(encoding).splitlines()[-1].split(maxsplit=1)[1].strip("| ") == expected
