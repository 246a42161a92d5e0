"""Weighted second moments of prepared rows, each in one pass, about the mean and summed in float64."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from clustering.blocks import Block, Rows, add
from clustering.features.encode.steps import strip_rows
from clustering.jit import Array
from clustering.summaries.moments import Moments, merge_moments

_PROBES = 15


def covariance(rows: Rows, full: bool = True, dtype: Any = np.float64) -> tuple[Array, Array]:
    """The mean, and the covariance matrix or just the variances (ddof 0). Strips multiply in `dtype`."""
    weight, mean, squares = rows.reduce(_scatter, merge_moments, full, dtype)
    return mean, squares / weight


def covariance_times(rows: Rows, mean: Array, basis: Array) -> Array:
    """covariance @ basis, without the matrix."""
    weight, product = rows.reduce(_product, add, mean, basis)
    return product / weight


def _strips(block: Block, origin: Array) -> Iterator[tuple[Array, Array]]:
    """(x - origin) * root, and root, the square roots of the weights, in the type of `origin`."""
    roots, step = np.sqrt(block.weights).astype(origin.dtype), strip_rows(block.x)
    buffer = np.empty((min(step, len(block.x)), len(origin)), origin.dtype)
    for lo in range(0, len(block.x), step):
        root = roots[lo : lo + step]
        strip = np.subtract(block.x[lo : lo + step], origin, out=buffer[: len(root)])
        if block.w is not None:
            strip *= root[:, None]
        yield strip, root


def _scatter(block: Block, full: bool, dtype: Any) -> Moments:
    width, w = block.x.shape[1], block.weights
    sums, squares = np.zeros(width), np.zeros((width, width) if full else width)
    if (weight := float(w.sum())) == 0:
        return Moments(0.0, sums, squares)
    # About a median of some rows, the sums are of the size of the spread, and a constant feature's are 0.
    counted = np.flatnonzero(w)
    probes = np.sort(block.x[counted[:: -(-len(counted) // _PROBES)]], axis=0)
    origin = probes[len(probes) // 2].astype(dtype)
    with np.errstate(over="ignore", invalid="ignore"):  # a caller that asks for float32 checks the result
        for strip, root in _strips(block, origin):
            sums += root @ strip
            squares += strip.T @ strip if full else np.einsum("ij,ij->j", strip, strip)
        squares -= (np.outer(sums, sums) if full else sums**2) / weight
    return Moments(weight, origin + sums / weight, squares)


def _product(block: Block, mean: Array, basis: Array) -> tuple[float, Array]:
    product = np.zeros(basis.shape)
    for strip, _ in _strips(block, mean):
        product += strip.T @ (strip @ basis)
    return float(block.weights.sum()), product
