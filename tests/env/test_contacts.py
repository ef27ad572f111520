"""Contact detection against brute force."""

import numpy as np
import pytest

from mobinet_env import contacts as contacts_module
from mobinet_env import find_contacts
from support.networks import compute_link_matrix, draw_positions, make_scripted_scenario


def build_link_matrix(contacts, times, node_count):
    linked = np.zeros((len(times), node_count, node_count), bool)
    for up, down, a, b in contacts[["up", "down", "a", "b"]].tolist():
        linked[(up <= times) & (times < down), a, b] = True
    return linked


@pytest.fixture(autouse=True)
def use_short_chunks(monkeypatch):
    monkeypatch.setattr(contacts_module, "_CHUNK_POSITIONS", 70)


@pytest.mark.parametrize(("nodes", "steps"), [(14, 150), (620, 20)])
def test_whole_second_contacts_match_brute_force(nodes, steps):
    positions = draw_positions(1, nodes, steps, 60 * nodes**0.5, absences=True)
    contacts, linked = find_contacts(make_scripted_scenario(positions)), np.triu(compute_link_matrix(positions))
    assert np.array_equal(build_link_matrix(contacts, np.arange(steps), nodes), linked)
    assert len(contacts) == (np.diff(linked.astype(int), axis=0, prepend=0) == 1).sum()


@pytest.mark.parametrize("seed", range(3))
def test_solved_times_match_a_fine_sampling_of_the_paths(seed):
    positions = draw_positions(seed, 14, 100, 120, absences=True)
    contacts = find_contacts(make_scripted_scenario(positions, range_m=12, link_rate=1))
    following = np.concatenate([positions[1:], positions[-1:]])
    following = np.where(np.isnan(following), positions, following)
    fractions = (np.arange(50) + 0.5) / 50
    sampled = (positions[:, None] + fractions[:, None, None] * (following - positions)[:, None]).reshape(-1, 2, 14)
    times = (np.arange(100)[:, None] + fractions).ravel()
    assert np.array_equal(build_link_matrix(contacts, times, 14), np.triu(compute_link_matrix(sampled, 12)))
    assert (contacts["down"] - contacts["up"] < 1).sum() > 5
    by_pair = np.sort(contacts, order=["a", "b", "up"])
    is_same_pair = (by_pair["a"][1:] == by_pair["a"][:-1]) & (by_pair["b"][1:] == by_pair["b"][:-1])
    assert (by_pair["up"][1:] > by_pair["down"][:-1])[is_same_pair].all()
