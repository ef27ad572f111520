"""Importing a user's object from `module:name`."""

import importlib
import sys
from pathlib import Path
from typing import Any

from mobinet_env.errors import InputError


def import_object(reference: str, parameter: str) -> Any:
    """Return the object that `module:name` refers to. The module may be in the working directory.

    Args:
        reference: `module:name`, or `module.py:name`.
        parameter: What the reference was given as, for error messages.
    """
    module_name, _, name = reference.rpartition(":")
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
    try:
        module = importlib.import_module(module_name.removesuffix(".py"))
    except (ImportError, ValueError, TypeError) as error:
        raise InputError(f"cannot import the {parameter} {reference!r}: {error}") from error
    if not hasattr(module, name):
        raise InputError(f"cannot import the {parameter} {reference!r}: {module_name} has no attribute {name!r}")
    return getattr(module, name)
