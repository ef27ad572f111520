"""Trip models without a map, warm-up, active times and duty cycles."""

import numpy as np
import pytest

from mobinet_env import InputError
from mobinet_env.mobility import Cluster, Linear, RandomDirection, RandomSteps, Static, UniformWaypoint
from mobinet_env.mobility.schedule import DutyCycled


def sample_positions(model, nodes, steps):
    return model.walk(nodes, np.random.SeedSequence(1)).positions(0, steps)


def list_pause_points(track):
    """Return [pause, (x, y)] for node 0."""
    is_still = (np.diff(track[:, :, 0], axis=0) == 0).all(axis=1)
    return track[1:-1, :, 0][is_still[1:] & ~is_still[:-1]]


def test_waypoint_starts_uniform_and_concentrates_during_warmup():
    cold, warm = (UniformWaypoint(area_m=(100, 100), warmup_s=seconds) for seconds in (0, 500))
    assert sample_positions(cold, 4000, 1).std() == pytest.approx(100 / 12**0.5, rel=0.02)
    assert sample_positions(warm, 4000, 1).std() == pytest.approx(23.2, rel=0.03)


def test_random_direction_pauses_on_all_four_boundaries():
    x, y = list_pause_points(sample_positions(RandomDirection(area_m=(60, 20), pause_s=(3, 3)), 1, 3000)).T
    is_on_boundary = np.isclose([x, 60 - x, y, 20 - y], 0)
    assert is_on_boundary.any(axis=0).all()
    assert is_on_boundary.any(axis=1).all()


def test_random_direction_stops_at_the_right_boundary_setting():
    model = RandomDirection(area_m=(60, 20), pause_s=(3, 3), right_boundary_m=20)
    x, y = list_pause_points(sample_positions(model, 1, 3000)).T
    is_on_side = ~np.isclose([y, 20 - y], 0).any(axis=0)
    assert set(x[is_on_side].round(6)) == {0, 20}


def test_random_steps_have_uniform_lengths_and_stay_inside():
    points = list_pause_points(sample_positions(RandomSteps(side_m=1e6, pause_s=(3, 3)), 1, 30_000))
    lengths = np.linalg.norm(np.diff(points, axis=0), axis=1)
    assert (lengths.mean(), lengths.max()) == pytest.approx((25, 50), abs=1)
    track = sample_positions(RandomSteps(area_m=(30, 5)), 10, 300)
    assert track.min() >= 0
    assert (track.max(axis=(0, 2)) <= (30, 5)).all()


def test_cluster_waypoints_are_uniform_in_the_disc():
    model = Cluster(centre=(500, 20), radius_m=30, pause_s=(3, 3), slow_speed=(20, 20))
    radii = np.linalg.norm(list_pause_points(sample_positions(model, 1, 10_000)) - (500, 20), axis=1)
    assert (radii.mean(), radii.max()) == pytest.approx((20, 30), abs=0.5)
    assert model.get_bounds(1) == (470, -10, 530, 50)


def test_linear_nodes_move_once_to_the_far_end():
    x = sample_positions(Linear(end_point=(100, 0), slow_speed=(2, 2)), 4, 200)[:, 0]
    assert x[[0, 10, -1]].tolist() == [[0, 25, 50, 75], [20, 45, 70, 55], [100, 100, 100, 0]]


@pytest.mark.parametrize(
    ("schedule", "expected"),
    [
        ({"active_s": [(2, 4), (6, 7.5)]}, [0, 0, 0, 1, 2, 2, 2, 3, 3.5, 3.5, 3.5]),
        ({"active_s": [(1, 3)], "active_period_s": 4}, [0, 0, 1, 2, 2, 2, 3, 4, 4, 4, 5]),
    ],
)
def test_nodes_move_only_in_active_windows(schedule, expected):
    x = sample_positions(Linear(slow_speed=(1, 1), **schedule), 1, 11)[:, 0, 0]
    np.testing.assert_allclose(x, expected)


def test_duty_cycled_nodes_are_absent_outside_windows():
    model = DutyCycled(movement=Static(), active_s=[(1, 3)], active_period_s=5)
    assert np.flatnonzero(~np.isnan(sample_positions(model, 2, 10)[:, 0, 0])).tolist() == [1, 2, 6, 7]
    model = DutyCycled(movement=Static(), active_s=[(5, 6)], jitter_s=3)
    assert set(np.nonzero(~np.isnan(sample_positions(model, 50, 10)))[0]) == {3, 4, 5}


@pytest.mark.parametrize("schedule", [{"active_s": [(5, 9), (7, 12)]}, {"active_s": [(0, 9)], "active_period_s": 5}])
def test_invalid_schedule_is_refused(schedule):
    with pytest.raises(InputError, match="active_"):
        UniformWaypoint(**schedule)
