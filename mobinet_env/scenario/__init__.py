"""What a run simulates: its settings, node groups, traffic and limits."""

from mobinet_env.scenario.builder import SCENARIOS
from mobinet_env.scenario.groups import NodeGroup, Radio
from mobinet_env.scenario.loading import make_scenario
from mobinet_env.scenario.settings import TRAINING_LIMITS, UNLIMITED_STEPS, Scenario

__all__ = ["SCENARIOS", "TRAINING_LIMITS", "UNLIMITED_STEPS", "NodeGroup", "Radio", "Scenario", "make_scenario"]
