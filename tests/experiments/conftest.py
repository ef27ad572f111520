import sys
from pathlib import Path

import pytest

from mobinet_agents.networks.model import load_model
from mobinet_env.traces import save_trace, trace_from_positions
from support.modules import unload_modules
from support.networks import draw_positions

POLICIES = '''
import os
from mobinet_env import Policy
from my_settings import COLUMN

class Mine(Policy):
    def score(self, batch):
        return -batch.column(COLUMN)

class Broken(Policy):
    waits_for_destination = True

    def reset(self, network):
        if network.range_m == 60:
            raise RuntimeError("<b>no</b>")

class Fatal(Policy):
    """Kills its own process, once, if the file that KILL_ONCE names exists."""

    waits_for_destination = True

    def reset(self, network):
        try:
            os.remove(os.environ["KILL_ONCE"])
        except FileNotFoundError:
            return
        os.kill(os.getpid(), 9)
'''


@pytest.fixture
def study(tmp_path, monkeypatch):
    """Create a user's directory with a trace, a model and policies. Return a function that writes a sweep file."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path, str(tmp_path)])
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setenv("KILL_ONCE", str(tmp_path / "kill"))
    save_trace(trace_from_positions(draw_positions(0, 10, 300, 300).transpose(0, 2, 1)), Path("town.mntrace"))
    load_model("drl-cl").save(Path("mine.safetensors"))
    Path("my_policies.py").write_text(POLICIES)
    Path("my_settings.py").write_text('COLUMN = "candidate_timer"')

    def write_sweep(keys="", policies=("direct",), scenarios='["rwp-fast"]', settings=""):
        common = f"scenarios = {scenarios}\npolicies = {list(policies)}\n{keys}\n"
        Path("s.toml").write_text(f"{common}[settings]\nnodes = 10\nsteps = 300\npacket_rate = 0.1\n{settings}")
        return Path("s.toml")

    yield write_sweep
    unload_modules(tmp_path)
