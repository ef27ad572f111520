"""A digest of an object in memory: its state, and the user's code and global values that it refers to.

A pickle cannot serve as the digest, because its bytes differ between processes for classes, sets and tensors.
"""

import dis
import functools
import hashlib
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import cloudpickle
import numpy as np
from numba.extending import is_jitted

from mobinet_env import Policy
from mobinet_env.compiled.cache import CACHED_PACKAGES
from mobinet_env.mobility import Mobility
from mobinet_env.traces import Trace
from mobinet_experiments.runs.dependencies import compute_path_digest, is_user_path

_SCALAR_TYPES = (type(None), type(...), bool, int, float, complex, str, bytes)
_DYNAMIC_IMPORT_NAMES = {"__import__", "import_module", "modules"}
# Attributes that Python fills in lazily, or that describe the source and not its behaviour.
_IGNORED_ATTRIBUTES = {
    *("__annotate__", "__annotate_func__", "__annotations__", "__annotations_cache__", "__slotnames__", "_abc_impl"),
    *("__dict__", "__weakref__", "__dataclass_fields__", "__doc__", "__warningregistry__"),
    *("__builtins__", "__cached__", "__file__", "__loader__", "__path__", "__spec__"),
}


class Fingerprint:
    """The result of traversing `value`.

    Attributes:
        digest: A hash of the value. MobiNet's and libraries' classes and functions contribute only their names.
        modules: The user's modules that define a part of the value.
        has_user_code: Whether the value refers to code in those modules, or in an installed package of the user's.
        uses_process_state: Whether a copy of the value can reach state that the process has already loaded, through
            an import inside a function or a function that is pickled by name, such as one under `functools.cache`.
    """

    def __init__(self, value: Any) -> None:
        self.modules: set[ModuleType] = set()
        self.has_user_code = self.uses_process_state = False
        self._digests: dict[int, tuple[Any, bytes]] = {}  # By `id`. Holding the object keeps its `id` unique.
        value_digest = self._hash_value(value)
        files = [vars(module).get("__file__") for module in self.modules]
        source_digests = sorted(str(compute_path_digest(file)) for file in files if file)
        self.digest = hashlib.sha256(value_digest + repr(source_digests).encode()).hexdigest()[:20]
        self._digests.clear()

    def _hash_value(self, value: Any) -> bytes:
        if type(value) in _SCALAR_TYPES:
            text = value if type(value) is bytes else (hex(value) if type(value) is int else ascii(value)).encode()
            return hashlib.sha256(type(value).__name__.encode() + text).digest()
        if id(value) not in self._digests:
            self._digests[id(value)] = (value, b"cycle")
            is_set = isinstance(value, set | frozenset)
            digests = (
                sorted(map(self._hash_value, value)) if is_set else list(map(self._hash_value, self._list_parts(value)))
            )
            self._digests[id(value)] = (
                value,
                hashlib.sha256(b"".join([type(value).__name__.encode(), *digests])).digest(),
            )
        return self._digests[id(value)][1]

    def _list_parts(self, value: Any) -> list[Any]:
        """Return the values that determine `value`."""
        if type(value) in (list, tuple):
            return list(value)
        if type(value) is dict:
            return [part for item in value.items() for part in item]
        if isinstance(value, Trace):
            return [value.digest]
        if isinstance(value, np.ndarray) and not value.dtype.hasobject:
            return [str(value.dtype), value.shape, value.tobytes()]
        if "torch" in sys.modules and isinstance(value, sys.modules["torch"].Tensor):
            tensor = value.detach().to_dense()
            return [str(tensor.dtype), (tensor.double() if tensor.is_floating_point() else tensor).numpy(force=True)]
        if isinstance(value, ModuleType):
            return [value.__name__, self._add_module(value) and _select_attributes(vars(value))]
        if isinstance(value, type):
            return self._list_class_parts(value)
        if isinstance(value, FunctionType):
            return self._list_function_parts(value)
        if isinstance(value, CodeType):
            self.uses_process_state |= dis.opmap["IMPORT_NAME"] in value.co_code[::2]
            self.uses_process_state |= not _DYNAMIC_IMPORT_NAMES.isdisjoint(value.co_names)
            return [value.co_code, value.co_consts, value.co_names, value.co_varnames, value.co_exceptiontable]
        if is_jitted(value):
            return [value.py_func]
        return self._list_pickled_parts(value)

    def _list_class_parts(self, cls: type) -> list[Any]:
        name = [cls.__module__, cls.__qualname__]
        if self._add_module(sys.modules.get(cls.__module__)):
            return [name, cls.__bases__, _select_attributes(vars(cls))]
        if issubclass(cls, Policy | Mobility) and (package_digest := compute_package_digest(cls.__module__)):
            self.has_user_code = self.uses_process_state = True
            return [name, cls.__bases__, package_digest]
        return name

    def _list_function_parts(self, function: FunctionType) -> list[Any]:
        parts = [function.__module__, function.__qualname__]
        if self._add_module(sys.modules.get(function.__globals__.get("__name__", ""))):
            names = sorted(function.__globals__.keys() & set(_list_names(function.__code__)))
            global_values = {name: function.__globals__[name] for name in names}
            attributes = _select_attributes(vars(function))
            return [
                function.__code__,
                function.__defaults__,
                function.__kwdefaults__,
                function.__closure__,
                attributes,
                global_values,
            ]
        # A library's closure, such as a decorator's wrapper, may hold a user's function or data.
        return [parts, function.__closure__] if "<locals>" in function.__code__.co_qualname else parts

    def _list_pickled_parts(self, value: Any) -> list[Any]:
        reducer = cloudpickle.Pickler.dispatch_table.get(type(value))
        if isinstance(value, functools.cached_property):
            return [value.func]
        try:
            reduced = reducer(value) if reducer else value.__reduce_ex__(4)
        except Exception:  # Such as an open file or a lock. If a run needs it, pickling reports the error.
            return [type(value)]
        if isinstance(reduced, str):  # It is pickled by name.
            self.uses_process_state |= self._add_module(sys.modules.get(getattr(value, "__module__", None) or ""))
            return [reduced, getattr(value, "__wrapped__", None)]
        return [list(part) if isinstance(part, Iterator) else part for part in reduced]

    def _add_module(self, module: ModuleType | None) -> bool:
        """Add `module` to `modules` if it is a user's, and return whether it is."""
        if module is None or not is_user_module(module):
            return False
        self.modules.add(module)
        self.has_user_code = True
        return True


def is_user_module(module: ModuleType) -> bool:
    """Return whether `module` is the main program, or lies outside Python, its installed packages and MobiNet."""
    namespace = vars(module)
    paths = [namespace["__file__"]] if namespace.get("__file__") else list(namespace.get("__path__") or ())
    return module is sys.modules["__main__"] or any(Path(path).is_absolute() and is_user_path(path) for path in paths)


def compute_package_digest(module_name: str) -> str | None:
    """Return a digest of the files of the module's installed package, or None for MobiNet or a user's module."""
    package = sys.modules.get(module_name.partition(".")[0])
    if package is None or package.__name__ in CACHED_PACKAGES or is_user_module(package):
        return None
    paths = [path for directory in vars(package).get("__path__", ()) for path in Path(directory).rglob("*")]
    files = [str(path) for path in paths if path.is_file() and path.suffix != ".pyc"] or [
        vars(package).get("__file__", "")
    ]
    return hashlib.sha256(repr([compute_path_digest(file) for file in sorted(files)]).encode()).hexdigest()[:20]


def _select_attributes(namespace: Mapping[str, Any]) -> dict[str, Any]:
    return {name: namespace[name] for name in sorted(namespace.keys() - _IGNORED_ATTRIBUTES)}


def _list_names(code: CodeType) -> Iterator[str]:
    """Yield the global and attribute names that `code` and its nested functions use."""
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _list_names(constant)
