import json
import sys

import numpy as np
import pytest
import torch

from mobinet_agents import make_policy
from mobinet_agents.adapters import as_policy, save_model
from mobinet_agents.function_policies import ObservationPolicy, RowPolicy
from mobinet_env import InputError, Simulation, make_scenario, parallel_env, simulate
from mobinet_experiments.cli import main
from mobinet_experiments.runs.identity import get_policy_settings
from support.torch_modules import MaskedAttention, SelfAttention, create_mlp

SCENARIO = make_scenario("rwp-mix2", nodes=25, range_m=80, steps=300, packet_rate=0.05)
WEIGHTS = np.random.default_rng(0).normal(0, 1000, 63)
MODULE = """
import numpy as np
WEIGHTS = np.load("weights.npy")
def rows(features): return np.sin(features @ WEIGHTS)
def flat(observations): return rows(observations.reshape(len(observations), -1, 63))
def broken(features): return np.full(len(features), np.nan)
"""


def hash_rows(rows):
    return np.sin((rows * WEIGHTS).sum(axis=-1))


def run_command(line):
    with pytest.raises(SystemExit) as exit_info:
        main(line.split())
    return exit_info.value.code or 0


def test_flat_policy_is_scored_on_the_environments_observations():
    def act(observations):
        return (hash_rows(observations.reshape(-1, 3, 63)).sum(1) * 50 % 3).astype(int)

    env = parallel_env(SCENARIO, candidates=3)
    observations, omitted = env.reset(seed=0, options={"evaluation": True})[0], 0
    while env.agents:
        actions = act(np.stack([observations[agent]["observation"] for agent in env.agents]))
        observations, *_, infos = env.step(dict(zip(env.agents, actions, strict=True)))
        omitted += sum(info["omitted"] for info in infos.values())
    assert omitted
    assert env.result().packets.tolist() == simulate(SCENARIO, as_policy(act, candidates=3)).packets.tolist()


def test_relu_module_is_compiled_and_makes_the_same_choices(tmp_path):
    module = create_mlp("ReLU")
    save_model(module, tmp_path / "mine.safetensors")
    records = simulate(SCENARIO, RowPolicy(module)).packets
    assert records["forwards"].max() > 2
    for policy in (as_policy(module), make_policy(str(tmp_path / "mine.safetensors"))):
        assert not isinstance(policy, RowPolicy)
        assert simulate(SCENARIO, policy).packets.tolist() == records.tolist()
    with pytest.raises(InputError, match="ReLU"):
        save_model(create_mlp("Tanh"), tmp_path / "other.safetensors")
    module[0].bias.data[0] = np.nan
    with pytest.raises(InputError, match="NaN"):
        as_policy(module)


def test_command_line_scores_functions_and_identifies_their_weights(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "my_functions", raising=False)
    (tmp_path / "my_functions.py").write_text(MODULE)
    np.save("weights.npy", WEIGHTS)
    run = "run rwp-mix2 --nodes 25 --steps 300 --policy"
    assert run_command(f"{run} my_functions:rows --policy my_functions:flat,candidates=25 --json") == 0
    rows, flat = json.loads(capsys.readouterr().out)
    assert rows["forwards"] == flat["forwards"] > 1
    assert run_command(f"{run} my_functions:rows") == 0
    for policy, message in (
        ("my_functions:broken", "NaN"),
        ("ppo.zip", "run code"),
        ("my_functions:WEIGHTS", "must be"),
    ):
        assert run_command(f"{run} {policy}") == 2
        assert message in capsys.readouterr().err
    before = get_policy_settings("my_functions:rows", make_policy("my_functions:rows"))
    assert before == get_policy_settings("my_functions:rows", make_policy("my_functions:rows"))
    sys.modules["my_functions"].WEIGHTS += 1
    assert before != get_policy_settings("my_functions:rows", make_policy("my_functions:rows"))


@pytest.mark.parametrize("answer", [np.nan, 0.5, 3, -1])
def test_invalid_actions_of_a_flat_policy_are_refused(answer):
    with pytest.raises(InputError, match="the policy"):
        simulate(SCENARIO, ObservationPolicy(lambda observations: np.full(len(observations), answer), candidates=3))


def subtract_mean(rows):
    return hash_rows(rows - rows.mean(axis=0))


class DataDependentBranch(SelfAttention):
    def forward(self, rows):
        return super().forward(rows) * (1 if rows[0, 1] > 0 else -1)


class BatchAxisMixing(MaskedAttention):
    def forward(self, rows, mask):
        return super().forward(rows - rows.mean(dim=(0, 1)), mask)


@pytest.mark.parametrize(
    "create", [SelfAttention, DataDependentBranch, MaskedAttention, BatchAxisMixing, lambda: subtract_mean]
)
def test_each_decision_is_scored_as_if_it_were_alone(create):
    function, sizes = create(), []
    for batch in Simulation(SCENARIO, as_policy(function)).batches(until=120):
        for rows, choice in zip(np.split(batch.features, batch.start[1:-1]), batch.choices, strict=True):
            inputs = [rows if function is subtract_mean else torch.from_numpy(rows)]
            if isinstance(function, MaskedAttention):
                inputs = [inputs[0][None], torch.ones(1, len(rows), dtype=bool)]
            scores = function(*inputs).flatten()
            assert scores.max() - scores[choice] < 1e-5
        sizes.append(np.bincount(np.diff(batch.start)).max())
    assert max(sizes) >= 4  # So that decisions of equal size were evaluated together.


def test_flat_function_gets_one_observation_at_a_time():
    shapes = set()
    policy = as_policy(lambda observations: shapes.add(observations.shape) or [0], candidates=3)
    simulate(SCENARIO, policy)
    assert shapes == {(1, 3 * 63)}


@pytest.mark.parametrize(
    ("function", "message"),
    [(lambda rows: rows[:, :2], "one score for each row"), (lambda rows, mask: (rows, mask), "tuple")],
)
def test_wrong_output_shape_is_refused(function, message):
    with pytest.raises(InputError, match=message):
        simulate(SCENARIO, as_policy(function))
