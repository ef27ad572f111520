"""The keys of a sweep's TOML file, and their validation."""

import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Annotated, Any

from pydantic import Field

from mobinet_env import InputError, Simulation, make_scenario
from mobinet_env.options import PositiveFloat, PositiveInt, Validated, validate_value
from mobinet_env.seeds import EVALUATION_SEEDS
from mobinet_experiments.toml_config import check_keys, merge_setting

MAX_RUNS = 1_000_000
POLICY_PREFIX = "policy."  # Of an axis that varies a policy option.


@dataclass
class Sweep(Validated):
    """The content of a sweep's file. docs/experiments.md describes the keys."""

    policies: Any = None  # Specs; or a table from display names to a spec, or to a list of them.
    scenarios: list[Any] = field(default_factory=list)  # Names, files, or tables of `base` or `trace` and settings.
    traces: list[Any] = field(default_factory=list)
    ranges: list[PositiveFloat] | None = None  # m. By default each scenario's own.
    seeds: Any = 5  # A list, or a count from 0.
    settings: dict[str, Any] = field(default_factory=dict)  # For every scenario that does not set them itself.
    vary: dict[str, Any] = field(default_factory=dict)  # Further axes: the values of a setting or a policy option.
    baseline: str | None = None  # The policy that paired differences subtract. By default, all pairs are compared.
    metrics: list[str] = field(default_factory=list)  # To report in addition to the standard ones.
    max_panels: PositiveInt = 12  # Of each kind of figure.
    title: str = ""

    def __post_init__(self) -> None:
        super().__post_init__()
        if isinstance(self.seeds, int | str):
            self.seeds = range(validate_value("seeds", self.seeds, Annotated[int, Field(ge=1, le=MAX_RUNS)]))
        else:
            self.seeds = validate_value("seeds", self.seeds, list[Annotated[int, Field(ge=0, lt=EVALUATION_SEEDS)]])
        self.entries = [*self.scenarios, *({"trace": trace} for trace in self.traces)]
        self.axes = _parse_axes(self.vary, self.ranges)
        self.policy_specs = _parse_policies(self.policies)
        if not self.entries:
            raise InputError("scenarios must list at least one value")
        dimensions = {"seeds": self.seeds} | self.axes
        spec_count = sum(map(len, self.policy_specs.values())) or 1
        if (run_count := len(self.entries) * spec_count * math.prod(map(len, dimensions.values()))) > MAX_RUNS:
            raise InputError(f"{run_count:,} runs are past the limit of {MAX_RUNS:,}")
        for name, values in dimensions.items():
            check_distinct_values(name, values)
        if self.metrics:  # A simulation that has not started provides their names.
            check_keys(self.metrics, Simulation(make_scenario("rwp-slow")).result().metrics(), "metric")


def check_distinct_values(name: str, values: Iterable[Any], advice: str = "") -> None:
    """Raise `InputError` if `values` is empty or has a duplicate, which would narrow an interval without evidence."""
    if not (counts := Counter(map(str, values))):
        raise InputError(f"{name} must list at least one value")
    value, count = counts.most_common(1)[0]
    if count > 1:
        raise InputError(f"{name} lists {value} {count} times{advice}")


def _parse_policies(policies: Any) -> dict[str, list[str]]:
    """Return each display name's specs: one, or one for each replicate. Empty if the file has no `policies`."""
    if policies is None:
        return {}
    if not isinstance(policies, dict):
        specs = validate_value("policies", policies, list[str])
        check_distinct_values("policies", specs)
        return {spec: [spec] for spec in specs}
    check_distinct_values("policies", policies)
    specs_by_name = {
        name: validate_value(f"policies.{name}", specs if isinstance(specs, list) else [specs], list[str])
        for name, specs in policies.items()
    }
    for name, specs in specs_by_name.items():
        check_distinct_values(f"policies.{name}", specs)
    return specs_by_name


def _parse_axes(vary: dict[str, Any], ranges: list[float] | None) -> dict[str, list[Any]]:
    """Return the values of each varied setting, by its dotted name."""
    items: list[tuple[str, Any]] = []
    for key, value in vary.items():
        items += (
            [(f"{key}.{name}", part) for name, part in value.items()] if isinstance(value, dict) else [(key, value)]
        )
    axes: dict[str, list[Any]] = {}
    for name, values in items:
        values = validate_value(f"vary.{name}", values, list[Any])
        axes[name] = merge_setting(f"vary.{name}", axes.get(name, values), values)
    if ranges is not None:
        if "range_m" in axes and sorted(validate_value("vary.range_m", axes["range_m"], list[float])) != sorted(ranges):
            raise InputError(f"range_m is set twice, by ranges = {ranges} and by vary.range_m = {axes['range_m']}")
        axes["range_m"] = ranges
    return axes
