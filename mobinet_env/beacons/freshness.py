"""The rule that selects the reports to relay, applied to 64 entries of two tables at a time."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from mobinet_env.beacons.wire_sizes import MAX_REPORT_AGE
from mobinet_env.compiled.arrays import CACHE_LINE_BYTES, IntTable
from mobinet_env.compiled.kernel import routine
from mobinet_env.compiled.simd import broadcast_scalar, load_vector

# A report is relayed if (the neighbour's age + AGE_OFFSET) > (1 + 2^-GAIN_SHIFT) * (its age + AGE_OFFSET).
AGE_OFFSET, GAIN_SHIFT = 32, 4
# Up to this age in seconds, a report passes that rule against every report that is too old for a digest.
MAX_RELAY_AGE = 60_000
NO_REPORT = -(2**20)  # The time of an empty entry, s: too old for a digest in any step.
WORD_BITS = 64
_VECTOR_LENGTH = CACHE_LINE_BYTES // 4


@intrinsic
def _compare_greater(typing: Any, a: Any, b: Any) -> Any:
    """A word with bit i set where the integer a[i] > b[i]."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.zext(builder.bitcast(builder.icmp_signed(">", *values), ir.IntType(a.count)), ir.IntType(64))

    return types.uint64(a, a), generate


@intrinsic
def _shift_right(typing: Any, vector: Any, counts: Any) -> Any:
    return vector(vector, vector), lambda context, builder, signature, values: builder.ashr(*values)


@routine
def select_relayed(times: IntTable, sender: Any, receiver: Any, word: int, time: int) -> np.uint64:
    """Return a bit for each of 64 origins: whether `sender` relays its report of that origin to `receiver`.

    Args:
        times: [node, origin] the time of the node's report of another node, or `NO_REPORT`.
        sender: The row of the sender.
        receiver: The row of its neighbour.
        word: Selects the origins from `64 * word` on.
        time: The current step.
    """
    bits, width, first = np.uint64(0), times.shape[1], word * WORD_BITS
    offset_time, shift = broadcast_scalar(times, time + AGE_OFFSET), broadcast_scalar(times, GAIN_SHIFT)
    for bit in range(0, WORD_BITS, _VECTOR_LENGTH):
        if first + bit < width:
            offered = load_vector(times, np.int64(sender) * width + first + bit)
            gain = offered - load_vector(times, np.int64(receiver) * width + first + bit)
            bits |= _compare_greater(gain, _shift_right(offset_time - offered, shift)) << np.uint64(bit)
    if time > MAX_RELAY_AGE:
        bits &= _select_since(times, sender, word, time - MAX_RELAY_AGE)
    return bits & ~(np.uint64(np.int64(receiver) // WORD_BITS == word) << np.uint64(np.int64(receiver) % WORD_BITS))


@routine
def select_listed(times: IntTable, node: Any, word: int, time: int) -> np.uint64:
    """Return a bit for each of 64 origins: whether a full digest of `node` lists its report of that origin."""
    return _select_since(times, node, word, time - MAX_REPORT_AGE)


@routine
def _select_since(times: IntTable, node: Any, word: int, min_time: int) -> np.uint64:
    bits, width, first = np.uint64(0), times.shape[1], word * WORD_BITS
    for bit in range(0, min(WORD_BITS, width - first), _VECTOR_LENGTH):
        row = load_vector(times, np.int64(node) * width + first + bit)
        bits |= _compare_greater(row, broadcast_scalar(times, min_time - 1)) << np.uint64(bit)
    return bits
