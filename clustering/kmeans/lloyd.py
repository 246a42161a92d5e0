"""Lloyd's algorithm (1982) over all rows: a pass labels them and sums each cluster, in O(n k d) at most."""

from typing import NamedTuple

import numpy as np

from clustering.blocks import Blocks
from clustering.jit import Array
from clustering.kmeans.centres import moved_centres, resolution, untied
from clustering.kmeans.passes import Far, Passes
from clustering.kmeans.solution import finite_sse
from clustering.summaries.equal_rows import group_equal
from clustering.summaries.sums import Sums, cluster_sums

_ROUNDING_GAIN = 1e-24  # of the SSE: what moving to an unchanged mean can seem to gain


class Refined(NamedTuple):
    centres: Array
    n_iter: int
    labels: Blocks[Array]
    """Lazy."""


def lloyd(passes: Passes, centres: Array, max_iter: int, tol: float, spherical: bool) -> Refined:
    """Iterate until a move saves at most the share `tol` of the SSE.

    An empty cluster takes the row farthest from its centre. If every row is on a centre, it is dropped.
    """
    n_iter, done = 0, False
    while n_iter < max_iter and not done:
        n_iter += 1
        sums = passes.sums(centres)
        sse, empty = finite_sse(sums.squares.sum()), np.flatnonzero(sums.weights == 0)
        if len(empty):
            far = passes.farthest(centres, len(empty), resolution(passes.rows.dtype, spherical))
            centres = moved_centres(centres, _less(sums, far, centres), spherical)[0]
            centres[empty[: len(far.x)]] = far.x
            if len(far.x) == 0:
                centres, done = np.delete(centres, empty, axis=0), True
        else:
            centres, gains = moved_centres(centres, sums, spherical)
            done = sse == 0 or gains.sum() <= max(tol, _ROUNDING_GAIN) * sse
    centres = untied(distinct(centres), spherical)
    return Refined(centres, n_iter, passes.labels(centres))


def distinct(centres: Array) -> Array:
    return centres[group_equal(centres)[0]]


def _less(sums: Sums, far: Far, centres: Array) -> Sums:
    """The sums without the rows that leave for empty clusters."""
    gone = cluster_sums(far.x, far.w, far.labels, centres)
    remains = sums.weights - gone.weights > 1e-9 * sums.weights  # else what remains is rounding
    offsets = (sums.offsets - gone.offsets) * remains[:, None]
    return Sums((sums.weights - gone.weights) * remains, offsets, sums.squares - gone.squares)
