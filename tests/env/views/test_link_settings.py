"""The views and the replay under link rates, sizes, node groups and rectangular areas."""

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env, data_equivalence
from pettingzoo.test import api_test, parallel_api_test

from mobinet_agents import make_policy
from mobinet_agents.adapters import as_policy
from mobinet_env import Message, aec_env, make_scenario, parallel_env, simulate
from mobinet_env.constants import Fate
from mobinet_env.traces import trace_from_contacts
from mobinet_env.views.global_state import NODE_STATE
from mobinet_env.views.render.replay import record

ID = "MobiNet-RWPmix-v0"
TOWN = {
    "mobility": {"area_m": [600, 200]},
    "link_rate": "250k",
    "message_bytes": ["100k", "900k"],
    "buffer_bytes": "2M",
    "ttl_seconds": 100,
    "groups": [
        {"name": "car", "nodes": 12, "buffer_bytes": "700k"},
        {"name": "walker", "nodes": 8, "range_m": 70},
        {"name": "roadside", "nodes": 2, "mobility": {"model": "static"}, "range_m": 90, "traffic": False},
    ],
}
WEIGHTS = np.random.default_rng(0).normal(0, 1000, 200)


@pytest.fixture
def timed_relay():
    """A 1 MB packet, created at 10.5 s, needs 4 s a hop. 0 meets 1 for 2 s and then for 10 s; 1 then meets 2."""
    trace = trace_from_contacts([0, 0, 0, 1], [2, 1, 1, 2], [0, 12, 20, 40.25], [1, 14, 30, 60])
    return {
        "trace": trace,
        "messages": (Message(10.5, 0, 2, 10**6),),
        "link_rate": "250k",
        "free_control": True,
        "candidates": 2,
    }


def test_step_lasts_until_the_transfer_has_ended(timed_relay):
    records = []
    fields = ("time", "elapsed", "receiver", "next_holder", "hops", "transmissions", "bytes", "reward")

    def record_step(step):
        records.append([step[name].item() for name in fields])
        return step.reward

    env = gymnasium.make(ID, **timed_relay, rewards=record_step)
    assert env.reset(seed=0)[1]["age"] == 1.5
    for action in (1, 1):
        env.step(action)
    assert records == [[12, 8, 1, 0, 0, 1, 500_000, -9], [20, 4, 1, 1, 1, 1, 10**6, -5]]  # Aborted, then complete.
    while not (result := env.step(0))[2]:
        pass
    assert [result[4][key] for key in ("fate", "age", "forwards")] == [Fate.DELIVERED, 44.25 - 10.5, 2]


def test_agent_can_only_stay_while_its_packet_is_being_sent(timed_relay):
    env, history = parallel_env(**timed_relay), []
    env.reset(seed=0)
    for time in range(10, 25):
        observations, rewards, *_, infos = env.step({"packet_0": int(20 <= time < 24)})
        info = infos["packet_0"]
        history.append(
            (rewards["packet_0"], info["sending"], info["next_holder"], observations["packet_0"]["action_mask"][1])
        )
    assert history[10:14] == [(-2, True, 0, 0), (-1, True, 0, 0), (-1, True, 0, 0), (-1, False, 1, 1)]


def test_reward_function_gets_the_energy_of_both_nodes(relay_network):
    energy = {"battery": 1000, "send_energy": 3, "receive_energy": 0.5, "energy_exponent": 0}
    env = gymnasium.make(
        ID, **relay_network, **energy, message_bytes=100, rewards=lambda step: step.energy + step.bytes
    )
    env.reset(seed=0)
    assert [env.step(action)[1] for action in (0, 1)] == [0, 2 * 3.5 + 2 * 100]


@pytest.mark.parametrize("features", ["paper", ["contacts", "transfer"]], ids=str)
def test_agents_give_the_same_records_as_the_policy(features):
    def score_rows(rows):
        return np.sin((rows * WEIGHTS[: rows.shape[1]]).sum(axis=1))

    scenario = make_scenario("rwp-mix2", steps=300, packet_rate=0.1, **TOWN)
    env, last_infos = parallel_env(scenario, features=features, candidates=22), {}
    observations, _ = env.reset(seed=2, options={"evaluation": True})
    while env.agents:
        actions = {
            agent: score_rows(observations[agent]["observation"].reshape(22, -1)).argmax() for agent in env.agents
        }
        observations, *_, infos = env.step(actions)
        last_infos |= infos
    result = simulate(scenario, as_policy(score_rows, features), 2)
    packets, infos = result.packets, [last_infos[agent] for agent in env.possible_agents]
    assert env.result().packets.tolist() == packets.tolist()
    assert [info["fate"] for info in infos] == packets["fate"].tolist()
    assert [info["age"] for info in infos if info["fate"] == Fate.DELIVERED] == result.delays.tolist()
    assert result.metrics()["aborted"] and {Fate.BUFFER, Fate.DELIVERED} <= set(packets["fate"])


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("options", [{}, {"copies": 4, "keep_delivered": True}], ids=str)
def test_conformance_checks_pass(options):
    options = TOWN | options | {"warmup": 50, "max_seconds": 30}
    check_env(gymnasium.make(ID, **options).unwrapped, skip_render_check=True)
    parallel_api_test(parallel_env(cohort=4, **options), 100)
    api_test(aec_env(cohort=4, **options), 100)
    native, singles = (gymnasium.make_vec(ID, 2, mode, **options) for mode in ("vector_entry_point", "sync"))
    native.reset(seed=0), singles.reset(seed=0)
    for actions in np.random.default_rng(0).integers(3, size=(200, 2)):
        actual, expected = native.step(actions), singles.step(actions)
        assert data_equivalence([*actual[:4], actual[4]["age"]], [*expected[:4], expected[4]["age"]], exact=True)


def test_state_keeps_the_shape_of_a_rectangular_area_and_cohorts_avoid_relays():
    env = parallel_env(
        cohort=60, **TOWN | {"groups": [*TOWN["groups"][:2], {"name": "relay", "nodes": 2, "traffic": False}]}
    )
    _, infos = env.reset(seed=0)
    state = dict(zip(NODE_STATE, env.state()[: 22 * len(NODE_STATE)].reshape(22, -1).T, strict=True))
    assert np.ptp(state["x"]) > 0.5 and 1 / 3 <= state["y"].min() < state["y"].max() <= 2 / 3
    assert max(max(info["holder"], info["destination"]) for info in infos.values()) == 19


def test_replay_follows_a_timed_transfer(timed_relay):
    del timed_relay["candidates"]
    replay = record(make_scenario(**timed_relay), {name: make_policy(name) for name in ("epidemic", "oracle")})
    for track in replay.tracks:
        assert track.statuses[-1] == "delivered after 33.75 s, 2 forwards"
    assert [sorted(holders) for holders in replay.tracks[0].holders[13:15]] == [[0], [0, 1]]  # At 23 s and 24 s.
