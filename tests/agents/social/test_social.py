"""`drl-social`: its tables, its network, its option, and its training."""

import dataclasses
import math

import numpy as np
import pytest

from mobinet_agents import make_policy
from mobinet_agents.learning.rounds import train
from mobinet_agents.networks.model import load_model
from mobinet_agents.social.policy import DrlSocial, pack_parameters, unpack_parameters
from mobinet_agents.social.recipe import SocialRecipe
from mobinet_env import InputError, make_scenario, simulate
from mobinet_env.beacons import contact_history
from mobinet_experiments.people.populations import generate_population_trace
from support.routers import create_simulation, make_contact_scenario


@pytest.fixture(scope="module")
def population():
    """A generated trace that the shipped model was not trained on."""
    trace = generate_population_trace(1000)
    return make_scenario(
        trace=trace, steps=min(trace.steps, 60_000), ttl_seconds=21_600, packet_rate=0.0005, flow_duration=100
    )


def test_contact_history_of_chain():
    # Node 2 meets node 3 at 0 s and, in the same contact, 60 s. Node 1 meets node 2 at 100 s, and node 0 at 200 s.
    scenario = make_contact_scenario(4, [(2, 3, 0, 61), (1, 2, 100, 101), (0, 1, 200, 201)], steps=300)
    simulation, state = create_simulation(scenario, "drl-social")
    result, tables = simulation.run(), state.history.tables[:, :, 3]
    direct = math.exp(-100 / 1800) + math.exp(-40 / 1800)
    assert tables[2, contact_history.DIRECT_SHORT] == pytest.approx(direct)
    assert tables[1, contact_history.TWO_HOP_SHORT] == pytest.approx(direct / (1 + direct) * math.exp(-100 / 1800))
    assert tables[0, contact_history.THREE_HOP] == pytest.approx(2 / 3 / (1 + 1), rel=0.01)
    assert tables[0, [contact_history.HEARD_AGE, contact_history.ROUTE_AGE]].tolist() == [140, 140 + 2 * 1800]
    assert result.control_bytes == 2 * 4 * (12 * 4 + 2) + 2 * 63  # Four exchanges, and a byte in each beacon.


@pytest.mark.parametrize("offset", [-0.01, 0.01])
def test_copies_if_network_output_is_positive(offset):
    model = load_model("drl-social")
    scenario = make_contact_scenario(3, [(1, 2, 0, 1), (0, 1, 50, 51)], [(1, 0, 2)])
    simulation, state = create_simulation(scenario, DrlSocial(model))
    next(simulation.batches())
    (weight, bias), (output_weight, _) = model.layers
    score = output_weight @ np.maximum(0, np.hstack([weight, model.extras["copy_weight"]]) @ state.inputs + bias)
    shifted = dataclasses.replace(model, layers=((weight, bias), (output_weight, offset - score)))
    assert simulate(scenario, DrlSocial(shifted)).packets["transmissions"].tolist() == [offset > 0]


def test_lower_transmission_cost_delivers_more(population):
    specs = ("direct", "drl-social,transmission_cost=0.5", "drl-social,transmission_cost=0.05", "oracle")
    direct, high_cost, low_cost, oracle = (simulate(population, make_policy(spec)).metrics() for spec in specs)
    assert direct["delivered"] < high_cost["delivered"] < low_cost["delivered"] <= oracle["delivered"]
    assert 2 * high_cost["transmissions"] < low_cost["transmissions"]


def test_fine_tuning_raises_objective(population, tmp_path):
    # The initial model has a constant negative score, so it makes no copy.
    initial = pack_parameters(load_model("drl-social")) * 0
    initial[-1, 0] = -0.05
    unpack_parameters(initial).save(tmp_path / "initial.safetensors")
    recipe = SocialRecipe(((population,),), tmp_path / "initial.safetensors", rounds=6, runs=1, messages=150)
    train(recipe, tmp_path / "out")
    before, after = (
        simulate(population, make_policy(str(tmp_path / path))).metrics()
        for path in ("initial.safetensors", "out/model.safetensors")
    )
    objective = [math.log(run["delivery_rate"]) - 0.1 * math.log(run["transmissions"]) for run in (before, after)]
    assert objective[1] > objective[0] + 0.1


def test_training_from_scratch_is_reproducible(tmp_path):
    recipe = SocialRecipe(((make_scenario("rwp-fast", nodes=10, steps=300),),), rounds=2, runs=1, messages=20)
    assert train(recipe, tmp_path / "a").digest == train(recipe, tmp_path / "b").digest


def test_refuses_model_of_wrong_shape():
    with pytest.raises(InputError, match="expected weights of shapes"):
        DrlSocial(dataclasses.replace(load_model("drl-social"), extras={}))
