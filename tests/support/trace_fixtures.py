import gzip
import json

import pytest

from mobinet_env.traces import load_trace
from mobinet_experiments.cli import main


@pytest.fixture
def write(tmp_path):
    """Write a file, and return its path."""

    def write_file(content, name="trace.txt"):
        data = content if isinstance(content, bytes) else content.encode()
        (tmp_path / name).write_bytes(gzip.compress(data) if name.endswith(".gz") else data)
        return tmp_path / name

    return write_file


@pytest.fixture
def load(write):
    return lambda content, name="trace.txt", **options: load_trace(write(content, name), **options)


@pytest.fixture
def command(capsys):
    """Run `mobinet`, and return its exit status, its output (parsed, after --json) and its errors."""

    def run(*words):
        with pytest.raises(SystemExit) as leaving:
            main([str(word) for word in words])
        out, errors = capsys.readouterr()
        return leaving.value.code or 0, json.loads(out) if "--json" in words and out else out, errors

    return run
