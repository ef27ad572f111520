"""The kernel cache, on a small package of kernels in subprocesses."""

import os
import subprocess
import sys

import pytest

FULL_DISK = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0)); "
REGISTER = "from mobinet_env.compiled.cache import CACHED_PACKAGES; CACHED_PACKAGES.append('mobinet_probe'); "


@pytest.fixture
def run_probe(tmp_path):
    """Returns a function that gives the kernel's value, and whether a cached kernel had to be compiled."""
    package = tmp_path / "mobinet_probe"
    package.mkdir()
    (package / "__init__.py").write_text("from .inner import VALUE\n")
    (package / "inner.py").write_text("VALUE = 1\n")
    (package / "outer.py").write_text(
        "from mobinet_env.kernels import kernel\nfrom . import VALUE\n@kernel\ndef get_value(): return VALUE\n"
    )

    def run(before_import=REGISTER, before_call=""):
        code = f"{before_import}from mobinet_probe.outer import get_value; {before_call}print(get_value())"
        env = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
        process = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, env=env, capture_output=True, text=True)
        assert process.returncode == 0, process.stderr
        return int(process.stdout), "compiling kernels" in process.stderr

    return run


def test_cache_is_reused_until_any_source_file_changes(run_probe, tmp_path):
    assert run_probe() == (1, True)
    assert run_probe() == (1, False)
    (tmp_path / "mobinet_probe" / "inner.py").write_text("VALUE = 22\n")
    assert run_probe() == (22, True)


def test_user_module_with_mobinet_prefix_is_not_cached(run_probe, tmp_path):
    assert run_probe(before_import="") == (1, False)
    assert not (tmp_path / "cache").exists()


def test_full_disk_does_not_fail_compilation(run_probe):
    assert run_probe(before_call=FULL_DISK) == (1, True)


@pytest.mark.parametrize("damage", ["truncated", "bit_flipped"])
def test_damaged_file_is_recompiled(run_probe, tmp_path, damage):
    run_probe()
    (path,) = (tmp_path / "cache").rglob("*.bin")
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 1
    path.write_bytes(content[: len(content) // 2] if damage == "truncated" else content)
    assert run_probe() == (1, True)
    assert run_probe() == (1, False)
