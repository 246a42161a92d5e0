"""A 64-bit hash of each row's key, the same in every process and for every chunking."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from clustering.blocks.hashing import mix
from clustering.jit import Array, jit


def key_hashes(keys: pa.Table, as_text: bool = False) -> tuple[Array, Array]:
    """The hashes, and which rows have every part of their key. With `as_text`, 7 and "7" are one key."""
    hashes, whole = np.zeros(len(keys), np.uint64), np.ones(len(keys), bool)
    for column in keys.columns if len(keys) else ():
        if column.null_count:
            whole &= pc.is_valid(column).to_numpy()
        if pa.types.is_integer(column.type) and not as_text:
            numbers = column.cast(pa.int64(), safe=False).fill_null(0).to_numpy()
            _add_numbers(np.array(numbers).view(np.uint64), hashes)
            continue
        raw = "binary" in str(column.type) or isinstance(column.type, pa.BaseExtensionType)
        text = column.cast(pa.large_binary() if raw else pa.large_string()).combine_chunks()
        offsets = np.frombuffer(text.buffers()[1], np.int64, len(text) + 1, 8 * text.offset)
        _add_texts(np.frombuffer(text.buffers()[2] or b"", np.uint8).copy(), offsets.copy(), hashes)
    return hashes, whole


def below(hashes: Array, share: float) -> Array:
    """A sample of keys: equal ones are in it or out of it together."""
    return hashes <= np.uint64(min(int(share * 2**64), 2**64 - 1))


@jit
def _add_numbers(numbers: Array, hashes: Array) -> None:
    for i in range(len(hashes)):
        hashes[i] = mix(mix(hashes[i] + np.uint64(1)) ^ numbers[i])


@jit
def _add_texts(data: Array, offsets: Array, hashes: Array) -> None:
    """Text i is data[offsets[i]:offsets[i + 1]]. Its length goes in first, so that no two keys run together."""
    for i in range(len(hashes)):
        state = mix(hashes[i] + np.uint64(offsets[i + 1] - offsets[i] + 1))
        for at in range(offsets[i], offsets[i + 1]):
            state = mix(state ^ np.uint64(data[at]))
        hashes[i] = state
