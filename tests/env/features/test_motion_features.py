import numpy as np
import pytest

from mobinet_env import Needs, Policy, Simulation
from mobinet_env.features.motion import COLUMNS, NODE_COLUMNS
from support.networks import draw_messages, draw_positions, make_scripted_scenario


class FeatureObserver(Policy):
    needs = Needs(features="motion")


def collect_rows(scenario):
    return {
        batch.time: (batch.candidate, batch.features) for batch in Simulation(scenario, FeatureObserver()).batches()
    }


def denormalise(row, name):
    value = float(row[COLUMNS.index(name)])
    return NODE_COLUMNS[name] * value / (1 - abs(value))


@pytest.fixture(scope="module")
def overtaking_rows():
    """Node 0 goes east at 10 m/s and passes node 1, which is stationary, until t = 35. At t = 45 node 2 passes node 1
    at 20 m/s, also going east, and node 1 gets a packet for node 0."""
    time = np.arange(50.0)
    x = np.stack([10 * time, np.full(50, 300), 300 + 20 * (time - 45)], axis=1)
    y = np.broadcast_to([0.0, 0.0, 30.0], x.shape)
    candidates, features = collect_rows(make_scripted_scenario(np.stack([x, y], axis=1), [(45, 1, 0)]))[45]
    assert candidates.tolist() == [1, 2]
    return features


def test_last_report_and_age(overtaking_rows):
    holder = overtaking_rows[0]
    assert denormalise(holder, "age") == pytest.approx(10, rel=1e-4)
    assert denormalise(holder, "last_met") == pytest.approx(10, rel=1e-4)
    assert denormalise(holder, "seen_distance") == pytest.approx(1, rel=1e-4)
    assert denormalise(holder, "target_speed") == pytest.approx(10, rel=1e-4)
    assert denormalise(holder, "target_leg_length") == pytest.approx(350, rel=1e-4)
    assert denormalise(holder, "stood") == pytest.approx(45, rel=1e-4)


def test_dead_reckoning_lies_between_the_report_and_the_straight_line(overtaking_rows):
    holder = overtaking_rows[0]
    assert 1 < denormalise(holder, "distance") < 3
    assert denormalise(holder, "distance") + denormalise(holder, "line_along") == pytest.approx(
        3, rel=1e-4
    )  # 450 m - 300 m


def test_closest_approach_of_an_overtaking_node(overtaking_rows):
    overtaker = overtaking_rows[1]
    assert denormalise(overtaker, "speed") == pytest.approx(20, rel=1e-4)
    assert denormalise(overtaker, "alignment") == pytest.approx(1, rel=1e-4)
    assert denormalise(overtaker, "line_approach_time") == pytest.approx(150 / (20 - 10), rel=1e-3)
    assert denormalise(overtaker, "line_approach_distance") == pytest.approx(30 / 50, rel=1e-3)
    assert denormalise(overtaking_rows[0], "neighbour_speed") == pytest.approx(20, rel=1e-4)
    assert overtaking_rows[:, COLUMNS.index("stay")].tolist() == [1, 0]


def test_turn_starts_new_leg():
    time = np.arange(40.0)
    x, y = 5 * time.clip(max=30), 5 * (time - 30).clip(min=0)
    positions = np.stack([np.stack([x, x, x + 1000], axis=1), np.stack([y, y + 10, y], axis=1)], axis=1)
    holder = collect_rows(make_scripted_scenario(positions, [(36, 0, 2)]))[36][1][0]
    assert denormalise(holder, "leg_length") == pytest.approx(30, rel=1e-4)
    assert denormalise(holder, "usual_leg_length") == pytest.approx(150, rel=1e-4)
    assert holder[COLUMNS.index("heard")] == 0


@pytest.mark.parametrize("mirror", [1, -1])
def test_invariance_under_translation_rotation_and_reflection(mirror):
    positions, messages = draw_positions(3, 20, 300, 400), draw_messages(3, 20, 300, 60)
    transform = np.array([[np.cos(1), -np.sin(1)], [mirror * np.sin(1), mirror * np.cos(1)]])
    original, transformed = (
        collect_rows(make_scripted_scenario(positions, messages)),
        collect_rows(make_scripted_scenario(transform @ positions + 4e5, messages)),
    )
    assert original.keys() == transformed.keys()
    before, after = (np.concatenate([features for _, features in run.values()]) for run in (original, transformed))
    assert len(before) > 2000
    # Where positions and headings are collinear, the sign of the `_across` columns is arbitrary.
    across = [index for index, name in enumerate(COLUMNS) if name.endswith("_across")]
    is_collinear = (np.abs(before[:, [COLUMNS.index("heading_across"), COLUMNS.index("centre_across")]]) < 1e-4).all(
        axis=1
    )
    for features in (before, after):
        features[np.ix_(is_collinear, across)] = np.abs(features[np.ix_(is_collinear, across)])
    np.testing.assert_allclose(after, before, atol=2e-3)


def test_features_stay_in_bounds_with_absences_and_noise():
    scenario = make_scripted_scenario(
        draw_positions(4, 15, 200, 250, absences=True), draw_messages(4, 15, 200, 80), position_noise=3
    )
    features = np.concatenate([features for _, features in collect_rows(scenario).values()])
    assert len(features) > 500
    assert (np.abs(features) <= 1).all()
