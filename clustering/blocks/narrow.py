"""Blocks held as float16 or 8-bit integers, and widened to float32 for one task at a time."""

from typing import Any

import numpy as np

from clustering.jit import Array, jit

NARROW = (np.float16, np.int8, np.uint8)


def narrowed(x: Array, dtype: np.dtype[Any]) -> Array:
    """x itself, if the narrow type can't hold all of its values."""
    with np.errstate(over="ignore", invalid="ignore"):
        narrow = x.astype(dtype)
    return narrow if np.array_equal(widened(narrow, x.dtype), x) else x


def widened(x: Array, dtype: np.dtype[Any]) -> Array:
    """In C order, and x itself if nothing is to change."""
    if x.dtype == np.float16 and dtype == np.float32:  # NumPy's own cast takes longer than most passes
        out = np.empty(x.shape, np.float32)
        _widen_halves(np.require(x, None, ["C", "W"]).view(np.uint16).ravel(), out.ravel())
        return out
    return np.ascontiguousarray(x, dtype)


@jit
def _widen_halves(bits: Array, out: Array) -> None:
    for i in range(len(bits)):
        size = np.int32(bits[i] & 0x7FFF)
        # The exponent's bias differs by 112. Infinity and NaN keep an exponent of all ones.
        normal = np.int32((size << 13) + ((224 if size >= 0x7C00 else 112) << 23)).view(np.float32)
        value = np.float32(size) * np.float32(2.0**-24) if size < 0x400 else normal
        out[i] = -value if bits[i] >> 15 else value
