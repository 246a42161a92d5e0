"""From surveyed files to chunks: Parquet as it is, and text parsed on the workers."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from clustering.blocks import Blocks
from covey.errors import InputError
from covey.notes import note
from covey.sources.chunks import Chunk, Piece, Reader, Request
from covey.sources.spellings import spelling_of
from covey.sources.text import TextReader


def as_pieces(readers: Sequence[Reader], request: Request) -> list[Piece]:
    wants = request.wanted
    spellings = [spelling_of(wants, reader.names or ()) for reader in readers]
    usual = max(map(len, spellings), default=0)
    planned = []
    for reader, spelling in zip(readers, spellings, strict=True):
        if reader.names is not None and len(spelling) < usual:
            lacking = ", ".join([name for name in wants if name not in spelling][:10])
            if len(spelling) <= usual / 2:
                raise InputError(
                    f"{reader.file.url} lacks the columns {lacking}. Narrow input.path, or fix it."
                )
            note(f"{reader.file.url} lacks {lacking}, which count as missing in its rows.")
        own = {spelt: wants[name] for name, spelt in spelling.items()}
        planned.append(reader.parts(request if reader.names is None else replace(request, wanted=own)))
    tasks = [part for parts in planned for part in parts if not isinstance(part, Chunk)]
    done = iter(Blocks.of(tasks, local=False).map(_call).collect() if tasks else ())
    pieces = []
    for reader, spelling, parts in zip(readers, spellings, planned, strict=True):
        results = [[part] if isinstance(part, Chunk) else next(done) for part in parts]
        if isinstance(reader, TextReader) and None in results:
            pieces += as_pieces([replace(reader, splittable=False)], request)
        else:
            pieces += [Piece(chunk, reader.file, spelling) for chunks in results for chunk in chunks]
    return [piece for piece in pieces if piece.chunk.rows] or pieces[:1]


def _call(task: Callable[[], Any]) -> Any:
    return task()
