"""Checks an installation that has no extras. `make package` runs it on the wheel."""

import json
import subprocess
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path

import gymnasium

import mobinet_env
from mobinet_agents.networks.model import list_shipped_models

assert Path(mobinet_env.__file__).is_relative_to(sys.prefix), "this is the checkout, not an installation"
assert find_spec("torch") is None

with tempfile.TemporaryDirectory() as directory:

    def run_mobinet(line, status=0):
        command = [Path(sys.executable).with_name("mobinet"), *line.split()]
        process = subprocess.run(command, cwd=directory, capture_output=True, text=True)
        assert process.returncode == status, process.stderr
        return process

    assert "drl-cl" in list_shipped_models()
    assert set(list_shipped_models()) <= set(run_mobinet("list").stdout.split())
    (row,) = json.loads(run_mobinet("run rwp-fast --nodes 25 --steps 2000 --policy drl-cl --json").stdout)
    assert row["delivery_rate"] > 0.9
    assert 'pip install ".[train]"' in run_mobinet("train --out model", status=2).stderr
    run_mobinet("reproduce table2 --quick --out report")
    assert Path(directory, "report", "index.html").exists()

assert gymnasium.spec("MobiNet-RWPmix-v0")
print("The installation works.")
