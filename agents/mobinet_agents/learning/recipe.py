"""The settings that every learner's training has."""

import dataclasses
import pkgutil
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, ClassVar

from pydantic import Field, InstanceOf

from mobinet_agents.learning.learner import Learner
from mobinet_agents.learning.method import ContinualMethod
from mobinet_agents.networks.model import load_model
from mobinet_env.options import PositiveInt, Validated
from mobinet_env.scenario import Scenario

Stage = Annotated[tuple[InstanceOf[Scenario], ...], Field(min_length=1)]  # Scenarios that are trained on together.


@dataclass(frozen=True)
class RecipeOrigin:
    """How the user specified a recipe. Resuming needs this to distinguish a changed setting from a changed default."""

    explicit_keys: frozenset[str] = frozenset()  # The settings that the user gave, in a file or on the command line.
    is_builtin: bool = False  # No configuration file or module was read, so the command line determines the recipe.


@dataclass(frozen=True)
class Recipe(Validated):
    """A curriculum and hyperparameters. A subclass adds one learner's settings, and needs no torch."""

    learner_class: ClassVar[str]  # As `module:name`. It is imported only when training starts.

    stages: Annotated[tuple[Stage, ...], Field(min_length=1)]  # The curriculum.
    start_from: str | Path | None = None  # A model to fine-tune.
    replay: bool = True  # Keep training on earlier stages. False is plain sequential training.
    reservoir: PositiveInt | None = None  # Samples kept of each scenario. None keeps all.
    origin: RecipeOrigin = field(default=RecipeOrigin(), kw_only=True, compare=False, repr=False)

    @classmethod
    def list_setting_names(cls) -> list[str]:
        return [each.name for each in dataclasses.fields(cls) if each.compare]

    @property
    def scenarios(self) -> list[Scenario]:
        """The scenarios of all stages, in order."""
        return [scenario for stage in self.stages for scenario in stage]

    def create_learner(self, seed: int) -> Learner:
        return pkgutil.resolve_name(self.learner_class)(self, seed)

    def settings(self) -> dict[str, Any]:
        """Return everything that the trained model depends on, except the seed, as plain values."""
        values = {name: getattr(self, name) for name in self.list_setting_names()}
        values["stages"] = [[scenario.settings() for scenario in stage] for stage in self.stages]
        values["start_from"] = self.start_from and load_model(self.start_from).digest
        return {"learner": type(self).__name__, **values}


@dataclass(frozen=True)
class GradientRecipe(Recipe):
    """The recipe of a learner that minimises a loss on a replay buffer, and so can take a `ContinualMethod`."""

    method: InstanceOf[ContinualMethod] | None = field(default=None, kw_only=True)

    def settings(self) -> dict[str, Any]:
        return super().settings() | {"method": self.method and self.method.get_settings()}
