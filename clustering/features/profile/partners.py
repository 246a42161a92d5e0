"""Which numeric columns move together: what tells a selection of rows from a column that broke."""

from collections.abc import Sequence

import numpy as np

from clustering.jit import Array

_ROWS, _MOST_COLUMNS, _PARTNERS = 1024, 256, 8
_LEAST = 0.12  # four standard errors on that many rows


def partners(names: Sequence[str], samples: Sequence[Array]) -> dict[str, dict[str, float]] | None:
    """For each column, those that it has the strongest rank correlation with. None where that isn't known.

    `samples` are groups of columns, (columns, rows), all on the same rows.
    """
    if not 1 < len(names) <= _MOST_COLUMNS or len({sample.shape[1] for sample in samples}) != 1:
        return None
    step = max(samples[0].shape[1] // _ROWS, 1)
    ranks = np.array([_centred_ranks(column[::step]) for sample in samples for column in sample])
    found = np.round(ranks @ ranks.T, 2)
    np.fill_diagonal(found, 0)
    strongest = np.argsort(-np.abs(found), axis=1, kind="stable")[:, :_PARTNERS]
    return {
        name: {names[j]: float(row[j]) for j in places if abs(row[j]) >= _LEAST}
        for name, row, places in zip(names, found, strongest, strict=True)
    }


def _centred_ranks(values: Array) -> Array:
    """Of unit length, with ties at their middle and missing values at 0."""
    ordered = np.sort(values[~np.isnan(values)])
    ranks = np.searchsorted(ordered, values) + np.searchsorted(ordered, values, "right") - len(ordered)
    ranks = np.where(np.isnan(values), 0.0, ranks)
    return ranks / max(float(np.linalg.norm(ranks)), 1.0)
