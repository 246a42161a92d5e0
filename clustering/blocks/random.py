"""A row's random numbers are a hash of (seed, step, row number), so no sample depends on the blocks."""

import hashlib

import numpy as np

from clustering.blocks.hashing import fill_uniform
from clustering.jit import Array


def stream(seed: int, *step: str | int) -> int:
    """The key of an independent stream, for `uniforms`, `hashing.uniform` or as a further seed."""
    digest = hashlib.blake2b("/".join(map(str, (seed, *step))).encode(), digest_size=8).digest()
    return int.from_bytes(digest) >> 1


def uniforms(key: int, start: int, count: int) -> Array:
    """The numbers in (0, 1) of rows start to start + count."""
    out = np.empty(count)
    fill_uniform(key, start, out)
    return out


def generator(seed: int, *step: str | int) -> np.random.Generator:
    """Random numbers for a solver's own choices."""
    return np.random.default_rng(stream(seed, *step))
