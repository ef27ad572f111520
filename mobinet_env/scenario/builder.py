"""Applying keyword settings to a named scenario, a trace or another scenario."""

import dataclasses
import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from mobinet_env.errors import InputError, make_unknown_name_error
from mobinet_env.mobility import MODELS, Group, Manhattan, Mobility, Waypoint
from mobinet_env.options import call_with_options, validate_value
from mobinet_env.scenario.groups import NodeGroup, Radio, assign_nodes
from mobinet_env.scenario.messages import align_messages, load_messages
from mobinet_env.scenario.settings import Scenario, StepCount
from mobinet_env.traces import Trace, open_trace

_FAST_SHARES = {"slow": 0.0, "fast": 1.0, "mix1": 0.8, "mix2": 0.5, "mix3": 0.2}
SCENARIOS: dict[str, Mobility] = {
    "rpgm-1": Group(groups=1),
    "rpgm-2": Group(groups=2),
    **{f"rwp-{mix}": Waypoint(fast_share=share) for mix, share in _FAST_SHARES.items()},
    **{f"grid-{mix}": Manhattan(fast_share=share) for mix, share in _FAST_SHARES.items()},
}


def build_scenario(scenario: str | Scenario | None = None, /, **settings: Any) -> Scenario:
    """Return what `make_scenario` does, for any `scenario` but a file."""
    settings = {key: value for key, value in settings.items() if value is not None}
    fields = _get_base_fields(scenario, settings.pop("trace", None), settings.pop("mobility", None), settings)
    trace = fields["movement"] if isinstance(fields["movement"], Trace) else None
    if trace and not trace.has_positions and "range_m" in settings:
        raise InputError(f"{fields['name']} lists its contacts, so it takes no range_m (--range)")
    if "groups" in settings:
        entries = validate_value("groups", settings["groups"], list[Any])
        fields["groups"] = settings["groups"] = tuple(_make_group(entry, fields["movement"]) for entry in entries)
    node_ids: tuple[str, ...] = ()
    if fields["groups"] or trace:
        node_ids = assign_nodes(fields["groups"], fields["movement"]).node_ids
        fields["nodes"] = len(node_ids)
    if trace and "messages" in settings:
        settings["messages"], fields["movement"] = align_messages(settings["messages"], trace, node_ids)
        fields["steps"] += fields["movement"].steps - trace.steps
    elif isinstance(settings.get("messages"), str | Path):
        settings["messages"] = load_messages(settings["messages"], node_ids)
    if "steps" in settings and "cooldown" not in settings:
        steps = validate_value("steps", settings["steps"], StepCount)
        settings["cooldown"] = steps * fields["cooldown"] // fields["steps"]
    result = call_with_options(Scenario, fields | settings, "scenario setting")
    return _include_first_second(result, keeps_steps="steps" in settings)


def _get_base_fields(
    scenario: str | Scenario | None, trace: Any, mobility: Any, settings: Mapping[str, Any]
) -> dict[str, Any]:
    """Return all fields of the scenario that the other settings are applied to."""
    defaults = {field.name: field.default for field in dataclasses.fields(Scenario)}
    if trace is not None:
        if scenario is not None or mobility is not None:
            raise InputError("give a scenario or a trace, not both")
        trace = open_trace(trace)
        return defaults | {
            "name": trace.name,
            "movement": trace,
            "steps": trace.steps,
            "cooldown": trace.steps * 3 // 10,
        }
    if scenario is None:
        if mobility is None and "groups" not in settings:
            raise InputError("give a scenario or a trace")
        return defaults | {"name": "custom", "movement": _make_mobility(mobility or {}, Waypoint())}
    if isinstance(scenario, Scenario):
        fields = {name: getattr(scenario, name) for name in defaults}
    elif isinstance(scenario, str) and scenario in SCENARIOS:
        fields = defaults | {"name": scenario, "movement": SCENARIOS[scenario]}
    else:
        raise make_unknown_name_error("scenario", scenario, SCENARIOS)
    if mobility is not None:
        base = fields["movement"]
        if isinstance(base, Trace) and isinstance(mobility, Mapping) and "model" not in mobility:
            raise InputError(f"{fields['name']} is a trace, so it takes no mobility settings")
        fields["movement"] = model = _make_mobility(mobility, base)
        if type(model) is not type(base):  # The name must not claim the movement that was replaced.
            model_names = {model_class: name for name, model_class in MODELS.items()}
            fields["name"] += "+" + model_names.get(type(model), type(model).__name__)
    return fields


def _make_mobility(value: Any, base: Mobility | Trace | None) -> Mobility:
    """Return a model from a dict of settings. Those that it leaves out are as in `base`, where the model has them."""
    if isinstance(value, Mobility):
        return value
    if not isinstance(value, Mapping):
        raise InputError(f"mobility takes a table of settings; to name a model, set mobility.model to {value!r}")
    settings, base = dict(value), base if isinstance(base, Mobility) else Waypoint()
    name = settings.pop("model", None)
    if name is not None and str(name) not in MODELS:
        raise make_unknown_name_error("mobility model", name, MODELS)
    model_class = type(base) if name is None else MODELS[name]
    inherited = {
        field.name: getattr(base, field.name)
        for field in dataclasses.fields(base)
        if field.name in model_class.__dataclass_fields__ and getattr(base, field.name) != field.default
    }
    if settings.keys() & {"side_m", "area_m", "points", "layout"}:  # Each of these defines the area anew.
        inherited = {key: setting for key, setting in inherited.items() if key not in ("side_m", "area_m")}
    return call_with_options(model_class, inherited | settings, "mobility setting")


def _make_group(entry: Any, movement: Mobility | Trace) -> NodeGroup:
    if isinstance(entry, NodeGroup):
        return entry
    settings = dict(validate_value("a group", entry, dict[str, Any]))
    try:
        if (mobility := settings.get("mobility")) is not None:
            names_model = isinstance(mobility, Mapping) and "model" in mobility
            settings["mobility"] = _make_mobility(mobility, None if names_model else movement)
        if "radios" in settings:
            settings["radios"] = [
                _make_radio(radio) for radio in validate_value("radios", settings["radios"], list[Any])
            ]
        return call_with_options(NodeGroup, settings, "group setting")
    except InputError as error:
        raise InputError(f"group {settings.get('name', '')!r}: {error}") from None


def _make_radio(entry: Any) -> Radio:
    if isinstance(entry, Radio):
        return entry
    return call_with_options(Radio, validate_value("a radio", entry, dict[str, Any]), "radio setting")


def _include_first_second(scenario: Scenario, *, keeps_steps: bool) -> Scenario:
    """Under a link rate, a contact trace that starts between two seconds runs from the earlier one."""
    trace = scenario.trace
    if not trace or trace.has_positions or not scenario.is_timed or trace.start == trace.origin:
        return scenario
    extended = trace.extend(math.floor(trace.start), trace.end)
    return dataclasses.replace(scenario, movement=extended, steps=scenario.steps + (not keeps_steps))
