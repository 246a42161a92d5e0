"""`covey explain`: find rows of an input by their ids, and say why a stored model puts them where it does."""

from collections.abc import Sequence
from contextlib import closing

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from rich.console import Group

from clustering.blocks import add
from covey.errors import InputError
from covey.report import reasons, words
from covey.sources.dataset import as_given
from covey.stages.ingest import open_input
from covey.stages.values import Run

_MOST_ROWS = 10  # that share an id


def explain_rows(run: Run, wanted: Sequence[str]) -> list[Group]:
    """`run` is of a job with `model`. `wanted` has a value for each id column, or else is a row's number."""
    with closing(run.workspace), run.workspace.active():
        ingested = open_input(run)
        stored, ids, where = ingested.earlier, ingested.job.input.id, ", ".join(run.job.input.path)
        assert stored is not None
        if len(wanted) != max(len(ids), 1):
            needed = f"once for each of {', '.join(ids)}" if ids else "once, with a row's number from 0"
            raise InputError(f"Give --id {needed}.")
        table = ingested.table(*ids, *stored.preparation.columns)
        stored.preparation.check(table.schema)
        found = table.blocks.reduce(_matching, add, table.starts, ids, tuple(wanted))
        who = ", ".join(f"{name} {value}" for name, value in zip(ids or ["Row"], wanted, strict=True))
        if not found and ids:
            raise InputError(f"{where} has no row with {who}.")
        if not found:
            raise InputError(
                f"The model has no id column, so --id is a row's number, from 0 to {table.n_rows - 1:,}. "
                f'To find "{wanted[0]}" in a column, add --set input.id=COLUMN.'
            )
        shown, groups = found[:_MOST_ROWS], []
        for (number, row), place in zip(shown, ingested.dataset.places([n for n, _ in shown]), strict=True):
            (why,) = reasons.explained_block(row, number, stored).to_pylist()
            groups.append(
                reasons.for_terminal(f"{who} ({place})" if place else who, row.to_pylist()[0], why, stored)
            )
    return groups + [Group(f"More than {words.count(_MOST_ROWS, 'row')} have that id.")] * (
        len(found) > _MOST_ROWS
    )


def _matching(
    block: pa.Table, start: int, ids: list[str], wanted: tuple[str, ...]
) -> list[tuple[int, pa.Table]]:
    keys = as_given(block, ids).columns if ids else [pa.chunked_array([np.arange(start, start + len(block))])]
    matches = np.ones(len(block), bool)
    for column, text in zip(keys, wanted, strict=True):
        column = column.cast(column.type.value_type) if pa.types.is_dictionary(column.type) else column
        try:
            value = pa.array([text]).cast(column.type)[0]
        except pa.ArrowException:  # no value of this column is spelt so
            return []
        matches &= pc.equal(column, value).fill_null(False).to_numpy()
    return [(start + i, block.take([i])) for i in np.flatnonzero(matches)[: _MOST_ROWS + 1].tolist()]
