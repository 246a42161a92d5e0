"""Finding a row of totals by its sums. It would pass for one huge customer, and get a cluster of its own."""

import itertools
from collections.abc import Callable, Sequence
from functools import cache, partial

import numpy as np
import pyarrow as pa

from clustering.blocks import Blocks
from clustering.jit import Array
from covey.errors import InputError
from covey.sources.chunks import Piece
from covey.sources.dataset import Dataset, read_pieces
from covey.sources.places import places

_LAST_ROWS = 10  # that may be the totals: means and notes may follow them
_MOST_COLUMNS, _TYPES = 8, (pa.float64(), pa.int64())  # fractions first: keys are whole numbers
_ROUNDING = 1e-3
_TELLING_ROWS = 5  # fewer may add up by chance, in one column


def refuse_totals(dataset: Dataset) -> None:
    numbers = [field for type_ in _TYPES for field in dataset.schema if field.type == type_]
    files = [list(own) for _, own in itertools.groupby(dataset.pieces, lambda piece: piece.file.key)]
    texts = [pieces for pieces in files if pieces[0].file.format in ("csv", "xlsx")]
    if not (numbers and texts):
        return
    schema = pa.schema(numbers[:_MOST_COLUMNS])
    read = partial(read_pieces, schema=schema, readings=dataset.readings, null_values=dataset.null_values)
    for pieces, row in zip(texts, Blocks.of(texts, local=False).map(_find, read).collect(), strict=True):
        if row is not None:
            file, place = places(dataset.sources, pieces, [row])[0] or (pieces[0].file, "")
            rest = sum(piece.chunk.rows for piece in pieces) - row
            fix = f"Set input.skip_footer to {rest} to leave it out, or" if row else "Remove it, or set"
            raise InputError(
                f"{file.url}, {place} holds the sums of the other rows, like a row of totals. "
                f"{fix} {'' if row else 'input.skip_footer '}to 0 if it is data."
            )


def _find(pieces: Sequence[Piece], read: Callable[[Sequence[Piece]], pa.Table]) -> int | None:
    """The row, first or among the last, that holds the sum of the rows below or above it."""

    def values(table: pa.Table) -> Array:
        return np.nan_to_num([column.to_numpy() for column in table.columns], posinf=0, neginf=0).T

    first, n = values(read(pieces[:1])[:1000]), sum(piece.chunk.rows for piece in pieces)
    last = values(read(pieces[-2:])[-1000 - _LAST_ROWS :])
    # Each with a sample of the rows that it would sum, and the rows that it would not.
    candidates = [(0, first[1:], first[:1])] if len(first) > 3 else []
    for i in range(max(len(last) - _LAST_ROWS, 3), len(last)):
        candidates.append((n - len(last) + i, last[max(0, i - 1000) : i], last[i:]))
    sums = cache(lambda: sum(values(read([piece])).sum(axis=0, dtype=float) for piece in pieces))
    for row, summed, apart in candidates:
        if (large := abs(apart[0]) > 2 * abs(summed).max(axis=0, initial=0)).any():
            total = sums() - apart.sum(axis=0)
            equal = large & (abs(apart[0] - total) <= _ROUNDING * abs(apart[0]))
            if equal.sum() > 1 or (equal & (np.count_nonzero(summed, axis=0) >= _TELLING_ROWS)).any():
                return row
    return None
