"""Recipes as users specify them: by name, in a TOML file or in a module, with settings on top, or for fine-tuning."""

import dataclasses
import inspect
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from mobinet_agents.learning.recipe import Recipe, RecipeOrigin
from mobinet_agents.networks.model import list_shipped_models
from mobinet_env.errors import InputError, make_unknown_name_error
from mobinet_env.imports import import_object
from mobinet_env.options import read_toml, validate_value
from mobinet_env.scenario import SCENARIOS, TRAINING_LIMITS, Scenario, make_scenario
from mobinet_experiments.recipes import RECIPES
from mobinet_experiments.recipes.finetuning import FINETUNING_STEPS, make_finetuning_recipe
from mobinet_experiments.toml_config import (
    SCENARIO_KEYS,
    apply_settings,
    check_keys,
    expand_dotted_keys,
    open_config,
    select_defaults,
    split_entry,
)

_SIZE_KEYS = ("nodes", "steps", "cooldown")
Settings = Mapping[str, Any]


def load_recipe(source: str | Path, settings: Settings | None = None, scenario: str | None = None) -> Recipe:
    """Return a recipe to pass to `mobinet_agents.learning.rounds.train`.

    Args:
        source: A name from `mobinet list`, a curriculum's TOML file, or `module:name` of a `Recipe` or of a function
            that returns one.
        settings: Each key is a field of the recipe, or else a setting for all of its scenarios.
        scenario: A scenario's name or file, which replaces the recipe's stages.
    """
    recipe = _read_curriculum(Path(source)) if str(source).lower().endswith(".toml") else _make_named_recipe(source)
    if scenario is not None:
        explicit_keys = recipe.origin.explicit_keys.union(_list_file_keys(scenario))
        origin = RecipeOrigin(explicit_keys, recipe.origin.is_builtin and scenario in SCENARIOS)
        stages = ((_make_entry_scenario(scenario, recipe.scenarios[0], {}),),)
        recipe = dataclasses.replace(recipe, stages=stages, origin=origin)
    return _override_settings(recipe, settings or {})


def load_finetuning_recipe(
    model: str | Path, source: str | Scenario | None, settings: Settings | None = None, **options: Any
) -> Recipe:
    """Return the recipe that adapts a model to one scenario.

    Args:
        model: A shipped model's name, a file or a training directory.
        source: A scenario, its name or its file; None with `trace=`. It gets the paper's training `ttl` and `buffer`,
            unless its file sets them.
        settings: As for `load_recipe`.
        options: Keywords of `make_scenario`.
    """
    settings, is_named = dict(settings or {}), isinstance(source, str) and source in SCENARIOS
    base = make_scenario(source, steps=FINETUNING_STEPS, cooldown=0) if is_named else source
    scenario = make_scenario(base, **options)
    limits = select_defaults(TRAINING_LIMITS, source if isinstance(source, str) else None, scenario)
    recipe = make_finetuning_recipe(settings.pop("start_from", model), apply_settings(scenario, limits))
    origin = RecipeOrigin(frozenset(_list_file_keys(source)), is_builtin=is_named or source is None)
    return _override_settings(dataclasses.replace(recipe, origin=origin), settings)


def _make_named_recipe(name: Any) -> Recipe:
    if ":" in str(name):
        target = import_object(str(name), "recipe")
        recipe = target() if inspect.isfunction(target) else target
        if not isinstance(recipe, Recipe):
            raise InputError(f"{name} must be a Recipe or a function that returns one, not {recipe!r:.60}")
        return dataclasses.replace(recipe, origin=RecipeOrigin(recipe.origin.explicit_keys))
    if str(name) not in RECIPES:
        raise make_unknown_name_error("recipe", name, RECIPES)
    return dataclasses.replace(RECIPES[name](), origin=RecipeOrigin(is_builtin=True))


def _read_curriculum(path: Path) -> Recipe:
    with open_config(path) as content:
        recipe, explicit_keys = _make_named_recipe(content.pop("recipe", "fast")), set(_list_keys(content))
        check_keys(content, ["recipe", *recipe.list_setting_names(), *SCENARIO_KEYS], "recipe setting")
        stages = content.pop("stages", None)
        fields, scenario_settings = _split_settings(recipe, content)
        if stages is not None:
            entries = [_list_stage_entries(stage) for stage in validate_value("stages", stages, list[Any])]
            template = recipe.scenarios[0]
            fields["stages"] = [
                [_make_entry_scenario(entry, template, scenario_settings) for entry in stage] for stage in entries
            ]
            explicit_keys.update(*(_list_file_keys(_get_base(entry)) for stage in entries for entry in stage))
            scenario_settings = {}
        if fields.get("start_from") not in (None, *list_shipped_models()):
            fields["start_from"] = str(validate_value("start_from", fields["start_from"], Path).absolute())
        recipe = dataclasses.replace(recipe, origin=RecipeOrigin(frozenset(explicit_keys)), **fields)
        return _override_settings(recipe, scenario_settings)


def _override_settings(recipe: Recipe, settings: Settings) -> Recipe:
    fields, scenario_settings = _split_settings(recipe, settings)
    stages = tuple(
        tuple(_apply_scenario_settings(scenario, scenario_settings) for scenario in stage) for stage in recipe.stages
    )
    origin = dataclasses.replace(recipe.origin, explicit_keys=recipe.origin.explicit_keys.union(_list_keys(settings)))
    return dataclasses.replace(recipe, stages=stages, origin=origin, **fields)


def _split_settings(recipe: Recipe, settings: Settings) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return the recipe's fields, and the scenario settings."""
    settings, names = expand_dotted_keys(settings), [name for name in recipe.list_setting_names() if name != "stages"]
    check_keys(settings, [*names, *SCENARIO_KEYS], "recipe setting")
    fields = {key: value for key, value in settings.items() if key in names}
    return fields, {key: value for key, value in settings.items() if key not in fields}


def _list_stage_entries(stage: Any) -> list[Any]:
    if not (isinstance(stage, dict) and "scenarios" in stage):
        return [stage]
    check_keys(stage, ["scenarios"], "key of a joint stage")
    return validate_value("scenarios", stage["scenarios"], list[Any])


def _make_entry_scenario(entry: Any, template: Scenario, shared_settings: Settings) -> Scenario:
    """Apply, in rising precedence: `template`, `shared_settings`, the entry's scenario file and the entry itself.

    `template` gives the limits, and a size if the entry is neither a trace nor a file.
    """
    (scenario, entry_settings), base = split_entry(entry), _get_base(entry)
    if scenario.trace:
        shared_settings = {key: value for key, value in shared_settings.items() if key not in (*_SIZE_KEYS, "mobility")}
    elif base in (None, *SCENARIOS):
        scenario = apply_settings(scenario, {key: getattr(template, key) for key in _SIZE_KEYS})
    defaults = {key: getattr(template, key) for key in TRAINING_LIMITS} | dict(shared_settings)
    return _apply_scenario_settings(scenario, select_defaults(defaults, entry, scenario), entry_settings)


def _apply_scenario_settings(scenario: Scenario, *layers: Settings) -> Scenario:
    """As `apply_settings`. Fewer `steps` leave out the later messages of a list, such as The ONE's."""
    steps = {key: value for layer in layers for key, value in layer.items()}.get("steps")
    if scenario.messages and isinstance(steps, int):
        messages = tuple(message for message in scenario.messages if message.time <= scenario.origin + steps - 1)
        scenario = dataclasses.replace(scenario, messages=messages)
    return apply_settings(scenario, *layers)


def _get_base(entry: Any) -> Any:
    return entry if isinstance(entry, str) else entry.get("base")


def _list_file_keys(source: Any) -> Iterator[str]:
    """Yield the keys that `source` sets, if it is the path of a scenario's TOML file."""
    if isinstance(source, str) and source.lower().endswith(".toml"):
        yield from _list_keys(read_toml(Path(source)))


def _list_keys(value: Any) -> Iterator[str]:
    """Yield the keys of nested tables and lists, with dotted keys split."""
    if isinstance(value, Mapping):
        for key in value:
            yield from key.split(".")
        value = list(value.values())
    for item in value if isinstance(value, list) else ():
        yield from _list_keys(item)
