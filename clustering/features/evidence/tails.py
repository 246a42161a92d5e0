"""What lies far from a column's other values: sentinels, a few wild rows, or a real group."""

import math
from typing import NamedTuple

import numpy as np

from clustering.features.evidence.values import TAIL_VALUES, at_shares
from clustering.features.profile.counts import Counts
from clustering.jit import Array
from clustering.summaries.quantiles import places_at

_NINES = [10.0**digits - 1 for digits in range(1, 13)]
_CODED = np.array(
    [
        *(sign * (nines - less) for sign in (1, -1) for nines in _NINES[1:] for less in (0, 1, 2)),
        *(sign * (nines + tail) for sign in (1, -1) for nines in _NINES[1:6] for tail in (0.9, 0.99, 0.999)),
        *(9, -9, -8, -7, -2, -1, -88, -888, -8888, -777, -7777, 777, 888, 7777, 8888, -999.25),
        *(255, 32767, -32767, -32768, 65535, 2**31 - 1, 1 - 2**31, -(2**31), 2**32 - 1),
    ]
)
_CODED = np.unique([*_CODED, *_CODED[np.abs(_CODED) < 10**4].astype(np.float32)])
_LARGEST_MEASURE = 1e18  # piles beyond this are the limits of number formats
_CONTINUOUS = 10  # distinct values: fewer may be a price list, such as 19, 49 and 199
_BELOW_ZERO = 0.2  # of the range: how far a small negative code must lie from values that are never negative

FEWEST_ROWS = 30  # in a shorter table, nothing is far from the rest
_FEW_ROWS, _FEW_SHARE = 24, 0.03  # the rows at an end that may be wild: this many, but at most this share
_STREWN_SHARE = 0.002  # or in a long table this share, up to TAIL_VALUES
GROUP_ROWS = 16  # this many far rows that lie together are a cluster
_FENCE = 2.0  # far is this many times the other rows' range beyond them: 10 deviations out, for a normal column
_MARGIN = 0.15  # of that range: wild values are put just outside, where a density method still calls them noise
_CORE = 0.1  # the share at each end that may be a far group


class Strays(NamedTuple):
    low: float | None
    high: float | None
    wild: Array
    """Which values lie beyond those two."""


def find_sentinels(values: Counts, zero: bool = False) -> Array:
    """Which values are spelt like a code for unknown, and lie apart from all that aren't."""
    v = values.values
    coded = np.isin(v, _CODED) | (np.abs(v) > _LARGEST_MEASURE) & (values.rows > 1) | (v == 0) & zero
    found, rest = np.zeros(len(v), np.bool_), values.take(~coded)
    if not coded.any() or len(rest.values) < 2:
        return found
    width = np.ptp(at_shares(rest, 0.01, 0.99)) or np.ptp(rest.values)
    measured = len(rest.values) >= _CONTINUOUS or bool((np.diff(rest.values) == 1).all())
    for i in np.flatnonzero(coded):
        gap, repeats = np.abs(rest.values - v[i]).min(), values.rows[i] > 1
        if v[i] < 0 <= rest.values[0]:
            found[i] = v[i] <= -99 or (repeats and gap > max(_BELOW_ZERO * width, 2))
        elif v[i] == 9:  # counts of things also thin out towards it
            found[i] = (
                measured
                and gap >= width >= 1
                and rest.values[-1] <= 5
                and values.weights[i] > rest.weights.sum() / 50
            )
        else:
            found[i] = measured and gap >= width and (repeats or v[i] <= -99 or v[i] >= 9999)
    return found


def find_strays(values: Counts, least_width: float = 0.0) -> Strays | None:
    """The bounds of the ordinary values, at each end that has wild ones."""
    v, total = values.values, float(values.weights.sum())
    if total < FEWEST_ROWS:
        return None
    share = (few_rows(total) + 0.5) / total
    low, high = at_shares(values, share, 1 - share)
    if (width := max(high - low, least_width)) == 0:
        return None
    below, above = (
        _last_ordinary(-v[::-1], values.weights[::-1], -low, width),
        _last_ordinary(v, values.weights, high, width),
    )
    if below is None and above is None:
        return None
    wild = (v < (-np.inf if below is None else -below)) | (v > (np.inf if above is None else above))
    return Strays(None if below is None else -below, above, wild)


def few_rows(total: float) -> float:
    return max(min(_FEW_ROWS, math.ceil(_FEW_SHARE * total)), min(_STREWN_SHARE * total, TAIL_VALUES - 1))


def _last_ordinary(v: Array, w: Array, edge: float, width: float) -> float | None:
    """A bound just above the ordinary rows and any real far group; None if no row lies beyond."""
    first = int(np.searchsorted(v, edge + _FENCE * width, "right"))
    if first == len(v):
        return None
    far, totals = v[first:], np.append(0, np.cumsum(w[first:]))
    # A group is tight for its distance, and holds a good part of the far rows. Wild values are strewn.
    stops = np.searchsorted(far, far + width + (far - edge) / 4, "right")
    together = totals[stops] - totals[:-1]
    if len(groups := np.flatnonzero(together >= max(GROUP_ROWS, 0.4 * totals[-1]))):
        top = far[stops[groups[-1]] - 1]
        first = int(np.searchsorted(v, top + _FENCE * (top - far[groups[-1]] + width), "right"))
    return (
        None if first == len(v) else float(min(v[first - 1] + _MARGIN * width, (v[first - 1] + v[first]) / 2))
    )


def without_far(values: Counts) -> Counts:
    """Without small groups that lie beyond a gap wider than all that is inside it."""
    v, steps = values.values, np.diff(values.values)
    first, last = places_at(values.weights, [_CORE, 1 - _CORE])
    inner = v[last:-1] - v[first]
    above = np.flatnonzero((steps[last:] > inner) & (inner > 0))
    inner = v[last] - v[1 : first + 1]
    below = np.flatnonzero((steps[:first] > inner) & (inner > 0))
    return values.take(
        np.arange(below[-1] + 1 if len(below) else 0, last + above[0] + 1 if len(above) else len(v))
    )
