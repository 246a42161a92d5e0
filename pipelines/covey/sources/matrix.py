"""`kind: dissimilarity`: a matrix of distances, as a table whose one feature is each row's distances."""

import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from covey.errors import InputError
from covey.sources.chunks import is_list
from covey.sources.dataset import Dataset

MAX_ROWS = 20_000  # 3.2 GB as float64
COLUMN = "distances"
_TOLERANCE = 1e-6  # of the largest distance: what saving as text or float32 can do to symmetry


def read_matrix(
    dataset: Dataset, keep: Sequence[str], where: str, trained: list[str] | None
) -> tuple[pa.Table, list[str]]:
    """The `keep` columns with the matrix, and its columns' names, if any.

    Given a model's `trained` names, the matrix holds new rows' distances to those, and need not be square.
    """
    n, square = dataset.n_rows, trained is None
    if square and n > MAX_ROWS:
        raise InputError(
            f"{where} has {n:,} rows; the limit for a matrix is {MAX_ROWS:,}. Use the table itself."
        )
    table = pa.concat_tables(dataset.table(dataset.schema.names).blocks.collect())
    names = [name for name in table.schema.names if name not in keep]
    if names and pa.types.is_string(table[names[0]].type):
        names = names[1:]  # the rows' names
    items = [name for name in names if not re.fullmatch(r"column_\d+|vector", name)]
    if trained and items:
        if odd := set(items) ^ set(trained):
            raise InputError(
                f'{where}: "{min(odd)}" is not among both its columns and the training rows. Match them.'
            )
        names = trained
    try:
        columns = [pc.list_flatten(c) if is_list(c.type) else c for c in table.select(names).columns]
        x = np.hstack([column.cast(pa.float64()).to_numpy().reshape(n, -1) for column in columns])
    except (ValueError, pa.ArrowNotImplementedError):
        raise InputError(
            f"{where}: a dissimilarity matrix holds numbers only. Name other columns in input.id."
        ) from None
    if square and x.shape == (n, n + 1) and np.array_equal(x[:, 0], x[0, 0] + np.arange(n)):
        x = np.ascontiguousarray(x[:, 1:])  # the rows' numbers
    _check(x, where, square)
    return table.select(keep).append_column(
        COLUMN, pa.FixedSizeListArray.from_arrays(x.ravel(), x.shape[1])
    ), items


def _check(x: np.ndarray, where: str, square: bool) -> None:
    def refuse(faults: np.ndarray, rule: str, first_row: int = 0) -> None:
        if faults.any():
            i, j = np.unravel_index(faults.argmax(), faults.shape)
            i += first_row
            raise InputError(
                f"{where}: row {i + 1}, column {j + 1} is {x[i, j]:g}, but a distance matrix {rule}."
            )

    if square and x.shape[0] != x.shape[1]:
        raise InputError(
            f"{where} has {x.shape[0]:,} rows and {x.shape[1]:,} columns, but a distance matrix is square. "
            "If its first row or column holds names, set input.header or input.id."
        )
    refuse(~np.isfinite(x), "has no missing or infinite values")
    slack = _TOLERANCE * x.max(initial=0)
    refuse(x < -slack, "has no negative values")
    np.maximum(x, 0, out=x)  # one minus a cosine may come to -2e-16
    if square:
        refuse(np.diag(x.diagonal() > slack), "has zeros on its diagonal")
        for lo in range(0, len(x), 512):
            refuse(abs(x[lo : lo + 512] - x[:, lo : lo + 512].T) > slack, "is symmetric", lo)
