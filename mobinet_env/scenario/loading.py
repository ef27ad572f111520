"""`make_scenario`: from names, files and keywords to a `Scenario`."""

import dataclasses
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mobinet_env.errors import InputError, make_unknown_name_error
from mobinet_env.mobility import resolve_paths
from mobinet_env.options import PositiveInt, read_toml, validate_value
from mobinet_env.scenario.builder import SCENARIOS, build_scenario
from mobinet_env.scenario.settings import Scenario

if TYPE_CHECKING:
    from mobinet_env.scenario.one import OneRun


def make_scenario(scenario: str | Path | Scenario | None = None, /, **settings: Any) -> Scenario:
    """Return a named scenario, that of a file, a changed copy of a scenario or, with `trace=`, a run on a trace.

    Args:
        scenario: A name from `SCENARIOS`, a TOML file, a settings file of The ONE, or a `Scenario`.
        **settings: Fields of `Scenario`; `trace`, a trace or its file; and `mobility`, a model or a dict of its
            `model` and settings. `groups` may hold dicts, and `messages` may be a file. A value of None is ignored.
            Unless it is given, `cooldown` keeps its fraction of the run.
    """
    from mobinet_env.scenario.one import is_settings_file, load_one_settings  # Most runs need none of it.

    if isinstance(scenario, str | Path) and is_settings_file(scenario):
        return apply_to_one_run(load_one_settings(scenario, with_router=False), **settings)
    if isinstance(scenario, Path) or (isinstance(scenario, str) and scenario.lower().endswith(".toml")):
        scenario = _read_scenario(Path(scenario))
    return build_scenario(scenario, **settings)


def apply_to_one_run(run: OneRun, /, **settings: Any) -> Scenario:
    """Return the scenario of a settings file with further settings. Fewer `steps` leave out the later messages."""
    scenario = dataclasses.replace(run.scenario, notes=run.notes)
    if settings.get("steps") is not None and settings.get("messages") is None:
        end = scenario.origin + validate_value("steps", settings["steps"], PositiveInt)
        settings["messages"] = tuple(message for message in scenario.messages or () if message.time < end)
    return build_scenario(scenario, **settings)


def _read_scenario(path: Path) -> Scenario:
    settings = {"name": path.stem} | read_toml(path)
    for key in ("trace", "messages"):
        if isinstance(settings.get(key), str):
            settings[key] = str(path.parent / settings[key])
    if isinstance(trace := settings.get("trace"), dict):
        trace |= {key: str(path.parent / str(trace[key])) for key in ("file", "activity") if key in trace}
    groups = settings["groups"] if isinstance(settings.get("groups"), list) else []
    for table in (settings, *groups):
        if isinstance(table, dict) and isinstance(table.get("mobility"), dict):
            table["mobility"] = resolve_paths(table["mobility"], path.parent)
    try:
        base = settings.pop("base", None)
        if base is not None and str(base) not in SCENARIOS:
            raise make_unknown_name_error("base scenario", base, SCENARIOS)
        for key in settings.keys() - (keys := {*Scenario.__dataclass_fields__, "base", "trace", "mobility"}):
            raise make_unknown_name_error("scenario setting", key, keys)
        return build_scenario(base, **settings)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
