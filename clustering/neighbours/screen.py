"""Lower bounds for every node of a k-d tree from a float32 matrix product, for rows too wide for its boxes.

The bounds allow for all rounding, so they change how fast a search is and never what it finds.
"""

import numpy as np

from clustering.jit import Array, jit
from clustering.neighbours.kd_build import RIGHT, START, STOP, Tree

_STRIP = 1024  # rows of one product, which then stays in the L2 cache
_FAR = 1e12  # queries are clipped to this many times the rows' extent: that only lowers a bound
_UNDERFLOW = 1e-30


@jit
def _fold(nodes: Array, first: int, last: int, products: Array, norms: Array, bounds: Array) -> None:
    """bounds (nodes, queries) = the least of norms + products (rows, queries) in each of these leaves."""
    offset = nodes[first, START]
    for node in range(first, last):
        for row in range(nodes[node, START], nodes[node, START] if nodes[node, RIGHT] else nodes[node, STOP]):
            least, values, norm = bounds[node], products[row - offset], norms[row]
            for q in range(len(least)):
                least[q] = values[q] + norm if values[q] + norm < least[q] else least[q]


@jit
def _fold_parents(nodes: Array, bounds: Array) -> None:
    for node in range(len(nodes) - 1, -1, -1):
        if nodes[node, RIGHT]:
            least, left, right = bounds[node], bounds[node + 1], bounds[nodes[node, RIGHT]]
            for q in range(len(least)):
                least[q] = left[q] if left[q] < right[q] else right[q]


class Screen:
    def __init__(self, tree: Tree) -> None:
        rows = tree.points
        self.nodes, self.centre = tree.nodes, rows.mean(axis=0)
        self.scale = float(np.ptp(tree.boxes[0], axis=0).max()) or 1.0
        self.keep = 1 - (rows.shape[1] + 16) * float(np.finfo(np.float32).eps)  # of a norm, after rounding
        self.rows, self.norms = self._scaled(rows)
        self.strips = np.unique(np.searchsorted(self.nodes[:, START], np.arange(0, len(rows), _STRIP)))

    def extend(self, points: Array) -> Array:
        """Each point, followed by its bound for each node."""
        queries, norms = self._scaled(points)
        queries *= -2
        bounds = np.full((len(self.nodes), len(points)), np.inf, np.float32)
        for first, last in zip(self.strips, [*self.strips[1:], len(self.nodes)], strict=True):
            if first < last:
                lo, hi = self.nodes[first, START], self.nodes[last - 1, STOP]
                _fold(self.nodes, first, last, self.rows[lo:hi] @ queries.T, self.norms, bounds)
        _fold_parents(self.nodes, bounds)
        extended = np.empty((len(points), points.shape[1] + len(bounds)))
        extended[:, : points.shape[1]] = points
        np.multiply(
            bounds.T + norms[:, None], self.scale**2, out=extended[:, points.shape[1] :], dtype=np.float64
        )
        return extended

    def _scaled(self, points: Array) -> tuple[Array, Array]:
        scaled = np.ascontiguousarray(np.clip((points - self.centre) / self.scale, -_FAR, _FAR), np.float32)
        norms = np.einsum("ij,ij->i", scaled, scaled, dtype=np.float64)
        return scaled, (self.keep * norms - _UNDERFLOW).astype(np.float32)
