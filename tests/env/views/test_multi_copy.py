import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from mobinet_agents import make_policy
from mobinet_agents.adapters import as_policy
from mobinet_env import Message, make_scenario, parallel_env, simulate
from mobinet_env.constants import Fate
from mobinet_env.traces import trace_from_contacts

ID = "MobiNet-RWPmix-v0"
SEND_ALL, SEND_HALF, SEND_ONE = 1, 3, 5  # To row 1, with two rows.
WEIGHTS = np.random.default_rng(0).normal(0, 1000, (65, 3))


def make_env():
    """A packet goes from 0 to 4. 0 meets 1 at 1 s and 2 s; at 4 s, 0 meets 2 and 1 meets 3; at 7 s, 3 meets 4."""
    trace = trace_from_contacts([0, 0, 1, 3, 2], [1, 2, 3, 4, 4], [1, 4, 4, 7, 0], [2.5, 4.5, 4.5, 9, 0.5])
    env = gymnasium.make(ID, trace=trace, messages=(Message(1, 0, 4),), candidates=2, copies=8)
    env.reset(seed=0)
    return env


def get_tokens(env):
    return dict(env.unwrapped.simulation.get_copies()[["holder", "tokens"]].tolist())


@pytest.mark.parametrize(
    ("action", "expected"), [(SEND_ALL, {1: 8}), (SEND_HALF, {0: 4, 1: 4}), (SEND_ONE, {0: 7, 1: 1})]
)
def test_action_splits_the_tokens(action, expected):
    env = make_env()
    env.step(action)
    assert get_tokens(env) == expected


def test_each_copy_decides_in_a_step_of_its_own():
    env, keys = make_env(), ("elapsed", "holder", "receiver", "next_holder")
    results = [env.step(action) for action in (SEND_ONE, SEND_HALF, SEND_ALL)]
    # At 2 s nodes 0 and 1 both have a copy, so neither has a choice.
    assert [[info[key] for key in keys] for *_, info in results] == [[3, 0, 1, 0], [0, 0, 2, 1], [4, 1, 3, 4]]
    assert [reward for _, reward, *_ in results] == [-4, 0, -5]
    assert [info["action_mask"].tolist() for *_, info in results[:2]] == [[1, 1, 0, 1, 0, 1], [1, 1, 0, 0, 0, 0]]
    assert results[0][0].reshape(2, -1)[:, -2:].ravel() == pytest.approx([6 / 7, 1, 6 / 7, 0])
    assert results[2][2] and [results[2][4][key] for key in ("fate", "age", "forwards")] == [Fate.DELIVERED, 7, 3]


def test_masked_action_means_stay():
    env = make_env()
    env.step(SEND_ONE), env.step(0)
    assert env.step(SEND_HALF)[4]["receiver"] == -1
    assert get_tokens(env) == {0: 7, 1: 1}


def test_agents_give_the_same_records_as_the_policy_until_delivery():
    def score_actions(rows):
        return np.sin((rows[:, :, None] * WEIGHTS).sum(axis=1))

    # One packet at a time, because the copies of a delivered packet follow the background policy.
    for seed in range(4):
        scenario = make_scenario("rwp-mix2", nodes=25, range_m=60, steps=400, messages=(Message(0, seed, 24),))
        env = parallel_env(scenario, copies=6, candidates=25)
        observations, _ = env.reset(seed=seed, options={"evaluation": True})
        while env.agents:
            rows, mask = (
                observations["packet_0"]["observation"].reshape(25, -1),
                observations["packet_0"]["action_mask"],
            )
            action = np.where(mask, score_actions(rows).T.ravel(), -np.inf).argmax()
            observations, *_ = env.step({"packet_0": action})
        expected = simulate(scenario, as_policy(score_actions, copies=6), seed).packets
        assert env.result().packets[["delivered", "forwards"]].tolist() == expected[["delivered", "forwards"]].tolist()
        assert expected["delivered"] > 0


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "options", [{"copies": 4}, {"edges": True}, {"copies": 4, "background": "spray-wait"}], ids=str
)
def test_check_env_accepts_the_form_and_the_vector_equals_it(options):
    options = options | ({"background": make_policy("spray-wait,copies=4")} if "background" in options else {})
    check_env(gymnasium.make(ID, **options).unwrapped, skip_render_check=True)
    native, singles = (gymnasium.make_vec(ID, 2, mode, **options) for mode in ("vector_entry_point", "sync"))
    native.reset(seed=0), singles.reset(seed=0)
    for actions in np.random.default_rng(0).integers(native.single_action_space.n, size=(200, 2)):
        actual = native.step(actions)
        assert gymnasium.utils.env_checker.data_equivalence(actual[:4], singles.step(actions)[:4], exact=True)
        assert actual[0] in native.observation_space
