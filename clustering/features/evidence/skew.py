"""Whether a column belongs on a log scale.

Skew alone is no evidence, since a small cluster beside a large one is skewed too. So the column is fitted by up
to three groups of equal spread, which is what k-means assumes, as it is and as logarithms. The likelihoods are
compared as Box and Cox (1964) do, with the Jacobian.
"""

from typing import NamedTuple

import numpy as np

from clustering.features.evidence.tails import FEWEST_ROWS, without_far
from clustering.features.profile.counts import Counts
from clustering.jit import Array
from clustering.summaries.quantiles import evenly_spaced

# The gain in log-likelihood for each row that a log scale must bring. An exponential column has about 0.15.
# Where gaps show groups, the spread of one may differ from another's by chance, so it takes far more.
_CLEAR_GAIN, _CLEAR_AMONG_GROUPS = 0.1, 0.6
_GAP = 0.15  # of the logarithms' range
_POINTS = 128
_FEWEST_VALUES = 7  # fewer are ratings or small counts
_SKEWED = 1.0
_HEAVY_TAILS = 12  # the range in interquartile ranges; 4 for a normal column
_BOTH_SIGNS = 0.05  # with this share on the other side of zero, the scale is straight over the middle half
# The offset is one of these quantiles: the least values are often specks, which a bare log throws far out.
_OFFSETS = (0.03, 0.15, 0.5)
_CUTS = np.triu_indices(_POINTS + 1)


class Skew(NamedTuple):
    offset: float
    clear: bool
    """Whether the log scale is clearly the better one."""


def measure_skew(values: Counts) -> Skew | None:
    """None for a column that has no long tail."""
    if values.weights.sum() < FEWEST_ROWS or len(values.values) < _FEWEST_VALUES:
        return None
    values = without_far(values)
    points = values.values[evenly_spaced(values.weights, _POINTS)]
    if len(np.unique(points)) < _FEWEST_VALUES or not np.isfinite(span := np.ptp(points)):
        return None
    scaled, middle = (points - points.mean()) / span, points[3 * _POINTS // 4] - points[_POINTS // 4]
    if abs(np.mean(scaled**3)) < _SKEWED * np.mean(scaled**2) ** 1.5 and span < _HEAVY_TAILS * middle:
        return None
    two_sided = min(np.mean(points < 0), np.mean(points > 0)) > _BOTH_SIGNS
    offsets = np.quantile(np.abs(points[points != 0]), _OFFSETS[-1:] if two_sided else _OFFSETS, method="lower")
    likelihood, offset = max(
        (_likelihood(logarithms(points, offset)) - np.log(np.abs(points) + offset).mean(), offset)
        for offset in {float(f"{offset:.2g}") for offset in offsets}
    )
    logs = logarithms(np.unique(points), offset)
    inner = np.diff(logs)[len(logs) // 10 + 1 : -3]  # small counts and the last few rows always lie apart
    needed = _CLEAR_AMONG_GROUPS if inner.max(initial=0) > _GAP * np.ptp(logs) else _CLEAR_GAIN
    return Skew(offset, bool(likelihood - _likelihood(points) > needed))


def logarithms(values: Array, offset: float) -> Array:
    return np.sign(values) * np.log1p(np.abs(values) / offset)


def _likelihood(points: Array) -> float:
    """For each of the ascending points, under the best two cuts into groups of one variance."""
    span = np.ptp(points)
    scaled = (points - points.mean()) / span
    sums, (first, second) = np.append(0, np.cumsum(scaled)), _CUTS
    counts = np.array([first, second - first, _POINTS - second])
    totals = np.array([sums[first], sums[second] - sums[first], sums[-1] - sums[second]])
    squares = np.sum(scaled**2) - (totals**2 / np.maximum(counts, 1)).sum(axis=0)
    shares = (counts * np.log(np.maximum(counts, 1) / _POINTS)).sum(axis=0) / _POINTS
    return float((shares - np.log(np.maximum(squares, 1e-18)) / 2).max() - np.log(span))
