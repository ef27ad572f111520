"""The PettingZoo environment in its agent-environment cycle (AEC) form."""

from typing import Any

from pettingzoo import AECEnv
from pettingzoo.utils.conversions import parallel_to_aec_wrapper
from pettingzoo.utils.wrappers import OrderEnforcingWrapper

from mobinet_env.views.actions import validate_actions
from mobinet_env.views.parallel_env import NetworkEnv


class _ValidatingAecWrapper(parallel_to_aec_wrapper):
    """Refuses an invalid action at once. PettingZoo's wrapper would store it until the last agent has acted."""

    def step(self, action: Any) -> None:
        agent = self.agent_selection
        if not (self.terminations[agent] or self.truncations[agent]):
            action = int(validate_actions(action, (), self.unwrapped.config.action_count))
        super().step(action)


def aec_env(scenario: Any = None, **options: Any) -> AECEnv:
    """Return `parallel_env` with agents that act in turn. Their actions apply together, after the last turn."""
    return OrderEnforcingWrapper(_ValidatingAecWrapper(NetworkEnv(scenario, **options)))
