import copy
import functools
import pickle
import types

import numpy as np
import pettingzoo
import pytest
from gymnasium.error import ResetNeeded
from gymnasium.utils.env_checker import data_equivalence
from pettingzoo.test import api_test, max_cycles_test, parallel_api_test, parallel_seed_test, seed_test

from mobinet_agents import make_policy
from mobinet_env import InputError, Message, Policy, aec_env, make_scenario, parallel_env, simulate
from mobinet_env.constants import Fate
from mobinet_env.seeds import EVALUATION_SEEDS
from mobinet_env.views import IDS
from mobinet_env.views.global_state import AGENT_STATE, NODE_STATE

EVALUATION = {"evaluation": True}
WEIGHTS = np.random.default_rng(1).normal(0, 1000, 63)  # Through a sine, they hash a row to a score.


class HashedScores(Policy):
    def score(self, batch):
        return np.sin((batch.features * WEIGHTS).sum(axis=1))


def choose_hashed_actions(env, observations):
    rows = {agent: observations[agent]["observation"].reshape(-1, 63) for agent in env.agents}
    return {agent: np.sin((rows[agent] * WEIGHTS).sum(axis=1)).argmax() for agent in rows}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "options",
    [
        *({"scenario": name, "packets": 4, "max_seconds": 25} for name in IDS.values()),
        {},
        {"cohort": 5, "max_seconds": 50},
        {"steps": 80, "packet_rate": 0.05, "buffer": 2},
        {"cohort": 4, "max_cycles": 20, "flat_observations": True},
        {"cohort": 4, "max_seconds": 20, "copies": 4, "edges": True},
    ],
    ids=str,
)
def test_pettingzoo_conformance_tests_pass(options):
    parallel_api_test(parallel_env(**options), 100)
    parallel_seed_test(lambda: parallel_env(**options), 30)
    api_test(aec_env(**options), 60)
    seed_test(lambda: aec_env(**options), 30)


@pytest.mark.parametrize("background", [None, make_policy("random")])
def test_policy_gives_the_same_records_as_in_a_simulation(background):
    scenario = make_scenario("rwp-mix2", nodes=25, steps=900, cooldown=0, packet_rate=0.05, ttl=12, buffer=3)
    env, reaec, fates = parallel_env(scenario, candidates=25, background=background), {}, {}
    observations, _ = env.reset(seed=4, options=EVALUATION)
    while env.agents:
        observations, rewards, terminated, truncated, infos = env.step(choose_hashed_actions(env, observations))
        for agent, reward in rewards.items():
            reaec[agent] = reaec.get(agent, 0) + reward
            if terminated[agent] or truncated[agent]:
                fates[agent] = infos[agent]["fate"]
                assert truncated[agent] == (fates[agent] == Fate.IN_FLIGHT) != terminated[agent]
    packets = simulate(scenario, HashedScores(), 4).packets
    assert env.result().packets.tolist() == packets.tolist()
    assert [fates[agent] for agent in env.possible_agents] == packets["fate"].tolist()
    assert {Fate.IN_FLIGHT, Fate.DELIVERED, Fate.TTL, Fate.BUFFER} <= set(fates.values())
    for packet in packets[packets["fate"] == Fate.DELIVERED]:
        assert reaec[f"packet_{packet['id']}"] == 2 + packet["created"] - packet["delivered"] - packet["forwards"]


def test_records_are_the_same_on_a_lossy_network():
    lossy = {
        "link_loss": 0.6,
        "retries": 0,
        "keep_failed": False,
        "send_limit": 1,
        "battery": 20,
        "malicious": 0.1,
        "ttl_seconds": 20,
    }
    scenario = make_scenario("rwp-mix2", nodes=25, steps=600, packet_rate=0.1, buffer=2, drop_policy="oldest", **lossy)
    env, fates = parallel_env(scenario, candidates=25), {}
    observations, _ = env.reset(seed=1, options=EVALUATION)
    while env.agents:
        observations, *_, infos = env.step(choose_hashed_actions(env, observations))
        fates |= {agent: info["fate"] for agent, info in infos.items()}
    packets = simulate(scenario, HashedScores(), 1).packets
    assert env.result().packets.tolist() == packets.tolist()
    assert [fates[agent] for agent in env.possible_agents] == packets["fate"].tolist()
    assert {Fate.BUFFER, Fate.EXPIRED, Fate.LINK, Fate.BATTERY, Fate.MALICIOUS} <= set(fates.values())


def test_step_is_one_second_and_seconds_without_agents_are_skipped(relay_network):
    env = parallel_env(**relay_network | {"messages": (Message(2, 0, 2), Message(20, 1, 2))})
    observations, _ = env.reset(seed=0)
    history = []
    while env.agents:
        (agent,) = env.agents
        choices = observations[agent]["action_mask"].sum()
        observations, rewards, *_ = env.step({agent: int(len(history) < 4)})  # Masked until the fourth step.
        history.append((agent[-1], choices, rewards[agent]))
    waits = [("0", 1, -1)]
    assert history == [*waits * 3, ("0", 2, -2), ("0", 2, -1), *waits * 3, ("0", 1, 0), ("1", 1, 0)]


def test_cohort_is_created_at_reset_among_background_traffic():
    env = parallel_env(cohort=6, max_seconds=300)
    env.reset(seed=0)
    assert env.agents == env.possible_agents and len(env.agents) == 6
    while env.agents:
        before, state = set(env.agents), env.state()
        assert state in env.state_space
        live = state[25 * len(NODE_STATE) :].reshape(6, len(AGENT_STATE))[:, 0]
        assert {f"packet_{index}" for index in np.flatnonzero(live)} == before
        assert env.step({})[0].keys() == before
    assert (env.result().packets["created"] > 600).any()


def test_state_holds_the_true_network(relay_network):
    env = parallel_env(**relay_network)
    env.reset(seed=0)
    for _ in range(3):
        env.step({})
    state = dict(zip(NODE_STATE, env.state().reshape(3, -1).T, strict=True))
    assert state["x"] == pytest.approx([0, 0.01, 1])
    assert state["vx"].tolist() == [0, -1, 0]
    assert [np.flatnonzero(state[name]).tolist() for name in ("degree", "queue", "awaited")] == [[0, 1], [0], [2]]


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
def test_copy_in_mid_episode_continues_identically(clone):
    env, aec = parallel_env(), aec_env(cohort=3)
    observations, _ = env.reset(seed=0)
    replica = clone(env)
    for _ in range(300):
        actions = choose_hashed_actions(env, observations)
        observations, *rest = env.step(actions)
        assert data_equivalence((observations, *rest), replica.step(actions), exact=True)
    aec.reset(seed=0)
    aec.step(1)
    assert data_equivalence(clone(aec).last(), aec.last(), exact=True)


def test_sequence_keeps_its_spaces():
    env = parallel_env(sequence=["rwp-fast", {"nodes": 30}], stage_steps=2, cohort=4)
    for stage in (0, 1, 1):
        env.reset(seed=None if stage else 0)
        assert env.stage == stage and env.state() in env.state_space
        env.step({}), env.step({})


def test_invalid_calls_are_refused():
    env, aec = parallel_env(), aec_env(cohort=3)
    with pytest.raises(ResetNeeded):
        env.step({})
    env.reset(seed=0), aec.reset(seed=0)
    for actions in ({"packet_0": 8}, {"packet_0": 0.5}, {"packet_0": None}, {"pakcet_0": 0}, [0]):
        with pytest.raises(InputError):
            env.step(actions)
    with pytest.raises(InputError, match="0 to 7"):
        aec.step(8)
    with pytest.raises(InputError, match="no packet"):
        parallel_env(nodes=2, packet_rate=0).reset()


@pytest.mark.parametrize("seed", [0, 7, 2**64 - 1])
def test_seeded_reset_is_not_the_evaluation_network(seed):
    scenario = make_scenario("rwp-mix2", nodes=25, steps=200, packet_rate=0.05)
    env, traffic = parallel_env(scenario), []
    for reset_seed in (seed, None, seed):
        env.reset(seed=reset_seed)
        assert env._runner.simulations[0].seed >= EVALUATION_SEEDS
        while env.agents:
            env.step({})
        traffic.append(env.result().packets.tolist())
    assert traffic[0] == traffic[2] != traffic[1]
    assert simulate(scenario, seed=seed % EVALUATION_SEEDS).packets.tolist() not in traffic


@pytest.mark.parametrize("seed", [None, EVALUATION_SEEDS])
def test_evaluation_option_needs_an_evaluation_seed(seed):
    with pytest.raises(InputError, match="needs a seed below"):
        parallel_env().reset(seed=seed, options=EVALUATION)


def test_registry_makes_both_forms_with_max_cycles():
    make = functools.partial(pettingzoo.make, id="mobinet_v0", cohort=5, range_m=5)
    max_cycles_test(
        types.SimpleNamespace(parallel_env=functools.partial(make, "parallel"), env=functools.partial(make, "aec"))
    )
    env = pettingzoo.make("parallel", "mobinet_v0", max_cycles=3)
    env.reset(seed=0)
    assert [bool(env.step({}) and env.agents) for _ in range(3)] == [True, True, False]


def test_flat_observations_hold_the_same_rows_and_masks():
    flat, nested = (parallel_env(cohort=9, flat_observations=is_flat) for is_flat in (True, False))
    (rows, infos), (observations, _) = flat.reset(seed=0), nested.reset(seed=0)
    assert data_equivalence(
        {agent: {"observation": rows[agent], "action_mask": infos[agent]["action_mask"]} for agent in rows},
        observations,
    )
