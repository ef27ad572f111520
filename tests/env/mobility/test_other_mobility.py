"""Gauss-Markov, random walk, pauses and static layouts, against theoretical values."""

import numpy as np
import pytest

from mobinet_env import InputError, make_scenario
from mobinet_env.mobility import GaussMarkov, RandomWalk, Static, Waypoint


def sample_positions(model, nodes, steps):
    return model.walk(nodes, np.random.SeedSequence(1)).positions(0, steps)


def compute_speeds(track):
    velocity = np.diff(track, axis=0)
    return np.hypot(velocity[:, 0], velocity[:, 1])


@pytest.mark.parametrize("model", [GaussMarkov(side_m=100), RandomWalk(side_m=100)])
def test_reflection_keeps_positions_uniform_and_speeds_bounded(model):
    track = sample_positions(model, 2000, 300)
    assert 0 <= track.min() <= track.max() <= 100
    assert compute_speeds(track).max() <= 5 + 1e-9
    for step in (0, -1):
        np.testing.assert_allclose(np.histogram(track[step], 5, (0, 100))[0] / 4000, 0.2, atol=0.025)


def test_gauss_markov_speed_autocorrelation_equals_alpha():
    speed = compute_speeds(sample_positions(GaussMarkov(alpha=0.7, side_m=1e6), 200, 300))
    assert speed.mean() == pytest.approx(3, abs=0.03)
    assert np.corrcoef(speed[1:].ravel(), speed[:-1].ravel())[0, 1] == pytest.approx(0.7, abs=0.02)


def test_random_walk_turns_every_turn_s():
    velocity = np.diff(sample_positions(RandomWalk(turn_s=7, side_m=1e6), 5, 72), axis=0)
    turns = np.abs(np.diff(velocity, axis=0)).max(axis=1) > 1e-6
    assert all(set(np.diff(np.flatnonzero(node_turns))) == {7} for node_turns in turns.T)


def test_paused_share_is_stationary_from_step_0():
    paused = compute_speeds(sample_positions(Waypoint(pause_s=(20, 180), side_m=500), 4000, 1500)) == 0
    mean_leg_seconds = 0.5214 * 500 * np.log(5) / 4
    for step in (0, 30, 90, 200, -1):
        assert paused[step].mean() == pytest.approx(100 / (100 + mean_leg_seconds), abs=0.03)


def test_static_layouts():
    assert sample_positions(Static(layout="grid", spacing_m=10), 5, 9)[-1].tolist() == [
        [0, 10, 20, 0, 10],
        [0, 0, 0, 10, 10],
    ]
    assert sample_positions(Static(layout="line"), 3, 1)[0].tolist() == [[0, 40, 80], [0, 0, 0]]
    assert not compute_speeds(sample_positions(Static(), 25, 5)).any()
    scenario = make_scenario(mobility={"model": "static", "points": [[0, 0], [3, 4]]})
    assert sample_positions(scenario.movement, scenario.nodes, 1)[0].tolist() == [[0, 3], [0, 4]]
    with pytest.raises(InputError, match="only one of"):
        Static(layout="grid", side_m=100)
