"""The contact traces of people, the defaults tuned on them, and `mobinet reproduce contacts`."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from mobinet_agents import make_policy
from mobinet_experiments.people.populations import generate_population_trace
from mobinet_experiments.people.tuning import SPACES, create_tuning_scenarios, evaluate_spec
from mobinet_experiments.reproduce.contacts import compare_with_baselines


def test_generated_trace_depends_only_on_index():
    first, again, other = map(generate_population_trace, (3, 3, 5))
    assert first.digest == again.digest != other.digest
    assert 40 < len(first.node_ids) <= 300 and not first.notes


@pytest.mark.parametrize("spec", SPACES)
def test_contact_defaults_are_in_search_space(spec):
    policy = make_policy(spec)
    for option, values in SPACES[spec].items():
        default = getattr(policy, option)
        assert getattr(default, "on_contact_trace", default) in values


def test_tuning_trial_measures_delivery_and_cost():
    scenarios = create_tuning_scenarios(max_steps=10_000)[:1]
    direct, spray = (evaluate_spec(scenarios, spec) for spec in ("direct", "spray-wait"))
    assert direct.delivery_rate < spray.delivery_rate and direct.transmissions < spray.transmissions


@pytest.mark.parametrize(("delivery_rate", "cheapest", "ratio"), [(0.5, "spray-wait", 2), (0.7, "epidemic", 25)])
def test_comparison_interpolates_between_copy_budgets(delivery_rate, cheapest, ratio):
    rows = [("oracle", 0.9, 2), ("direct", 0.1, 0.1), ("epidemic", 0.9, 100), ("drl-social", delivery_rate, 4)]
    rows += [("spray-wait,copies=4", 0.4, 4), ("spray-wait,copies=16", 0.6, 16)]
    runs = pd.DataFrame(rows, columns=["policy", "delivery_rate", "transmissions"]).assign(deadline=1, scenario="a")
    (row,) = compare_with_baselines(runs).itertuples()
    assert (row.cheapest_baseline, row.transmission_ratio) == (cheapest, pytest.approx(ratio))
    assert row.gap_closed == pytest.approx((delivery_rate - 0.1) / 0.8)


def test_reproduce_uses_trace_directory(mobinet):
    rng = np.random.default_rng(0)
    Path("traces").mkdir()
    assert mobinet("reproduce contacts --traces traces --out out")[::2] == (2, ["mobinet: traces has no trace files"])
    rows = [(20 * slot, *rng.choice(30, 2, replace=False)) for slot in range(200) for _ in range(2)]
    np.savetxt("traces/office.dat", rows, "%d")
    assert mobinet("reproduce contacts --traces traces --quick --workers 1 --out out")[::2] == (0, [])
    runs = pd.read_csv("out/contacts-quick/policies.csv").set_index("policy")
    assert runs["delivery_rate"].idxmax() == "oracle" and set(runs["scenario"]) == {"office.dat"}
    assert "training data" not in Path("out/contacts-quick/report.html").read_text(encoding="utf-8")


def test_reproduce_labels_shipped_traces_as_training_data(mobinet):
    assert mobinet("reproduce contacts --quick --workers 1 --out out")[0] == 0
    assert "are the training data" in Path("out/contacts-quick/report.html").read_text(encoding="utf-8")
