"""From row numbers to where a person finds those rows."""

import bisect
import itertools
from collections.abc import Sequence

from covey.sources.chunks import Piece, Source
from covey.sources.files import File


def places(
    sources: Sequence[Source], pieces: Sequence[Piece], rows: Sequence[int]
) -> list[tuple[File, str] | None]:
    """Each row's file, and its place in that, such as "line 7"."""
    by_file = {source.file.key: source for source in sources}
    found, start, ordered = {}, 0, sorted(set(rows))
    for key, group in itertools.groupby(pieces, lambda piece: piece.file.key):
        chunks, source = [piece.chunk for piece in group], by_file[key]
        end = start + sum(chunk.rows for chunk in chunks)
        if own := ordered[bisect.bisect_left(ordered, start) : bisect.bisect_left(ordered, end)]:
            for row, place in zip(own, source.places(chunks, [row - start for row in own]), strict=True):
                found[row] = (source.file, place) if place else None
        start = end
    return [found.get(row) for row in rows]
