"""What keeps a component from collapsing, whose likelihood would otherwise grow without bound.

With a floor of 1e-6, a component gains 7 nats a row for each column that is constant within it. The likeliest
mixture then sorts rows by a category, or by whether an amount is zero, whatever the other columns hold. The
default floors are those at which such a split, by a column unrelated to the others, gains about what the
extra component's weight costs.
"""

from typing import NamedTuple

import numpy as np

from clustering.errors import InputError
from clustering.jit import Array
from clustering.mixture.specs import GaussianMixtureSpec
from clustering.summaries.quantiles import places_at
from clustering.summaries.rounding import coarse
from clustering.summaries.summary import Summary
from clustering.summaries.sums import weighted_sum

_DEFAULT_SHARE = 1e-6  # scikit-learn's floor, here relative to each column's spread
_LEAST_SHARE = 1e-24  # with no floor at all, equal rows would have no density
_QUANTILES = np.linspace(0, 1, 21)[1:-1]
_NORMAL_SPACING = 0.155  # the median spacing between those quantiles of a standard normal
_DISCRETE = 0.1  # a column is discrete if two random rows agree in it this often
_DOMINANT = 0.5  # a value of a greater share draws EM into a collapse from any start
_FEWEST_DISTINCT_ROWS = 20  # among fewer, every column looks discrete
_ROUNDING_VARIANCE = 1 / 12  # of a value rounded to steps of 1
_ONE_HOT_VARIANCE = 1 / 6  # twice that, as a change of category moves two columns
_COLLINEAR = 1e-4  # the share of a column's variance that others leave unexplained, within a one-hot group
_MOST_COMPARED = 1_000  # two-valued columns. More are taken to be one-hot, which saves a cubic cost


class Floor(NamedTuple):
    variances: Array
    """Added to each column's variance, in every component."""
    rows: float | None
    """The rows behind the estimates. A matrix estimated from too few is shrunk; if None, never."""


def find_floors(summary: Summary, spec: GaussianMixtureSpec, n_rows: int) -> tuple[Floor, Floor]:
    """The floor of the fit on all `n_rows` rows, and that of the search on their summary.

    The search tries many mixtures, and would find a collapse that EM from a good start stays clear of. So its
    floor is higher where a column has a frequent value.
    """
    x = summary.distinct()[0].x  # a heap of equal rows is a cluster, and says nothing about the columns
    with np.errstate(over="ignore", invalid="ignore"):
        spreads, steps, peaks, counts = np.array([_measure(column) for column in x.T]).T
    if not np.isfinite(spreads).all():
        raise InputError(f"Values up to {np.abs(x).max():.3g} are too large to square. Scale the columns.")
    whole, constant = summary.exact, spreads == 0
    spreads[constant] = 1.0 if constant.all() else spreads[~constant].mean()
    if spec.reg_covar is not None or spec.precisions_init is not None:
        share = _DEFAULT_SHARE if spec.reg_covar is None else max(spec.reg_covar, _LEAST_SHARE)
        plain = Floor(share * spreads, None)
        return plain, plain
    fitting = searching = _DEFAULT_SHARE * spreads
    if len(x) >= _FEWEST_DISTINCT_ROWS:
        if not whole:  # constant in a sample, the column may yet mark a rare category
            steps[constant] = np.sqrt(spreads[constant])
        if spec.covariance_type != "spherical":  # one variance for all columns doesn't collapse with one
            rounding = np.full(len(steps), _ROUNDING_VARIANCE)
            rounding[_one_hot(x, np.flatnonzero(counts == 2))] = _ONE_HOT_VARIANCE
            fitting = fitting + rounding * steps**2
        # Splitting off a value of share p gains p log(spread / floor) / 2. Here that equals the entropy of p.
        neutral = spreads * (peaks * (1 - peaks) ** ((1 - peaks) / peaks)) ** 2
        searching = np.maximum(fitting, np.where(constant, 0, coarse(neutral)))
        fitting = np.where(peaks > _DOMINANT, searching, fitting)
    rows = max(float(summary.w.sum()), len(summary.w) if whole else n_rows)  # weights may be shares of 1
    return Floor(fitting, rows), Floor(searching, rows if whole else len(summary.w))


def _measure(column: Array) -> tuple[float, float, float, int]:
    """A column's squared spread; its typical step, if discrete; its commonest value's share; how many it has.

    The spread comes from the spacings between quantiles where that is less than the standard deviation, so that
    far clusters and outliers don't raise the floor above the variance of the other clusters.
    """
    values, counts = np.unique(column.astype(np.float64), return_counts=True)
    if len(values) == 1:
        return 0.0, 0.0, 1.0, 1
    shares = counts / len(column)
    variance = weighted_sum(shares, (values - weighted_sum(shares, values)) ** 2)
    spacings = np.diff(np.unique(values[places_at(counts, _QUANTILES)]))
    spread = min(variance, (np.median(spacings) / _NORMAL_SPACING) ** 2) if len(spacings) else variance
    discrete = counts @ counts / len(column) ** 2 >= _DISCRETE  # in integers, as ten even values just reach it
    step = np.quantile(np.diff(values), 0.5, method="lower") if discrete else 0.0
    return spread, step, shares.max(), len(values)


def _one_hot(x: Array, columns: Array) -> Array:
    """Those of the two-valued columns that follow from the others."""
    if not 1 < len(columns) <= _MOST_COMPARED:
        return columns if len(columns) > 1 else columns[:0]
    correlations = np.corrcoef(x[:, columns] == x[0, columns], rowvar=False)
    inflation = np.linalg.inv(correlations + _COLLINEAR**2 * np.eye(len(columns))).diagonal()
    return columns[inflation > 1 / _COLLINEAR]
