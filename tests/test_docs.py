"""The README and the manual: their Python blocks run, and their links lead somewhere."""

import re
import sys
import types
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
TEXTS = {page.relative_to(ROOT).as_posix(): page.read_text(encoding="utf-8") for page in PAGES}
BLOCK = re.compile(r"^```python\n(.*?)^```", re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize("page", [page for page, text in TEXTS.items() if BLOCK.search(text)])
def test_python_blocks_run(page, tmp_path, monkeypatch):
    module = types.ModuleType("page")
    monkeypatch.setitem(sys.modules, "page", module)
    monkeypatch.chdir(tmp_path)
    for block in BLOCK.finditer(TEXTS[page]):
        padding = "\n" * TEXTS[page].count("\n", 0, block.start(1))  # So that a traceback names the page's line.
        exec(compile(padding + block[1], ROOT / page, "exec"), vars(module))


def test_no_page_has_conflict_markers():
    assert [page for page, text in TEXTS.items() if re.search(r"(?m)^(<{7}|>{7}) ", text)] == []


def read_prose(path):
    return re.sub(r"(?ms)^```.*?^```", "", path.read_text(encoding="utf-8"))


def list_anchors(path):
    return [
        re.sub(r"[^\w -]", "", title).lower().replace(" ", "-")
        for title in re.findall(r"(?m)^#+ (.*)", read_prose(path))
    ]


@pytest.mark.parametrize("page", PAGES, ids=TEXTS)
def test_links_lead_to_files_and_headings(page):
    for file, anchor in re.findall(r"\]\((?!\w+:)([^)#\s]*)#?([^)\s]*)", read_prose(page)):
        target = page.parent / file if file else page
        assert target.exists()
        assert not anchor or anchor in list_anchors(target)
