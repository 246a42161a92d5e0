"""Weighted second moments of prepared rows, each in one pass, in float64 and about the mean."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from clustering.blocks import Block, Rows, add
from clustering.features.steps import strip_rows
from clustering.kernels.jit import Array


class Scatter(NamedTuple):
    weight: float
    mean: Array
    squares: Array
    """Sums of products about the mean: a matrix, or its diagonal."""


def covariance(rows: Rows, full: bool = True) -> tuple[Array, Array]:
    """The mean, and the covariance matrix or just the variances, with ddof 0."""
    weight, mean, squares = rows.reduce(_scatter, _merge, full)
    return mean, squares / weight


def covariance_times(rows: Rows, mean: Array, basis: Array) -> Array:
    """covariance @ basis, without the matrix."""
    weight, product = rows.reduce(_product, add, mean, basis)
    return product / weight


def _strips(block: Block, origin: Array) -> Iterator[tuple[Array, Array]]:
    """(x - origin) * root, and root, the square roots of the weights."""
    roots, step = np.sqrt(block.weights), strip_rows(block.x)
    buffer = np.empty((min(step, len(block.x)), len(origin)))
    for lo in range(0, len(block.x), step):
        root = roots[lo : lo + step]
        strip = np.subtract(block.x[lo : lo + step], origin, out=buffer[: len(root)])
        if block.w is not None:
            strip *= root[:, None]
        yield strip, root


def _scatter(block: Block, full: bool) -> Scatter:
    width, w = block.x.shape[1], block.weights
    sums, squares = np.zeros(width), np.zeros((width, width) if full else width)
    if (weight := float(w.sum())) == 0:
        return Scatter(0.0, sums, squares)
    # About one of the rows, the sums are of the size of the spread, and a constant feature's are exactly 0.
    origin = block.x[w.argmax()].astype(np.float64)
    for strip, root in _strips(block, origin):
        sums += root @ strip
        squares += strip.T @ strip if full else np.einsum("ij,ij->j", strip, strip)
    squares -= (np.outer(sums, sums) if full else sums**2) / weight
    return Scatter(weight, origin + sums / weight, squares)


def _merge(parts: list[Scatter]) -> Scatter:
    weights, means = np.array([part.weight for part in parts]), np.array([part.mean for part in parts])
    if (weight := float(weights.sum())) == 0:
        return parts[0]
    origin = means[weights.argmax()]
    mean = origin + weights @ (means - origin) / weight
    gaps, squares = (means - mean) * np.sqrt(weights)[:, None], add([part.squares for part in parts])
    return Scatter(weight, mean, squares + (gaps.T @ gaps if squares.ndim == 2 else (gaps**2).sum(axis=0)))


def _product(block: Block, mean: Array, basis: Array) -> tuple[float, Array]:
    product = np.zeros(basis.shape)
    for strip, _ in _strips(block, mean):
        product += strip.T @ (strip @ basis)
    return float(block.weights.sum()), product
