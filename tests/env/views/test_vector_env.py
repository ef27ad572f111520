import pickle
import threading

import gymnasium
import numpy as np
import pytest
from gymnasium.error import ResetNeeded
from gymnasium.utils.env_checker import data_equivalence
from gymnasium.vector import AutoresetMode

from mobinet_env import InputError, Policy
from mobinet_env.kernels import Compiled, Stateless, kernel

ID = "MobiNet-RWPmix-v0"


def assert_equal_infos(actual, expected):
    """Both infos have the same entries, and the same zeros for the environments that have none."""
    assert actual.keys() == expected.keys()
    for key in [key for key in actual if not key.startswith("_")]:
        valid = expected[f"_{key}"]
        assert (actual[f"_{key}"] == valid).all()
        if key == "final_info":
            assert_equal_infos(actual[key], expected[key])
        else:
            assert all(map(np.array_equal, actual[key], expected[key], strict=True))


@pytest.mark.parametrize("mode", AutoresetMode)
@pytest.mark.parametrize("options", [{"max_seconds": 60}, {"steps": 300}])
def test_each_environment_equals_the_single_environment(mode, options):
    native = gymnasium.make_vec(ID, 3, autoreset_mode=mode, **options)
    singles = gymnasium.make_vec(ID, 3, "sync", {"autoreset_mode": mode}, **options)
    assert (native.observation_space, native.action_space) == (singles.observation_space, singles.action_space)
    assert (native.reset(seed=5)[0] == singles.reset(seed=5)[0]).all()
    end_counts = np.zeros(2, int)
    for step, actions in enumerate(np.random.default_rng(0).integers(8, size=(400, 3))):
        if step == 200:
            native = pickle.loads(pickle.dumps(native))
        (*actual, infos), (*expected, expected_infos) = native.step(actions), singles.step(actions)
        assert data_equivalence(actual, expected, exact=True)
        assert_equal_infos(infos, expected_infos)
        end_counts += np.sum(actual[2:], axis=1)
        if mode is AutoresetMode.DISABLED and (ended := actual[2] | actual[3]).any():
            with pytest.raises(InputError, match="reset_mask"):
                native.step(actions)
            first, second = (env.reset(options={"reset_mask": ended})[0] for env in (native, singles))
            assert (first == second).all()
    assert end_counts.all()


def test_invalid_calls_are_refused():
    envs = gymnasium.make_vec(ID, 2)
    with pytest.raises(ResetNeeded):
        envs.step([0, 0])
    envs.reset(seed=[1, None])
    for actions in ([0], [0, 8], [0, -1], [0.0, 1.0], 0, [[0], [0, 1]]):
        with pytest.raises(InputError, match="2 actions"):
            envs.step(actions)
    with pytest.raises(gymnasium.error.Error, match="wrappers"):
        gymnasium.make_vec(ID, 2, wrappers=[gymnasium.wrappers.RecordEpisodeStatistics])


@pytest.mark.parametrize("make", [gymnasium.make, gymnasium.make_vec])
def test_unseeded_run_is_repeatable_from_np_random_seed(make):
    first, second, third = (make(ID, warmup=20) for _ in range(3))
    first.np_random, second.np_random = np.random.default_rng(1), np.random.default_rng(1)
    observation = first.reset()[0]
    assert (second.reset()[0] == observation).all()
    assert (third.reset(seed=first.np_random_seed)[0] == observation).all()


def test_stage_steps_counts_the_steps_of_all_environments():
    envs = gymnasium.make_vec(ID, 8, sequence=["rwp-slow", "rwp-fast"], stage_steps=80, max_seconds=2, warmup=0)
    envs.reset(seed=2**64 - 3)
    stages = np.array([envs.step(np.zeros(8, int))[4]["stage"] for _ in range(14)])
    assert not stages[:9].any() and stages[-1].all()  # 80 steps are 10 calls, and an episode lasts 2 at most.
    assert not envs.reset(seed=0)[1]["stage"].any()


def count_workers():
    return sum(thread.name == "mobinet-env" for thread in threading.enumerate())


@pytest.mark.parametrize("options", [{"autoreset_mode": "SameStep", "max_seconds": 40}, {"steps": 200}], ids=str)
def test_results_do_not_depend_on_the_thread_count(options, monkeypatch):
    monkeypatch.setattr("os.process_cpu_count", lambda: 4)
    serial, threaded = (gymnasium.make_vec(ID, 7, threads=threads, **options) for threads in (1, 3))
    assert data_equivalence(serial.reset(seed=0), threaded.reset(seed=0), exact=True)
    assert count_workers() == 2
    for step, actions in enumerate(np.random.default_rng(0).integers(8, size=(300, 7))):
        if step == 150:
            threaded.close()
            threaded = pickle.loads(pickle.dumps(threaded))
        assert data_equivalence(serial.step(actions), threaded.step(actions), exact=True)
    del threaded
    assert count_workers() == 0


@kernel
def raise_after_warmup(world, state):
    if world.time > 650:
        raise ValueError("from a kernel")


class RaisingPolicy(Policy):
    def compile(self, world):
        return Compiled(Stateless(), step=raise_after_warmup)


def test_exception_in_a_kernel_ends_the_threads_and_needs_a_reset(monkeypatch):
    monkeypatch.setattr("os.process_cpu_count", lambda: 2)
    envs = gymnasium.make_vec(ID, 8, threads=2, background=RaisingPolicy())
    with pytest.raises(ValueError, match="from a kernel"):
        envs.reset(seed=0)
        for _ in range(100):
            envs.step(np.zeros(8, int))
    assert count_workers() == 0
    with pytest.raises(ResetNeeded):
        envs.step(np.zeros(8, int))
