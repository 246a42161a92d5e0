"""Downloading remote chunks once, where every pass would otherwise fetch them again."""

import shutil
from collections.abc import Sequence
from dataclasses import replace

from clustering.blocks import Blocks
from covey.sources.chunks import Piece, spilled
from covey.sources.dataset import width
from covey.stores.filesystem import is_local

_DISK_SHARE = 0.5  # of the free space under a local scratch folder


def fetched(pieces: Sequence[Piece], scratch: str) -> list[Piece]:
    """The same pieces, read from scratch if there is room. It is a cache: the blocks stay as they are."""
    remote = [i for i, piece in enumerate(pieces) if not (piece.file.is_local or piece.chunk.at_hand)]
    size = sum(8 * pieces[i].chunk.rows * width(pieces[i], pieces[i].spelling) for i in remote)
    if not remote or not is_local(scratch) or size > _DISK_SHARE * shutil.disk_usage(scratch).free:
        return list(pieces)
    copies = Blocks.of((pieces[i] for i in remote), local=False).map(_fetch, scratch).collect()
    by_place = dict(zip(remote, copies, strict=True))
    return [by_place.get(i, piece) for i, piece in enumerate(pieces)]


def _fetch(piece: Piece, scratch: str) -> Piece:
    copy = spilled(piece.chunk.read(list(piece.spelling.values())), scratch)
    return piece._replace(chunk=replace(copy, widths=piece.chunk.widths))
