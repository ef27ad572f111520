import numpy as np
import pytest

from mobinet_env import SCENARIOS
from support.networks import compute_link_matrix


def sample_positions(name, nodes, steps, seed=0):
    return SCENARIOS[name].walk(nodes, np.random.SeedSequence(seed)).positions(0, steps)


def compute_speeds(track):
    return np.linalg.norm(np.diff(track, axis=0), axis=1)


@pytest.mark.parametrize("name", [name for name in SCENARIOS if name.startswith(("rpgm", "rwp", "grid"))])
def test_positions_and_speeds_are_within_bounds(name):
    track, fast = sample_positions(name, 25, 2000), SCENARIOS[name].is_fast(25)
    assert -1e-9 <= track.min() <= track.max() <= 500 + 1e-9
    assert (compute_speeds(track).max(axis=0) <= np.where(fast, 17, 5) + 1e-9).all()
    assert (np.median(compute_speeds(track), axis=0) >= np.where(fast, 13, 1)).all()


@pytest.mark.parametrize("name", SCENARIOS)
def test_movement_depends_on_seed_but_not_on_chunk_length(name):
    walk = SCENARIOS[name].walk(25, np.random.SeedSequence(0))
    chunks = np.concatenate([walk.positions(first, 7) for first in range(0, 700, 7)])
    assert (chunks == sample_positions(name, 25, 700)).all()
    assert (chunks != sample_positions(name, 25, 700, seed=1)).any()


def test_fast_node_counts_match_paper():
    assert [SCENARIOS[f"rwp-mix{mix}"].is_fast(25).sum() for mix in (1, 2, 3)] == [20, 13, 5]


def test_waypoint_starts_in_steady_state():
    track = sample_positions("rwp-slow", 20_000, 2)
    assert compute_speeds(track).mean() == pytest.approx(4 / np.log(5), rel=0.015)  # The harmonic mean of 1 to 5 m/s.
    late_track = sample_positions("rwp-fast", 25, 40_000) / 500
    assert (track[0] / SCENARIOS["rwp-slow"].get_area(20_000)[0]).std() == pytest.approx(late_track.std(), rel=0.015)


@pytest.mark.parametrize(
    ("name", "published", "tolerance"),
    [("rpgm-1", (3.2, 13.6, 21.1), 0.05), ("rpgm-2", (1.8, 7.2, 11.1), 0.2), ("rwp-fast", (0.2, 1.0, 2.5), 0.05)],
)
def test_mean_degrees_match_table_2(name, published, tolerance):
    track = np.concatenate([sample_positions(name, 25, 20_000, seed)[::50] for seed in range(5)])
    degrees = [compute_link_matrix(track, range_m).sum(axis=2).mean() for range_m in (20, 50, 80)]
    assert degrees == pytest.approx(published, rel=tolerance, abs=0.05)


def test_manhattan_nodes_stay_on_streets_and_never_reverse():
    track = sample_positions("grid-mix2", 25, 2000)
    assert ((track % 50 == 0).any(axis=1)).all()
    velocity = np.diff(track, axis=0)
    assert ((velocity[1:] * velocity[:-1]).sum(axis=1) >= -1e-9).all()
