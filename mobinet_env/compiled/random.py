"""Random streams for kernels: SplitMix64 (Steele, Lea and Flood, 2014), one 64-bit word a stream."""

import math

import numpy as np

from mobinet_env.compiled.arrays import Words
from mobinet_env.compiled.kernel import routine

_INCREMENT = np.uint64(0x9E3779B97F4A7C15)


def create_streams(seed: np.random.SeedSequence, count: int) -> Words:
    """Independent streams, usually one a node. Stream i does not depend on `count`."""
    return np.ascontiguousarray(seed.generate_state(count, np.uint64))


@routine
def mix_bits(word: np.uint64) -> np.uint64:
    """The SplitMix64 finaliser: a bijective hash of a 64-bit word."""
    word = (word ^ (word >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    word = (word ^ (word >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return word ^ (word >> np.uint64(31))


@routine
def uniform(states: Words, stream: int) -> float:
    """The stream's next number in [0, 1)."""
    states[stream] += _INCREMENT
    return np.int64(mix_bits(states[stream]) >> np.uint64(11)) * 2.0**-53


@routine
def between(states: Words, stream: int, low: float, high: float) -> float:
    """The stream's next number, uniform in [low, high)."""
    return low + (high - low) * uniform(states, stream)


@routine
def draw_normal(states: Words, stream: int) -> float:
    radius = math.sqrt(-2 * math.log(1 - uniform(states, stream)))
    return radius * math.cos(2 * math.pi * uniform(states, stream))
