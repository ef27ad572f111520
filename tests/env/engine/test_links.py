import numpy as np
import pytest

from mobinet_env import Policy, Simulation, simulate
from mobinet_env.engine.neighbour_search import GRID_MIN_NODES
from support.networks import compute_link_matrix, draw_positions, make_scripted_scenario


class LinkObserver(Policy):
    waits_for_destination = True

    def reset(self, network):
        self.links, self.contacts = [], {}

    def on_step(self, step):
        self.links.append(step.links.tolist())

    def on_contact(self, step, pairs):
        self.contacts[step.time] = pairs.tolist()


def check_links(positions, range_m=50):
    policy, linked = LinkObserver(), compute_link_matrix(positions, range_m)
    result = simulate(make_scripted_scenario(positions, range_m=range_m), policy)
    assert linked.any()
    assert policy.links == [np.argwhere(step).tolist() for step in linked]
    fresh = np.triu(linked & ~np.concatenate([linked[:1] & False, linked[:-1]]))
    assert policy.contacts == {time: np.argwhere(step).tolist() for time, step in enumerate(fresh) if step.any()}
    assert result.contacts == fresh.sum()


@pytest.mark.parametrize("nodes", [2, 31, 32, 33, 64, 65, 130, GRID_MIN_NODES - 1, GRID_MIN_NODES, GRID_MIN_NODES + 37])
@pytest.mark.parametrize("spacing", [15, 100])
def test_both_searches_agree_with_brute_force(nodes, spacing):
    positions = draw_positions(nodes, nodes, 3, spacing * nodes**0.5) - 300
    positions[:, :, -1] = positions[:, :, 0]
    positions[1, :, 1::5] = np.nan
    check_links(positions)


@pytest.mark.parametrize("side", [10, 26])
@pytest.mark.parametrize("shift", [0, -650, 4_000_000])
def test_nodes_at_exactly_the_range_are_linked(side, shift):
    check_links(50.0 * np.indices((side, side)).reshape(1, 2, -1) + shift)


def test_grid_separates_wrapped_cells():
    check_links(draw_positions(0, GRID_MIN_NODES, 2, 3000), range_m=20)


def test_order_of_neighbours_is_uniform():
    positions = np.zeros((2400, 2, 5))
    positions[:, :, 4] = 900
    orders = [tuple(batch.candidate) for batch in Simulation(make_scripted_scenario(positions, [(0, 0, 4)])).batches()]
    _, counts = np.unique(orders, axis=0, return_counts=True)
    assert len(counts) == 6
    assert np.abs(counts - 400).max() < 4 * np.sqrt(400 * 5 / 6)
