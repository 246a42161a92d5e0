"""What a mixture's clusters would gain if its columns were allowed skew and long tails.

Beside a lognormal column, the likeliest mixture gives a component to that column's tail and joins two real
clusters to pay for it. So rival mixtures are compared after each has bent the columns to suit its own
clusters, in the manner of Box and Cox (1964), or has taken Student's distribution for them. A tail then needs
no component. Gaussian clusters bend nothing. Otherwise it costs about ten EM steps on the summary for a rival.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from clustering.blocks import Rows, spans
from clustering.jit import Array
from clustering.mixture.em import EM
from clustering.mixture.model import MixtureModel
from clustering.summaries.sample import Summary

_REACHES = 0.03, 0.5  # in interquartile ranges: a bend's scale, for a strong one and a mild one
_FEWEST_VALUES = 12  # a column of fewer has no tail, and bending would only move its levels across the floor
_FREEDOM, _STUDENT_STEPS = (
    4,
    3,
)  # the usual robust choice of degrees of freedom, and the steps that settle a fit
_CHUNK_ROWS = 2_048  # scored at a time, so that memory doesn't grow with rows x components
_LEAST_GAIN = 0.02  # nats for each row: a column that gains less from a bend stays straight
_CHANCE_GAIN = 3.0  # nats in all: what the best of the bends may gain on a Gaussian column


def bending_gains(summary: Summary, em: EM, models: Sequence[MixtureModel]) -> list[float]:
    """For each model, the mean log-likelihood that bent columns or tails add to its clusters."""
    shares, labelings = summary.w / summary.w.sum(), [model.label(summary.x) for model in models]
    bent: list[dict[int, tuple[Array, float]]] = [{} for _ in models]
    for f, floor in enumerate(em.floor.variances):
        column = summary.x[:, f].astype(np.float64)
        bends = list(_bends(column, shares, floor))
        for labels, chosen in zip(labelings, bent, strict=True):
            best = _fit(column, labels, shares, floor) + _LEAST_GAIN + _CHANCE_GAIN / len(column)
            for values, stretch in bends:
                if (fit := _fit(values, labels, shares, floor) + stretch) > best:
                    best, chosen[f] = fit, (values, stretch)
    # Columns are bent one by one, blind to their correlations, so a rival's bends may suit a model better.
    tables = [
        (_with_columns(summary.x, chosen), sum(s for _, s in chosen.values())) for chosen in bent if chosen
    ]
    if not tables:
        return [0.0] * len(models)
    fits = np.array(
        [
            [_likelihood(em, x, summary.w, labels) + stretch for labels in labelings]
            for x, stretch in [(summary.x, 0.0), *tables]
        ]
    )
    students = [_student_likelihood(em, summary, labels) for labels in labelings]
    return (np.maximum(fits.max(axis=0), students) - fits[0]).tolist()


def _bends(column: Array, shares: Array, floor: float) -> Iterator[tuple[Array, float]]:
    """The column with its upper tail drawn in, its lower, or both; and the mean log of each map's slope.

    The slope is 1 at the median, so that the variance floor keeps its meaning.
    """
    low, median, high = np.quantile(column, [0.25, 0.5, 0.75], weights=shares, method="inverted_cdf")
    if low == high or len(np.unique(column)) < _FEWEST_VALUES:
        return
    for reach in np.multiply(_REACHES, high - low) + np.sqrt(floor):
        for end in column.min(), column.max():
            scale = abs(median - end) + reach
            logs = np.log((np.abs(column - end) + reach) / scale)
            yield scale * logs, -(shares * logs).sum()
    scores = (column - median) / ((high - low) / 2)
    yield np.arcsinh(scores) * (high - low) / 2, -(shares * np.log(np.hypot(1, scores))).sum()


def _fit(column: Array, labels: Array, shares: Array, floor: float) -> float:
    """The mean log-likelihood of one Gaussian for each cluster, less a constant."""
    sizes = np.bincount(labels, shares)
    within = shares / sizes[labels]
    variances = np.bincount(labels, within * (column - np.bincount(labels, within * column)[labels]) ** 2)
    return float(-(sizes * np.log(variances + floor)).sum() / 2)


def _with_columns(x: Array, bent: dict[int, tuple[Array, float]]) -> Array:
    x = x.copy()
    for f, (values, _) in bent.items():
        x[:, f] = values
    return x


def _likelihood(em: EM, x: Array, w: Array, labels: Array) -> float:
    """Of the mixture that has a component for each label."""
    em = replace(em, rows=Rows.of(x, w))
    return em.step(em.from_labels(x, w, labels))[0]


def _student_likelihood(em: EM, summary: Summary, labels: Array) -> float:
    """Of a mixture with one of Student's distributions for each label (Peel and McLachlan, 2000)."""
    x, w, (n, d) = np.require(summary.x, np.float64, ["C", "W"]), summary.w, summary.x.shape
    labels, trust, densities = np.unique(labels, return_inverse=True)[1], np.ones(n), np.empty(n)
    power = (_FREEDOM + d) / 2
    for _ in range(_STUDENT_STEPS):
        model = replace(em.from_labels(x, w * trust, labels), weights=np.bincount(labels, w) / w.sum())
        for lo, hi in spans(n, _CHUNK_ROWS):
            squares = 2 * (model.log_peaks[:, None] - model.log_joint(x[lo:hi])[:, : hi - lo])
            trust[lo:hi] = 2 * power / (_FREEDOM + squares[labels[lo:hi], np.arange(hi - lo)])
            joint = model.log_peaks[:, None] - power * np.log1p(squares / _FREEDOM)
            peaks = joint.max(axis=0)
            densities[lo:hi] = peaks + np.log(np.exp(joint - peaks).sum(axis=0))
    constant = math.lgamma(power) - math.lgamma(_FREEDOM / 2) - d / 2 * math.log(_FREEDOM / 2)
    return float(np.average(densities, weights=w)) + constant
