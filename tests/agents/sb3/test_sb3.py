import gymnasium
import numpy as np
import pytest
import torch
from gymnasium import wrappers
from sb3_contrib import MaskablePPO, RecurrentPPO
from stable_baselines3 import DQN, PPO
from stable_baselines3.common.callbacks import ConvertCallback
from stable_baselines3.common.env_checker import check_env
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.monitor import load_results
from stable_baselines3.common.utils import set_random_seed
from stable_baselines3.common.vec_env import DummyVecEnv, SubprocVecEnv, VecFrameStack, VecNormalize

from mobinet_agents import sb3
from mobinet_agents.adapters import as_policy, save_model
from mobinet_agents.networks.model import load_model
from mobinet_env import InputError, Simulation, make_scenario, parallel_env, simulate

ID = "mobinet_env:MobiNet-RWPmix-v0"
ON_POLICY = {"n_steps": 32, "batch_size": 64, "n_epochs": 1, "learning_rate": 0.01}
SMALL_SETTINGS = {DQN: {"buffer_size": 500, "learning_starts": 64}, PPO: ON_POLICY, MaskablePPO: ON_POLICY}
ROW_POLICIES = {DQN: sb3.RowDQNPolicy, PPO: sb3.RowActorCriticPolicy, MaskablePPO: sb3.RowMaskablePolicy}


@pytest.mark.filterwarnings("error")
def test_check_env_accepts_the_environment():
    check_env(gymnasium.make(ID))


def test_native_vec_env_equals_dummy_vec_env():
    native, stock = sb3.make_vec_env(ID, 3, 7, max_seconds=50), make_vec_env(ID, 3, 7, env_kwargs={"max_seconds": 50})
    assert (native.reset() == stock.reset()).all()
    assert native.get_attr("action_space") == stock.get_attr("action_space")
    assert native.get_attr("simulation", 2)[0].seed == stock.get_attr("simulation", 2)[0].seed
    assert [native.action_space.sample() for _ in range(9)] == [stock.action_space.sample() for _ in range(9)]
    truncation_flags = set()
    for actions in np.random.default_rng(0).integers(3, size=(300, 3)):
        (*arrays, infos), (*stock_arrays, stock_infos) = native.step(actions), stock.step(actions)
        assert all((a == b).all() for a, b in zip(arrays, stock_arrays, strict=True))
        assert np.array_equal(native.env_method("action_masks"), stock.env_method("action_masks"))
        for info, stock_info in zip(infos, stock_infos, strict=True):
            assert all(np.all(info[key] == stock_info[key]) for key in info.keys() - {"episode", "is_success"})
            truncation_flags.add(info.get("TimeLimit.truncated"))
        for info, stock_info in zip(native.unwrapped.reset_infos, stock.reset_infos, strict=True):
            assert info == {key: value for key, value in stock_info.items() if key != "action_mask"}
    assert truncation_flags == {None, True, False}


def test_make_vec_env_follows_the_global_seed_and_logs_episodes(tmp_path):
    def make_and_reset(make, **options):
        set_random_seed(3)
        env = make(ID, 2, env_kwargs={"max_seconds": 20}, **options)
        return env, env.reset()

    env, observations = make_and_reset(sb3.make_vec_env, monitor_dir=tmp_path / "logs")
    assert (observations == make_and_reset(make_vec_env)[1]).all()
    returns, _ = evaluate_policy(PPO(sb3.RowActorCriticPolicy, env), env, 4, return_episode_rewards=True)
    env.close()
    assert len(returns) == 4 and set(returns) <= set(load_results(tmp_path / "logs")["r"])


def test_recurrent_model_is_refused():
    with pytest.raises(InputError, match="recurrent"):
        as_policy(RecurrentPPO("MlpLstmPolicy", sb3.make_vec_env(ID, 1)))


def test_stock_learners_work_in_subprocesses():
    env = make_vec_env(ID, 1, vec_env_cls=SubprocVecEnv)  # A fresh process, which must find the id by itself.
    for algorithm, settings in SMALL_SETTINGS.items():
        model = algorithm("MlpPolicy", env, seed=0, **settings | {"batch_size": 32})
        before = model.policy.parameters_to_vector()
        assert (model.learn(128).policy.parameters_to_vector() != before).any()
    assert as_policy(model).features.name == "paper"
    env.close()


def is_scored_like_predict(model, preprocess=lambda observations: observations):
    """Compare on a network whose size differs from that of the training."""
    scenario = make_scenario("rwp-mix2", nodes=36, steps=120, packet_rate=0.03)
    env = parallel_env(scenario, candidates=8)
    observations, _ = env.reset(seed=0, options={"evaluation": True})
    while env.agents:
        rows, masks = (np.stack([observations[a][key] for a in env.agents]) for key in ("observation", "action_mask"))
        masking = {"action_masks": masks} if isinstance(model, MaskablePPO) else {}
        actions, _ = model.predict(preprocess(rows), deterministic=True, **masking)
        observations, *_ = env.step(dict(zip(env.agents, actions, strict=True)))
    return env.result().packets.tolist() == simulate(scenario, as_policy(model)).packets.tolist()


@pytest.mark.parametrize("shared", [True, False])
@pytest.mark.parametrize("algorithm", SMALL_SETTINGS)
def test_saved_model_is_scored_on_its_own_actions(algorithm, shared, tmp_path):
    model = algorithm(
        ROW_POLICIES[algorithm] if shared else "MlpPolicy", sb3.make_vec_env(ID, 4), seed=0, **SMALL_SETTINGS[algorithm]
    )
    model.learn(256).save(tmp_path / "model.zip")
    loaded = algorithm.load(tmp_path / "model.zip")
    assert hasattr(as_policy(loaded), "loaded") == shared
    assert is_scored_like_predict(loaded)
    for weights in loaded.policy.parameters():
        weights.data.fill_(np.nan)
    with pytest.raises(ValueError, match=r"(?i)nan"):
        simulate(make_scenario("rwp-mix2", nodes=25, steps=200), as_policy(loaded))


def test_vec_normalize_is_applied_when_scored(tmp_path):
    env = VecNormalize(sb3.make_vec_env(ID, 4))
    model = PPO("MlpPolicy", env, seed=0, **ON_POLICY).learn(128)
    assert is_scored_like_predict(model, env.normalize_obs)
    model.save(tmp_path / "model.zip")
    assert is_scored_like_predict(PPO.load(tmp_path / "model.zip", env), env.normalize_obs)
    for raw_env in (None, sb3.make_vec_env(ID, 4)):
        with pytest.raises(InputError, match="VecNormalize"):
            as_policy(PPO.load(tmp_path / "model.zip", raw_env))


def test_row_policy_is_equivariant_to_neighbour_order():
    model = DQN(sb3.RowDQNPolicy, sb3.make_vec_env("MobiNet-RPGM1-v0", 2), seed=0, buffer_size=10)
    rows, order = torch.as_tensor(model.env.reset()).view(2, 25, 63), [0, *range(24, 0, -1)]
    values = model.q_net(rows.flatten(1))
    assert torch.allclose(model.q_net(rows[:, order].flatten(1)), values[:, order], atol=1e-6)
    assert values.std() > 0


def test_replay_buffer_discounts_by_the_second(relay_network):
    env = sb3.make_vec_env(ID, 1, **relay_network, rewards={"gamma": 0.5})
    buffer = sb3.TimedReplayBuffer(1, env.observation_space, env.action_space, reward_scale=1)
    env.reset(), env.step(np.array([0]))
    observations, rewards, ended, infos = env.step(np.array([1]))
    buffer.add(observations, observations, np.array([1]), rewards, ended, infos)
    sample = buffer.sample(1)
    assert (sample.rewards.item(), sample.discounts.item(), sample.dones.item()) == (-2 - 7 / 8, 1 / 32, 1)


@pytest.mark.parametrize("algorithm", [PPO, MaskablePPO])
def test_advantages_are_discounted_by_the_second(algorithm):
    model = algorithm(
        ROW_POLICIES[algorithm], sb3.make_vec_env(ID, 1, max_seconds=40), gae_lambda=1, n_steps=256, seed=0
    )
    model.train = lambda: None
    model.policy.mlp_extractor.critic.body[-1].bias.data.fill_(-3)
    model.policy.mlp_extractor.critic.body[-1].weight.data *= 1000  # So that states differ in value.
    infos = []
    model.learn(256, [sb3.TimedAdvantages(0.1), ConvertCallback(lambda local, _: infos.extend(local["infos"]) or True)])
    expected_return, expected = model.policy.predict_values(torch.as_tensor(model._last_obs)).item(), []
    for info in reversed(infos):
        if "terminal_observation" in info:
            last = model.policy.predict_values(torch.as_tensor(info["terminal_observation"][None])).item()
            expected_return = last * info["TimeLimit.truncated"]
        expected_return = 0.1 * info["discounted_reward"] + 0.99 ** info["elapsed"] * expected_return
        expected.insert(0, expected_return)
    assert model.rollout_buffer.returns.ravel() == pytest.approx(expected, abs=1e-3)
    assert {info.get("TimeLimit.truncated") for info in infos} == {None, True, False}
    with pytest.raises(InputError, match="gamma"):
        PPO("MlpPolicy", model.env, gamma=0.9).learn(1, sb3.TimedAdvantages())


def test_dqn_learns_to_forward_to_the_relay(relay_network):
    settings = {"buffer_size": 500, "learning_starts": 200, "learning_rate": 3e-3, "target_update_interval": 40}
    model = DQN(
        sb3.RowDQNPolicy,
        sb3.make_vec_env(ID, 2, **relay_network),
        seed=0,
        **sb3.DQN_SETTINGS | settings | {"batch_size": 64},
    )
    scenario = make_scenario(trace=relay_network["trace"], messages=relay_network["messages"], ttl=300, buffer=200)
    assert simulate(scenario, as_policy(model.learn(600))).delays.tolist() == [9]


@pytest.mark.parametrize("policy", ["MlpPolicy", sb3.RowActorCriticPolicy])
def test_normalize_observation_is_applied_when_scored(policy, tmp_path):
    env = wrappers.NormalizeObservation(gymnasium.make(ID))
    model = PPO(policy, env, seed=0, **ON_POLICY | {"batch_size": 32}).learn(128)
    mean, std, count = env.obs_rms.mean.copy(), np.sqrt(env.obs_rms.var + 1e-8), env.obs_rms.count
    assert is_scored_like_predict(model, lambda observations: np.float32((observations - mean) / std))
    assert not is_scored_like_predict(model)
    assert env.obs_rms.count == count
    identity = as_policy(model).identity()
    env.obs_rms.mean += 1e-4
    assert as_policy(model).identity() != identity
    model.save(tmp_path / "model.zip")
    with pytest.raises(InputError, match="NormalizeObservation"):
        as_policy(PPO.load(tmp_path / "model.zip"))


class DoubleReward(gymnasium.Wrapper):
    def step(self, action):
        observation, reward, *rest = self.env.step(action)
        return observation, 2 * reward, *rest


class HalveObservation(gymnasium.Wrapper):
    def step(self, action):
        observation, *rest = self.env.step(action)
        return observation / 2, *rest


def test_stateless_observation_wrappers_are_applied_in_order():
    def drop_columns(observations):
        return observations[..., ::2]

    env = wrappers.RescaleObservation(DoubleReward(gymnasium.make(ID)), np.float32(-4), np.float32(4))
    env = wrappers.TransformObservation(env, drop_columns, gymnasium.spaces.Box(-4, 4, (252,)))
    model = PPO("MlpPolicy", env, seed=0, **ON_POLICY | {"batch_size": 32})
    assert is_scored_like_predict(model, lambda observations: drop_columns(8 * observations - 4))


@pytest.mark.parametrize(
    ("name", "wrap"),
    [
        ("FrameStackObservation", lambda env: wrappers.FrameStackObservation(env, 2)),
        ("DelayObservation", lambda env: wrappers.DelayObservation(env, 1)),
        ("TimeAwareObservation", lambda env: wrappers.TimeAwareObservation(wrappers.TimeLimit(env, 99))),
        ("HalveObservation", HalveObservation),
        ("VecFrameStack", lambda env: VecFrameStack(DummyVecEnv([lambda: env]), 2)),
    ],
)
def test_wrapper_that_scoring_cannot_repeat_is_refused(name, wrap):
    with pytest.raises(InputError, match=name):
        as_policy(PPO("MlpPolicy", wrap(gymnasium.make(ID))))


@pytest.mark.parametrize(("algorithm", "output"), [(PPO, "logits"), (DQN, "scores")])
def test_saved_model_records_what_its_outputs_mean(algorithm, output, tmp_path):
    model = algorithm(ROW_POLICIES[algorithm], sb3.make_vec_env(ID, 2), **SMALL_SETTINGS[algorithm])
    save_model(model, tmp_path / "model.safetensors")
    assert load_model(tmp_path / "model.safetensors").provenance == {"output": output}


def test_dqn_gamma_must_equal_the_environments():
    settings = sb3.DQN_SETTINGS | {"buffer_size": 10, "gamma": 0.9}
    with pytest.raises(InputError, match=r"gamma=0\.9,"):
        DQN(sb3.RowDQNPolicy, sb3.make_vec_env(ID, 1), **settings).learn(2)
    model = DQN(sb3.RowDQNPolicy, sb3.make_vec_env(ID, 1, rewards={"gamma": 0.9}, fold=False), **settings).learn(2)
    assert model.replay_buffer.sample(1).discounts.item() == pytest.approx(0.9)


def test_dqn_n_steps_gives_returns_that_are_discounted_by_the_second():
    env, infos, size = sb3.make_vec_env(ID, 1, max_seconds=30), [], 40
    model = DQN(sb3.RowDQNPolicy, env, n_steps=3, seed=0, **sb3.DQN_SETTINGS | {"buffer_size": size})
    model.learn(130, ConvertCallback(lambda local, _: infos.extend(local["infos"]) or True))
    steps, buffer, lengths = np.arange(130 - size, 130), model.replay_buffer, set()
    samples = buffer._get_samples(steps % size)
    for index, step in enumerate(steps):
        expected_return, discount = 0, 1
        for length, info in enumerate(infos[step : step + 3]):  # noqa: B007
            expected_return, discount = (
                expected_return + discount * info["discounted_reward"],
                discount * info["discount"],
            )
            if "terminal_observation" in info:
                break
        lengths.add(length + 1)
        assert (samples.rewards[index].item(), samples.discounts[index].item()) == pytest.approx(
            (0.01 * expected_return, discount), abs=1e-6
        )
        assert samples.dones[index] == (info.get("TimeLimit.truncated") is False)
        assert (samples.next_observations[index].numpy() == buffer.next_observations[(step + length) % size, 0]).all()
    assert lengths == {1, 2, 3}


def test_sequence_follows_num_timesteps():
    env = sb3.make_vec_env(ID, 16, sequence=["rwp-slow", "rwp-fast"], stage_steps=160, max_seconds=2, warmup=0)
    DQN(sb3.RowDQNPolicy, env, buffer_size=100, learning_starts=999).learn(256)
    assert {simulation.scenario.name for simulation in env.get_attr("simulation")} == {"rwp-fast"}


@pytest.mark.parametrize("policy", ["MlpPolicy", sb3.RowMaskablePolicy])
def test_multi_copy_model_is_scored_with_its_budget_and_masks(policy, tmp_path):
    env = sb3.make_vec_env(ID, 2, copies=4)
    MaskablePPO(policy, env, seed=0, **ON_POLICY).learn(64).save(tmp_path / "model.zip")
    model, decision_count = MaskablePPO.load(tmp_path / "model.zip"), 0
    for batch in Simulation(make_scenario("rwp-mix2", nodes=25, steps=300), as_policy(model)).batches():
        offsets, tokens = np.arange(8), batch.packets["tokens"]
        is_used = offsets < np.diff(batch.start)[:, None]
        rows = batch.start[:-1, None] + offsets * is_used
        lacks_copy = ~batch.has_copy[rows]
        masks = np.hstack([lacks_copy | (offsets == 0), *[lacks_copy & (tokens > 1)[:, None]] * 2])
        actions, _ = model.predict(batch.features[rows].reshape(len(batch), -1), deterministic=True, action_masks=masks)
        assert (actions % 8 == batch.choices).all() and tokens.max() <= 4
        decision_count += np.count_nonzero(actions)
    assert decision_count
    with pytest.raises(InputError, match="copies="):
        PPO(sb3.RowActorCriticPolicy, env)


def test_training_and_scoring_work_under_a_link_rate():
    links = {"link_rate": "250k", "message_bytes": ["100k", "1M"], "buffer_bytes": "3M"}
    links["groups"] = [{"name": "car", "nodes": 10}, {"name": "bus", "nodes": 5, "range_m": 90}]
    env = sb3.make_vec_env(ID, 4, features="transfer", threads=2, **links)
    model = PPO(sb3.RowActorCriticPolicy, env, seed=0, **ON_POLICY).learn(128, sb3.TimedAdvantages())
    env.close()
    policy = as_policy(model)
    assert policy.needs.features == "transfer"
    assert simulate(make_scenario("rwp-mix2", steps=600, **links), policy).metrics()["delivery_rate"] > 0
