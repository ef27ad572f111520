"""Elastic weight consolidation (Kirkpatrick et al., 2017), in the form that keeps one penalty for all stages."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.utils import parameters_to_vector

from mobinet_agents.learning.method import ContinualMethod
from mobinet_env.options import NonNegativeFloat, PositiveInt, Validated


@dataclass
class ElasticWeightConsolidation(ContinualMethod, Validated):
    """Penalises each parameter's distance from its value after the previous stage, by its Fisher information.

    The output is taken as the mean of a unit Gaussian, so a parameter's Fisher information is the mean square of the
    output's gradient. It is summed over the stages.
    """

    strength: NonNegativeFloat = 1.0  # The paper's lambda. The best value depends on the scale of the learner's loss.
    row_count: PositiveInt = 256  # Inputs from which the Fisher information is estimated.
    # Ours: this share of the mean is added to each parameter's Fisher information. Otherwise a ReLU unit that was
    # inactive on the earlier tasks is free to move, until it becomes active on them.
    damping: NonNegativeFloat = 0.1

    def adjust_loss(self, network: nn.Module, rows: Tensor, loss: Tensor) -> Tensor:
        if not self.state:
            return loss
        offsets = parameters_to_vector(network.parameters()) - self.state["anchor"]
        return loss + self.strength / 2 * (self.state["fisher"] * offsets.square()).sum()

    def end_stage(self, network: nn.Module, rows: Tensor) -> None:
        parameters, rows = list(network.parameters()), rows[: self.row_count]
        gradients = [parameters_to_vector(torch.autograd.grad(network(row), parameters)) for row in rows]
        fisher = torch.stack(gradients).square().mean(0)
        self.state["fisher"] = self.state.get("fisher", 0) + fisher + self.damping * fisher.mean()
        self.state["anchor"] = parameters_to_vector(parameters).detach()
