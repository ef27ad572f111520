"""The cells of a sweep: each scenario entry at each combination of the varied settings that apply to it."""

import itertools
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from mobinet_env import InputError, Scenario
from mobinet_env.scenario.loading import apply_to_one_run
from mobinet_env.scenario.one import OneRun, is_settings_file, load_one_settings
from mobinet_experiments.sweep.config import POLICY_PREFIX, Sweep
from mobinet_experiments.toml_config import (
    apply_settings,
    get_entry_base,
    list_inapplicable_keys,
    select_defaults,
    split_entry,
)

_GROUP_KEYS = ("mobility", "buffer", "buffer_bytes", "ttl_seconds")
_RADIO_KEYS = ("range_m", "link_rate")


class Entry(NamedTuple):
    """One item of a sweep's `scenarios`, loaded."""

    base: Scenario
    defaults: dict[str, Any]  # The sweep's `[settings]` that the entry's file does not set.
    settings: dict[str, Any]  # Those in the entry's own table.
    policy_specs: dict[str, list[str]]  # By display name.
    one_run: OneRun | None = None  # If the base is a settings file of The ONE.


class Cell(NamedTuple):
    entry: Entry
    scenario: Scenario
    point: dict[str, Any]  # Its value on each axis that applies to it.


def list_cells(sweep: Sweep) -> list[Cell]:
    """Return the cells. An entry skips each axis that cannot affect it, so that no run appears under several values."""
    entries = [_load_entry(sweep, source) for source in sweep.entries]
    # A default that no scenario can take is still applied, so that `make_scenario` validates it.
    unused_keys = set.intersection(*map(_list_fixed_keys, entries))
    cells = [cell for entry in entries for cell in _expand_entry(entry, sweep.axes, unused_keys)]
    for axis in sweep.axes:
        if not any(axis in cell.point for cell in cells):
            raise InputError(f"{axis} cannot be varied: in every scenario, the trace or the node groups determine it")
    return cells


def list_overridden_keys(scenario: Scenario) -> set[str]:
    """Return the scenario's settings that have no effect, because every node has its group's own value."""
    groups = scenario.groups
    if sum(map(len, scenario.membership.members)) < scenario.node_count:
        return set()
    keys = {key for key in _GROUP_KEYS if all(getattr(group, key) for group in groups)}
    radios = [(group, radio) for group in groups for radio in group.radios]
    return keys | {
        key for key in _RADIO_KEYS if all(getattr(radio, key) or getattr(group, key) for group, radio in radios)
    }


def _load_entry(sweep: Sweep, source: Any) -> Entry:
    base_name, policy_specs = get_entry_base(source), sweep.policy_specs
    if not is_settings_file(base_name):
        base, settings = split_entry(source)
        if not policy_specs:
            raise InputError(f"the sweep key 'policies' is required, since {base.name} has no router of its own")
        return Entry(base, select_defaults(sweep.settings, source, base), settings, policy_specs)
    run = load_one_settings(base_name, with_router=not policy_specs)
    base, settings = split_entry(source, _create_one_scenario(run))
    defaults = select_defaults(sweep.settings, source, base)
    if run.router:
        defaults = {key: value for key, value in defaults.items() if key not in run.router.settings}
        policy_specs = {run.router.policy: [run.router.policy]}
    return Entry(base, defaults, settings, policy_specs, run)


def _create_one_scenario(run: OneRun, steps: Any = None) -> Scenario:
    """Return the file's scenario, with its router's rules if that was loaded, and without messages after `steps`."""
    return apply_to_one_run(run, steps=steps, **run.router.settings if run.router else {})


def _list_fixed_keys(entry: Entry) -> set[str]:
    has_groups = (entry.defaults | entry.settings).get("groups")
    return {*list_inapplicable_keys(entry.base), *["nodes"] * bool(has_groups)}


def _expand_entry(entry: Entry, axes: Mapping[str, list[Any]], unused_keys: set[str]) -> Iterator[Cell]:
    fixed_keys = _list_fixed_keys(entry)
    defaults = {key: value for key, value in entry.defaults.items() if key not in fixed_keys - unused_keys}
    if "mobility.model" in axes or "mobility" in axes:  # Otherwise each model would give the scenario another name.
        defaults = {"name": entry.base.name} | defaults

    def create_cell(point: dict[str, Any]) -> Cell:
        varied_settings = {axis: value for axis, value in point.items() if not axis.startswith(POLICY_PREFIX)}
        steps = (entry.settings | point).get("steps")
        base = _create_one_scenario(entry.one_run, steps) if entry.one_run and steps else entry.base
        return Cell(entry, apply_settings(base, defaults, entry.settings, varied_settings), point)

    axes = _omit_axes(axes, fixed_keys)
    if "groups" not in axes:
        overridden_keys = list_overridden_keys(create_cell({axis: values[0] for axis, values in axes.items()}).scenario)
        if "groups" in defaults | entry.settings:  # These groups are built for each cell, and inherit its mobility.
            overridden_keys.discard("mobility")
        axes = _omit_axes(axes, overridden_keys)
    for values in itertools.product(*axes.values()):
        yield create_cell(dict(zip(axes, values, strict=True)))


def _omit_axes(axes: Mapping[str, list[Any]], keys: set[str]) -> dict[str, list[Any]]:
    return {axis: values for axis, values in axes.items() if axis.partition(".")[0] not in keys}
