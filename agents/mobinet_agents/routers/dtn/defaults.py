"""Options whose default depends on whether the scenario is a contact trace."""

import dataclasses
from dataclasses import dataclass
from typing import Any

from mobinet_env.kernels import World


@dataclass(frozen=True)
class ScenarioDefault:
    """The value of an option that the user did not set."""

    with_positions: Any
    on_contact_trace: Any

    def __str__(self) -> str:
        return f"{self.with_positions} ({self.on_contact_trace} on a contact trace)"


def make_default(with_positions: Any, *, on_contact_trace: Any) -> Any:
    """Return a default for a policy's field, which `resolve_options` replaces by one of the two values."""
    return ScenarioDefault(with_positions, on_contact_trace)


def resolve_options(policy: Any, world: World) -> dict[str, Any]:
    """Return the options of the dataclass `policy`, with the defaults that apply to `world`."""
    options = {field.name: getattr(policy, field.name) for field in dataclasses.fields(policy)}
    for name, value in options.items():
        if isinstance(value, ScenarioDefault):
            options[name] = value.with_positions if world.settings.has_positions else value.on_contact_trace
    return options
