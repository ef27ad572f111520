import dataclasses

import numpy as np
import pytest

from mobinet_agents.learning.rounds import train
from mobinet_agents.motion import rollout
from mobinet_agents.motion.policy import DrlMotion
from mobinet_agents.motion.recipe import MotionRecipe, SprayRecipe
from mobinet_agents.motion.returns import DELIVERS, ENTRY, compute_returns
from mobinet_agents.motion.spray import DrlSpray
from mobinet_env import make_scenario, simulate
from mobinet_env.features.motion import COLUMNS, NODE_WIDTH
from support.networks import get_cluster_coordinates, make_line_scenario

SMALL = make_scenario("rwp-mix3", nodes=20, steps=3000, flow_duration=50)
GROUP = make_scenario("rpgm-1", nodes=10, range_m=20, steps=1000)
SHORT_TRAINING = {"rollouts": 2, "evaluations": 15_000, "pairs": 2000, "batch_size": 128, "hidden": (32, 16)}


@pytest.mark.parametrize("horizon", [None, 0.5])
def test_returns_equal_packet_delays(horizon):
    """Nodes 0 and 1 are together for 10 s. Node 2 meets node 0 at t = 20, and node 1 at t = 30."""
    steps = [get_cluster_coordinates(3, (0, 1))] * 10 + [get_cluster_coordinates(3)] * 30
    steps[20], steps[30] = get_cluster_coordinates(3, (0, 2)), get_cluster_coordinates(3, (1, 2))
    scenario, constant_layers = (
        make_line_scenario(steps),
        ((np.zeros((1, NODE_WIDTH), np.float32), np.float32([np.log(10)])),),
    )
    recipe = MotionRecipe(((scenario,),), trace=1e9, pairs=1000, horizon=horizon)
    pairs = rollout.run_rollout(scenario, 0, constant_layers, recipe)
    # For destination 2, a packet at node 0 arrives at 21 and one at node 1 at 31, whatever the step t < 10.
    has_no_report = (pairs.rows[:, :, COLUMNS.index("heard")] == 0).all(axis=1)
    seconds = (
        -20 * np.log1p(-pairs.costs[has_no_report] / 20) if horizon else pairs.costs[has_no_report]
    )  # Half of 40 s.
    costs = {tuple(pair) for pair in seconds.round(2).tolist()}
    assert costs == {pair for t in range(10) for pair in ((21 - t, 31 - t), (31 - t, 21 - t))}


@pytest.mark.parametrize(("size", "arrival"), [(50, 21), (250, 23), (450, 35)])
def test_returns_include_transfer_times_and_aborts(size, arrival):
    """Node 0 meets node 2 from just before 20 s to just after 23 s, and from just before 30 s. 100 bytes take 1 s."""
    steps = (
        [get_cluster_coordinates(3, (0, 1))] * 10
        + [get_cluster_coordinates(3)] * 10
        + [get_cluster_coordinates(3, (0, 2))] * 4
        + [get_cluster_coordinates(3)] * 6
    )
    scenario = make_scenario(
        make_line_scenario(steps + [get_cluster_coordinates(3, (0, 2))] * 10), link_rate=100, message_bytes=size
    )
    recipe = MotionRecipe(((scenario,),), trace=1e9, pairs=1000)
    constant_layers = ((np.zeros((1, NODE_WIDTH), np.float32), np.float32([np.log(10)])),)
    pairs = rollout.run_rollout(scenario, 0, constant_layers, recipe)
    costs = pairs.costs[(pairs.rows[:, :, COLUMNS.index("heard")] == 0).all(axis=1)].round(2)
    assert {arrival - step for step in range(10)} == set(costs.ravel().tolist()) & set(range(12, 40))


def test_return_of_hop_continues_from_step_in_which_transfer_ends():
    """Node 0 sends to node 1 in step 1. Node 1 could deliver in step 2, and again in step 4."""
    for extra_steps, expected in ((0, 3), (1, 5)):
        entries = np.array([(node, node, 0, 1, 10, 0) for _ in range(5) for node in (0, 1)], ENTRY)
        entries[2]["next_node"], entries[2]["extra_steps"] = 1, extra_steps
        entries["next_node"][[5, 9]] = DELIVERS
        first = np.arange(0, 11, 2, dtype=np.int32)
        compute_returns(entries, first, np.zeros((1, 2)), np.zeros(2, np.int32), 1e9, 0.0, np.inf)
        assert entries[0]["cost"] == pytest.approx(expected)


def test_short_training_reduces_direct_delay(tmp_path):
    model = train(MotionRecipe(((SMALL,),), rounds=15, **SHORT_TRAINING), tmp_path)
    learned, direct = (simulate(SMALL, policy, seed=3).metrics()["delay_all"] for policy in (DrlMotion(model), None))
    assert learned < 0.7 * direct


class Interrupted(Exception):
    pass


@pytest.mark.parametrize(
    "recipe",
    [
        MotionRecipe(((GROUP,), (SMALL,)), rounds=5, reservoir=7000, without=("neighbours",), **SHORT_TRAINING),
        SprayRecipe(((GROUP,), (SMALL,)), rounds=5, runs=1, messages=5),
    ],
    ids=["delay", "spray"],
)
def test_resumed_training_equals_uninterrupted(recipe, tmp_path, monkeypatch):
    monkeypatch.setattr("mobinet_agents.learning.rounds.CHECKPOINT_SECONDS", -1)

    def interrupt(row, _):
        if row["round"] == 9:
            raise Interrupted

    uninterrupted = train(recipe, tmp_path / "uninterrupted")
    with pytest.raises(Interrupted):
        train(recipe, tmp_path / "resumed", on_round=interrupt)
    assert train(recipe, tmp_path / "resumed").digest == uninterrupted.digest


def test_replay_draws_equally_from_earlier_stages(tmp_path):
    recipe, rows = MotionRecipe(((GROUP,), (SMALL,)), rounds=1, samples=500, **SHORT_TRAINING), []
    for replay in (True, False):
        train(
            dataclasses.replace(recipe, replay=replay), tmp_path / str(replay), on_round=lambda row, _: rows.append(row)
        )
    assert [row["samples"] for row in rows] == [500, 1000, 500, 500]


def test_higher_transmission_price_reduces_transmissions(tmp_path):
    recipe, transmissions = SprayRecipe(((SMALL,),), rounds=8, runs=1, messages=40, learning_rate=0.05), []
    for price in (0, 1):
        model = train(dataclasses.replace(recipe, transmission_price=price), tmp_path / str(price))
        transmissions.append(simulate(SMALL, DrlSpray(model), seed=3).metrics()["transmissions"])
    assert transmissions[1] < 0.7 * transmissions[0]
