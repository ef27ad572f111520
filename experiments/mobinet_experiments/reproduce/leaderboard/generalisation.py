"""`drl-motion` outside its training distribution: fewer scenarios, other motion, more nodes, noise, and rotation."""

import numpy as np

from mobinet_env import Scenario, make_scenario
from mobinet_env.mobility import Mobility
from mobinet_env.traces import trace_from_positions
from mobinet_experiments.report.statistics import compute_means, pivot_by_policy, reduction
from mobinet_experiments.reproduce.leaderboard.standings import compute_standings
from mobinet_experiments.reproduce.paper.table3 import make_scenarios
from mobinet_experiments.reproduce.study import RANGES, Study
from mobinet_experiments.runs import grid

POLICIES = ("oracle", "drl-motion", "geographic", "drl-cl", "utility-tuned", "direct")
TRANSFORMS = {"as it is": (0, 0), "shifted by 5,000 km": (0, 5e6), "turned by 37 degrees": (37, 0)}


def reproduce(study: Study) -> None:
    report, steps = study.report, study.size(12_000, 1500)
    models = {"drl-motion": "drl-motion", "three scenarios": "drl-motion,model=motion-paper", "drl-cl": "drl-cl"}
    report.heading("Trained only on the paper's three scenarios")
    table = compute_standings(study.run(grid(make_scenarios(study), models, study.seeds[:1])))
    report.table("three-scenarios", table, "Ratios to the published DRL-CL over Table III's cells, one run each.")

    report.heading("The shipped model in other worlds")
    report.text(
        "A fifth of the nodes are fast. Training had no Gauss-Markov motion, at most 300 nodes, and some noise."
    )
    held_out_scenarios = [
        *(
            make_scenario(
                name="Gauss-Markov", mobility={"model": "gauss-markov", "fast_share": 0.2}, range_m=r, steps=steps
            )
            for r in RANGES
        ),
        make_scenario("rwp-mix3", name="1,000 nodes", nodes=1000, steps=steps // 4, cooldown=steps // 6),
        make_scenario("rwp-mix3", name="no noise", steps=steps),
        make_scenario("rwp-mix3", name="5 m of noise", steps=steps, position_noise=5),
    ]
    runs = study.run(grid(held_out_scenarios, POLICIES, study.seeds[:3]))
    report.table("other-worlds", compute_means(runs), "Means over runs ± their 95% intervals.")
    delay = pivot_by_policy(runs, "delay_all")
    ratio = delay["drl-motion"] / delay.drop(columns=["oracle", "drl-motion"]).min(axis=1)
    report.verdict(
        "drl-motion has the least delay_all of these single-copy policies in each of the other worlds.",
        ", ".join(f"{name} at {range_m:g} m: {value:.2f} of the next" for (name, range_m), value in ratio.items()),
        (ratio < 1).all(),
    )

    report.heading("The same movement, shifted and turned")
    transformed = [_make_transformed_scenario(name, *transform, steps // 2) for name, transform in TRANSFORMS.items()]
    runs = study.run(grid(transformed, ["drl-motion"], study.seeds))
    report.table("moved", compute_means(runs), "One trace of rwp-mix3, and draws of the traffic.")
    first, *others = TRANSFORMS
    changes = [reduction(runs.assign(policy=runs["scenario"]), name, first) for name in others]
    report.verdict(
        "Shifting or turning a trace changes drl-motion's delay by no more than its 95% interval, or 0.1%.",
        ", ".join(
            f"{name}: {-relative_reduction:+.2%} ± {half_width:.2%}"
            for name, (relative_reduction, half_width) in zip(others, changes, strict=True)
        ),
        all(abs(relative_reduction) <= max(half_width, 1e-3) for relative_reduction, half_width in changes),
    )


def _make_transformed_scenario(name: str, degrees: float, metres: float, steps: int) -> Scenario:
    mobility = make_scenario("rwp-mix3").movement
    assert isinstance(mobility, Mobility)
    x, y = mobility.walk(100, np.random.SeedSequence(0)).positions(0, steps).transpose(1, 0, 2)
    points = (x + 1j * y) * np.exp(1j * np.radians(degrees)) + metres * (1 + 1j)
    return make_scenario(trace=trace_from_positions(np.stack([points.real, points.imag], -1), name=name))
