"""Running a text column's model once for each distinct text, however many blocks and passes hold it.

A first pass hashes the texts. The block in which a text first stands embeds it, into scratch. From then on the
table brings the vectors along as one more column.
The driver keeps eight bytes for each distinct text of each block.
"""

import time
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from clustering.blocks import Blocks, runtime, spans
from clustering.blocks.table import Table
from clustering.features.text.sentences import Sentences
from clustering.features.text.words import as_text
from clustering.jit import Array
from covey.notes import log
from covey.stores import scratch

_PIECE_TEXTS = 512  # a task's: a few seconds of a small model
_LOG_SECONDS = 30


@dataclass(frozen=True, eq=False)
class Embedded:
    encoder: Sentences
    numbers: list[Array]
    """For each block, the numbers of its distinct texts, which count up as texts first appear."""
    files: list[str]
    starts: Array
    """The number of each file's first text."""

    def added_to(self, table: Table) -> Table:
        if self.encoder.name not in table.schema.names:
            return table
        field = pa.field(self.encoder.embedded, pa.list_(pa.float16(), self.encoder.width))
        blocks = table.blocks.map(_with_vectors, Blocks.of(self.numbers), replace(self, numbers=[]))
        return Table(blocks, table.sizes, table.schema.append(field))


def embed(table: Table, encoder: Sentences, folder: str) -> Embedded:
    import pandas as pd

    hashes = table.blocks.map(_hashes, encoder.name).collect()
    numbers = np.split(pd.factorize(np.concatenate(hashes))[0], np.cumsum(list(map(len, hashes)))[:-1])
    pieces, known = [], 0
    for own in numbers:
        fresh = np.flatnonzero(own >= known)
        pieces.append([fresh[lo:hi] for lo, hi in spans(len(fresh), _PIECE_TEXTS) if hi])
        known += len(fresh)
    log.info("Embedding %s distinct texts of %s with %s.", f"{known:,}", encoder.name, encoder.model)
    active, outer, logged = runtime(), runtime().progress, time.monotonic()

    def progress(done: int, total: int) -> None:
        nonlocal logged
        if outer:
            outer(done, total)
        if time.monotonic() - logged > _LOG_SECONDS:
            log.info("Embedded %.0f%% of them.", 100 * done / total)
            logged = time.monotonic()

    active.progress = progress
    try:
        texts = table.blocks.map(_distinct, encoder.name).split(pc.take, pieces)
        files = texts.map(_embed, encoder, folder).collect()
    finally:
        active.progress = outer
    return Embedded(encoder, numbers, files, np.cumsum([0, *(len(piece) for own in pieces for piece in own)]))


def _distinct(block: pa.Table, name: str) -> Any:
    return pc.unique(as_text(block[name]))


def _hashes(block: pa.Table, name: str) -> Array:
    from pandas.util import hash_array

    return hash_array(_distinct(block, name).to_numpy(zero_copy_only=False), categorize=False)


def _embed(texts: pa.Array, encoder: Sentences, folder: str) -> str:
    return scratch.spill(pa.table({"values": encoder.embed(texts).ravel()}), folder)


def _with_vectors(block: pa.Table, numbers: Array, embedded: Embedded) -> pa.Table:
    encoder, files = embedded.encoder, np.searchsorted(embedded.starts, numbers, "right") - 1
    vectors = np.empty((len(numbers), encoder.width), np.float16)
    for file in np.unique(files):
        held = scratch.load(embedded.files[file], ["values"])["values"].to_numpy().reshape(-1, encoder.width)
        vectors[files == file] = held[numbers[files == file] - embedded.starts[file]]
    rows = vectors[pc.dictionary_encode(as_text(block[encoder.name])).indices.to_numpy()]
    return block.append_column(encoder.embedded, pa.FixedSizeListArray.from_arrays(rows.ravel(), encoder.width))
