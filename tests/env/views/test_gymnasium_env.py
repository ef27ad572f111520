import copy
import pickle
import tomllib
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from gymnasium.error import ResetNeeded
from gymnasium.utils.env_checker import check_env, data_equivalence

from mobinet_agents import make_policy
from mobinet_env import FEATURE_SETS, InputError, Message, Needs, Policy, Simulation
from mobinet_env.constants import Fate
from mobinet_env.seeds import EVALUATION_SEEDS
from mobinet_env.traces import trace_from_contacts, trace_from_positions
from mobinet_env.views import IDS

ID = "MobiNet-RWPmix-v0"
LOSSY_SETTINGS = {
    "link_loss": 0.5,
    "send_limit": 1,
    "buffer": 2,
    "drop_policy": "oldest",
    "battery": 50,
    "malicious": 0.1,
}


def run_random_actions(env, steps, seed=0):
    actions, history = np.random.default_rng(seed).integers(env.action_space.n, size=steps), []
    for action in actions:
        history.append(env.step(action))
        if any(history[-1][2:4]):
            history.append(env.reset())
    return history


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", IDS)
def test_check_env_accepts_every_id(name, monkeypatch):
    monkeypatch.setenv("MPLBACKEND", "agg")
    check_env(gymnasium.make(name).unwrapped)


def test_seconds_without_a_choice_fold_into_one_step(relay_network):
    env = gymnasium.make(ID, **relay_network, rewards={"gamma": 0.5, "delivery": 7})
    _, info = env.reset(seed=0)
    assert (info["age"], info["action_mask"].tolist()) == (3, [1, 1, 0])
    _, reward, terminated, _, info = env.step(0)
    assert (reward, terminated, info["elapsed"]) == (-1, False, 1)
    _, reward, terminated, truncated, info = env.step(1)  # Sent at 6 s, carried for three, delivered at 10 s.
    assert (reward, terminated, truncated) == (-2 - 3 + 7, True, False)
    assert info["discounted_reward"] == -2 - 1 / 2 - 1 / 4 - 1 / 8 + 7 / 16
    assert [info[key] for key in ("elapsed", "discount", "age", "forwards", "fate")] == [
        5,
        1 / 32,
        9,
        2,
        Fate.DELIVERED,
    ]


def test_unused_rows_repeat_the_stay_row_and_mean_stay(relay_network):
    env = gymnasium.make(ID, **relay_network)
    rows = env.reset(seed=0)[0].reshape(3, -1)
    assert (rows[2] == rows[0]).all() and (rows[1] != rows[0]).any()
    assert env.unwrapped.action_masks().tolist() == [True, True, False]
    assert env.step(2)[4]["forwards"] == 0


@pytest.mark.parametrize(
    ("options", "action", "expected"),
    [
        ({"ttl": 1}, 1, (-200, True, False, Fate.TTL)),
        ({"max_seconds": 4}, 0, (-3, False, True, Fate.IN_FLIGHT)),
        ({}, 0, (-24, False, True, Fate.IN_FLIGHT)),  # The trace ends.
    ],
)
def test_termination_differs_from_truncation(relay_network, options, action, expected):
    env = gymnasium.make(ID, **relay_network, **options)
    for _ in range(2):
        env.reset()
        env.step(0)
        observation, *outcome, info = env.step(action)
        assert (*outcome, info["fate"]) == expected
        assert observation in env.observation_space
        with pytest.raises(ResetNeeded):
            env.step(0)


def test_failed_transmission_is_charged(relay_network):
    env = gymnasium.make(ID, **relay_network, link_loss=1, loss_exponent=0, retries=1, send_limit=1, keep_failed=False)
    env.reset(seed=0)
    _, reward, terminated, _, info = env.step(1)
    assert (reward, terminated, info["forwards"], info["elapsed"]) == (-2, False, 0, 1)
    assert env.step(1)[4]["fate"] == Fate.LINK


@pytest.mark.parametrize("options", [{}, LOSSY_SETTINGS], ids=["ideal", "lossy"])
def test_unfolded_steps_sum_to_folded_steps(options):
    folded, unfolded = gymnasium.make(ID, **options), gymnasium.make(ID, fold=False, **options)
    assert (folded.reset(seed=3)[0] == unfolded.reset(seed=3)[0]).all()
    for action in np.random.default_rng(0).integers(3, size=600):
        observation, reward, terminated, truncated, info = folded.step(action)
        seconds = [unfolded.step(action) for _ in range(info["elapsed"])]
        assert all(second[0] in unfolded.observation_space for second in seconds)
        assert sum(second[1] for second in seconds) == reward
        assert sum(second[1] * 0.99**k for k, second in enumerate(seconds)) == pytest.approx(info["discounted_reward"])
        assert seconds[-1][2:4] == (terminated, truncated)
        assert terminated or (seconds[-1][0] == observation).all()
        if terminated or truncated:
            assert (folded.reset()[0] == unfolded.reset()[0]).all()


class PaperFeaturesOnly(Policy):
    needs = Needs(features="paper")


def test_rows_equal_the_batch_rows_and_omitted_neighbours_are_counted():
    env = gymnasium.make("MobiNet-RPGM1-v0", candidates=4, warmup=50)
    observation, info = env.reset(seed=0)
    while not info["omitted"]:
        observation, info = env.reset()
    network = env.unwrapped.simulation
    assert network.seed >= EVALUATION_SEEDS
    for batch in Simulation(network.scenario, PaperFeaturesOnly(), network.seed).batches():
        if batch.time == network.world.time:
            break
    rows = batch.features[batch.packets["id"][batch.decision] == info["packet"]]
    assert info["omitted"] == len(rows) - 4 > 0
    assert (observation.reshape(4, -1) == rows[:4]).all()


@pytest.mark.parametrize("features", FEATURE_SETS)
def test_every_feature_set_stays_within_its_bounds(features):
    env = gymnasium.make(ID, features=features, fold=False)
    env.reset(seed=0)
    assert all(step[0] in env.observation_space for step in run_random_actions(env, 300))


def test_contact_trace_defaults_to_features_without_positions():
    trace = trace_from_contacts([0, 1, 1], [1, 2, 2], [5, 0, 10], [7, 2, 12])
    env = gymnasium.make(ID, trace=trace, messages=(Message(3, 0, 2),))
    rows = env.reset(seed=0)[0].reshape(25, -1)
    row = dict(zip(env.unwrapped.config.features.columns, rows[1], strict=True))
    assert row["holder_met_age"] == 1 > row["candidate_met_age"] == row["holder_heard_age"] > 0
    env.step(1)
    assert env.step(0)[4]["fate"] == Fate.DELIVERED
    with pytest.raises(InputError, match="need positions"):
        gymnasium.make(ID, trace=trace, features="paper")


class AlwaysForward(Policy):
    def act(self, batch):
        return np.ones(len(batch), int)


def test_background_policy_is_forwarded_only_background_packets():
    for background, is_forwarded in ((None, False), (make_policy("random"), True), (AlwaysForward(), True)):
        env = gymnasium.make(ID, background=background)
        env.reset(seed=0)
        assert env.step(0)[4]["forwards"] == 0
        assert env.unwrapped.simulation.result().packets["transmissions"].any() == is_forwarded


def test_background_policy_is_resolved_by_entry_point(tmp_path, monkeypatch):
    project = tomllib.loads((Path(__file__).parents[3] / "pyproject.toml").read_text())["project"]
    (tmp_path / "plugin-1.dist-info").mkdir()
    entry = project["entry-points"]["mobinet"]["make_policy"]
    (tmp_path / "plugin-1.dist-info" / "entry_points.txt").write_text(f"[mobinet]\nmake_policy = {entry}\n")
    monkeypatch.syspath_prepend(tmp_path)
    assert gymnasium.make(ID, background="utility,threshold=3").unwrapped.config.background.threshold == 3


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
def test_copy_in_mid_episode_continues_identically(clone):
    env = gymnasium.make(ID, background=make_policy("utility"))
    env.reset(seed=1)
    run_random_actions(env, 20)
    replica = clone(env)
    assert data_equivalence(run_random_actions(env, 1500), run_random_actions(replica, 1500), exact=True)


def test_sequence_advances_between_episodes():
    env = gymnasium.make(ID, sequence=["rpgm-1", {"scenario": "rwp-fast", "range_m": 80}], stage_steps=200)
    assert env.reset(seed=0)[1]["stage"] == 0 and env.action_space.n == 25
    stages = [step[-1]["stage"] for step in run_random_actions(env, 2000) if len(step) == 5]
    assert stages == sorted(stages) and stages[199] == 0 and stages[-1] == 1
    assert env.unwrapped.simulation.scenario.range_m == 80
    assert env.reset(options={"stage": 0})[1]["stage"] == 0


@pytest.mark.parametrize("action", [8, -1, 1.0, "1", None, True, [1], np.array([0, 1]), np.nan, 2**70])
def test_invalid_action_is_refused_and_changes_nothing(action):
    env, replica = gymnasium.make(ID).unwrapped, gymnasium.make(ID)
    env.reset(seed=0), replica.reset(seed=0)
    with pytest.raises(InputError, match="integer from 0 to 7"):
        env.step(action)
    assert data_equivalence(env.step(np.array(1, np.uint8)), replica.step(1))


class NanScores(Policy):
    def score(self, batch):
        return np.full(batch.rows, np.nan if batch.time > 700 else 0)


def test_step_needs_a_reset_at_first_and_after_an_error():
    env = gymnasium.make(ID, background=NanScores()).unwrapped
    with pytest.raises(ResetNeeded):
        env.step(0)
    env.reset(seed=0)
    with pytest.raises(InputError, match="NaN"):
        run_random_actions(env, 1000)
    with pytest.raises(ResetNeeded):
        env.step(0)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"range": 5}, "range_m"),
        ({"candidates": 1}, "candidates"),
        ({"rewards": {"stay": np.nan}}, "finite"),
        ({"rewards": {"dorp": 1}}, "drop"),
        ({"features": "papr"}, "paper"),
        ({"background": make_policy("oracle")}, "floods"),
        ({"background": make_policy("epidemic")}, "copies=1 and the environment has copies=None"),
        ({"steps": 100, "warmup": 90}, "warmup=90"),
        ({"nodes": 2, "packet_rate": 0}, "ever has a choice"),
    ],
)
def test_invalid_option_is_named(options, message):
    with pytest.raises(InputError, match=message):
        gymnasium.make(ID, **options).reset(seed=0)


def test_registered_ids_keep_their_spaces():
    assert {name: gymnasium.make(name).observation_space.shape[0] // 63 for name in IDS} == {
        name: 25 if "RPGM" in name else 8 for name in IDS
    }


@pytest.mark.parametrize(
    "options",
    [
        {"range_m": 120},
        {"scenario": "grid-mix2", "nodes": 100, "range_m": 100},
        {"scenario": "rpgm-2", "nodes": 60, "range_m": 80, "flows_per_node": 0.05, "max_seconds": 20},
        {"sequence": ["rwp-fast", {"range_m": 150}], "stage_steps": 1},
    ],
    ids=str,
)
def test_default_candidate_count_omits_a_neighbour_in_under_one_percent_of_decisions(options):
    env, omitted = gymnasium.make(ID, **options), []
    for seed in range(3):
        env.reset(seed=seed)
        omitted += [result[-1]["omitted"] for result in run_random_actions(env, 400)]
    assert np.count_nonzero(omitted) < 0.01 * len(omitted)
    assert 8 < env.action_space.n <= env.unwrapped.simulation.scenario.node_count


def test_default_candidate_count_covers_the_dense_end_of_a_trace():
    x = np.tile(1000.0 * np.arange(40), (3000, 1))
    x[-100:, :30] = 0
    trace = trace_from_positions(np.stack([x, 0 * x], axis=-1))
    assert gymnasium.make(ID, trace=trace).action_space.n == 30


def test_64_bit_seeds_give_distinct_training_networks():
    env, network_seeds = gymnasium.make(ID, warmup=0).unwrapped, []
    for seed in (5, 5 + 2**32, 2**63, np.uint64(2**64 - 1), 2**64 - 2):
        env.reset(seed=seed)
        assert env.np_random_seed == seed
        network_seeds.append(env.simulation.seed)
        env.reset(options={"stage": 0})  # The next network of the same seed.
        network_seeds.append(env.simulation.seed)
    assert len(set(network_seeds)) == 10 and min(network_seeds) >= EVALUATION_SEEDS
    with pytest.raises(InputError, match="seed"):
        env.reset(seed=-1)


def test_info_names_the_nodes_of_each_step(relay_network):
    env, keys = gymnasium.make(ID, **relay_network), ("packet", "holder", "receiver", "next_holder", "destination")
    infos = [env.reset(seed=0)[1], env.step(0)[4], env.step(1)[4]]
    assert [[info[key] for key in keys] for info in infos] == [[0, 0, -1, 0, 2], [0, 0, -1, 0, 2], [0, 0, 1, 2, 2]]
