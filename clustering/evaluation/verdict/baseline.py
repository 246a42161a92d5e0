"""Data like the sample, but without clusters (after Helgeson, Vock and Bair, 2021).

Each column keeps its own distribution, skew included, with any valleys filled in. Columns keep their
correlations, through a Gaussian copula. A column of few values keeps them, and one-hot columns are shuffled as
one: the spaces between categories are the encoding's, and are no sign of clusters.
"""

from statistics import NormalDist

import numpy as np

from clustering.evaluation.valleys.witnesses import FEW_VALUES, REPEATS, VALLEY, one_hot_groups, spacings_beside
from clustering.jit import Array, jit

_MODE_SHARE = 8  # the mode is where one row in this many lie closest together


class Baseline:
    def __init__(self, x: Array) -> None:
        self.x = x
        self.groups = one_hot_groups(x)
        self.free = np.setdiff1d(np.arange(x.shape[1]), [j for group in self.groups for j in group])
        self.quantiles, scores = np.empty((2, len(self.free), len(x)))
        self.discrete = True
        normal = np.fromiter(map(NormalDist().inv_cdf, (np.arange(1, 2 * len(x)) / 2 / len(x)).tolist()), float)
        for i, column in enumerate(x.T[self.free]):
            values, place, counts = np.unique(column, return_inverse=True, return_counts=True)
            scores[i] = normal[2 * np.cumsum(counts) - counts - 1][place]  # at the middle of equal values
            self.quantiles[i] = np.repeat(values, counts)
            rounded = len(values) * REPEATS <= len(x)
            if len(values) > FEW_VALUES or not rounded:
                filled = _unimodal(self.quantiles[i])
                self.quantiles[i] = _snapped(filled, values) if rounded else filled
                self.discrete = self.discrete and rounded
        # Any matrix with the scores' own cross products will do, and the triangular one is the smallest.
        self.factor = np.linalg.qr(scores.T - scores.mean(axis=1), mode="r")

    def draw(self, count: int, random: np.random.Generator) -> Array:
        """Rows with exactly those quantiles, and very nearly those correlations, so that a few draws do."""
        out = np.empty((count, self.x.shape[1]))
        steps = np.linspace(0, len(self.x) - 1, count).round().astype(int)
        noise = random.standard_normal((count, len(self.factor)))
        noise = np.linalg.qr(noise).Q if count >= len(self.factor) else noise
        out[np.argsort(noise @ self.factor, axis=0), self.free] = self.quantiles[:, steps].T
        for group in self.groups:
            out[:, group] = random.permutation(self.x[:, group])[:count]
        return out


def _unimodal(values: Array) -> Array:
    """Sorted values respaced so that the spacings only widen away from the mode: Grenander's estimate."""
    window = max(len(values) // _MODE_SHARE, 1)
    mode = int(np.argmin(values[window:] - values[:-window])) + window // 2
    spacings = np.diff(values)
    below, above = -_isotonic(-spacings[:mode]), _isotonic(spacings[mode:])
    return values[0] + np.cumsum(np.concatenate([[0], below, above]))


@jit
def _isotonic(values: Array) -> Array:
    """The nearest ascending values, by pooling adjacent violators. SciPy's takes 0.2 s to import."""
    sums, ends, pools = np.empty(len(values)), np.zeros(len(values) + 1, np.int64), 0
    for i in range(len(values)):
        total = float(values[i])
        while pools and sums[pools - 1] * (i + 1 - ends[pools]) >= total * (ends[pools] - ends[pools - 1]):
            pools -= 1
            total += sums[pools]
        sums[pools], ends[pools + 1] = total, i + 1
        pools += 1
    out = np.empty(len(values))
    for pool in range(pools):
        out[ends[pool] : ends[pool + 1]] = sums[pool] / (ends[pool + 1] - ends[pool])
    return out


def _snapped(filled: Array, values: Array) -> Array:
    """Moved to the nearest of the values that occur, except within valleys."""
    spacings = np.diff(values)
    beside = spacings_beside(spacings)
    at = np.clip(np.searchsorted(values, filled) - 1, 0, len(spacings) - 1)
    nearest = values[at + (filled - values[at] > spacings[at] / 2)]
    return np.where(spacings[at] > VALLEY * beside[at], filled, nearest)
