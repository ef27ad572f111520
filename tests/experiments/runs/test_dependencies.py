"""A stored run is reused until any code or data that it loaded changes."""

import importlib
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import save

from mobinet_env import make_scenario
from mobinet_experiments.runs import Runner, grid
from mobinet_experiments.runs.fingerprint import Fingerprint
from support.modules import unload_modules

POLICY = """
import functools, importlib, pathlib
import numpy as np
from safetensors.numpy import load_file
from mobinet_env import Policy
{}
class Mine(Policy):
    def reset(self, network):
        {}
    def score(self, batch):
        return self.sign * batch.column("candidate_timer")
"""
CONSTANT, TEXT = "SIGN = {}".format, str
LAZY_IMPORT = "import helper; self.sign = helper.SIGN"
CACHED_LOADER = "@functools.cache\ndef load(): return int(pathlib.Path('w.txt').read_text())"


def serialize_tensor(sign):
    return save({"sign": np.array([sign])})


# Name -> (module-level code, body of `reset`, the file that holds the sign, its content for a sign).
CASES = {
    "import in function": ("", LAZY_IMPORT, "helper.py", CONSTANT),
    "import_module": ("", "self.sign = importlib.import_module('hel' + 'per').SIGN", "helper.py", CONSTANT),
    "package __init__": ("from pack import SIGN", "self.sign = SIGN", "pack/__init__.py", CONSTANT),
    "mobinet_ prefix": ("import mobinet_mine", "self.sign = mobinet_mine.SIGN", "mobinet_mine.py", CONSTANT),
    "read at import": ("SIGN = int(pathlib.Path('w.txt').read_text())", "self.sign = SIGN", "w.txt", TEXT),
    "cached read": (CACHED_LOADER, "self.sign = load()", "w.txt", TEXT),
    "cache filled at import": (f"{CACHED_LOADER}\nload()", "self.sign = load()", "w.txt", TEXT),
    "directory": ("", "self.sign = sum(map(np.loadtxt, pathlib.Path('w').iterdir()))", "w/a.txt", TEXT),
    "native read at import": ("W = load_file('w.st')", "self.sign = W['sign']", "w.st", serialize_tensor),
    "native read in run": ("", "self.sign = load_file('w.st')['sign']", "w.st", serialize_tensor),
}


def write_file(name, content):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)


def run_policies(specs=("mine:Mine",), output="out", seeds=(0, 1), workers=1):
    """Return the count of simulated runs, and the delays, as a new process would."""
    unload_modules(Path.cwd())
    runner = Runner(Path(output), workers)
    runs = runner.run(grid([make_scenario("rwp-fast", nodes=10, steps=200, packet_rate=0.1)], specs, seeds))
    assert runs["error"].isna().all(), runs["error"].tolist()
    return runner.simulated, runs["delay_all"].tolist()


@pytest.mark.parametrize("case", CASES)
def test_changed_input_invalidates_every_run(study, case, capsys):
    module_code, reset_code, file_name, serialize = CASES[case]
    write_file("mine.py", POLICY.format(module_code, reset_code))
    write_file(file_name, serialize(1))
    _, first_delays = run_policies()
    write_file("unrelated.py", "")
    assert run_policies() == (0, first_delays)
    write_file(file_name, serialize(-1))
    count, delays = run_policies()
    assert (count, delays) == run_policies(output="fresh")
    assert delays != first_delays
    assert run_policies() == (0, delays)
    assert "changed" not in capsys.readouterr().err


def test_worker_processes_record_dependencies(study):
    write_file("mine.py", POLICY.format("", LAZY_IMPORT))
    write_file("helper.py", CONSTANT(1))
    assert [run_policies(seeds=range(4), workers=2)[0], run_policies(seeds=range(4))[0]] == [4, 0]
    write_file("helper.py", CONSTANT(-1))
    assert run_policies(seeds=range(4))[0] == 4


def test_reexported_class_is_tracked(study):
    write_file("first.py", POLICY.format("", "self.sign = 1"))
    write_file("second.py", POLICY.format("", "self.sign = -1"))
    counts = []
    for module in ("first", "first", "second"):
        write_file("mine.py", f"from {module} import Mine")
        counts.append(run_policies()[0])
    assert counts == [2, 0, 2]


def test_new_file_in_listed_directory_invalidates_runs(study):
    write_file("mine.py", POLICY.format(*CASES["directory"][:2]))
    write_file("w/a.txt", "1")
    run_policies()
    write_file("w/b.txt", "-2")
    assert run_policies()[0] == 2


def test_lazy_import_of_module_that_another_policy_loaded(study):
    write_file("other.py", POLICY.format("from helper import SIGN", "self.sign = SIGN"))
    write_file("mine.py", POLICY.format("", LAZY_IMPORT))
    write_file("helper.py", "import pathlib\nSIGN = int(pathlib.Path('w.txt').read_text())")
    write_file("w.txt", "1")
    run_policies(["other:Mine", "mine:Mine"])
    write_file("w.txt", "-1")
    assert run_policies()[0] == 2


def test_edit_of_one_policy_keeps_runs_of_others(study):
    specs = ["direct", "other:Mine", "mine:Mine"]
    write_file("other.py", POLICY.format("", "self.sign = 1"))
    write_file("mine.py", POLICY.format("", "self.sign = 2"))
    run_policies(specs)
    write_file("mine.py", POLICY.format("", "self.sign = -1"))
    assert run_policies(specs)[0] == 2


def test_log_file_is_not_a_dependency(study):
    write_file("mine.py", POLICY.format("", "self.sign = 1\n        with open('log.txt', 'a') as log: log.write('x')"))
    assert [run_policies()[0], run_policies()[0]] == [2, 0]


def test_copy_of_study_checks_its_own_files(study, tmp_path, tmp_path_factory, monkeypatch):
    write_file("mine.py", POLICY.format(*CASES["directory"][:2]))
    write_file("w/a.txt", "1")
    run_policies()
    monkeypatch.chdir(shutil.copytree(tmp_path, tmp_path_factory.mktemp("copy") / "study"))
    sys.path.insert(0, str(Path.cwd()))
    assert run_policies()[0] == 0
    write_file("w/a.txt", "-1")
    assert run_policies()[0] == 2


def test_run_from_outdated_cache_is_reported_and_not_reused(study, capsys):
    write_file("mine.py", POLICY.format(CACHED_LOADER, "self.sign = load()"))
    write_file("w.txt", "1")
    run_policies()
    write_file("w.txt", "-1")
    Runner(Path("out"), 1).run(
        grid([make_scenario("rwp-fast", nodes=10, steps=200, packet_rate=0.1)], ["mine:Mine"], [0])
    )
    assert "w.txt changed after being loaded" in capsys.readouterr().err
    assert run_policies() == run_policies(output="fresh")


@pytest.mark.parametrize("is_in_group", [False, True])
def test_changed_mobility_class_invalidates_runs(study, tmp_path, is_in_group):
    counts = []
    for speed in (15, 15, 9):
        write_file(
            "motion.py",
            "from mobinet_env.mobility import Waypoint\n"
            "class Mine(Waypoint):\n"
            f"    def start(self, walk, rng): walk.low[:] = walk.high[:] = {speed}; super().start(walk, rng)",
        )
        unload_modules(tmp_path)
        settings = {"mobility": importlib.import_module("motion").Mine(), "nodes": 10}
        scenario = make_scenario(steps=100, **{"groups": [{"name": "a", **settings}]} if is_in_group else settings)
        runner = Runner(Path("out"), 1)
        assert runner.run(grid([scenario], ["direct"], [0]))["error"].isna().all()
        counts.append(runner.simulated)
    assert counts == [1, 0, 1]


def test_installed_package_is_tracked_as_a_whole(study, tmp_path):
    Path("site-packages").mkdir()
    sys.path.append(str(tmp_path / "site-packages"))
    write_file("site-packages/pack/__init__.py", POLICY.format("", "from .helper import SIGN; self.sign = SIGN"))
    counts = []
    for sign in (1, 1, -1):
        write_file("site-packages/pack/helper.py", CONSTANT(sign))
        counts.append(run_policies(["pack:Mine"])[0])
    assert counts == [2, 0, 2]


def test_fingerprint_is_equal_across_processes(study):
    module_code = """
import enum, dataclasses, logging
NAMES, LOG, RNG = {"a", "b", "c", "d"}, logging.getLogger("x"), np.random.default_rng(0)
Mode = enum.Enum("Mode", "A B")
@dataclasses.dataclass
class Options:
    names: frozenset = frozenset("xyz")
    @functools.cached_property
    def count(self): return len(self.names)
"""
    write_file("mine.py", POLICY.format(module_code, "self.sign = NAMES, LOG, RNG, Mode.A, Options, 'a' in {'a', 'b'}"))
    code = "import mine, mobinet_experiments.runs.fingerprint as f; print(f.Fingerprint(mine.Mine()).digest)"
    output = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert output.strip() == Fingerprint(importlib.import_module("mine").Mine()).digest
