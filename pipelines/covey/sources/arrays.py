"""NumPy's .npy files, read by byte range."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from clustering.blocks import spans
from clustering.blocks.sparse import is_sparse
from clustering.features.sparse_cells import as_cells
from covey.errors import InputError
from covey.sources.chunks import CHUNK_VALUES, Chunk, Part, Request, Source, blaming
from covey.sources.files import File

VECTOR_WIDTH = 64  # from here on, a matrix is taken for embeddings: one column, `vector`


@dataclass(frozen=True)
class ArraySource(Source):
    shape: tuple[int, int]
    by_column: bool
    dtype: np.dtype[Any]
    offset: int

    def parts(self, request: Request) -> list[Part]:
        schema = matrix_table(np.empty((0, self.shape[1]), self.dtype)).schema
        widths = dict.fromkeys(schema.names, max(1.0, self.shape[1] / len(schema)))
        ranges = spans(self.shape[0], CHUNK_VALUES // self.shape[1] + 1)
        return [Chunk(partial(self._read, lo, hi), hi - lo, schema, widths) for lo, hi in ranges]

    def _read(self, lo: int, hi: int, names: Sequence[str]) -> pa.Table:
        n, d = self.shape
        runs = [(j * n + lo, hi - lo) for j in range(d)] if self.by_column else [(lo * d, (hi - lo) * d)]
        with blaming(self.file), self.file.open() as stream:
            pieces = []
            for start, count in runs:
                stream.seek(self.offset + start * self.dtype.itemsize)
                pieces.append(stream.read(count * self.dtype.itemsize))
            x = np.frombuffer(b"".join(pieces), self.dtype)
            return matrix_table(x.reshape((hi - lo, d), order="F" if self.by_column else "C")).select(names)


def matrix_table(x: Any) -> pa.Table:
    if is_sparse(x):
        return pa.table({"vector": as_cells(x)})
    x = x.astype(x.dtype.newbyteorder("="), copy=False)
    if x.dtype.names:
        return pa.table({name: x[name][:, 0] for name in x.dtype.names})
    if x.shape[1] >= VECTOR_WIDTH:
        return pa.table({"vector": pa.FixedSizeListArray.from_arrays(x.ravel(), x.shape[1])})
    return pa.table({f"column_{j}": column for j, column in enumerate(np.ascontiguousarray(x.T), 1)})


def open_npy(file: File, request: Request) -> ArraySource:
    npy = np.lib.format
    with file.open() as stream:
        read_header = (
            npy.read_array_header_1_0 if npy.read_magic(stream) == (1, 0) else npy.read_array_header_2_0
        )
        shape, by_column, dtype = read_header(stream)
        offset = stream.tell()
    if dtype.hasobject or dtype.kind == "c" or len(shape) not in (1, 2) or 0 in shape[1:]:
        raise InputError(f"{file.url} holds {dtype} in shape {shape}. Save real numbers, as rows by columns.")
    n, d = shape[0], shape[1] if len(shape) == 2 else 1
    return ArraySource(
        file, matrix_table(np.empty((0, d), dtype)).schema.names, (n, d), by_column, dtype, offset
    )
