import numpy as np
import pytest

from mobinet_agents import make_policy
from mobinet_agents.export import export_onnx
from mobinet_agents.motion.policy import DrlMotion
from mobinet_agents.networks.model import load_model
from mobinet_env import InputError, Needs, Policy, Simulation, make_scenario, simulate

SCENARIO = make_scenario("rwp-mix3", nodes=60, steps=4000, flow_duration=10, flows_per_node=0.6)


def compute_metrics(spec):
    return simulate(SCENARIO, make_policy(spec), seed=7).metrics()


def test_drl_motion_equals_reference_on_public_features():
    class ReferencePolicy(Policy):
        needs = Needs(features="motion")
        layers, hop_cost = load_model("drl-motion").get_full_width_layers(), make_policy("drl-motion").hop_cost

        def score(self, batch):
            values = batch.features
            for weight, bias in self.layers:
                out = values @ weight.T + bias
                values = out.clip(min=0)
            delay = np.exp(out[:, 0].clip(0, 12))
            holder_delay = delay[batch.start[batch.decision]]
            margin = self.hop_cost * (
                holder_delay
                + 6 * holder_delay.clip(max=100)
                + 5 * batch.column("link_lasts") * (holder_delay - 20).clip(min=0)
            )
            return -delay - margin * (1 - batch.column("stay"))

    short = make_scenario(SCENARIO, steps=1500)
    ours, reference = (
        simulate(short, policy, seed=1).packets for policy in (make_policy("drl-motion"), ReferencePolicy())
    )
    assert ours["transmissions"].sum() > 300
    assert (ours == reference).mean() > 0.97  # Rounding can change a near tie.


def test_learned_policies_have_lower_delay_than_heuristics():
    delay = {
        spec: compute_metrics(spec)["delay_all"] for spec in ("drl-spray", "drl-motion", "geographic", "utility-tuned")
    }
    assert list(delay) == sorted(delay, key=delay.get)


def test_hop_cost_trades_delay_for_transmissions():
    default, costly = compute_metrics("drl-motion"), compute_metrics("drl-motion,hop_cost=0.2")
    assert costly["transmissions"] < 0.6 * default["transmissions"]
    assert costly["delay_all"] > default["delay_all"]


@pytest.mark.parametrize("copies", [1, 3, 8])
def test_drl_spray_respects_copy_budget(copies):
    simulation, max_copies = (
        Simulation(make_scenario(SCENARIO, steps=1500), make_policy(f"drl-spray,copies={copies}")),
        0,
    )
    for batch in simulation.batches():
        given = np.add.reduceat(simulation.world.decisions.give[: batch.rows], batch.start[:-1])
        assert (given == batch.packets["tokens"]).all()
        max_copies = max(max_copies, simulation.world.packets.records["copies"].max())
    assert copies / 2 < max_copies <= copies


@pytest.mark.parametrize("spec", ["drl-motion,model=drl-cl", "drl-spray,model=drl-motion", "drl-motion,hop_cost=-1"])
def test_invalid_options_are_refused(spec):
    with pytest.raises(InputError):
        make_policy(spec)


def test_exported_graph_makes_same_choices(tmp_path):
    runtime = pytest.importorskip("onnxruntime")
    export_onnx(make_policy("drl-motion"), tmp_path / "motion.onnx")
    session, same = runtime.InferenceSession(tmp_path / "motion.onnx"), []

    class WithFeatures(DrlMotion):
        needs = Needs(features="motion")

    for batch in Simulation(make_scenario(SCENARIO, steps=300), WithFeatures()).batches():
        for rows, choice in zip(np.split(batch.features, batch.start[1:-1]), batch.choices, strict=True):
            same.append((session.run(["choice"], {"features": rows})[0] == choice, choice > 0))
    agrees, moves = np.array(same).T
    assert moves.sum() > 200
    assert agrees.all()
    with pytest.raises(InputError, match="no export"):
        export_onnx(make_policy("drl-spray"), tmp_path / "spray.onnx")
