"""A column of sparse rows as features: its main axes, which hold what many rows share."""

from dataclasses import dataclass, replace
from typing import ClassVar, cast

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from clustering.blocks import Block, Rows, add
from clustering.blocks.sparse import Sparse
from clustering.blocks.table import Table
from clustering.errors import InputError
from clustering.features.arrow import row_weights
from clustering.features.reduce.truncated import SparseAxes, truncated_svd
from clustering.features.sparse_cells import from_cells, mean_values
from clustering.features.text.encoder import TextEncoder
from clustering.jit import Array

_UNIT = 1e-3  # how far from 1 the squared length of a row that was scaled to it can be
_NO_WEIGHT = 1e-3  # of the strongest axis: the solver resolves no weaker one


@dataclass(frozen=True, eq=False)
class SparseColumn(TextEncoder):
    kind: ClassVar[str] = "sparse"
    size: int
    axes: SparseAxes
    directed: bool
    """Whether the rows have length 1, as TF-IDF's do, and are given it again."""

    @property
    def width(self) -> int:
        return self.axes.loadings.shape[1]

    def write(self, block: pa.Table, start: int, out: Array) -> None:
        points = self.axes(from_cells(block[self.name], self.name, start, self.size))
        if self.directed:
            self.write_directions(points.astype(np.float32), out)
        else:
            out[:] = points * self.factor


def fit_sparse_column(
    table: Table, name: str, factor: float, dimensions: int, weight: str | None
) -> SparseColumn:
    sizes, n_values = table.blocks.reduce(_survey, add, name)
    blocks = table.blocks.map(_block, table.starts, name, sizes[0] if sizes else 1, weight)
    rows = Rows(blocks, table.sizes, sizes[0] if sizes else 1, np.dtype(float), bool(weight), n_values=n_values)
    axes = truncated_svd(rows, min(dimensions, rows.n_features), 0)
    if not axes.singular_values[0]:
        raise InputError(f'Column "{name}" holds only zeros. Leave it out.')
    kept = axes.singular_values > _NO_WEIGHT * axes.singular_values[0]
    axes = replace(axes, loadings=axes.loadings[:, kept].astype(np.float32, order="C"))
    return SparseColumn(name, factor, rows.n_features, axes, not rows.reduce(_count_unscaled, add))


def _survey(block: pa.Table, name: str) -> tuple[list[int], int]:
    """The first row's size, and the count of values."""
    if block[name].null_count == len(block):
        return [], 0
    sizes = pc.struct_field(block[name], "size").drop_null()[:1].to_pylist()
    return sizes, round(mean_values(block[name]) * (len(block) - block[name].null_count))


def _block(block: pa.Table, start: int, name: str, size: int, weight: str | None) -> Block:
    return Block(
        cast(Array, from_cells(block[name], name, start, size)), row_weights(block, weight, start), start
    )


def _count_unscaled(block: Block) -> int:
    squares = cast(Sparse, block.x).squares()
    return int(np.count_nonzero((squares > 0) & (np.abs(squares - 1) > _UNIT)))
