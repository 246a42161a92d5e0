"""How many rows lie on the borders between clusters, beside how many would if there were no valleys there.

A row's margin is how much nearer it is to one cluster's rows than to the next cluster's, which follows borders
of any shape. It is on a border if its margin is well under its cluster's median. Rows from the baseline are
measured against the same borders, so the clusters' sizes, shapes and dimension cancel.
"""

from typing import NamedTuple

import numpy as np

from clustering.blocks import concatenate, parallel_map, spans
from clustering.evaluation.verdict.kernels import fill_margins
from clustering.jit import Array

NEIGHBOURS = 4  # averaged: enough to steady a margin, few enough to follow a spiral
_BORDER = 0.4  # of the median margin: a fifth of the rows, where the density is even
_TILE_VALUES = 2**17
_ROUNDING = 1e-13  # of a row's squared length, in a distance made from dot products


class Borders(NamedTuple):
    """Per cluster."""

    rows: Array
    observed: Array
    expected: Array


def count_borders(x: Array, labels: Array, sizes: Array, real: Array, baseline: Array) -> Borders:
    """Count `real` and `baseline` rows. Distinct rows x mark out the clusters, those of tiny `sizes` aside."""
    neighbours = int(min(NEIGHBOURS, np.sort(np.append(sizes, [0, 0]))[-2] - 1))
    marks = np.append(sizes > neighbours, False)[labels]
    if neighbours < 1 or len(np.unique(labels[marks])) < 2:
        return Borders(np.array([len(real)]), np.zeros(1), np.zeros(1))
    x, labels = x[marks], np.unique(labels[marks], return_inverse=True)[1]
    order, centre, k = np.argsort(labels, kind="stable"), x.mean(axis=0), labels.max() + 1
    x, ends = x[order] - centre, np.cumsum(np.bincount(labels))
    squares, scaled = np.einsum("ij,ij->i", x, x), -2 * x.T

    def measure(span: tuple[int, int], rows: Array) -> tuple[Array, Array]:
        rows = rows[slice(*span)] - centre
        lengths, tile = np.einsum("ij,ij->i", rows, rows), rows @ scaled
        tile += squares
        tile += lengths[:, None]
        found = np.zeros(len(rows), np.intp), np.empty(len(rows))
        fill_margins(tile, _ROUNDING * lengths, ends, neighbours, *found)
        return found

    def count(rows: Array) -> tuple[Array, Array]:
        nearest, margins = concatenate(
            parallel_map(measure, spans(len(rows), max(_TILE_VALUES // len(x), 32)), rows)
        )
        sizes = np.bincount(nearest, minlength=k)
        medians = margins[np.lexsort((margins, nearest))[(np.cumsum(sizes) - (sizes + 1) // 2)[nearest]]]
        return sizes, np.bincount(nearest, margins < _BORDER * medians, k)

    (sizes, observed), (usual_sizes, usual) = count(real), count(baseline)
    # One imagined row at the overall rate speaks for a cluster that the baseline hardly reaches.
    return Borders(sizes, observed, sizes * (usual + usual.sum() / usual_sizes.sum()) / (usual_sizes + 1))
