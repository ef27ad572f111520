"""Atomic operations on the entries of an int64 array, for kernels that run on several threads."""

from typing import Any

from numba import types
from numba.extending import intrinsic


def _get_entry_pointer(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return builder.gep(context.make_array(signature.args[0])(context, builder, values[0]).data, [values[1]])


@intrinsic
def load_atomic(typing: Any, array: Any, index: Any) -> Any:
    """Return `array[index]`. Writes that preceded its `store_atomic` in another thread are then visible."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load_atomic(_get_entry_pointer(context, builder, signature, values), "acquire", 8)

    return types.int64(array, types.int64), generate


@intrinsic
def store_atomic(typing: Any, array: Any, index: Any, value: Any) -> Any:
    """Set `array[index]` to `value`, after all of this thread's earlier writes."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        builder.store_atomic(values[2], _get_entry_pointer(context, builder, signature, values), "release", 8)
        return context.get_dummy_value()

    return types.none(array, types.int64, types.int64), generate


@intrinsic
def compare_and_swap(typing: Any, array: Any, index: Any, expected: Any, value: Any) -> Any:
    """Set `array[index]` to `value` if it equals `expected`, and return whether it did."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pointer = _get_entry_pointer(context, builder, signature, values)
        return builder.extract_value(builder.cmpxchg(pointer, values[2], values[3], "acq_rel", "acquire"), 1)

    return types.boolean(array, types.int64, types.int64, types.int64), generate
