"""A .npz file of one matrix, sparse (`scipy.sparse.save_npz`) or dense. One task unzips it whole."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from covey.errors import InputError
from covey.sources.chunks import Chunk, Part, Request, Source, blaming
from covey.sources.files import File
from covey.sources.frames import chunks_of_part, open_frame

_SCIPYS = {"format", "shape", "data"}


@dataclass(frozen=True)
class NpzSource(Source):
    def parts(self, request: Request) -> list[Part]:
        return [partial(self._chunks, request)]

    def _chunks(self, request: Request) -> list[Chunk]:
        with blaming(self.file):
            return chunks_of_part(open_frame(self.file, _matrix(self.file)).frame, request, True)


def open_npz(file: File, request: Request) -> NpzSource:
    return NpzSource(file, ["vector"] if _is_scipys(file) else open_frame(file, _matrix(file)).names)


def _is_scipys(file: File) -> bool:
    with file.open() as stream, np.load(stream) as held:
        if set(held.files) >= _SCIPYS:
            return True
        if len(held.files) != 1:
            raise InputError(
                f"{file.url} holds {len(held.files)} arrays: {', '.join(held.files[:10])}. Save one alone."
            )
        return False


def _matrix(file: File) -> Any:
    from scipy.sparse import load_npz

    if not _is_scipys(file):
        with file.open() as stream, np.load(stream) as held:
            return held[held.files[0]]
    with file.open() as stream:
        matrix = load_npz(stream)
    if hasattr(matrix, "check_format"):  # SciPy's own loops trust the indices
        matrix.check_format(full_check=True)
    return matrix
