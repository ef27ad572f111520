"""What the TOML files of sweeps and curricula share: scenario entries, layers of settings, and error messages."""

import contextlib
import dataclasses
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from mobinet_env.errors import InputError, make_unknown_name_error
from mobinet_env.options import read_toml, validate_value
from mobinet_env.scenario import SCENARIOS, Scenario, make_scenario

SCENARIO_KEYS = (*(key for key in Scenario.__dataclass_fields__ if key not in ("movement", "notes")), "mobility")


@contextlib.contextmanager
def open_config(path: Path) -> Iterator[dict[str, Any]]:
    """Yield the file's content. Inside the block, paths are relative to the file, and an `InputError` names it."""
    content = read_toml(path)
    try:
        with contextlib.chdir(path.parent):
            yield content
    except InputError as error:
        if hasattr(error, "problems"):  # Each of them names its own file.
            raise
        raise InputError(f"{path}: {error}") from None


def check_keys(keys: Iterable[str], valid_keys: Iterable[str], kind: str) -> None:
    """Raise `InputError` for the first key that is not valid. `kind` describes the keys in the message."""
    valid_keys = list(valid_keys)
    for key in keys:
        if key not in valid_keys:
            raise make_unknown_name_error(kind, key, valid_keys)


def expand_dotted_keys(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Convert `{"mobility.pause_s": 5}` to `{"mobility": {"pause_s": 5}}`. Two values for one key are an error."""
    expanded: dict[str, Any] = {}
    for key, value in settings.items():
        outer_key, dot, inner_key = key.partition(".")
        value = {inner_key: value} if dot else value
        expanded[outer_key] = merge_setting(outer_key, expanded[outer_key], value) if outer_key in expanded else value
    return expanded


def merge_setting(name: str, first: Any, second: Any) -> Any:
    """Combine two values given for `name` at one level. Tables are merged, and other values must be equal."""
    if isinstance(first, Mapping) and isinstance(second, Mapping):
        shared = {key: merge_setting(f"{name}.{key}", first[key], second[key]) for key in first if key in second}
        return {**first, **second, **shared}
    if first != second:
        raise InputError(f"{name} is set twice, to {first!r} and to {second!r}")
    return first


def get_entry_base(entry: Any) -> Any:
    """Return the scenario name or file that an entry starts from, or None."""
    return entry.get("base") if isinstance(entry, Mapping) else entry


def split_entry(entry: Any, loaded_base: Scenario | None = None) -> tuple[Scenario, dict[str, Any]]:
    """Return an entry's base scenario, and the settings to apply to it.

    Args:
        entry: A scenario's name, a scenario file, or a table of `base` or `trace` and settings.
        loaded_base: The entry's `base`, if the caller has already loaded it.
    """
    table = validate_value("a scenario", {"base": entry} if isinstance(entry, str) else entry, dict[str, Any])
    settings = expand_dotted_keys(table)
    check_keys(settings, [*SCENARIO_KEYS, "base", "trace"], "scenario setting")
    base = validate_value("base", settings.pop("base", None), str | None)
    trace = settings.pop("trace", None)
    # An entry with only groups starts from the default mobility model.
    mobility = settings.get("mobility", {} if "groups" in settings and base is None and trace is None else None)
    return make_scenario(loaded_base or base, trace=trace, mobility=mobility), settings


def select_defaults(defaults: Mapping[str, Any], entry: Any, scenario: Scenario) -> dict[str, Any]:
    """Return the defaults to apply to a scenario: those that its file, if it has one, does not set.

    Args:
        defaults: Settings shared by several scenarios, such as a sweep's `[settings]`.
        entry: As for `split_entry`. None is allowed, and names no file.
        scenario: The scenario that was loaded from `entry`.
    """
    defaults, base = expand_dotted_keys(defaults), get_entry_base(entry)
    if base is None or base in SCENARIOS:
        return defaults
    file_settings = _read_file_settings(Path(base), scenario)
    selected = {key: value for key, value in defaults.items() if key not in file_settings}
    if isinstance(defaults.get("mobility"), Mapping) and isinstance(file_settings.get("mobility"), Mapping):
        mobility = {key: value for key, value in defaults["mobility"].items() if key not in file_settings["mobility"]}
        selected |= {"mobility": mobility} if mobility else {}
    if "steps" in selected and "cooldown" in file_settings:  # `make_scenario` would scale it with `steps`.
        selected["cooldown"] = scenario.cooldown
    return selected


def _read_file_settings(path: Path, scenario: Scenario) -> dict[str, Any]:
    if path.suffix.lower() == ".toml":
        return read_toml(path)
    # The ONE's settings use other keys. They always define the nodes, their movement and the duration.
    values = {field.name: (getattr(scenario, field.name), field.default) for field in dataclasses.fields(scenario)}
    changed = {name: value for name, (value, default) in values.items() if value != default}
    return changed | dict.fromkeys(("nodes", "mobility", "range_m", "steps", "cooldown"))


def list_inapplicable_keys(scenario: Scenario) -> tuple[str, ...]:
    """Return the settings that `scenario` cannot take, because its trace or its groups determine them."""
    if not scenario.trace:
        return ("nodes",) if scenario.groups else ()
    return ("nodes", "mobility") + (() if scenario.has_positions else ("range_m", "position_noise"))


def apply_settings(scenario: Scenario, *layers: Mapping[str, Any]) -> Scenario:
    """Return `scenario` with the layers' settings. A later layer takes precedence, and all are validated together."""
    settings: dict[str, Any] = {}
    for layer in map(expand_dotted_keys, layers):
        for key, value in layer.items():
            are_tables = isinstance(value, dict) and isinstance(settings.get(key), dict)
            settings[key] = settings[key] | value if are_tables else value
    check_keys(settings, SCENARIO_KEYS, "scenario setting")
    if scenario.trace and "mobility" in settings:
        raise InputError(f"{scenario.name} is a trace, so it takes no mobility settings")
    return make_scenario(scenario, **settings)
