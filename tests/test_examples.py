import runpy
import sys
from pathlib import Path

import pytest

from mobinet_agents import make_policy

EXAMPLES = Path(__file__).parents[1] / "examples"
THIRD_PARTY = {"torchrl_ppo", "rllib_ppo"}  # `make examples` runs these, in an environment of their own.
# Example -> a part of what it prints, or the model that it writes.
EXPECTED_OUTPUTS = {
    "random_agent": "forwards",
    "custom_heuristic": "custom: 100% delivered",
    "continual_distillation": "distillation: average performance",
    "custom_trace": "P packet",
    "udp_nodes": "same hops as the simulator: True",
    "attention_ppo": "attention: ",
    "multi_copy_ppo": "spray-wait,copies=2: ",
    "sb3_ppo": "ppo.safetensors",
    "pettingzoo_ppo": "pettingzoo_ppo.safetensors",
}


@pytest.mark.parametrize("name", sorted({path.stem for path in EXAMPLES.glob("*.py")} - THIRD_PARTY))
def test_example_runs(name, tmp_path, monkeypatch, capsys):
    expected = EXPECTED_OUTPUTS[name]
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", [name, "1", "1"])
    runpy.run_path(str(EXAMPLES / f"{name}.py"), run_name="__main__")
    if expected.endswith(".safetensors"):
        assert make_policy(expected).needs.features == "paper"
    else:
        assert expected in capsys.readouterr().out
