"""The rows that may testify to a valley.

The steps of a flag, a rating or a count are the encoding's, and no valleys. So each value of such a column is
spread evenly over its step. Repeats of a measured row are no further evidence; repeats of a combination
of steps are.
"""

import numpy as np

from clustering.jit import Array
from clustering.summaries.quantiles import evenly_spaced

FEW_VALUES = 12  # months, ratings and flags are categories; anything finer is a measurement
REPEATS = 3  # a column whose values occur this often on average is rounded or counted
_HEAP = 0.1  # in any other column, a value that this share of the rows have, such as 0, is a step of its own
VALLEY = 3  # a spacing this many times wider than those beside it is a valley, and no step of a scale
_ONE_HOT_BLUR = 0.7  # of a step: puts two categories two standard deviations apart, which leaves no valley
_ONE_HOT_SCALE = 0.4  # so that this blur is as wide as an even step's, and hides no other column
_MOST_REPEATED = 3_000


def witnesses(x: Array, repeats: Array, random: np.random.Generator) -> tuple[Array, Array]:
    """For distinct rows x, each seen `repeats` times: which row each witness is, and its columns.

    If no column has steps, those are x itself.
    """
    columns = [_steps(column, repeats.sum(), x.shape[1] == 1) for column in x.T]
    below, above = (np.column_stack([column[side] for column in columns]) for side in range(2))
    at = np.arange(len(x))
    if not above.any():
        return at, x
    extra = repeats - repeats.clip(max=1)
    count = min(round(extra.sum()), _MOST_REPEATED - len(x))
    if count > 0 and all(stepped for _, _, stepped in columns):
        at = np.append(at, evenly_spaced(extra, count))
    spread = x[at] + random.uniform(-below[at], above[at])
    # Two categories differ in two columns, so their even steps would touch only along an edge.
    for group in one_hot_groups(x):
        blur = random.normal(0, _ONE_HOT_BLUR, (len(at), len(group))) * np.ptp(x[:, group], axis=0)
        spread[:, group] = _ONE_HOT_SCALE * (x[:, group][at] + blur)
    return at, spread


def one_hot_groups(x: Array) -> list[list[int]]:
    """Runs of neighbouring two-valued columns of which no row has more than one set."""
    marked = x > x.min(axis=0)
    flags = ((x == x.max(axis=0)) | ~marked).all(axis=0)
    groups: list[list[int]] = []
    taken = np.zeros(len(x), bool)
    for j in np.flatnonzero(flags).tolist():
        if groups and groups[-1][-1] == j - 1 and not (taken & marked[:, j]).any():
            groups[-1].append(j)
            taken |= marked[:, j]
        else:
            groups.append([j])
            taken = marked[:, j].copy()
    return [group for group in groups if len(group) > 1]


def spacings_beside(spacings: Array) -> Array:
    """The wider of each spacing's two neighbours."""
    return np.maximum(np.append(0, spacings[:-1]), np.append(spacings[1:], 0))


def _steps(column: Array, rows: float, alone: bool) -> tuple[Array, Array, bool]:
    """How far each row's step reaches down and up, and whether the whole column has steps."""
    values, places, counts = np.unique(column, return_inverse=True, return_counts=True)
    if len(values) == 1:
        return np.zeros(len(column)), np.zeros(len(column)), True
    few = (alone or len(values) <= FEW_VALUES) and len(values) * REPEATS <= rows
    stepped = few or len(values) * REPEATS <= len(column)
    spacings, heaps = np.diff(values), counts > max(_HEAP * len(column), 2)
    beside = spacings_beside(spacings)
    is_valley = (spacings > VALLEY * beside) & (beside > 0)
    is_valley[[0, -1]] &= ~heaps[[0, -1]]  # from none at all to the least amount is a step, however long
    halves = np.where(is_valley, beside, spacings) / 2
    below, above = np.append(halves[0], halves), np.append(halves, halves[-1])
    if not stepped:  # a heap fills the whole space to its neighbours, which have no steps of their own
        below, above = 2 * below * heaps, 2 * above * heaps
    return below[places], above[places], stepped
