"""A useful cut of rows that have no real gaps: a few round segments, stable and none too small or too large.

Stability is itself noisy, and would give another k each night. So the order of preference comes from the
variance within segments, which a few changed rows hardly move, and stability only rules a k out.
"""

from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from clustering.auto.arena import Method
from clustering.blocks import Rows, generator, parallel_map
from clustering.errors import InputError
from clustering.evaluation.coordinates import coordinates
from clustering.evaluation.verdict.stability import best_jaccard, resample, subset, weighted_mean
from clustering.evaluation.verdict.yardstick import explained_variance
from clustering.jit import Array
from clustering.metrics.metric import Metric
from clustering.summaries.rounding import coarse
from clustering.summaries.summary import Summary

SEGMENTS = range(3, 9)
LEAST_SHARE, MOST_SHARE = 0.03, 0.65
ROWS = 12_000
_MARGIN = 3  # standard errors by which a sample's shares must keep within the bounds
_STABLE = 0.6  # the mean Jaccard similarity under resampling below which a cut can't be trusted
_RESAMPLES, _RESAMPLED_ROWS = 4, 2_000
_BOUNDED_KS = (4, 5, 3)  # in order of preference, where no free cut keeps within the bounds
_NEGLIGIBLE = 1e-3  # of the variance
# What each further segment's elbow has to add, in the logarithm of the variance. Lesser elbows come and go.
_PARSIMONY = 0.07


class Cut(NamedTuple):
    method: Method
    shares: Array
    stability: float


def cut_into_segments(
    summary: Summary, metric: Metric, method: Method, ks: Sequence[int], seed: int
) -> list[Cut]:
    """Cuts at the ascending ks, of which there are at least two: the one to use, and then the others."""
    whole = subset(summary, np.arange(len(summary)), metric)
    x, w = whole.collect()[0], summary.w / summary.w.sum()
    around = range(max(ks[0] - 1, 1), min(ks[-1] + 1, len(summary)) + 1)
    labelings = dict(zip(around, (model.label(x) for model in method.sweep(whole, seed, around)), strict=True))
    points = coordinates(summary.x, summary.numbers, metric)
    left = {
        k: np.log(1 - explained_variance(points, labels, w) + _NEGLIGIBLE) for k, labels in labelings.items()
    }
    elbows = {k: _elbow(left, k) - _PARSIMONY * k for k in ks}
    steady = _stabilities(summary, metric, method, {k: labelings[k] for k in ks}, seed)
    order = sorted(ks, key=lambda k: (-min(steady[k], _STABLE), -elbows[k]))
    cuts = [Cut(method.with_k(k), np.bincount(labelings[k], w), steady[k]) for k in order]

    def fitted(cut: Cut, **settings: float) -> Cut:
        """A fit of its own may find a better optimum than the sweep did, with other sizes."""
        own = Method(method.entry, cut.method.spec.model_copy(update=settings))
        fit = own.entry.algorithm.fit(whole, own.spec, seed)
        return Cut(own, np.bincount(fit.model.label(x), w), cut.stability)

    def first(cut: Cut) -> list[Cut]:
        return [cut, *(other for other in cuts if other.method.spec.k != cut.method.spec.k)]

    rows = np.inf if summary.exact else len(summary)
    for cut in cuts:
        if _excess(cut.shares, rows) <= 0 and _excess((cut := fitted(cut)).shares, rows) <= 0:
            return first(cut)
    if "size_min" in type(method.spec).model_fields and w.max() < MOST_SHARE:
        for cut in (cuts[order.index(k)] for k in _BOUNDED_KS if k in order):
            with suppress(InputError):  # too few rows, or too heavy ones, for the bounds
                return first(fitted(cut, size_min=LEAST_SHARE, size_max=MOST_SHARE))
    return first(min(cuts, key=lambda cut: _excess(cut.shares, rows)))


def segment_counts(ks: Sequence[int], distinct: int) -> list[int]:
    """Those of ks that suit segments, or else the nearest one that does."""
    possible = [k for k in ks if k <= distinct] or [ks[0]]
    return [k for k in possible if k in SEGMENTS] or [min(possible, key=lambda k: abs(k - SEGMENTS[0]))]


def _elbow(left: dict[int, float], k: int) -> float:
    """How much less the next segment gains than this one did, beyond what rows without structure show."""
    if k - 1 not in left:
        return 0.0
    gained = left[k - 1] - left[k]
    expected = gained * np.log((k + 1) / k) / np.log(k / (k - 1))
    return float(coarse(np.array(expected - left[k] + left.get(k + 1, left[k])), 1.0))


def _excess(shares: Array, rows: float) -> float:
    """How far the shares may lie beyond the bounds, relative to those."""
    errors = _MARGIN * np.sqrt(shares * (1 - shares).clip(0) / rows)
    return max(
        1 - (shares - errors).min() / LEAST_SHARE, ((shares + errors).max() - MOST_SHARE) / (1 - MOST_SHARE)
    )


def _stabilities(
    summary: Summary, metric: Metric, method: Method, labelings: dict[int, Array], seed: int
) -> dict[int, float]:
    few = np.sort(generator(seed, "segments").permutation(len(summary))[:_RESAMPLED_ROWS])

    def repeat(number: int) -> list[float]:
        kept = few[resample(len(few), seed, number)]
        part: Rows = subset(summary, kept, metric)
        x, w = part.collect()[0], summary.w[kept]
        models = method.sweep(part, seed + number, list(labelings))
        return [
            weighted_mean(best_jaccard(ours[kept], model.label(x), w, k), np.bincount(ours[kept], w, k))
            for (k, ours), model in zip(labelings.items(), models, strict=True)
        ]

    means = coarse(np.mean(parallel_map(repeat, range(1, _RESAMPLES + 1)), axis=0))
    return dict(zip(labelings, means.tolist(), strict=True))
