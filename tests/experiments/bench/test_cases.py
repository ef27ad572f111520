import json
import os

import pytest

from mobinet_experiments.bench.cases import Case, Options, measure_cases
from mobinet_experiments.bench.pages import update_page
from mobinet_experiments.cli import main
from mobinet_experiments.commands import bench


def test_runs_are_interleaved_and_compared_by_median(tmp_path):
    def make_timer(name, *seconds):
        remaining = iter(seconds)
        return lambda: order.append(name) or next(remaining)

    order = []
    cases = [
        Case("peer", make_timer("p", 20)),
        Case("ours", make_timer("o", 1, 9, 2), work=3, against="peer", at_least=25),
        Case("alone", make_timer("a", 3, 3, 3), against="absent", at_least=1, most_seconds=2),
    ]
    peer, ours, alone = rows = measure_cases(cases, Options())
    assert "".join(order) == "poaoaoa"
    assert (peer["met"], ours["cpu_seconds"], ours["speed"], ours["met"]) == (None, 2, 30, True)
    assert (alone["speed"], alone["target"], alone["met"]) == (None, "< 2 s", False)

    page = tmp_path / "speed.md"
    page.write_text("a\n<!-- bench one -->\nold\n<!-- end -->\n<!-- bench two -->\nkept\n<!-- end -->\n")
    update_page(page, "one", rows)
    text = page.read_text(encoding="utf-8")
    assert ("old" in text, "kept" in text, "| 30x | peer | ≥ 25x | yes |" in text) == (False, True, True)


def test_bench_command_prints_json(capsys):
    with pytest.raises(SystemExit) as exit_info:
        main(["bench", "workload", "--only", "oracle", "--quick", "--json"])
    (row,) = json.loads(capsys.readouterr().out)
    assert (exit_info.value.code, row["group"], row["case"], row["met"]) == (0, "workload", "oracle", None)


@pytest.mark.parametrize(("includes_compiler", "expected_peak"), [(True, 300), (False, 600)])
def test_group_is_measured_again_after_compilation(monkeypatch, capsys, includes_compiler, expected_peak):
    results = iter([([{"peak_mb": 600}], includes_compiler), ([{"peak_mb": 300}], False)])
    monkeypatch.setattr(bench, "map_in_processes", lambda *_, **__: [(0, next(results))])
    monkeypatch.setattr(os, "environ", dict(os.environ))
    with pytest.raises(SystemExit):
        main(["bench", "workload", "--json"])
    assert json.loads(capsys.readouterr().out) == [{"peak_mb": expected_peak}]
