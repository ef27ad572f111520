"""The learned policies and their learners under link rates, message sizes, byte buffers and node groups."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from mobinet_agents import make_policy
from mobinet_agents.motion import spray_learner
from mobinet_agents.motion.spray import HIDDEN_COUNT, INPUTS, MOVE, DrlSpray
from mobinet_agents.motion.training_traffic import draw_messages
from mobinet_agents.networks.model import load_model
from mobinet_env import Message, Simulation, make_scenario, simulate
from mobinet_experiments.reproduce.town import SETTINGS_PATH
from support.networks import get_cluster_coordinates, make_line_scenario

SCENARIO_FILE = """
base = "rwp-mix2"
steps = 1500
cooldown = 500
flow_duration = 50
packet_rate = 0.02
link_rate = "250k"
message_bytes = [250000, 750000]
buffer_bytes = "5M"
ttl_seconds = 600
drop_policy = "oldest"
mobility.side_m = 600

[[groups]]
name = "walkers"
nodes = 20
range_m = 40

[[groups]]
name = "relays"
nodes = 4
traffic = false
buffer_bytes = "20M"
link_rate = "1M"
mobility = { model = "waypoint", fast_share = 1.0, side_m = 600 }
"""
SHORT_TRAINING = {
    "drl-cl": "--set round_steps=500 --set epochs=1",
    "drl-motion": "--set rounds=2 --set rollouts=1 --set evaluations=10000 --set pairs=500",
    "drl-spray": "--set rounds=2 --set runs=1 --set messages=10",
}


@pytest.fixture
def scenario(tmp_path):
    (tmp_path / "scenario.toml").write_text(SCENARIO_FILE)
    return make_scenario(tmp_path / "scenario.toml")


@pytest.mark.parametrize("name", SHORT_TRAINING)
def test_finetuned_policy_delivers_more_than_direct(mobinet, scenario, name):
    assert mobinet(f"finetune scenario.toml --model {name} {SHORT_TRAINING[name]} --out out")[::2] == (0, [])
    assert load_model("out").digest != load_model(name).digest
    tuned, direct = (simulate(scenario, make_policy(spec), 1).metrics() for spec in (f"{name},model=out", "direct"))
    assert tuned["aborted"] > 0 and tuned["delivery_rate"] > direct["delivery_rate"]


@pytest.mark.parametrize(("recipe", "name"), [("fast", "drl-cl"), ("motion-paper", "drl-motion")])
def test_train_on_scenario_file_and_resume(mobinet, scenario, recipe, name):
    command = f"train scenario.toml --recipe {recipe} {SHORT_TRAINING[name]} --out out"
    assert mobinet(command)[0] == 0
    model = load_model("out")
    ((settings,),) = model.provenance["recipe"]["stages"]
    assert (settings["steps"], settings["link_rate"], len(settings["groups"])) == (1500, 250_000, 2)
    assert mobinet(command)[0] == 0 and load_model("out").digest == model.digest
    Path("scenario.toml").write_text(SCENARIO_FILE.replace("20M", "30M"))
    status, _, (error,) = mobinet(command)
    assert status == 2 and "other groups" in error


def test_training_messages_have_scenario_endpoints_and_sizes(scenario):
    listed = make_scenario(scenario, messages=(Message(0, 0, 1, bytes=7), Message(0, 0, 1)))
    messages = draw_messages(listed, 200, 0, 10, np.random.default_rng(0))
    assert {node for message in messages for node in (message.source, message.destination)} == set(map(str, range(20)))
    sizes = np.array([message.bytes for message in messages])
    assert 70 < (sizes == 7).sum() < 130 and ((sizes == 7) | (abs(sizes - 500_000) <= 250_000)).all()


def test_equal_heads_have_equal_outcomes(scenario):
    """Otherwise the order in which a message's packets get the link would pass for a gradient."""
    messages, policy = draw_messages(scenario, 10, 100, 200, np.random.default_rng(0)), DrlSpray()
    policy.heads = policy.heads.repeat(40, axis=0)
    delays, transmissions = spray_learner._simulate_heads(scenario, messages, policy, 0, 1000)
    assert len(set(delays)) > 5
    assert not np.ptp(delays.reshape(10, 4), axis=1).any() and not np.ptp(transmissions.reshape(10, 4), axis=1).any()


@pytest.mark.parametrize(("contact_steps", "copy_count"), [(2, 1), (4, 2)])
def test_drl_spray_records_split_only_after_transfer(contact_steps, copy_count):
    """The transfer takes 2.5 s."""
    positions = [get_cluster_coordinates(3, (0, 1))] * contact_steps + [get_cluster_coordinates(3)] * 3
    scenario = make_scenario(
        make_line_scenario(positions, [(0, 0, 2)]), link_rate=100, message_bytes=250, free_control=True
    )
    policy = DrlSpray(copies=2, eagerness=50)
    policy.heads[0, HIDDEN_COUNT + MOVE, INPUTS.index("bias")] = -100
    simulation = Simulation(scenario, policy)
    metrics = simulation.run().metrics()
    copies = simulation.world.copies
    split_times = copies.header[copies.records["tokens"] > 0, 0].tolist()
    assert (metrics["aborted"] > 0, split_times) == (copy_count == 1, [0] if copy_count == 1 else [2, 2])
    assert copies.header.any() == (copy_count == 2)


@pytest.mark.parametrize(
    "arguments",
    [
        "train {path} --set steps=600",
        "train --recipe curriculum.toml",
        "finetune {path} --steps 600 --set round_steps=300",
        "finetune {path} --steps 600 --model drl-motion " + SHORT_TRAINING["drl-motion"],
        "finetune {path} --steps 600 --model drl-spray " + SHORT_TRAINING["drl-spray"],
    ],
)
def test_train_on_settings_file_of_the_one(mobinet, arguments):
    shutil.copytree(SETTINGS_PATH.parent, "town")
    Path("curriculum.toml").write_text('range_m = 99\nstages = [{ base = "town/town.txt", steps = 600 }]\n')
    assert mobinet(arguments.format(path="town/town.txt") + " --out out")[0] == 0
    ((settings,),) = load_model("out").provenance["recipe"]["stages"]
    expected = {"steps": 600, "nodes": 60, "range_m": 20, "link_rate": 125_000, "ttl_seconds": 5400}
    assert {key: settings[key] for key in expected} == expected
    assert settings["buffer"] == make_scenario(SETTINGS_PATH).buffer and 20 < len(settings["messages"]) < 40
    assert all(json.loads(line).get("samples", 1) for line in Path("out/metrics.jsonl").read_text().splitlines())
