import gymnasium
import numpy as np
import pytest

from mobinet_env import InputError, parallel_env
from mobinet_env.constants import Fate

ID = "MobiNet-RWPmix-v0"
FIELDS = ("holder", "receiver", "time", "elapsed", "hops", "transmissions", "status", "reward")


def test_reward_function_gets_the_record_of_each_step(relay_network):
    records = []

    def compute_reward(step):
        records.append([step[name].item() for name in FIELDS])
        return 10 * step.hops - step.elapsed

    env = gymnasium.make(ID, **relay_network, rewards=compute_reward)
    env.reset(seed=0)
    assert [env.step(action)[1] for action in (0, 1)] == [-1, 15]
    assert records == [[0, -1, 5, 1, 0, 0, Fate.IN_FLIGHT, -1], [0, 1, 6, 5, 2, 2, Fate.DELIVERED, -5]]


def test_vector_reward_function_skips_autoreset_steps():
    options = {"max_seconds": 20, "warmup": 0}
    built_in = gymnasium.make_vec(ID, 4, **options)
    custom = gymnasium.make_vec(ID, 4, rewards={"function": lambda step: step.reward - 1, "gamma": 0.5}, **options)
    built_in.reset(seed=0), custom.reset(seed=0)
    was_ended, reset_count = np.zeros(4, bool), 0
    for actions in np.random.default_rng(0).integers(2, size=(60, 4)):
        _, expected, terminated, truncated, _ = built_in.step(actions)
        _, rewards, *_, infos = custom.step(actions)
        assert rewards.tolist() == infos["discounted_reward"].tolist() == (expected - ~was_ended).tolist()
        assert infos["discount"].tolist() == (0.5 ** infos["elapsed"]).tolist()
        was_ended, reset_count = terminated | truncated, reset_count + was_ended.sum()
    assert reset_count


def test_parallel_reward_function_rewards_only_agents_that_acted():
    env, new_count = parallel_env(packets=6, packet_rate=0.1, max_seconds=9, rewards=lambda step: 1 + step.holder), 0
    _, infos = env.reset(seed=0)
    while env.agents:
        expected = {agent: 1 + infos[agent]["next_holder"] for agent in env.agents}
        _, rewards, *_, infos = env.step(dict.fromkeys(env.agents, 1))
        new_count += len(rewards) - len(expected)
        assert rewards == dict.fromkeys(rewards, 0) | expected
    assert new_count


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda step: -1.0, r"shape \(\); expected numbers of shape \(2,\)"),
        (lambda step: np.zeros((len(step), 2)), r"shape \(2, 2\)"),
        (lambda step: None, "object of shape"),
        (lambda step: step.energy * np.nan, "returned NaN"),
    ],
)
def test_invalid_reward_is_refused_in_one_line(function, message):
    envs = gymnasium.make_vec(ID, 2, rewards=function, warmup=0)
    envs.reset(seed=0)
    with pytest.raises(InputError, match=f"^the reward function .*{message}.*$|^the reward function {message}"):
        envs.step([0, 0])
