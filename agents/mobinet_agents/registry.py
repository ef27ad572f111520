"""Creating a policy from a spec: a built-in name, a model file or a user's `module:name`, with options."""

import copy
import functools
import importlib
import sys
from pathlib import Path
from typing import Any

from mobinet_agents.catalog import POLICIES as POLICIES
from mobinet_agents.catalog import load_builtin_policy, load_model_policy
from mobinet_env.errors import InputError
from mobinet_env.options import call_with_options, split_options
from mobinet_env.policy import Policy


def get_policy_class(name: str) -> type[Policy]:
    """Return the class for `name`: a built-in policy, a model file or a user's `module:name`.

    The class of a function or a torch module is `Policy`.
    """
    target = _resolve_name(name)
    if isinstance(target, type):
        return target
    return type(target) if isinstance(target, Policy) else Policy


def make_policy(spec: str | Policy) -> Policy:
    """Create a policy.

    Args:
        spec: `NAME[,key=value...]`, such as `spray-wait,copies=8`. NAME is a key of `POLICIES`, a model file, or
            `module:name` for a `Policy` subclass or anything that `as_policy` accepts. A `Policy` is returned as it is.

    Raises:
        InputError: If the name or an option is invalid.
    """
    if isinstance(spec, Policy):
        return spec
    name, options = split_options(spec)
    target, option_kind = _resolve_name(name), f"option of {name}"
    if isinstance(target, type):
        return call_with_options(target, options | {"model": name} if _is_model_file(name) else options, option_kind)
    if isinstance(target, Policy):  # Copy it, so that concurrent runs do not share its state.
        return call_with_options(lambda: copy.deepcopy(target), options, option_kind)
    from mobinet_agents.adapters import as_policy

    return call_with_options(functools.partial(as_policy, target), options, option_kind)


def _is_model_file(name: str) -> bool:
    return name.endswith(".safetensors")


def _resolve_name(name: str) -> Any:
    if _is_model_file(name):
        from mobinet_agents.networks.model import load_model

        return load_model_policy(load_model(name).kind)
    if name.endswith((".zip", ".pt", ".pth", ".pkl")):
        raise InputError(f"{name} can run code when it is loaded, so load it in a module of yours and give module:name")
    return _import_user_policy(name) if ":" in name else load_builtin_policy(name)


def _import_user_policy(name: str) -> Any:
    """Import `module:attribute`. The module may be in the working directory."""
    module_name, _, attribute = name.rpartition(":")
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
    try:
        target = getattr(importlib.import_module(module_name.removesuffix(".py")), attribute, None)
    except (ImportError, ValueError, TypeError) as error:
        raise InputError(f"cannot import the policy {name!r}: {error}") from error
    if target is None or (isinstance(target, type) and not issubclass(target, Policy)):
        raise InputError(f"{module_name} has no subclass of mobinet_env.Policy, model or function named {attribute!r}")
    return target
