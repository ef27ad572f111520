"""Precedence and conflicts among layers of scenario settings."""

import pytest

from mobinet_env import InputError
from mobinet_experiments.toml_config import apply_settings, expand_dotted_keys, select_defaults, split_entry


@pytest.mark.parametrize("is_table", [False, True])
def test_scenario_file_takes_precedence_over_defaults(tmp_path, is_table):
    # `ttl = 3000` equals the built-in default, and still counts as set by the file.
    (path := tmp_path / "a.toml").write_text('base = "rwp-slow"\nttl = 3000\ncooldown = 70\nmobility.fast_share = 0.5')
    entry = {"base": str(path)} if is_table else str(path)
    defaults = {"ttl": 5, "buffer": 6, "steps": 700, "mobility.fast_share": 0.1, "mobility.side_m": 90}
    base, _ = split_entry(entry)
    scenario = apply_settings(base, select_defaults(defaults, entry, base))
    assert (scenario.ttl, scenario.cooldown, scenario.movement.fast_share) == (3000, 70, 0.5)
    assert (scenario.buffer, scenario.steps, scenario.movement.side_m) == (6, 700, 90)


@pytest.mark.parametrize("table", [{"side_m": 2}, "waypoint"])
@pytest.mark.parametrize("order", [1, -1])
def test_two_values_for_one_setting_are_refused(table, order):
    with pytest.raises(InputError, match=r"mobility\S* is set twice"):
        expand_dotted_keys(dict([("mobility.side_m", 1), ("mobility", table)][::order]))


def test_equal_values_and_different_keys_are_merged():
    settings = {"mobility.side_m": 1, "mobility.fast_share": 0.5, "mobility": {"side_m": 1}}
    assert expand_dotted_keys(settings) == {"mobility": {"side_m": 1, "fast_share": 0.5}}
