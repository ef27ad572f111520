"""The Python samples of the 0.2.0 manual still run."""

import sys
import types
from importlib.util import find_spec
from pathlib import Path

import pytest

PAGES = sorted((Path(__file__).parent / "release_0_2" / "manual").iterdir())


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_samples_run(page, tmp_path, monkeypatch):
    source = page.read_text(encoding="utf-8")
    if "import onnxruntime" in source and not find_spec("onnxruntime"):
        pytest.skip("needs onnxruntime")
    module = types.ModuleType("page")
    monkeypatch.setitem(sys.modules, "page", module)
    monkeypatch.chdir(tmp_path)
    exec(compile(source, page, "exec"), vars(module))
