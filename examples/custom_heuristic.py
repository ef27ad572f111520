"""A heuristic as a function. From this directory: mobinet run rwp-mix2 --policy custom_heuristic:score_candidates"""

from mobinet_agents import make_policy
from mobinet_agents.adapters import as_policy
from mobinet_env import FEATURE_SETS, make_scenario, simulate

COLUMNS = FEATURE_SETS["paper"].columns
TIMER, DISPERSION, TRANSMIT = map(COLUMNS.index, ("candidate_timer", "candidate_dispersion_long", "transmit"))


def score_candidates(rows):
    """Score each candidate: prefer nodes with a high dispersion and a low timer for the destination."""
    return 3 * rows[:, DISPERSION] - rows[:, TIMER] - 0.05 * rows[:, TRANSMIT]


if __name__ == "__main__":
    scenario = make_scenario("rwp-mix2", nodes=25, steps=5000)
    for name, policy in (("utility", make_policy("utility")), ("custom", as_policy(score_candidates))):
        metrics = simulate(scenario, policy).metrics()
        print(f"{name}: {metrics['delivery_rate']:.0%} delivered, delay {metrics['delay']:.0f} s")
