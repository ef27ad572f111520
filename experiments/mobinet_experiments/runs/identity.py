"""The settings that identify a run's scenario and policy, as plain values and digests."""

import dataclasses
import functools
import hashlib
import json
import os
from pathlib import Path
from typing import Any

import mobinet_agents
import mobinet_env
from mobinet_env import Policy, Scenario, files
from mobinet_env.options import split_options
from mobinet_experiments.runs.fingerprint import Fingerprint, compute_package_digest

DIGEST_LENGTH = 20  # Hexadecimal digits.


def compute_digest(value: Any) -> str:
    """Return a digest of a value that JSON can hold."""
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=str).encode()).hexdigest()[:DIGEST_LENGTH]


def compute_file_digest(path: str | Path) -> str:
    return files.compute_file_digest(path)[:DIGEST_LENGTH]


@functools.cache
def compute_code_digest() -> str:
    """Return a digest of the source of the simulator and the policies, which can change within one version."""
    roots = [Path(package.__path__[0]) for package in (mobinet_env, mobinet_agents)]
    return compute_digest(sorted(compute_file_digest(path) for root in roots for path in root.rglob("*.py")))


def get_scenario_settings(scenario: Scenario) -> dict[str, Any]:
    """Return `scenario.settings()`, with a list of messages replaced by its digest."""
    settings = scenario.settings()
    return settings | {"messages": settings["messages"] and compute_digest(settings["messages"])}


def compute_scenario_fingerprint(scenario: Scenario) -> Fingerprint:
    """Return the fingerprint of all fields that can hold a user's class, such as a `Mobility` in a node group."""
    names = [field.name for field in dataclasses.fields(scenario) if field.name not in ("name", "messages", "notes")]
    return Fingerprint([getattr(scenario, name) for name in names])


def compute_scenario_key(scenario: Scenario) -> str:
    """Return the scenario's digest. It omits the name, and default values, so that a new setting changes no key."""
    settings = _omit_defaults(get_scenario_settings(scenario), scenario)
    if dataclasses.is_dataclass(scenario.movement) and scenario.trace is None:
        settings["movement"] = _omit_defaults(settings["movement"], scenario.movement)
    if (fingerprint := compute_scenario_fingerprint(scenario)).has_user_code:
        settings = {"source": fingerprint.digest, "messages": settings.get("messages")}
    return compute_digest(settings | {"name": None})


def get_policy_settings(spec: str, policy: Policy) -> dict[str, Any]:
    """Return the policy's options, with digests of its model, of files that its options name, and of a user's code."""
    name, options = split_options(spec)
    if dataclasses.is_dataclass(policy):
        options = {field.name: getattr(policy, field.name) for field in dataclasses.fields(policy) if field.init}
    identity = policy.identity()
    settings = {"name": name, **options, **identity}
    for option, value in options.items():
        if option not in identity and isinstance(value, str | Path) and os.path.isfile(value):  # noqa: PTH113
            settings[f"{option} content"] = compute_file_digest(value)
    if (fingerprint := Fingerprint(policy)).has_user_code or ":" in name:
        package_digest = compute_package_digest(name.rpartition(":")[0].removesuffix(".py"))
        settings["source"] = compute_digest([fingerprint.digest, package_digest])
    return json.loads(json.dumps(settings, default=_convert_to_json))


def _omit_defaults(settings: dict[str, Any], owner: Any) -> dict[str, Any]:
    default_keys = {field.name for field in dataclasses.fields(owner) if _is_default(owner, field)}
    return {key: value for key, value in settings.items() if key not in default_keys}


def _is_default(owner: Any, field: dataclasses.Field[Any]) -> bool:
    return (getattr(owner, field.name) == field.default) is True  # An array's comparison gives an array.


def _convert_to_json(value: Any) -> Any:
    if hasattr(value, "tolist"):
        return value.tolist()
    return str(value) if isinstance(value, Path) else f"{type(value).__name__} {Fingerprint(value).digest}"
