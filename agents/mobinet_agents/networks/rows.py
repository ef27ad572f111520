"""A torch network that scores each candidate row alone, so that it fits any number of neighbours."""

import itertools
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from mobinet_agents.networks.model import Layers
from mobinet_env.errors import InputError

_MIN_STD = 0.05  # Of a column. One that hardly varies in training, such as a queue, may vary elsewhere.
_MIN_CALIBRATION_ROWS = 32
_ROW_WISE_LAYERS = (
    nn.Linear, nn.ReLU, nn.LeakyReLU, nn.ELU, nn.GELU, nn.SiLU, nn.Tanh, nn.Sigmoid, nn.Dropout, nn.Identity,
)  # fmt: skip


class RowNetwork(nn.Module):
    """Maps [..., column] to [...]. Its inputs are standardised, by the first batch that it is trained on.

    With `outputs=3`, for multi-copy actions, it maps to [..., split].
    """

    running_mean: Tensor  # SB3 copies buffers with these names to target networks.
    running_scale: Tensor
    running_set: Tensor

    def __init__(
        self, columns: int, hidden: Sequence[int] = (64, 64), activation: type[nn.Module] = nn.ReLU, outputs: int = 1
    ) -> None:
        super().__init__()
        widths = [columns, *hidden]
        layers = [part for pair in itertools.pairwise(widths) for part in (nn.Linear(*pair), activation())]
        last = nn.Linear(widths[-1], outputs)
        with torch.no_grad():
            last.weight.mul_(0.1)  # So that all candidates start nearly equal.
            last.bias.zero_()
        self.body = nn.Sequential(*layers, last)
        for name, value in (("mean", torch.zeros(columns)), ("scale", torch.ones(columns)), ("set", torch.zeros(()))):
            self.register_buffer(f"running_{name}", value)

    def forward(self, rows: Tensor) -> Tensor:
        if self.training and torch.is_grad_enabled() and not self.running_set:
            self._calibrate_inputs(rows.detach().reshape(-1, rows.shape[-1]))
        return self.body((rows - self.running_mean) * self.running_scale).squeeze(-1)

    def candidates(self, observations: Tensor) -> tuple[Tensor, Tensor]:
        """Return the [decision, action] scores of flat observations and their mask. Unused rows score as stay."""
        rows = observations.reshape(len(observations), -1, len(self.running_mean))
        is_used = (rows - rows[:, :1]).abs_().amax(dim=2) > 0
        is_used[:, 0] = True
        indices = is_used.flatten().nonzero().squeeze(1)  # Most rows are unused, so they are skipped.
        scores = self(rows.flatten(0, 1).index_select(0, indices)).reshape(len(indices), -1)
        scores = scores.new_zeros(is_used.numel(), scores.shape[1]).index_copy(0, indices, scores)
        scores, is_used = scores.view(*is_used.shape, -1).mT.flatten(1), is_used.repeat(1, scores.shape[1])
        return torch.where(is_used, scores, scores[:, :1]), is_used

    def _calibrate_inputs(self, rows: Tensor) -> None:
        if len(rows) >= _MIN_CALIBRATION_ROWS:
            self.running_mean.copy_(rows.mean(dim=0))
            self.running_scale.copy_(1 / rows.std(dim=0).clamp(min=_MIN_STD))
            self.running_set.fill_(1)


def extract_relu_layers(module: nn.Module, columns: int) -> Layers | None:
    """Return the weights for a `Model`, if `module` is linear layers and ReLUs from `columns` inputs to one output."""
    body = module.body if type(module) is RowNetwork else module
    if type(body) is not nn.Sequential:
        return None
    if list(map(type, body)) != [*[nn.Linear, nn.ReLU] * (len(body) // 2), nn.Linear]:
        return None
    pairs: list[Any] = [(part.weight, part.bias) for part in list(body)[::2]]
    if any(bias is None for _, bias in pairs) or (pairs[0][0].shape[1], len(pairs[-1][0])) != (columns, 1):
        return None
    if isinstance(module, RowNetwork):
        weight = pairs[0][0] * module.running_scale
        pairs[0] = weight, pairs[0][1] - weight @ module.running_mean
    if not all(part.isfinite().all() for pair in pairs for part in pair):
        raise InputError("the network has weights that are NaN or infinite")
    return tuple((weight.float().numpy(force=True), bias.float().numpy(force=True)) for weight, bias in pairs)


def is_row_wise(module: nn.Module) -> bool:
    """Return whether `module` consists only of layers that compute each row's output from that row alone."""
    return all(type(part) in (RowNetwork, nn.Sequential, *_ROW_WISE_LAYERS) for part in module.modules())
