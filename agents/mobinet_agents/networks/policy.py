"""The base class of the learned policies."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

from pydantic import InstanceOf

from mobinet_agents.networks.model import Model, load_model
from mobinet_env.policy import Policy

ModelSource = InstanceOf[Model] | str | Path  # A model, its file, a training directory or a shipped name.


@dataclass
class LearnedPolicy(Policy):
    """A policy that runs a trained model, which it holds as `loaded`. A subclass gives `model` its default."""

    kind: ClassVar[str]  # Of the models that it accepts.
    model: ModelSource

    def __post_init__(self) -> None:
        super().__post_init__()
        self.loaded = load_model(self.model, self.kind)

    def identity(self) -> dict[str, Any]:
        return {"model": self.loaded.digest}
