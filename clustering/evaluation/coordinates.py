"""Euclidean coordinates for a sample under any metric, for the map, the typical rows and the baselines."""

import numpy as np

from clustering.jit import Array
from clustering.metrics.distance import NOMINAL
from clustering.metrics.metric import Metric

_MOST_CATEGORIES = 50  # of a nominal column; rarer ones share the origin
_LANDMARKS, _SCALED_AXES = 300, 16  # enough to place rows of a distance matrix, in milliseconds


def flat_columns(x: Array, numbers: Array, metric: Metric) -> Array:
    """Plain numeric columns, with no value missing: categories are one-hot, and a distance matrix is scaled."""
    if metric.precomputed:
        return _classical_scaling(x, numbers)
    if not metric.traits.matching:
        return x.astype(np.float64)
    _, _, kinds, weights = metric.measure(x.shape[1])
    columns = zip(metric.embed(x).T, kinds, weights, strict=True)
    return np.column_stack([_flatten(column, kind) * np.sqrt(weight) for column, kind, weight in columns])


def coordinates(x: Array, numbers: Array, metric: Metric) -> Array:
    return metric.cartesian(flat_columns(x, numbers, metric))


def _flatten(column: Array, kind: int) -> Array:
    known = column[~np.isnan(column)]
    if not len(known):
        return np.zeros(len(column))
    if kind != NOMINAL:
        return np.where(np.isnan(column), np.quantile(known, 0.5, method="lower"), column)
    values, counts = np.unique(known, return_counts=True)
    commonest = values[np.argsort(-counts, kind="stable")[:_MOST_CATEGORIES]]
    return (column[:, None] == commonest) * np.sqrt(0.5)


def _classical_scaling(x: Array, numbers: Array) -> Array:
    """Landmark MDS (de Silva and Tenenbaum, 2004), from rows of a distance matrix and their numbers."""
    landmarks = np.unique(np.linspace(0, len(x) - 1, _LANDMARKS).astype(int))
    squares = np.square(x[:, numbers[landmarks]], dtype=np.float64)
    squares -= squares[landmarks].mean(axis=0)
    products = -0.5 * (squares - squares.mean(axis=1, keepdims=True))
    values, vectors = np.linalg.eigh(products[landmarks])
    kept = np.flatnonzero(values > 1e-9 * values[-1])[::-1][:_SCALED_AXES]
    return products @ (vectors[:, kept] / np.sqrt(values[kept])) if len(kept) else np.zeros((len(x), 1))


def principal_axes(x: Array, w: Array, count: int) -> tuple[Array, Array]:
    """The rows on up to `count` main axes, and each axis's share of the variance."""
    x = x - np.average(x, axis=0, weights=w)
    scaled = x * np.sqrt(w / w.sum())[:, None]
    total, basis = np.square(scaled).sum(), None
    if x.shape[1] > 10 * (count + 10):
        # Wide rows: subspace iteration (Halko, Martinsson and Tropp, 2011) narrows them first.
        basis = np.random.default_rng(0).standard_normal((x.shape[1], count + 10))
        for _ in range(3):
            basis = np.linalg.qr(scaled.T @ (scaled @ basis)).Q
        x, scaled = x @ basis, scaled @ basis
    variances, axes = (part[..., ::-1][..., :count] for part in np.linalg.eigh(scaled.T @ scaled))
    axes = axes * np.sign(axes[np.abs(axes).argmax(axis=0), np.arange(axes.shape[1])])
    return x @ axes, np.maximum(variances, 0) / (total or 1)
