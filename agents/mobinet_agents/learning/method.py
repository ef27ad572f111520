"""The hook through which a continual-learning method changes a learner's loss or its replay."""

import copy
import dataclasses
import inspect
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from mobinet_agents.learning.replay import Reservoir
from mobinet_env.files import compute_file_digest

if TYPE_CHECKING:
    from torch import Tensor, nn


class ContinualMethod:
    """Override any of `adjust_loss`, `draw_samples` and `end_stage`. By default they change nothing.

    Make a subclass a dataclass, so that the model records its hyperparameters. Each training uses its own copy.

    Attributes:
        state: Tensors by name, empty at first. Checkpoints store them, so keep here all that must outlast a round.
        rng: The source of the method's random numbers. With it, a resumed training equals an uninterrupted one.
    """

    state: dict[str, Any]
    rng: np.random.Generator

    def adjust_loss(self, network: nn.Module, rows: Tensor, loss: Tensor) -> Tensor:
        """Return the scalar to minimise for one batch.

        Args:
            network: The network in training. It maps float32 [row, input] to [row].
            rows: [row, input] the batch's inputs.
            loss: The learner's own loss on the batch.
        """
        return loss

    def draw_samples(self, reservoirs: Sequence[Reservoir[Any]], draws: list[Any]) -> list[Any]:
        """Return the sets of samples that a round trains on. They may differ in size; a batch comes from one set.

        Args:
            reservoirs: The replay buffers, oldest first. Those of earlier stages are present only with `replay`.
                `reservoir.draw_samples(count, self.rng)` returns a set of samples.
            draws: The learner's own choice: an equally large set from each non-empty reservoir.
        """
        return draws

    def end_stage(self, network: nn.Module, rows: Tensor) -> None:
        """Called after a stage's last round, with a [row, input] sample of the inputs that occurred in the stage."""

    def create_copy(self) -> Self:
        """Return a copy with an empty `state`."""
        method = copy.deepcopy(self)
        method.state = {}
        return method

    def get_settings(self) -> dict[str, Any]:
        """Return what identifies the method: its class, its dataclass fields, and a digest of a user's source file."""
        settings = {"class": type(self).__qualname__}
        if dataclasses.is_dataclass(self):
            settings |= dataclasses.asdict(self)
        if not type(self).__module__.startswith("mobinet_agents."):
            try:
                settings["source"] = compute_file_digest(inspect.getfile(type(self)))
            except OSError, TypeError:  # The class was defined interactively.
                settings["source"] = ""
        return settings
