"""The option search and `mobinet tune`."""

import pytest

from mobinet_agents import make_policy
from mobinet_env import make_scenario
from mobinet_experiments.tuning import SPACES, Trial, evaluate_spec, tune_options


def test_search_finds_convex_minimum_without_repeats():
    def score(spec):
        evaluated_specs.append(spec)
        a, b = (int(part[2:]) for part in spec.split(",")[1:])
        return Trial(spec, (a - 8) ** 2 + (b - 1) ** 2 + a * b / 10, 0)

    evaluated_specs = []
    assert tune_options("p", {"a": range(10), "b": range(7)}, score).spec == "p,a=8,b=1"
    assert len(evaluated_specs) == len(set(evaluated_specs)) < 25


@pytest.mark.parametrize("name", SPACES)
def test_defaults_are_in_search_space(name):
    policy = make_policy(name)
    for option, values in SPACES[name].items():
        default = getattr(policy, option)
        assert getattr(default, "with_positions", default) in values
    assert evaluate_spec(name, [make_scenario("rwp-fast", nodes=25, steps=500)]).delay_all > 1


def test_tune_prints_best_and_default_trials(mobinet):
    *trials, best, default = (line.split() for line in mobinet("tune spray-focus --steps 300")[1].splitlines()[1:])
    assert best[0] == "best" and float(best[1]) == min(float(trial[0]) for trial in trials)
    assert (default[0], default[-1]) == ("default", "spray-focus")
