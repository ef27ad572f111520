"""Rectangular areas."""

import numpy as np
import pytest

from mobinet_env import InputError
from mobinet_env.mobility import GaussMarkov, Group, Manhattan, RandomWalk, Static, Waypoint
from mobinet_env.mobility.waypoint import compute_mean_distance

MODEL_CLASSES = [Waypoint, Group, Manhattan, GaussMarkov, RandomWalk, Static]


def sample_positions(model, nodes, steps):
    return model.walk(nodes, np.random.SeedSequence(1)).positions(0, steps)


@pytest.mark.parametrize("model_class", MODEL_CLASSES)
@pytest.mark.parametrize("area_m", [(600, 150), (150, 600)])
def test_nodes_cover_the_rectangle_and_stay_inside(model_class, area_m):
    model = model_class(area_m=area_m)
    track = sample_positions(model, 100, 4000)
    assert model.get_bounds(100) == (0, 0, *area_m)
    assert track.min() >= -1e-9
    assert (track.max(axis=(0, 2)) <= np.add(area_m, 1e-9)).all()
    assert (np.ptp(track, axis=(0, 2)) > 0.8 * np.array(area_m)).all()


@pytest.mark.parametrize("model_class", MODEL_CLASSES)
def test_square_area_equals_side(model_class):
    expected = sample_positions(model_class(side_m=300), 10, 200)
    assert (sample_positions(model_class(area_m=(300, 300)), 10, 200) == expected).all()


def test_waypoint_with_pauses_starts_in_steady_state_in_a_rectangle():
    model = Waypoint(area_m=(1000, 100), pause_s=(0, 200))
    initial, long_run = sample_positions(model, 100_000, 2), sample_positions(model, 50, 50_000)
    initial_share, long_run_share = ((np.diff(track, axis=0) == 0).all(axis=1).mean() for track in (initial, long_run))
    assert initial_share == pytest.approx(long_run_share, abs=0.015)
    np.testing.assert_allclose(initial.std(axis=(0, 2)), long_run.std(axis=(0, 2)), rtol=0.02)


@pytest.mark.parametrize("area_m", [(1, 1), (30, 7), (1, 1e7)])
def test_mean_distance_matches_sampling(area_m):
    first, second = np.random.default_rng(0).uniform(0, area_m, (2, 200_000, 2))
    assert compute_mean_distance(*area_m) == pytest.approx(np.hypot(*(first - second).T).mean(), rel=0.005)


def test_default_area_applies_only_without_an_own_area():
    assert Waypoint().with_default_area((30, 40)).get_bounds(9) == (0, 0, 30, 40)
    for model in (Waypoint(side_m=9), Group(area_m=(8, 9)), Static(points=[(1, 2)]), Static(layout="line")):
        assert model.with_default_area((30, 40)) == model


@pytest.mark.parametrize(
    ("settings", "message"),
    [({"area_m": (9, 9), "side_m": 9}, "only one of"), ({"area_m": (9, 0.5)}, "at least 1"), ({"area_m": 9}, "area_m")],
)
def test_invalid_area_is_refused(settings, message):
    with pytest.raises(InputError, match=message):
        Waypoint(**settings)
