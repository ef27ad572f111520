from pathlib import Path

import pytest

from mobinet_env.traces import save_trace, trace_from_positions
from mobinet_experiments.curricula import load_finetuning_recipe, load_recipe
from support.networks import draw_positions

CURRICULUM = """
recipe = "paper"
epochs = 3
steps = 5000

[[stages]]
base = "rwp-fast"
range_m = 30

[[stages]]
scenarios = ["grid-slow", { base = "rpgm-2", nodes = 40, steps = 1000, ttl = 50 }, { trace = "town.mntrace" }]
"""


def test_curriculum_inherits_unset_values_from_recipe(tmp_path):
    save_trace(trace_from_positions(draw_positions(0, 6, 100, 200).transpose(0, 2, 1)), tmp_path / "town.mntrace")
    (tmp_path / "mine.toml").write_text(CURRICULUM)
    recipe = load_recipe(tmp_path / "mine.toml", {"batch_size": 64, "buffer": 20})
    assert (recipe.epochs, recipe.batch_size, recipe.alpha) == (3, 64, 0.1)
    assert [
        [(s.name, s.nodes, s.range_m, s.steps, s.cooldown, s.ttl, s.buffer) for s in stage] for stage in recipe.stages
    ] == [
        [("rwp-fast", 25, 30, 5000, 2000, 300, 20)],
        [
            ("grid-slow", 25, 50, 5000, 2000, 300, 20),
            ("rpgm-2", 40, 50, 1000, 400, 50, 20),
            ("town.mntrace", 6, 50, 100, 30, 300, 20),
        ],
    ]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("epoch = 3", "'epoch'; did you mean 'epochs'?"),
        ('stage = ["rwp-slow"]', "'stage'; did you mean 'stages'?"),
        ('recipe = "papr"', "did you mean 'paper'?"),
        ('[[stages]]\nbase = "rwp-slow"\nrange = 20', "'range'; did you mean 'range_m'?"),
        ('[[stages]]\nscenarios = ["rwp-slow"]\nnodes = 20', "joint stage 'nodes'"),
        ("stages = []", "stages"),
        ("stages = [3]", "a scenario should be"),
        ("alpha = 2", "alpha should be less than or equal to 1"),
        ("epochs = ", "line 1"),
    ],
)
def test_invalid_curriculum_is_refused_with_cause(mobinet, content, message):
    Path("mine.toml").write_text(content + "\n")
    status, _, (error,) = mobinet("train --recipe mine.toml --out m")
    assert status == 2 and "mine.toml" in error and message in error
    assert not Path("m").exists()


@pytest.mark.parametrize(
    ("content", "expected"),
    [("", (300, 200)), ("ttl = 3000", (3000, 200)), ("ttl = 7\nbuffer = 2000", (7, 2000))],
)
def test_finetuning_keeps_limits_of_scenario_file(tmp_path, content, expected):
    (path := tmp_path / "scenario.toml").write_text(f'base = "rwp-slow"\n{content}\n')
    (scenario,) = load_finetuning_recipe("drl-cl", str(path)).scenarios
    assert (scenario.ttl, scenario.buffer) == expected


def test_scenario_file_overrides_shared_settings_of_curriculum(tmp_path):
    (tmp_path / "scenario.toml").write_text('base = "rwp-slow"\nttl = 3000\nrange_m = 50\nmobility.fast_share = 0.1\n')
    shared = "range_m = 30\npacket_rate = 0.5\nmobility = { fast_share = 0.9, pause_s = [1, 2] }"
    (tmp_path / "curriculum.toml").write_text(f'{shared}\nstages = ["scenario.toml", "rwp-fast"]\n')
    assert [
        (s.ttl, s.buffer, s.range_m, s.packet_rate, s.movement.fast_share, s.movement.pause_s)
        for s in load_recipe(tmp_path / "curriculum.toml").scenarios
    ] == [(3000, 200, 50, 0.5, 0.1, (1, 2)), (300, 200, 30, 0.5, 0.9, (1, 2))]
