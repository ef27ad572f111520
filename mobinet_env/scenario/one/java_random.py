"""The generator that the Java SE specification defines for `java.util.Random`, seeded by `String.hashCode`.

With it, an event generator creates exactly the messages that it creates in The ONE.
"""

import struct

_MULTIPLIER, _INCREMENT, _MODULUS = 0x5DEECE66D, 0xB, 2**48


class JavaRandom:
    """A 48-bit linear congruential generator."""

    def __init__(self, seed_text: str) -> None:
        hash_code = 0
        for (code_unit,) in struct.iter_unpack(">H", seed_text.encode("utf-16-be", errors="replace")):
            hash_code = (31 * hash_code + code_unit + 2**31) % 2**32 - 2**31
        self._state = (hash_code ^ _MULTIPLIER) % _MODULUS

    def draw_integer(self, low: int, high: int) -> int:
        """Return a uniform integer in [low, high). If they are equal, return `low` without advancing the state."""
        bound = high - low
        while bound:
            self._state = (self._state * _MULTIPLIER + _INCREMENT) % _MODULUS
            bits = self._state >> 17
            if bound.bit_count() == 1:
                return low + (bound * bits >> 31)
            if bits - bits % bound + bound <= 2**31:  # Rejects the incomplete last multiple of `bound`.
                return low + bits % bound
        return low
