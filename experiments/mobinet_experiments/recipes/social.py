"""The recipe of `drl-social`."""

from mobinet_agents.social.recipe import SocialRecipe
from mobinet_env import make_scenario
from mobinet_experiments.people.populations import generate_population_trace
from mobinet_experiments.people.workload import load_traces

GENERATED_COUNT = 24


def make_social_recipe() -> SocialRecipe:
    """`drl-social`, on three real contact traces and on generated ones, in alternation."""
    real_scenarios = [make_scenario(trace=trace) for trace in load_traces()]
    scenarios = []
    for index in range(GENERATED_COUNT):
        scenarios += [
            real_scenarios[index % len(real_scenarios)],
            make_scenario(trace=generate_population_trace(index)),
        ]
    return SocialRecipe((tuple(scenarios),))
