"""Lists of feature sets, feature functions and edges, in the environments and in policies."""

import json
import pickle
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from mobinet_agents.adapters import as_policy
from mobinet_env import InputError, Needs, Policy, make_scenario, parallel_env, simulate
from mobinet_env.features.functions import Feature
from mobinet_env.features.joined import load_features
from support.networks import compute_link_matrix

ID = "MobiNet-RWPmix-v0"
SCENARIO = make_scenario("rwp-mix2", nodes=25, range_m=90, steps=150, packet_rate=0.1)


def progress(rows):
    return rows.column("holder_distance") - rows.column("candidate_distance")


def link_length(rows):
    return np.linalg.norm(rows.candidate_position - rows.holder_position, axis=1)


def list_ids(rows):
    return np.column_stack([rows.holder, rows.candidate, np.diff(rows.start)[rows.decision]])


IDS = Feature(list_ids, ("holder", "candidate", "row_count"), bounds=(0, 25))


def test_joined_sets_have_the_columns_of_each_set():
    """The cohort has more rows than a joined set computes at once."""
    entries = ("contacts", "paper", ["contacts", "paper"])
    envs = [parallel_env(features=features, cohort=300, range_m=90, candidates=4) for features in entries]
    for env in envs:
        env.reset(seed=0)
    for _ in range(3):
        observations = [env.step(dict.fromkeys(env.agents, 1))[0].values() for env in envs]
        contacts, paper, joined = (np.array([o["observation"].reshape(4, -1) for o in each]) for each in observations)
        assert np.array_equal(joined, np.concatenate([contacts, paper], axis=2))
    features = envs[2].config.features
    assert len(set(features.columns)) == 13 + 63 and {"ttl", "paper.ttl"} <= set(features.columns)
    assert features.beacon_bytes == sum(env.config.features.beacon_bytes for env in envs[:2])


def test_feature_functions_and_edges_describe_the_true_candidates():
    env = gymnasium.make(ID, features=["paper", progress, link_length, IDS], range_m=90, edges=True, max_seconds=30)
    observation, info = env.reset(seed=0)
    columns, edge_count = env.unwrapped.config.features.columns, 0
    for step in range(200):
        if step == 100:
            env = pickle.loads(pickle.dumps(env))
        rows = dict(zip(columns, observation["observation"].reshape(-1, len(columns)).T, strict=True))
        nodes, count = rows["candidate"].astype(int), info["action_mask"].sum()
        positions = env.unwrapped.simulation.step.positions[nodes]
        assert (rows["holder"] == info["next_holder"]).all() and (rows["row_count"] == count).all()
        assert (nodes[count:] == nodes[0]).all()
        assert (rows["progress"] == rows["holder_distance"] - rows["candidate_distance"]).all()
        assert rows["link_length"] == pytest.approx(np.linalg.norm(positions - positions[0], axis=1))
        is_used = np.outer(info["action_mask"], info["action_mask"])
        assert np.array_equal(observation["edges"], compute_link_matrix(positions.T, 90) * is_used)
        edge_count += observation["edges"][1:, 1:].sum()
        observation, _, terminated, truncated, info = env.step(step % 2)
        if terminated or truncated:
            observation, info = env.reset()
    assert edge_count


def test_policy_sees_what_the_environment_shows():
    def score_rows(rows, mask, edges):
        return np.sin(1000 * (rows[..., -2] + rows[..., -1] + edges.sum(axis=-1)))

    features = ["paper", progress, link_length]
    env = parallel_env(SCENARIO, features=features, edges=True, candidates=25)
    observations, _ = env.reset(seed=0, options={"evaluation": True})
    while env.agents:
        actions = {}
        for agent in env.agents:
            rows, mask, edges = (observations[agent][key] for key in ("observation", "action_mask", "edges"))
            actions[agent] = np.where(mask, score_rows(rows.reshape(25, -1), mask, np.float32(edges)), -2).argmax()
        observations, *_ = env.step(actions)
    result = simulate(SCENARIO, as_policy(score_rows, features))
    assert env.result().packets.tolist() == result.packets.tolist()
    assert result.packets["forwards"].max() > 3


def test_edges_are_counted_as_control_bytes():
    plain, with_edges = (
        simulate(SCENARIO, as_policy(function)).control_bytes
        for function in (lambda rows, mask: 1.0 * mask, lambda rows, mask, edges: 1.0 * mask)
    )
    paper = load_features("paper")
    assert with_edges / plain == pytest.approx(1 + 25 / 8 / (paper.beacon_bytes + 25 * paper.table_bytes))


@pytest.mark.filterwarnings("error")
def test_check_env_accepts_a_feature_function():
    check_env(gymnasium.make(ID, features=[link_length]).unwrapped, skip_render_check=True)


def test_command_line_imports_features(mobinet):
    Path("my_features.py").write_text(
        "def is_move(rows): return rows.candidate != rows.holder\ndef score(rows): return rows[:, -1]\n"
    )
    command = "run rwp-mix2 --nodes 25 --steps 200 --json --policy my_features:score,features="
    moving, reference = (mobinet(command + features) for features in ("contacts+my_features:is_move", "paper"))
    forwards = [json.loads(output)[0]["forwards"] for _, output, _ in (moving, reference)]
    assert forwards[0] == forwards[1] > 2  # The paper's last column is `transmit`.
    status, _, (error,) = mobinet(command + "my_features:missing")
    assert status == 2 and "no attribute 'missing'" in error


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda rows: 1.0, r"returned float64 of shape \(\)"),
        (lambda rows: rows.holder_position, r"shape \(\d+, 2\); expected numbers of shape \(\d+,\)"),
        (lambda rows: rows.age * np.nan, "returned NaN"),
        (Feature(lambda rows: rows.hops + 2, bounds=(0, 1)), "returned 2.*; expected a value from 0 to 1"),
        (lambda rows: rows.column("tll"), "did you mean 'ttl'"),
    ],
)
def test_invalid_feature_is_refused_in_one_line(function, message):
    with pytest.raises(InputError, match=message) as error:
        gymnasium.make_vec(ID, 2, features=["paper", function], warmup=0).reset(seed=0)
    assert "\n" not in str(error.value)
    with pytest.raises(InputError, match=message):
        simulate(SCENARIO, as_policy(lambda rows: rows[:, 0], ["paper", function]))


def test_policy_class_takes_a_list_of_features():
    class ShortestLink(Policy):
        needs = Needs(features=["contacts", link_length])

        def score(self, batch):
            return -np.where(batch.column("stay"), np.inf, batch.column("link_length"))

    reference = as_policy(lambda rows: np.append(-np.inf, -rows[1:, 0]), link_length)
    packets = simulate(SCENARIO, ShortestLink()).packets
    assert packets.tolist() == simulate(SCENARIO, reference).packets.tolist() and packets["forwards"].max() > 3
