"""The expansion of a sweep into jobs."""

import inspect
import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from mobinet_agents.registry import get_policy_class
from mobinet_env import InputError, Scenario
from mobinet_env.errors import make_unknown_name_error
from mobinet_env.options import split_options
from mobinet_experiments.report.labels import format_cell_title
from mobinet_experiments.report.statistics import CELL_COLUMNS, METRICS
from mobinet_experiments.runs import Job, grid
from mobinet_experiments.sweep.cells import list_cells, list_overridden_keys
from mobinet_experiments.sweep.config import POLICY_PREFIX, Sweep, check_distinct_values

LINK_METRICS = ("delay_median", "delay_p95", "overhead_ratio", "aborted")  # Reported if transfers take time.


@dataclass
class Plan:
    """A sweep with its jobs."""

    sweep: Sweep
    policy_names: list[str]
    jobs: list[Job] = field(default_factory=list)
    scenarios: list[Scenario] = field(default_factory=list)  # One for each cell.
    # For each axis: its labels, as in the table of runs -> the numbers by which they sort, or None if there are none.
    sort_keys: dict[str, dict[Any, tuple[float, ...] | None]] = field(default_factory=dict)

    @property
    def cell_columns(self) -> list[str]:
        """The columns that identify a cell."""
        return list(dict.fromkeys([*CELL_COLUMNS, *self.sweep.axes]))

    @property
    def metrics(self) -> list[str]:
        """The metrics of the report's tables."""
        has_link_rate = any(scenario.is_timed for scenario in self.scenarios)
        return list(dict.fromkeys([*METRICS, *(LINK_METRICS if has_link_rate else ()), *self.sweep.metrics]))

    def list_axis_values(self, axis: str) -> list[Any]:
        """Return an axis's labels in numeric order, or in the file's order if some are not numbers."""
        sort_keys = self.sort_keys[axis]
        return (
            list(sort_keys)
            if None in sort_keys.values()
            else sorted(sort_keys, key=lambda label: sort_keys[label] or ())
        )


def create_plan(sweep: Sweep) -> Plan:
    """Resolve every cell's scenario and policies. Raises `InputError` for an invalid or duplicate cell."""
    cells = list_cells(sweep)
    policies = [item for cell in cells for item in cell.entry.policy_specs.items()]
    plan = Plan(sweep, list(dict(policies)), sort_keys={axis: {} for axis in sweep.axes})
    if sweep.baseline not in (None, *plan.policy_names):
        raise make_unknown_name_error("baseline", sweep.baseline, plan.policy_names)
    options = {spec: _list_free_options(spec) for specs in dict(policies).values() for spec in specs}
    for axis in sweep.axes:
        if axis.startswith(POLICY_PREFIX) and not any(axis in free_options for free_options in options.values()):
            raise InputError(f"vary.{axis} applies to no policy: each lacks that option, or sets it in its spec")
    cell_titles = []
    for entry, scenario, point in cells:
        labels: dict[str, Any] = {axis: None for axis in sweep.axes if axis != "nodes"}
        labels["range_m"] = _get_effective_range(scenario)
        for axis, value in point.items():
            labels[axis], sort_key = _describe_value(value, getattr(scenario, axis, value))
            plan.sort_keys[axis][labels[axis]] = sort_key
        for name, specs in entry.policy_specs.items():
            specs = [
                spec + _format_options({key: point[key] for key in point if key in options[spec]}) for spec in specs
            ]
            plan.jobs += grid([scenario], {name: specs if len(specs) > 1 else specs[0]}, sweep.seeds, **labels)
        plan.scenarios.append(scenario)
        cell_titles.append(format_cell_title(["scenario", *labels], [scenario.name, *labels.values()]))
    check_distinct_values("the sweep", cell_titles, "; if two scenarios differ, give each a `name`")
    return plan


def _get_effective_range(scenario: Scenario) -> float | None:
    """Return the range to label a cell with: None for a contact trace, or for groups whose own ranges differ."""
    if not scenario.has_positions:
        return None
    if "range_m" not in list_overridden_keys(scenario):
        return scenario.range_m
    ranges = set(scenario.node_table.ranges.ravel().tolist()) - {0}
    return ranges.pop() if len(ranges) == 1 else None


def _describe_value(value: Any, resolved_value: Any) -> tuple[Any, tuple[float, ...] | None]:
    """Return the label and the sort key of an axis's value. A size such as "5M" is labelled with its number."""
    parts = tuple(resolved_value) if isinstance(resolved_value, list | tuple) else (resolved_value,)
    if not parts or not all(isinstance(part, int | float) for part in parts):
        return value if isinstance(value, int | float) else str(value), None
    return f"[{', '.join(map(str, value))}]" if isinstance(value, list) else parts[0], parts


def _list_free_options(spec: str) -> set[str]:
    """Return the axes that apply to a policy: its options that `spec` does not set."""
    name, options = split_options(spec)
    return {
        POLICY_PREFIX + option
        for option in inspect.signature(get_policy_class(name)).parameters
        if option not in options
    }


def _format_options(options: Mapping[str, Any]) -> str:
    texts = {axis: value if isinstance(value, str) else json.dumps(value) for axis, value in options.items()}
    return "".join(f",{axis.removeprefix(POLICY_PREFIX)}={text}" for axis, text in texts.items())
