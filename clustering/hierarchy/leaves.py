"""The rows that a tree is built on, and the distances between them."""

from dataclasses import dataclass

import numpy as np

from clustering.blocks import Block, Rows, add, parallel_map, spans
from clustering.errors import InputError
from clustering.hierarchy.specs import TreeSpec
from clustering.jit import Array
from clustering.metrics.metric import Metric, check_dissimilarities
from clustering.neighbours.references import References
from clustering.summaries.coreset import summarise
from clustering.summaries.poisson import sample
from clustering.summaries.summary import Summary

# A row is far from a sample at this multiple of this quantile of the distances between its neighbours.
_FAR, _WIDE_SPACING = 2, 0.99
_ROWS_PER_CORESET_ROW, _FEWEST_CORESET_ROWS = 4, 128  # far rows are the likeliest in it, so a small one serves
_STRIP = 256  # rows of the matrix that a task fills
_ASYMMETRY = 1e-3  # of the largest distance: room for matrices made from float32 dot products


@dataclass(frozen=True, eq=False)
class Leaves(Summary):
    """Distinct rows of `source`."""

    metric: Metric
    source: Rows

    @property
    def references(self) -> Array:
        """The leaves as `Metric` takes them for its second argument."""
        return self.numbers[:, None] if self.metric.precomputed else self.x

    def matrix(self) -> Array:
        """A new square matrix of their distances."""
        matrix, references = np.empty((len(self.x), len(self.x))), self.references
        strips = [slice(*span) for span in spans(len(matrix), _STRIP)]
        parallel_map(lambda strip: self.metric.pairwise(self.x[strip], references, matrix[strip]).shape, strips)
        np.fill_diagonal(matrix, 0)
        if self.metric.precomputed:
            slack = _ASYMMETRY * matrix.max()
            for strip in strips:
                self._symmetrise(matrix, strip, slack)
        return matrix

    def _symmetrise(self, matrix: Array, strip: slice, slack: float) -> None:
        lower, upper = matrix[strip, : strip.stop], matrix[: strip.stop, strip].T
        for i, j in np.argwhere(abs(lower - upper) > slack)[:1]:
            raise InputError(
                f"The precomputed matrix holds {lower[i, j]:g} at row {self.numbers[strip][i]:,}, column "
                f"{self.numbers[j]:,}, but {upper[i, j]:g} across the diagonal. Make it symmetric."
            )
        lower[:] = upper[:] = np.maximum((lower + upper) / 2, 0)


def draw_leaves(rows: Rows, spec: TreeSpec, seed: int) -> tuple[Leaves, Array, Array]:
    """The leaves; and for each row drawn, before equal ones were merged, its number and its leaf."""
    metric, size = Metric.of(spec, rows), spec.summary_rows(rows.n_rows, rows.n_features)
    if metric.precomputed:
        rows.reduce(_check_block, add)
    drawn = sample(rows, size, seed)
    if not drawn.exact and len(drawn) and spec.favours_rare_rows():
        drawn = _with_far_rows(drawn, rows, metric, seed)
    kept, places = (drawn, np.arange(len(drawn))) if metric.precomputed else drawn.distinct()
    return Leaves(kept.x, kept.w, kept.numbers, metric, rows, exact=drawn.exact), drawn.numbers, places


def _with_far_rows(drawn: Summary, rows: Rows, metric: Metric, seed: int) -> Summary:
    """A uniform sample, and the rows of a coreset that lie far from all of it, such as a rare cluster's.

    A coreset alone would do, but it is rich in every cluster's fringe, which misleads the linkages by diameter.
    """
    known = metric.cartesian(drawn.x)
    found = summarise(rows, metric, max(len(known) // _ROWS_PER_CORESET_ROW, _FEWEST_CORESET_ROWS), seed)
    search = References(Metric(), known)
    spacing = np.quantile(search.nearest_two(known)[2], _WIDE_SPACING) if len(known) > 1 else 0
    far = search.nearest_one(metric.cartesian(found.x))[1] > _FAR * spacing
    both = Summary.join([drawn, found.take(far)])
    return both.take(np.argsort(both.numbers, kind="stable"))


def _check_block(block: Block) -> None:
    if len(block.x):
        check_dissimilarities(block)
