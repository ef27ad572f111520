"""Calls a recipe's `ContinualMethod` for a learner, checks what it returns, and stores its state."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch

from mobinet_agents.learning.method import ContinualMethod
from mobinet_agents.learning.replay import Reservoir
from mobinet_agents.networks.trainable import TrainableNetwork
from mobinet_env import InputError
from mobinet_env.compiled.arrays import Array

MAX_STAGE_ROWS = 4096  # Passed to `end_stage`.
_STATE_PREFIX = "method."


class MethodRunner:
    """With `method=None`, every call leaves the learner's own behaviour unchanged."""

    def __init__(self, method: ContinualMethod | None, network: TrainableNetwork) -> None:
        self._method, self._network = (method or ContinualMethod()).create_copy(), network
        self._name, self._is_default = type(self._method).__name__, method is None

    def start_round(self, rng: np.random.Generator) -> None:
        """Give the method a generator that is independent of the round's `rng`, which is not advanced."""
        (self._method.rng,) = rng.spawn(1)

    def draw_samples(self, reservoirs: Sequence[Reservoir[Any]], draws: list[Any]) -> list[Any]:
        """Return the non-empty sets of samples to train on, in place of the learner's `draws`."""
        if not draws:
            return draws
        selected, sample_type = self._method.draw_samples(reservoirs, draws), type(draws[0])
        if not isinstance(selected, list | tuple) or not all(isinstance(draw, sample_type) for draw in selected):
            raise InputError(f"{self._name}.draw_samples must return a list of {sample_type.__name__}")
        return [draw for draw in selected if len(draw)]

    def step_optimiser(self, rows: torch.Tensor, loss: torch.Tensor) -> None:
        """Take one gradient step on the method's version of `loss`, the learner's loss on `rows`."""
        loss = self._method.adjust_loss(self._network, rows, loss)
        if not (isinstance(loss, torch.Tensor) and loss.numel() == 1 and loss.requires_grad):
            raise InputError(f"{self._name}.adjust_loss must return a scalar tensor that requires a gradient")
        self._network.step_optimiser(loss)

    def end_stage(self, reservoirs: Sequence[Reservoir[Any]], get_rows: Callable[[Any], torch.Tensor]) -> None:
        """Call the method with inputs from the stage's `reservoirs`. `get_rows` maps samples to [row, input]."""
        if self._is_default or not any(map(len, reservoirs)):
            return
        rng = self._method.rng
        draws = [each.draw_samples(min(len(each), MAX_STAGE_ROWS), rng) for each in reservoirs if len(each)]
        rows = torch.cat([get_rows(draw) for draw in draws])
        self._method.end_stage(self._network, rows[rng.permutation(len(rows))[:MAX_STAGE_ROWS]])

    def get_state(self) -> dict[str, Array]:
        """Return the method's tensors as arrays for a checkpoint."""
        arrays = {}
        for name, tensor in self._method.state.items():
            if not isinstance(tensor, torch.Tensor):
                raise InputError(f"{self._name}.state[{name!r}] must be a tensor, not {type(tensor).__name__}")
            arrays[f"{_STATE_PREFIX}{name}"] = tensor.numpy(force=True)[None]  # An archive has no 0-d arrays.
        return arrays

    def set_state(self, arrays: dict[str, Array]) -> None:
        self._method.state = {
            key.removeprefix(_STATE_PREFIX): torch.tensor(array)[0]
            for key, array in arrays.items()
            if key.startswith(_STATE_PREFIX)
        }
