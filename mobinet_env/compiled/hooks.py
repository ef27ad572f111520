"""Calling kernels by address, so that one compiled loop serves every policy, feature set and mobility model."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from mobinet_env.compiled.arrays import LongTable
from mobinet_env.compiled.kernel import routine
from mobinet_env.compiled.struct import Struct, get_address


class Hooks(Struct):
    """A list of kernels `hook(subject, state)` that return nothing, each with a state of its own."""

    addresses: LongTable  # [hook, (function, state)]

    def __init__(self) -> None:
        Struct.__init__(self, addresses=np.zeros((0, 2), np.int64))
        self._entries: list[tuple[Any, Struct, type[Struct]]] = []

    def add(self, hook: Callable[[Any, Any], None], state: Struct, subject: type[Struct]) -> None:
        """Call `hook` after those already added. `subject` is the class of its first argument."""
        compiled: Any = hook
        arguments = (subject._numba_type_, state._numba_type_)
        compiled.compile(arguments)
        result = compiled.overloads[arguments]
        if result.signature.return_type != types.none:
            raise TypeError(f"the hook {hook.__name__} must return nothing")
        function = result.library.get_pointer_to_function(result.fndesc.llvm_func_name)
        self._entries.append((hook, state, subject))
        self.addresses = np.vstack([self.addresses, [function, get_address(state)]])

    def clear(self) -> None:
        self.addresses, self._entries = self.addresses[:0], []

    def __getstate__(self) -> dict[str, Any]:
        return {"entries": self._entries}

    def __setstate__(self, state: dict[str, Any]) -> None:
        Hooks.__init__(self)
        for entry in state["entries"]:
            self.add(*entry)


@intrinsic
def _call_address(typing: Any, function: Any, subject: Any, state: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        convention, arguments = context.call_conv, (types.voidptr, types.voidptr)
        target = builder.inttoptr(values[0], convention.get_function_type(types.none, arguments).as_pointer())
        pointers = (values[1], builder.inttoptr(values[2], cgutils.voidptr_t))
        status, _ = convention.call_function(builder, target, types.none, arguments, pointers)
        with cgutils.if_unlikely(builder, status.is_error):
            convention.return_status_propagate(builder, status)
        return context.get_dummy_value()

    return types.none(function, subject, state), generate


@routine
def call_hooks(hooks: Hooks, subject: Struct) -> None:
    """Run the hooks in order, from inside a kernel."""
    for index in range(len(hooks.addresses)):
        call_hook(hooks, index, subject)


@routine
def call_hook(hooks: Hooks, index: int, subject: Struct) -> None:
    _call_address(hooks.addresses[index, 0], subject, hooks.addresses[index, 1])


@routine
def has_hooks(hooks: Hooks) -> bool:
    return len(hooks.addresses) > 0
