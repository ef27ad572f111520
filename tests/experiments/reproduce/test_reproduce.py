import dataclasses
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from mobinet_agents import make_policy
from mobinet_env import Needs, Policy, Simulation, make_scenario
from mobinet_env.traces import save_trace, trace_from_positions
from mobinet_experiments.report import Report
from mobinet_experiments.reproduce import cities, probes
from mobinet_experiments.reproduce.paper import table3, table4
from mobinet_experiments.reproduce.study import Study, read_published_table
from support.networks import compute_link_matrix, draw_positions, make_scripted_scenario


class PublishedStudy(Study):
    """Answers Table III's jobs with the paper's own figures, multiplied by `factors`."""

    def run(self, jobs):
        paper, rows = read_published_table("table3").set_index(["scenario", "range_m"]), []
        for job in jobs:
            row = {"scenario": job.scenario.name, "range_m": job.scenario.range_m, "policy": job.policy}
            cell, prefix = paper.loc[row["scenario"], row["range_m"]], job.policy.replace("-", "_")
            figures = {name: cell[f"{prefix}_{name}"] for name in ("delay", "forwards")} | {"delivery_rate": 1}
            figures = {name: value * self.factors.get((job.policy, name), 1) for name, value in figures.items()}
            rows.append(row | figures | {"seed": job.seed, "steps": 1})
        return pd.DataFrame(rows)


def list_failed_claims(monkeypatch, factors):
    monkeypatch.setattr(table3, "add_comparison", lambda *arguments, **keywords: None)
    monkeypatch.setattr(Report, "figure", lambda *arguments: None)
    study = PublishedStudy(None, Report("test"), quick=True)
    study.factors = factors
    table3.reproduce(study)
    return [verdict.claim for verdict in study.report.verdicts if not verdict.holds]


def test_published_figures_pass_all_table3_verdicts(monkeypatch):
    assert list_failed_claims(monkeypatch, {}) == []


def test_scaled_figures_fail_their_verdicts(monkeypatch):
    factors = {("oracle", "delay"): 1.13, ("drl-cl", "forwards"): 1.6, ("drl-cl", "delivery_rate"): 0.98}
    claims = " ".join(list_failed_claims(monkeypatch, factors))
    assert all(fragment in claims for fragment in ("within 12%", "at most 1.5 times", "at least 99%", "All deliver"))
    assert "Utility's delay" not in claims


def test_published_table4_closes_36_percent_of_gap():
    rates = read_published_table("table4").rename(columns=lambda name: name.removesuffix("_delivery_pct"))
    assert round(table4.compute_gap_closed(rates, "finetuned"), 2) == 0.36


def test_degree_equals_brute_force_count():
    positions = draw_positions(0, 15, 400, 200)
    expected = compute_link_matrix(positions[::100]).sum(axis=-1).mean()
    assert probes.measure_degree(Simulation(make_scripted_scenario(positions)))["degree"] == pytest.approx(expected)


def test_fast_preference_of_selective_and_uniform_policies():
    scenario = make_scenario("rwp-mix2", nodes=24, range_m=120, steps=1000, packet_rate=0.1)

    @dataclasses.dataclass
    class FastNodePolicy(Policy):
        needs = Needs()

        def act(self, batch):
            return batch.best((batch.candidate >= 12) - 2.0 * np.isin(np.arange(batch.rows), batch.start))

    selective, uniform = (
        probes.measure_fast_preference(Simulation(scenario, policy))
        for policy in (FastNodePolicy(), make_policy("random"))
    )
    assert selective["preference"] == 1 and selective["counted"] > 100
    assert uniform["preference"] == pytest.approx(0.5, abs=0.05)


def test_find_windows_assigns_names_and_overlaps(tmp_path):
    for file, nodes, start in [("bologna/a", 4, 0), ("bologna/b", 6, 100), ("bologna/c", 5, 140), ("town/d", 9, 100)]:
        trace = trace_from_positions(draw_positions(0, nodes, 50, 200).transpose(0, 2, 1), start + np.arange(50))
        save_trace(trace, tmp_path / f"{file}.mntrace")
    windows = cities.find_windows(tmp_path)
    assert [(window.name, window.file.stem, window.overlaps(windows[0])) for window in windows] == [
        ("BO-1", "b", True),
        ("BO-2", "c", True),
        ("BO-3", "a", False),
        ("town/d.mntrace", "d", False),
    ]


def test_reproductions_share_runs_and_index(mobinet, monkeypatch):
    monkeypatch.setattr(Report, "figure", lambda *arguments: None)
    assert "18 runs simulated, 0 reused" in mobinet("reproduce fig5 --quick --workers 1 --out r")[1]
    assert "42 runs simulated, 6 reused" in mobinet("reproduce fig3 --quick --workers 1 --out r")[1]
    index = Path("r/index.html").read_text()
    assert "fig5-quick/report.html" in index and "cut delay by 57%" in index and "settles no claim" in index


@pytest.mark.parametrize(("line", "message"), [("tabel3", "did you mean 'table3'?"), ("table4", "needs --cities")])
def test_unavailable_reproduction_is_refused_with_cause(mobinet, line, message):
    status, _, (error,) = mobinet(f"reproduce {line}")
    assert status == 2 and message in error
