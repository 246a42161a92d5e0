"""Counter-based random numbers: SplitMix64 (Steele, Lea and Flood, 2014) indexed by row number."""

import numpy as np

from clustering.jit import Array, jit


@jit(inline=True)
def mix(z: np.uint64) -> np.uint64:
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return z ^ (z >> np.uint64(31))


@jit(inline=True)
def uniform(key: int, row: int) -> float:
    """The number in (0, 1) that belongs to `row` in the stream `key`."""
    bits = mix(np.uint64(key) + np.uint64(row) * np.uint64(0x9E3779B97F4A7C15))
    return (float(bits >> np.uint64(12)) + 0.5) * 2.0**-52


@jit
def fill_uniform(key: int, start: int, out: Array) -> None:
    for i in range(len(out)):
        out[i] = uniform(key, start + i)
