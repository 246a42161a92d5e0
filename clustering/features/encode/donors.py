"""A sentinel's value, from the rows that are most alike in the other columns.

The column's median would put such rows between the clusters, where they join the wrong one or make their own.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from clustering.blocks import add, stream, uniforms
from clustering.blocks.table import Table
from clustering.features import arrow
from clustering.features.encode.encoders import Cleaning, Scaled
from clustering.jit import Array
from clustering.metrics.metric import Metric
from clustering.neighbours.references import References

if TYPE_CHECKING:
    from clustering.features.encode.preparation import Preparation

_DRAWN, _DONORS = 2048, 256  # rows drawn, and the most of them that serve one column
_NEIGHBOURS = 5  # a donor gives the median of this many, so that it hands on no noise of its own
_MOST_FEATURES = 256  # among more, no row is much nearer than another
_WORTHWHILE = 0.8  # donors must cut the median's error to this share
_KEY = stream(0, "donors")


@dataclass(frozen=True, eq=False)
class Donors:
    name: str
    cleaning: Cleaning
    feature: int
    others: Array
    """(donors, features - 1): the donors' other features."""
    values: Array

    def fill(self, block: pa.Table, x: Array) -> None:
        if len(rows := np.flatnonzero(self.cleaning.unknown(arrow.numbers(block[self.name])))):
            others = np.delete(x[rows], self.feature, axis=1).astype(np.float64)
            x[rows, self.feature] = self.values[References(Metric(), self.others).nearest(others)]


def fit_donors(preparation: "Preparation", table: Table, weight: str | None) -> list[Donors]:
    """For each column with sentinels that the other columns say something about. One pass."""
    if not 1 < len(preparation.encoded) <= _MOST_FEATURES:
        return []
    names, rate = list(preparation.column_settings), _DRAWN / table.n_rows
    parts = table.blocks.reduce(_draw, add, table.starts, names, weight, rate)
    drawn = pa.concat_tables(rows for rows, _ in parts)
    drawn = drawn.take(np.argsort(np.concatenate([keys for _, keys in parts])))
    x, kept = preparation.transform(drawn)
    drawn, found = drawn if kept is None else drawn.filter(kept), []
    for feature, (encoder, _) in enumerate(preparation.encoded):
        if not (isinstance(encoder, Scaled) and encoder.cleaning and encoder.cleaning.sentinels):
            continue
        known = x[~np.isnan(arrow.numbers(encoder.cleaning(drawn[encoder.name])))][:_DONORS].astype(np.float64)
        if len(known) <= 2 * _NEIGHBOURS:
            continue
        others, values = np.delete(known, feature, axis=1), known[:, feature]
        distances = Metric().pairwise(others, others)
        np.fill_diagonal(distances, np.inf)
        guesses = np.median(values[np.argsort(distances, axis=1, kind="stable")[:, :_NEIGHBOURS]], axis=1)
        if np.abs(guesses - values).sum() < _WORTHWHILE * np.abs(np.median(values) - values).sum():
            found.append(Donors(encoder.name, encoder.cleaning, feature, others, guesses))
    return found


def _draw(
    block: pa.Table, start: int, names: list[str], weight: str | None, rate: float
) -> list[tuple[pa.Table, Array]]:
    keys, w = uniforms(_KEY, start, len(block)), arrow.row_weights(block, weight, start)
    rows = np.flatnonzero(keys < rate if w is None else (keys < rate) & (w > 0))
    return [(block.select(names).take(rows), keys[rows])]
