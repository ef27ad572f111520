"""Array types for `Struct` fields, and allocation."""

import math
from typing import Annotated, Any

import numpy as np
from numba import types
from numpy.typing import DTypeLike, NDArray

from mobinet_env.errors import InputError
from mobinet_env.memory import require_memory

Bools = Annotated[NDArray[np.bool_], types.boolean[::1]]
Ints = Annotated[NDArray[np.int32], types.int32[::1]]
Longs = Annotated[NDArray[np.int64], types.int64[::1]]
Words = Annotated[NDArray[np.uint64], types.uint64[::1]]
Singles = Annotated[NDArray[np.float32], types.float32[::1]]
Floats = Annotated[NDArray[np.float64], types.float64[::1]]
ShortTable = Annotated[NDArray[np.int16], types.int16[:, ::1]]
IntTable = Annotated[NDArray[np.int32], types.int32[:, ::1]]
LongTable = Annotated[NDArray[np.int64], types.int64[:, ::1]]
BitTable = Annotated[NDArray[np.uint64], types.uint64[:, ::1]]
SingleTable = Annotated[NDArray[np.float32], types.float32[:, ::1]]
FloatTable = Annotated[NDArray[np.float64], types.float64[:, ::1]]
SingleCube = Annotated[NDArray[np.float32], types.float32[:, :, ::1]]
FloatCube = Annotated[NDArray[np.float64], types.float64[:, :, ::1]]
Array = NDArray[Any]

CACHE_LINE_BYTES = 64  # Bytes in a cache line, and in a vector of `simd`.


def allocate_aligned(shape: tuple[int, ...], dtype: DTypeLike, fill: float = 0) -> Array:
    """An array that starts on a cache line. Zeros take up no memory until they are written."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    raw = np.zeros(size + CACHE_LINE_BYTES, np.uint8)
    offset = -raw.ctypes.data % CACHE_LINE_BYTES
    array = raw[offset : offset + size].view(dtype).reshape(shape)
    if fill:
        array.fill(fill)
    return array


def pad_length(count: int, dtype: DTypeLike) -> int:
    """The least length of at least `count` that fills whole cache lines."""
    return count + -count % (CACHE_LINE_BYTES // np.dtype(dtype).itemsize)


def enlarge_array(array: Array, length: int, axis: int = 0) -> Array:
    """A copy of `array`, extended with zeros to `length` along `axis`."""
    shape = (*array.shape[:axis], length, *array.shape[axis + 1 :])
    size, description = math.prod(shape) * array.itemsize, "the run's live packets, copies and links"
    if math.prod(shape) >= 2**31:  # Kernels keep 32-bit indices.
        raise InputError(
            f"{description} would need a table of {size / 1e9:,.1f} GB, past the limit of 2 billion entries"
        )
    require_memory(2 * size, description)  # Several arrays grow together, and take their memory only later.
    enlarged = allocate_aligned(shape, array.dtype)
    enlarged[tuple(map(slice, array.shape))] = array
    return enlarged
