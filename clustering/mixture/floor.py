"""What keeps a component from collapsing, whose likelihood would otherwise grow without bound."""

from typing import NamedTuple

import numpy as np

from clustering.errors import InputError
from clustering.kernels.jit import Array
from clustering.mixture.specs import GaussianMixtureSpec
from clustering.summaries.distinct import merge_equal
from clustering.summaries.sample import Summary

_DEFAULT_SHARE = 1e-6  # scikit-learn's floor, here relative to each column's spread
_LEAST_SHARE = 1e-24  # with no floor at all, equal rows would have no density
_QUANTILES = np.linspace(0, 1, 21)[1:-1]
_NORMAL_GAP = 0.155  # the median gap between those quantiles of a standard normal
_DISCRETE = 0.1  # a column is discrete if two random rows agree in it this often
_FEWEST_DISTINCT_ROWS = 20  # among fewer, every column looks discrete
_ROUNDING_VARIANCE = 1 / 12  # of a value rounded to steps of 1


class Floor(NamedTuple):
    variances: Array
    """Added to each column's variance, in every component."""
    rows: float | None
    """The rows behind the estimates. A matrix estimated from too few is shrunk; if None, never."""


def find_floor(summary: Summary, spec: GaussianMixtureSpec, exact: bool, n_rows: int) -> Floor:
    """A share of each column's squared spread. By default, discrete columns get the variance of rounding.

    Otherwise a component gains 7 nats a row for each one-hot column that is constant within it, and the
    mixture sorts rows by category, whatever the other columns hold.
    """
    with np.errstate(over="ignore", invalid="ignore"):
        spreads, steps = np.array([_measure(column, summary.w) for column in summary.x.T]).T
    if not np.isfinite(spreads).all():
        raise InputError(
            f"Values up to {np.abs(summary.x).max():.3g} are too large to square. Scale the columns."
        )
    constant = spreads == 0
    spreads[constant] = 1.0 if constant.all() else spreads[~constant].mean()
    if spec.reg_covar is not None:
        return Floor(max(spec.reg_covar, _LEAST_SHARE) * spreads, None)
    if not exact:  # constant in a sample, the column may yet mark a rare category
        steps[constant] = np.sqrt(spreads[constant])
    # A single variance for all columns doesn't collapse with one of them.
    if spec.covariance_type == "spherical" or len(merge_equal(summary)[0].x) < _FEWEST_DISTINCT_ROWS:
        steps[:] = 0
    rows = max(float(summary.w.sum()), len(summary.w) if exact else n_rows)  # weights may be shares of 1
    return Floor(_DEFAULT_SHARE * spreads + _ROUNDING_VARIANCE * steps**2, rows)


def _measure(column: Array, w: Array) -> tuple[float, float]:
    """A column's squared spread, and if it is discrete, the step from its commonest value to the next.

    The spread comes from the gaps between quantiles where that is less than the standard deviation, so that
    far clusters and outliers don't raise the floor above the variance of the other clusters.
    """
    values, places = np.unique(column.astype(np.float64), return_inverse=True)
    if len(values) == 1:
        return 0.0, 0.0
    shares = np.bincount(places, w) / w.sum()
    variance = shares @ (values - shares @ values) ** 2
    gaps = np.diff(np.unique(values[np.searchsorted(np.cumsum(shares), _QUANTILES)]))
    spread = min(variance, (np.median(gaps) / _NORMAL_GAP) ** 2) if len(gaps) else variance
    if shares @ shares < _DISCRETE:
        return spread, 0.0
    commonest = shares.argmax()
    return spread, np.diff(values[max(commonest - 1, 0) : commonest + 2]).min()
