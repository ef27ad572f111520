"""The small floating-point formats of beacon fields, and the format of each column of a motion report."""

import functools
import math
from dataclasses import dataclass

import numpy as np

from mobinet_env.beacons.motion import REPORT_COLUMNS
from mobinet_env.compiled.arrays import CACHE_LINE_BYTES, Array, FloatTable
from mobinet_env.compiled.kernel import routine
from mobinet_env.compiled.simd import broadcast_scalar, load_vector, merge_vectors, store_vector

_DOUBLE_PRECISION = 53  # Significand bits of a float64.
_VECTOR_LENGTH = CACHE_LINE_BYTES // 8


@dataclass(frozen=True)
class NumberFormat:
    """The multiples of `resolution` that have at most `precision` significant bits, as far as `bits` can index them."""

    bits: int
    precision: int
    resolution: float
    is_signed: bool = False

    @functools.cached_property
    def values(self) -> Array:
        """The representable values in ascending order. A value's code is its index."""
        codes, binade_size = np.arange(2 ** (self.bits - self.is_signed)), 2 ** (self.precision - 1)
        exponents = np.maximum(codes // binade_size - 1, 0)
        magnitudes = (codes - exponents * binade_size) * 2.0**exponents * self.resolution
        return np.concatenate([-magnitudes[:0:-1], magnitudes]) if self.is_signed else magnitudes


POSITION_BITS, POSITION_RESOLUTION = 24, 1 / 16  # A coordinate is sent modulo 2^24 / 16 m, about 1,049 km.
_VELOCITY = NumberFormat(10, 7, 1 / 64, is_signed=True)
_MEAN_VELOCITY = NumberFormat(6, 3, 1 / 4, is_signed=True)
# The columns of a report from VX on, in order.
STATISTIC_FORMATS = {
    "vx": _VELOCITY,
    "vy": _VELOCITY,
    "mean_vx": _MEAN_VELOCITY,
    "mean_vy": _MEAN_VELOCITY,
    "mean_speed": NumberFormat(8, 6, 1 / 32),
    "leg_seconds": NumberFormat(6, 3, 1),
    "mean_leg_seconds": NumberFormat(7, 4, 1),
    "stationary_seconds": NumberFormat(5, 2, 1),
    "mean_degree": NumberFormat(6, 3, 1 / 32),
}

_LOWER_BOUND, _ROUNDING_OFFSET, _SPLIT_FACTOR = (row * REPORT_COLUMNS for row in range(3))


def create_rounding_table() -> FloatTable:
    """Return the [constant, report column] table that `round_report` reads."""
    columns = [(math.inf, resolution, _DOUBLE_PRECISION) for resolution in (1, *2 * [POSITION_RESOLUTION])]
    columns += [(field.values[-1], field.resolution, field.precision) for field in STATISTIC_FORMATS.values()]
    maximum, resolution, precision = np.array(columns).T
    return np.array([-maximum, 1.5 * 2.0**52 * resolution, 2 ** (_DOUBLE_PRECISION - precision) + 1])


@routine
def round_report(log: FloatTable, index: int, rounding: FloatTable) -> None:
    """Round row `index` of `log` to the wire format. Two overlapping vectors cover its columns."""
    first, offset = index * REPORT_COLUMNS, REPORT_COLUMNS - _VECTOR_LENGTH
    head, tail = load_vector(log, first), load_vector(log, first + offset)
    store_vector(log, first, _round_vector(head, rounding, 0))
    store_vector(log, first + offset, _round_vector(tail, rounding, offset))


@routine
def _round_vector(values: Array, rounding: FloatTable, column: int) -> Array:
    """Clamp, round to the resolution by adding a large offset, and round to the precision by Veltkamp's split."""
    zero, lower_bound = broadcast_scalar(rounding, 0.0), load_vector(rounding, _LOWER_BOUND + column)
    values = zero - merge_vectors(zero - merge_vectors(values, lower_bound), lower_bound)
    offset = load_vector(rounding, _ROUNDING_OFFSET + column)
    values = (values + offset) - offset
    scaled = values * load_vector(rounding, _SPLIT_FACTOR + column)
    return scaled - (scaled - values)


@routine
def round_significand(value: float, bits: int) -> float:
    """Return the nearest number to the finite `value` that has at most `bits` significant bits."""
    scaled = np.float64(value) * ((1 << (_DOUBLE_PRECISION - bits)) + 1)
    return scaled - (scaled - value)
