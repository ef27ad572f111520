"""State that Python and kernels share.

Numba takes microseconds to receive a tuple of arrays, and counts references to each of them at every call.
A `Struct` reaches a kernel as one pointer. Python owns the arrays, so it can replace, copy or pickle them.
"""

import functools
import hashlib
import typing
from typing import Any, ClassVar, Self, dataclass_transform

import numpy as np
from llvmlite import ir
from numba import typeof, types
from numba.core.imputils import lower_setattr_generic
from numba.core.typing.templates import AttributeTemplate
from numba.extending import NativeValue, infer_getattr, lower_getattr_generic, models, register_model, unbox
from numba.np.numpy_support import as_dtype

_WORD = ir.IntType(64)
_SCALARS = {int: types.int64, float: types.float64, bool: types.int64}


class StructType(types.Type):
    """Numba's view of a `Struct` class: each field's type and its first 8-byte word."""

    def __init__(self, name: str, fields: dict[str, tuple[types.Type, int]]) -> None:
        self.fields = fields
        super().__init__(f"{name}_{hashlib.sha256(repr(fields).encode()).hexdigest()[:8]}")


@dataclass_transform(kw_only_default=True)
class Struct:
    """Declare fields as in a dataclass: `int`, `float`, `bool`, the types in `arrays`, or other structs.

    Kernels can change numbers and the contents of arrays. Only Python can replace an array or a struct.
    """

    _numba_type_: ClassVar[StructType]
    _defaults: ClassVar[dict[str, Any]] = {}
    _size: ClassVar[int]

    def __init_subclass__(cls) -> None:
        fields, word = {}, 0
        for name, hint in typing.get_type_hints(cls, include_extras=True).items():
            if name.startswith("_"):
                continue
            kind = _SCALARS.get(hint) or getattr(hint, "_numba_type_", None) or hint.__metadata__[0]
            fields[name] = (kind, word)
            if hint in _SCALARS:
                if name in vars(cls):
                    cls._defaults = {**cls._defaults, name: vars(cls)[name]}
                setattr(cls, name, _create_scalar_property(word, hint))
            word += 1 + getattr(kind, "ndim", 0)
        cls._numba_type_ = StructType(cls.__name__, fields)
        cls._size = word + 1

    def __new__(cls, *arguments: Any, **values: Any) -> Self:
        # Not in `__init__`: while structs that refer to each other are unpickled, each needs the other's address.
        self, words = super().__new__(cls), np.zeros(cls._size, np.int64)
        vars(self).update(_ints=words.data, _floats=words.view(np.float64).data, _address=words.ctypes.data)
        return self

    def __init__(self, **values: Any) -> None:
        values = self._defaults | values
        if mismatched := values.keys() ^ self._numba_type_.fields.keys():
            raise TypeError(f"{type(self).__name__}: missing or unknown fields {sorted(mismatched)}")
        for name, value in values.items():
            setattr(self, name, value)

    def __setattr__(self, name: str, value: Any) -> None:
        kind, word = self._numba_type_.fields.get(name, (None, 0))
        if isinstance(kind, types.Array | StructType):
            if not _has_type(value, kind):
                raise TypeError(f"{type(self).__name__}.{name} must be {kind}, not {typeof(value)}")
            words = (_get_data_address(value), *value.shape) if isinstance(kind, types.Array) else (value._address,)
            for offset, content in enumerate(words):
                vars(self)["_ints"][word + offset] = content
        object.__setattr__(self, name, value)

    def __getstate__(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self._numba_type_.fields}

    def __setstate__(self, state: dict[str, Any]) -> None:
        # Unpickled arrays can be read-only views of the pickle.
        owned = {k: np.require(v, requirements="W") for k, v in state.items() if isinstance(v, np.ndarray)}
        Struct.__init__(self, **state | owned)


def get_address(struct: Struct) -> int:
    """Where kernels find `struct`. Valid for as long as the object lives."""
    return vars(struct)["_address"]


def _has_type(value: Any, kind: types.Type) -> bool:
    """`typeof(value) == kind`, which for an array of records would take longer than a hundred steps."""
    if not (isinstance(kind, types.Array) and type(value) is np.ndarray):
        return typeof(value) == kind
    usable = value.flags.c_contiguous and value.flags.writeable
    return usable and value.ndim == kind.ndim and value.dtype == _get_dtype(kind.dtype)


def _get_data_address(array: np.ndarray) -> int:
    return array.__array_interface__["data"][0]  # `array.ctypes` imports, which fails while Python shuts down.


_get_dtype = functools.cache(as_dtype)


def _create_scalar_property(word: int, kind: type) -> property:
    if kind is float:
        return property(lambda self: self._floats[word], lambda self, new: self._floats.__setitem__(word, new))
    return property(lambda self: self._ints[word], lambda self, new: self._ints.__setitem__(word, int(new)))


register_model(StructType)(models.OpaqueModel)


@unbox(StructType)
def _unbox(kind: StructType, value: Any, context: Any) -> NativeValue:
    number = context.pyapi.object_getattr_string(value, "_address")
    pointer = context.pyapi.long_as_voidptr(number)
    context.pyapi.decref(number)
    return NativeValue(pointer)


@infer_getattr
class _FieldTypes(AttributeTemplate):
    key = StructType

    def generic_resolve(self, struct: StructType, name: str) -> types.Type | None:
        return struct.fields[name][0] if name in struct.fields else None


def _get_field_pointer(builder: Any, struct: Any, word: int, kind: ir.Type) -> Any:
    return builder.bitcast(builder.gep(builder.bitcast(struct, _WORD.as_pointer()), [_WORD(word)]), kind.as_pointer())


def _load_invariant(builder: Any, struct: Any, word: int, kind: ir.Type) -> Any:
    """Load a word that no kernel can change, which lets LLVM move the load out of loops."""
    value = builder.load(_get_field_pointer(builder, struct, word, kind))
    value.set_metadata("invariant.load", builder.module.add_metadata([]))
    return value


@lower_getattr_generic(StructType)
def _lower_getattr(context: Any, builder: Any, struct_type: StructType, struct: Any, name: str) -> Any:
    kind, word = struct_type.fields[name]
    if isinstance(kind, StructType):
        return _load_invariant(builder, struct, word, context.get_value_type(kind))
    if not isinstance(kind, types.Array):
        return builder.load(_get_field_pointer(builder, struct, word, context.get_value_type(kind)))
    array = context.make_array(kind)(context, builder)
    item = _WORD(context.get_abi_sizeof(context.get_data_type(kind.dtype)))
    shape = [_load_invariant(builder, struct, word + 1 + axis, _WORD) for axis in range(kind.ndim)]
    strides = [item]
    for length in shape[:0:-1]:
        strides.insert(0, builder.mul(strides[0], length))
    data = _load_invariant(builder, struct, word, array.data.type)
    context.populate_array(array, data=data, shape=shape, strides=strides, itemsize=item, meminfo=None)
    return array._getvalue()


@lower_setattr_generic(StructType)
def _lower_setattr(context: Any, builder: Any, signature: Any, arguments: Any, name: str) -> None:
    kind, word = signature.args[0].fields[name]
    if not isinstance(kind, types.Number):
        raise TypeError(f"a kernel cannot replace {name}")
    value = context.cast(builder, arguments[1], signature.args[1], kind)
    builder.store(value, _get_field_pointer(builder, arguments[0], word, value.type))


class Stateless(Struct):
    """The state of a compiled policy or feature set that has none."""
