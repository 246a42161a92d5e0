"""The rows that may testify to a valley.

The steps of a flag, a rating or a count are the encoding's, and no valleys. So each value of such a column is
spread evenly over its step. Repeats of a measured row are no further evidence; repeats of a combination
of steps are.
"""

import numpy as np

from clustering.jit import Array
from clustering.summaries.quantiles import evenly_spaced

_FEW_VALUES = 12  # months, ratings and flags are categories; anything finer is a measurement
_REPEATS = 3  # a column whose values occur this often on average is rounded or counted
_HEAP = 0.1  # in any other column, a value that this share of the rows have, such as 0, is a step of its own
_MOST_REPEATED = 3_000


def witnesses(x: Array, repeats: Array, random: np.random.Generator) -> tuple[Array, Array]:
    """For distinct rows x, each seen `repeats` times: which row each witness is, and its columns.

    If no column has steps, those are x itself.
    """
    columns = [_steps(column, repeats.sum(), x.shape[1] == 1) for column in x.T]
    steps, at = np.column_stack([widths for widths, _ in columns]), np.arange(len(x))
    if not steps.any():
        return at, x
    if all(stepped for _, stepped in columns):
        extra = repeats - repeats.clip(max=1)
        if count := min(round(extra.sum()), _MOST_REPEATED - len(x)):
            at = np.append(at, evenly_spaced(extra, count)) if count > 0 else at
    return at, x[at] + steps[at] * random.uniform(-0.5, 0.5, (len(at), x.shape[1]))


def _steps(column: Array, rows: float, alone: bool) -> tuple[Array, bool]:
    """The width of each row's step, and whether the whole column has steps."""
    values, places, counts = np.unique(column, return_inverse=True, return_counts=True)
    if len(values) == 1:
        return np.zeros(len(column)), True
    spacings = np.diff(values)
    widths = np.minimum(np.append(np.inf, spacings), np.append(spacings, np.inf))
    few = (alone or len(values) <= _FEW_VALUES) and len(values) * _REPEATS <= rows
    stepped = few or len(values) * _REPEATS <= len(column)
    return (widths * (stepped | (counts > max(_HEAP * len(column), 2))))[places], stepped
