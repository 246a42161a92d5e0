"""The rows that a tree is built on, and the distances between them."""

from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np

from clustering.blocks import Block, Rows, add, parallel_map, spans
from clustering.errors import InputError
from clustering.hierarchy.specs import TreeSpec
from clustering.kernels.jit import Array
from clustering.metric import Metric, check_dissimilarities
from clustering.summaries.coreset import coreset
from clustering.summaries.distinct import merge_equal
from clustering.summaries.sample import sample

_STRIP = 256  # rows of the matrix that a task fills
_ASYMMETRY = 1e-3  # of the largest distance: room for matrices made from float32 dot products


class Leaves(NamedTuple):
    """Distinct rows in input order, with the weight that each stands for."""

    x: Array
    w: Array
    numbers: Array
    metric: Metric
    sampled_from: Rows | None = None
    """All the rows, where the leaves are only some of them."""

    @property
    def references(self) -> Array:
        """The leaves as `Metric` takes them for its second argument."""
        return self.numbers[:, None] if self.metric.precomputed else self.x

    def subset(self, kept: Array) -> Self:
        return self._replace(x=self.x[kept], w=self.w[kept], numbers=self.numbers[kept])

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


def draw_leaves(rows: Rows, spec: TreeSpec, seed: int) -> tuple[Leaves, int]:
    """The leaves, and how many rows were drawn for them before equal ones were merged."""
    metric, size = Metric.of(spec, rows), spec.summary_rows(rows.n_rows, rows.n_features)
    if metric.precomputed:
        rows.reduce(_check_block, add)
    if rows.n_rows <= size or not spec.favours_rare_rows():
        drawn = sample(rows, size, seed)
    elif metric.name == "cosine":
        drawn = coreset(replace(rows, blocks=rows.blocks.map(_directions, metric)), size, seed)
    else:
        drawn = coreset(rows, size, seed)
    summary = drawn if metric.precomputed else merge_equal(drawn)[0]
    return Leaves(*summary, metric, rows if rows.n_rows > size else None), len(drawn.x)


def _directions(block: Block, metric: Metric) -> Block:
    return block._replace(x=np.ascontiguousarray(metric.embed(block.x)[:, :-1]))


def _check_block(block: Block) -> None:
    if len(block.x):
        check_dissimilarities(block)
