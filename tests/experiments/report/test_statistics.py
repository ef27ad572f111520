import numpy as np
import pandas as pd
import pytest
from scipy import stats

from mobinet_experiments.report.formats import format_cells
from mobinet_experiments.report.statistics import compute_means, paired, reduction


def create_runs(**delays):
    rows = [(name, seed, delay) for name, values in delays.items() for seed, delay in enumerate(values)]
    return pd.DataFrame(rows, columns=["policy", "seed", "delay"]).assign(scenario="s", range_m=50.0)


def test_differences_are_paired_by_seed_despite_shuffled_and_missing_rows():
    a, b = [10, 200, 3000, 45, 7], [12, 205, 3001, 49]
    (row,) = paired(create_runs(a=a, b=b).sample(frac=1, random_state=0), [("b", "a")], metrics=["delay"]).itertuples()
    low, high = stats.ttest_rel(b, a[:4]).confidence_interval()
    assert (row.delay - row.delay_ci95, row.delay + row.delay_ci95) == pytest.approx((low, high))


def test_reduction_interval_has_95_percent_coverage():
    rng, covered = np.random.default_rng(0), 0
    for _ in range(100):
        other = rng.normal(100, 10, 5)
        fraction, half_width = reduction(create_runs(a=0.6 * other + rng.normal(0, 3, 5), b=other), "a", "b")
        covered += abs(fraction - 0.4) <= half_width
    assert 90 <= covered < 100


def test_cells_show_defined_values_and_run_counts():
    texts = format_cells(compute_means(create_runs(a=[1000, 1002], b=[0.9996, None], c=[None]), ["policy"], ["delay"]))
    assert texts.to_numpy().tolist() == [["a", "2", "1001 ± 13"], ["b", "2", "0.9996 (1 of 2 runs)"], ["c", "1", "-"]]


@pytest.mark.parametrize(("model_deviation", "seed_deviation"), [(10, 1), (1, 10), (5, 5)])
def test_interval_over_models_and_seeds_has_95_percent_coverage(model_deviation, seed_deviation):
    rng, (trial_count, model_count, seed_count) = np.random.default_rng(0), (200, 4, 6)
    seed_effects = rng.normal(0, seed_deviation, (trial_count, 1, seed_count))
    delays = rng.normal(0, model_deviation, (trial_count, model_count, 1)) + seed_effects
    delays += rng.normal(0, 1, delays.shape)
    tables = [
        pd.DataFrame(
            dict(zip(["trial", "replicate", "seed"], np.indices(values.shape).reshape(3, -1), strict=True))
        ).assign(policy=policy, delay=values.ravel())
        for policy, values in (("baseline", seed_effects), ("models", delays))
    ]
    for table in (
        compute_means(tables[1], ["trial"], ["delay"]),
        paired(pd.concat(tables), None, ["trial"], ["delay"]),
    ):
        assert 0.91 <= (table["delay"].abs() <= table["delay_ci95"]).mean() <= 0.99  # The true mean is 0.
