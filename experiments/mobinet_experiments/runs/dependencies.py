"""Records which of a user's files a block of code imports, reads or lists.

An audit hook reports Python's own imports, `open` calls and directory listings. Native readers, such as safetensors
and HDF5, raise no audit event, so `sys.monitoring` also reports each call whose first argument is a file's path.
"""

import functools
import hashlib
import os
import site
import stat
import sys
import sysconfig
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path, PurePath
from types import CodeType, FrameType, ModuleType
from typing import Any
from weakref import WeakKeyDictionary

import mobinet_agents
import mobinet_env
import mobinet_experiments
from mobinet_env.files import compute_file_digest

Dependencies = dict[str, str | None]  # Path -> digest of its content, or None if it does not exist.

_STANDARD_LIBRARY = sysconfig.get_path("stdlib") + os.sep
_LIBRARY_DIRECTORIES = (
    *(_STANDARD_LIBRARY, *site.getsitepackages(), site.getusersitepackages(), "/proc", "/sys", "/dev"),
    *(package.__path__[0] for package in (mobinet_env, mobinet_agents, mobinet_experiments)),
)
_PACKAGE_DIRECTORY_NAMES = {"site-packages", "dist-packages"}
_IMPORT_MODULES = ("importlib._bootstrap", "importlib.metadata")
_COMPILER_MODULES = ("mobinet_env.compiled.", "numba.")  # Their cache files cannot change a result.
_MONITORING_TOOL_ID = 4  # Python assigns 0, 1, 2 and 5 to debuggers, coverage, profilers and optimizers.


@dataclass(eq=False)
class AccessLog:
    """The absolute paths that were accessed during one `record_accesses` block."""

    # (path, the imported module whose code accessed it, if any) -> its digest at the first access.
    inputs: dict[tuple[str, ModuleType | None], str | None] = field(default_factory=dict)
    read_paths: set[str] = field(default_factory=set)
    output_paths: set[str] = field(default_factory=set)  # Written before they were read, so they are not inputs.


_active_logs: list[AccessLog] = []
_inputs_by_owner: dict[tuple[str, Path], Dependencies] = {}  # By owner and working directory.
_inputs_by_module: WeakKeyDictionary[ModuleType, Dependencies] = WeakKeyDictionary()
_source_digests: Dependencies = {}  # Of each module's file, when it was last executed.
_thread_state = threading.local()


@contextmanager
def record_accesses(owner: str) -> Iterator[None]:
    """Add the inputs of the block to those of `owner`. They accumulate, since code may cache what it has read."""
    _install_hooks()
    _active_logs.append(log := AccessLog())
    sys.monitoring.set_events(_MONITORING_TOOL_ID, sys.monitoring.events.CALL)
    try:
        yield
    finally:
        _active_logs.remove(log)
        if not _active_logs:
            sys.monitoring.set_events(_MONITORING_TOOL_ID, sys.monitoring.events.NO_EVENTS)
        for (path, module), digest in log.inputs.items():
            if path not in log.output_paths:
                _inputs_by_owner.setdefault((owner, Path.cwd()), {})[path] = digest
                if module:
                    _inputs_by_module.setdefault(module, {})[path] = digest


def get_dependencies(owner: str, include_modules: bool = False) -> Dependencies:
    """Return the recorded inputs of `owner`, each with its digest at the time of loading.

    Args:
        owner: As given to `record_accesses`.
        include_modules: Add the file and the recorded inputs of every user's module that this process has imported.
            Importing such a module again, or calling its cached function, accesses no file.
    """
    inputs = _inputs_by_owner.get((owner, Path.cwd()), {})
    dependencies = {path: _source_digests.get(path, digest) for path, digest in inputs.items()}
    for module in list(sys.modules.values()) if include_modules else ():
        path = getattr(module, "__dict__", {}).get("__file__")
        if not (isinstance(path, str) and is_user_path(path) and Path(path).is_absolute()):
            continue
        if module is not sys.modules["__main__"]:
            dependencies[path] = _source_digests.setdefault(path, compute_path_digest(path))
        for input_path, digest in _inputs_by_module.get(module, {}).items():
            if input_path not in dependencies or digest != compute_path_digest(input_path):  # Keep an outdated one.
                dependencies[input_path] = digest
    return dependencies


def compute_dependencies(paths: Iterable[str]) -> Dependencies:
    """Return the current digest of each path."""
    return {path: compute_path_digest(path) for path in paths}


def compute_path_digest(path: str) -> str | None:
    """Return the digest of a file's content or of a directory's entry names, or None if `path` cannot be read."""
    try:
        status = Path(path).stat()
        if stat.S_ISDIR(status.st_mode):
            names = sorted(entry.name for entry in Path(path).iterdir() if entry.name != "__pycache__")
            return hashlib.sha256(repr(names).encode()).hexdigest()
        if stat.S_ISREG(status.st_mode):
            return _compute_cached_digest(path, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    except OSError, ValueError:
        pass
    return None


@functools.cache
def is_user_path(path: str) -> bool:
    """Return whether `path` lies outside Python, its installed packages and MobiNet."""
    absolute_path = Path(path).absolute()
    return not (
        path.startswith("<")  # Such as "<string>", the file name of generated code.
        or _PACKAGE_DIRECTORY_NAMES.intersection(absolute_path.parts)
        or any(map(absolute_path.is_relative_to, _LIBRARY_DIRECTORIES))
    )


@functools.cache
def _compute_cached_digest(path: str, *file_status: int) -> str:
    return compute_file_digest(path)


@functools.cache
def _install_hooks() -> None:
    sys.addaudithook(_on_audit_event)
    sys.monitoring.use_tool_id(_MONITORING_TOOL_ID, "mobinet")
    sys.monitoring.register_callback(_MONITORING_TOOL_ID, sys.monitoring.events.CALL, _on_call)


def _on_audit_event(event: str, arguments: tuple[Any, ...]) -> None:
    if event == "exec" and isinstance(arguments[0], CodeType):
        path = arguments[0].co_filename
        if (_active_logs and is_user_path(path)) or path in _source_digests:  # The latter for `importlib.reload`.
            _source_digests[path] = _compute_unrecorded_digest(path)
            for log in _active_logs:
                log.inputs[path, None] = _source_digests[path]
    elif _active_logs and event in ("open", "os.listdir", "os.scandir") and not isinstance(arguments[0], int):
        caller = sys._getframe().f_back
        # Listings by the import system, which looks for a module in every directory of `sys.path`, are no input.
        if event == "open" or not (caller and str(caller.f_globals.get("__name__")).startswith(_IMPORT_MODULES)):
            is_output = event == "open" and bool(arguments[2] & (os.O_WRONLY | os.O_CREAT))
            _record_access(os.fsdecode(arguments[0] or os.curdir), caller, is_read=not is_output, is_output=is_output)


def _on_call(code: CodeType, offset: int, function: Any, argument: Any) -> Any:
    """Returning `DISABLE` removes the callback from this call site, so that other calls cost nothing."""
    if not issubclass(type(argument), str | PurePath) or _is_standard_code(code):
        return sys.monitoring.DISABLE
    if os.path.isfile(argument):  # noqa: PTH113
        _record_access(os.fspath(argument), sys._getframe().f_back)
        return None
    return None if is_user_path(code.co_filename) else sys.monitoring.DISABLE


def _record_access(path: str, caller: FrameType | None, is_read: bool = False, is_output: bool = False) -> None:
    """Add `path` to the active logs. With neither flag, it was a call's argument, and is an input unless written."""
    if getattr(_thread_state, "is_hashing", False) or path.startswith("<") or path.endswith(".pyc"):
        return
    path = str(Path(path).absolute())
    if not is_user_path(path):
        return
    while caller and not is_user_path(caller.f_code.co_filename):
        module_name = str(caller.f_globals.get("__name__"))
        if module_name.startswith(_COMPILER_MODULES) or caller.f_code.co_name == "<module>":  # A library's import.
            return
        caller = None if module_name.startswith(__package__) else caller.f_back
    module = sys.modules.get(caller.f_globals.get("__name__", "")) if caller else None
    # A function that was pickled by value has its own copy of the module's globals.
    key = (path, module if caller and module and vars(module) is caller.f_globals else None)
    for log in _active_logs:
        if is_output and path not in log.read_paths:
            log.output_paths.add(path)
        if is_read:
            log.read_paths.add(path)
        if not is_output and key not in log.inputs:
            log.inputs[key] = _compute_unrecorded_digest(path)


def _compute_unrecorded_digest(path: str) -> str | None:
    _thread_state.is_hashing = True  # Hashing opens the file, which raises another audit event.
    try:
        return compute_path_digest(path)
    finally:
        _thread_state.is_hashing = False


def _is_standard_code(code: CodeType) -> bool:
    name = code.co_filename
    return name.startswith(("<frozen", _STANDARD_LIBRARY)) and not any(map(name.__contains__, _PACKAGE_DIRECTORY_NAMES))
