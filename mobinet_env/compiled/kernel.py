"""The two decorators for compiled functions."""

import sys
from collections.abc import Callable
from typing import Any, cast

from numba.core import event
from numba.core.registry import CPUDispatcher
from numba.extending import register_jitable

from mobinet_env.compiled.cache import CACHED_PACKAGES, KernelCache


class Kernel(CPUDispatcher):
    """A compiled function that pickles by name, so that another process loads it from the cache."""

    def __reduce__(self) -> str:
        return self.py_func.__qualname__


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a function that Python calls, or that serves as a hook. Call it with one signature only.

    Only MobiNet's own kernels are cached, because the dependencies of a user's kernel are unknown.
    """
    options = {"nopython": True, "nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
    compiled = Kernel(function, targetoptions=options)
    if function.__module__.partition(".")[0] in CACHED_PACKAGES:
        compiled._cache = KernelCache(function)
    return cast(Function, compiled)


def routine[Function: Callable[..., Any]](function: Function) -> Function:
    """Make a function callable from kernels. It is inlined into each of them."""
    return cast(Function, register_jitable(error_model="numpy", forceinline=True)(function))


class _CompilationNotice(event.Listener):
    """Prints one line when the first cached kernel has to be compiled."""

    is_printed = False

    def on_start(self, started: event.Event) -> None:
        if not self.is_printed and isinstance(getattr(started.data["dispatcher"], "_cache", None), KernelCache):
            self.is_printed = True
            print("mobinet: compiling kernels for this machine; later runs reuse them.", file=sys.stderr)

    def on_end(self, ended: event.Event) -> None:
        pass


_notice = _CompilationNotice()
event.register("numba:compile", _notice)


def has_compiled_kernels() -> bool:
    """Return whether this process has compiled a kernel that was missing from the cache."""
    return _notice.is_printed
