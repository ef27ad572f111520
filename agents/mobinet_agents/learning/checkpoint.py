"""Checkpoints, and the rule by which a command may resume one."""

import dataclasses
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from mobinet_agents.learning.learner import RoundMetrics
from mobinet_agents.learning.recipe import Recipe, RecipeOrigin
from mobinet_agents.networks.archive import read_archive, write_archive
from mobinet_env import InputError, Scenario
from mobinet_env.compiled.arrays import Array
from mobinet_env.scenario import TRAINING_LIMITS

FORMAT_VERSION = 1
# Release -> its values of the settings whose default has changed since. A setting that the release did not have is
# listed if its default does not give that release's behaviour. Add to this table whenever a default changes.
FORMER_DEFAULTS: dict[str, dict[str, Any]] = {
    "0.1.0": {
        "keep_failed": False,
        "even": False,
        "noise": 0.1,
        "floor_share": 0.0,
        "transmission_price": 0.0,
        "transmission_cost": 0.7,
    },
    "0.2.0": {"keep_failed": False},
}
# Stored as a class name or as a file's content, so they are compared and never restored.
_IDENTITY_KEYS = {"learner", "model", "trace", "messages", "start_from", "method"}


@dataclass(frozen=True)
class Checkpoint:
    """The state of a training after some rounds."""

    arrays: dict[str, Array]  # From `Learner.get_state`.
    provenance: dict[str, Any]  # The command, seed, version and recipe settings.
    metrics: list[RoundMetrics]  # One for each completed round.
    start_version: str  # The release that started the training.

    @classmethod
    def read(cls, path: Path) -> Self:
        arrays, metadata = read_archive(path, "checkpoint", FORMAT_VERSION)
        provenance = metadata["provenance"]
        return cls(arrays, provenance, metadata["metrics"], metadata.get("start_version", provenance["version"]))

    def write(self, path: Path) -> None:
        metadata = {"provenance": self.provenance, "metrics": self.metrics, "start_version": self.start_version}
        write_archive(path, "checkpoint", FORMAT_VERSION, self.arrays, metadata)


def restore_recipe(checkpoint: Checkpoint, recipe: Recipe, seed: int, command: str | None) -> Recipe:
    """Return `recipe` with the values that the checkpoint's training started with, where a default has changed.

    Raises:
        InputError: The seed differs, or a setting that the user has changed.
    """
    stored, current = checkpoint.provenance["recipe"], json.loads(json.dumps(recipe.settings()))
    restorer = _SettingRestorer(
        recipe.origin,
        FORMER_DEFAULTS.get(checkpoint.start_version, {}),
        is_same_command=command is not None and command == checkpoint.provenance["command"],
    )
    _check_equal("seed", checkpoint.provenance["seed"], seed)
    _check_equal("learner", stored["learner"], current["learner"])
    _check_equal("stages", *([len(stage) for stage in settings["stages"]] for settings in (stored, current)))
    try:
        stages = tuple(
            tuple(map(restorer.restore_scenario, *stage, strict=True))
            for stage in zip(recipe.stages, stored["stages"], current["stages"], strict=True)
        )
    except InputError as error:
        raise InputError(f"other stages, with {error}") from None
    return dataclasses.replace(recipe, stages=stages, **restorer.find_changes(recipe, stored, current, "stages"))


@dataclass(frozen=True)
class _SettingRestorer:
    origin: RecipeOrigin
    former_defaults: dict[str, Any]
    is_same_command: bool

    def restore_scenario(self, scenario: Scenario, stored: dict[str, Any], current: dict[str, Any]) -> Scenario:
        changes = self.find_changes(scenario, stored, current, "movement")
        movement = scenario.movement
        _check_equal("movement", *(settings["movement"].get("model", "trace") for settings in (stored, current)))
        if movement_changes := self.find_changes(movement, stored["movement"], current["movement"]):
            changes["movement"] = dataclasses.replace(movement, **movement_changes)
        return dataclasses.replace(scenario, **changes) if changes else scenario

    def find_changes(
        self, owner: Any, stored: dict[str, Any], current: dict[str, Any], nested_key: str | None = None
    ) -> dict[str, Any]:
        """Return the stored values that must replace those of `owner`, whose settings are `current`."""
        changes = {}
        for key in current | stored:
            default = json.loads(json.dumps(getattr(type(owner), key, None), default=str))
            stored_value = stored.get(key, self.former_defaults.get(key, default))
            value = current.get(key, default)
            is_new_and_unset = key not in stored and not value and not stored_value  # None and () are equivalent.
            if key != nested_key and stored_value != value and not is_new_and_unset:
                if key in _IDENTITY_KEYS or not self._is_changed_default(key, stored_value, value):
                    _check_equal(key, stored_value, value)
                changes[key] = stored_value
        return changes

    def _is_changed_default(self, key: str, stored_value: Any, value: Any) -> bool:
        if self.is_same_command and self.origin.is_builtin:
            return True
        if self.is_same_command and self.former_defaults and key in TRAINING_LIMITS:
            # These releases replaced a scenario file's `ttl` and `buffer` if they equalled the defaults.
            return (stored_value, value) == (TRAINING_LIMITS[key], getattr(Scenario, key))
        return key not in self.origin.explicit_keys and (key, stored_value) in self.former_defaults.items()


def _check_equal(key: str, stored_value: Any, value: Any) -> None:
    if stored_value != value:
        raise InputError(f"other {key} ({json.dumps(stored_value):.40}, not {json.dumps(value):.40})")
