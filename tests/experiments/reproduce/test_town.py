"""The shipped town, against the figures that The ONE 1.6.0 gave for it."""

import pandas as pd
import pytest

from mobinet_agents import POLICIES
from mobinet_env.scenario.one.routers import ROUTERS
from mobinet_env.scenario.one.settings import Settings
from mobinet_experiments.bench.town_scale import tile_scenario
from mobinet_experiments.one.batch import load_run, simulate_reports
from mobinet_experiments.reproduce.town import REFERENCE_PATH, SETTINGS_PATH, comparison
from mobinet_experiments.reproduce.town.generator import generate_town


def load_town(**overrides):
    return load_run(Settings([SETTINGS_PATH], overrides=overrides, directory=SETTINGS_PATH.parent))


def simulate_statistics(router, buffer, seed):
    overrides = {"Group.router": router, "Group.bufferSize": buffer, "MovementModel.rngSeed": seed}
    (report,) = simulate_reports(*load_town(**overrides))
    return {key: float(value) for key, value in (line.split(": ") for line in list(report.format_lines())[1:])}


def test_shipped_maps_are_the_generators_output():
    assert generate_town() == {path.name: path.read_text() for path in SETTINGS_PATH.parent.glob("*.wkt")}


@pytest.mark.parametrize("buffer", ["4M", "16M"])
@pytest.mark.parametrize("router", ROUTERS)
def test_router_agrees_with_the_one(router, buffer):
    reference = pd.read_csv(REFERENCE_PATH).query("router == @router and buffer == @buffer")
    actual = pd.DataFrame([simulate_statistics(router, buffer, seed) for seed in reference["seed"]]).mean()
    expected = reference.mean(numeric_only=True)
    assert actual["created"] == expected["created"]
    assert actual["delivery_prob"] == pytest.approx(expected["delivery_prob"], abs=0.03)
    assert actual["latency_avg"] == pytest.approx(expected["latency_avg"], rel=0.12)
    assert actual["overhead_ratio"] == pytest.approx(expected["overhead_ratio"], rel=0.12)


@pytest.mark.parametrize("is_connected", [False, True])
def test_tiled_town_has_ten_times_the_nodes_messages_and_area(is_connected):
    scenario = load_town()[0].scenario
    tiled = tile_scenario(scenario, is_connected=is_connected)
    assert (tiled.node_count, len(tiled.messages)) == (600, 7210)
    x_min, y_min, x_max, y_max = tiled.get_bounds()
    assert (x_max - x_min, y_max - y_min) == pytest.approx((5 * scenario.get_bounds()[2], 2 * scenario.get_bounds()[3]))


def test_reproduction_tabulates_every_policy_in_every_cell(mobinet, monkeypatch):
    monkeypatch.setattr(comparison, "POLICIES", {"direct": POLICIES["direct"]})
    monkeypatch.setattr(comparison, "ROUTERS", ["EpidemicRouter"])
    assert mobinet("reproduce town --quick --workers 1 --out out")[0] == 0
    table = pd.read_csv("out/town-quick/policies.csv")
    assert table.groupby("policy").size().to_dict() == {"EpidemicRouter": 5, "direct": 5}
    assert len(pd.read_csv("out/town-quick/agreement.csv").dropna(subset="delivery_rate")) == 2
