"""Vectors of one cache line, for the three loops that LLVM does not vectorise well by itself.

They work on any processor: LLVM splits them into the widest registers it has. Arrays are addressed by flat
index, and their rows must be padded to whole lines (`arrays.pad_length`).
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

from mobinet_env.compiled.arrays import CACHE_LINE_BYTES


class Vector(types.Type):
    def __init__(self, dtype: types.Number) -> None:
        self.dtype, self.count = dtype, CACHE_LINE_BYTES * 8 // dtype.bitwidth
        super().__init__(f"Lanes({dtype})")


@register_model(Vector)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Vector) -> None:
        super().__init__(manager, kind, ir.VectorType(manager[kind.dtype].get_value_type(), kind.count))


def _get_vector_pointer(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    kind = Vector(signature.args[0].dtype)
    array = context.make_array(signature.args[0])(context, builder, values[0])
    if context.enable_boundscheck:
        for index in (values[1], builder.add(values[1], values[1].type(kind.count - 1))):
            cgutils.do_boundscheck(context, builder, index, array.nitems)
    return builder.bitcast(builder.gep(array.data, [values[1]]), context.get_value_type(kind).as_pointer())


@intrinsic
def load_vector(typing: Any, array: Any, index: Any) -> Any:
    """The line of `array` that starts at a flat index."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_get_vector_pointer(context, builder, signature, values), align=1)

    return Vector(array.dtype)(array, types.int64), generate


@intrinsic
def store_vector(typing: Any, array: Any, index: Any, vector: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _get_vector_pointer(context, builder, signature, values), align=1)

    return types.none(array, types.int64, Vector(array.dtype)), generate


@intrinsic
def prefetch_line(typing: Any, array: Any, index: Any) -> Any:
    """Start bringing the line at a flat index into the cache. An index past the end does no harm."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        data, word = context.make_array(array)(context, builder, values[0]).data, cgutils.int32_t
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, word, word, word])
        pointer = builder.bitcast(builder.gep(data, [values[1]]), cgutils.voidptr_t)
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [pointer, word(0), word(2), word(1)])  # For reading, to be kept a while, as data.

    return types.none(array, types.int64), generate


@intrinsic
def count_bits(typing: Any, word: Any) -> Any:
    """The number of set bits in a 64-bit word."""
    return types.int64(types.uint64), lambda context, builder, signature, values: builder.ctpop(values[0])


@intrinsic
def select_value(typing: Any, condition: Any, a: Any, b: Any) -> Any:
    """`a if condition else b` without a branch, for a condition that cannot be predicted."""
    return a(types.boolean, a, a), lambda context, builder, signature, values: builder.select(*values)


@intrinsic
def broadcast_scalar(typing: Any, array: Any, number: Any) -> Any:
    """`number` in every lane, with the type of `array`'s elements."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind = context.get_value_type(signature.return_type)
        first = builder.insert_element(kind(None), values[1], cgutils.int32_t(0))
        return builder.shuffle_vector(first, first, ir.VectorType(cgutils.int32_t, kind.count)(None))

    return Vector(array.dtype)(array, array.dtype), generate


@intrinsic
def merge_vectors(typing: Any, a: Any, b: Any) -> Any:
    """The greater of each pair of numbers; for unsigned words, which hold sets, their union."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        if a.dtype == types.uint64:
            return builder.or_(*values)
        compare = builder.fcmp_ordered if isinstance(a.dtype, types.Float) else builder.icmp_signed
        return builder.select(compare(">", *values), *values)

    return a(a, a), generate


@intrinsic
def multiply_add(typing: Any, a: Any, b: Any, c: Any) -> Any:
    """a * b + c, fused where the processor can."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.fadd(builder.fmul(*values[:2], flags=["contract"]), values[2], flags=["contract"])

    return a(a, a, a), generate


@intrinsic
def compare_less_equal(typing: Any, a: Any, b: Any) -> Any:
    """A word with bit i set where a[i] <= b[i]. NaN compares false."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        bits = builder.bitcast(builder.fcmp_ordered("<=", *values), ir.IntType(a.count))
        return builder.zext(bits, ir.IntType(64))

    return types.int64(a, a), generate


def _overload_operator(symbol: Callable[[Any, Any], Any], instruction: str) -> None:
    @intrinsic
    def apply(typing: Any, a: Any, b: Any) -> Any:
        name = "f" + instruction if isinstance(a.dtype, types.Float) else instruction
        return a(a, a), lambda context, builder, signature, values: getattr(builder, name)(*values)

    overload(symbol)(lambda a, b: (lambda a, b: apply(a, b)) if isinstance(a, Vector) and a == b else None)


_overload_operator(operator.add, "add")
_overload_operator(operator.sub, "sub")
_overload_operator(operator.mul, "mul")
