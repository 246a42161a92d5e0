"""Grid clustering: count the rows of each occupied cell in one pass, and join the dense cells that touch.

A sparse cell next to a dense one joins it, as a border row does in DBSCAN. Time is linear in the rows and
memory in the occupied cells. A sample, drawn in a pass before, places the grid. For many columns, see
`subspaces`.
"""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from clustering.blocks import Block, Rows, add, concatenate
from clustering.density import automatic
from clustering.density.cells import NEXT_DOOR, Grid, GridModel, Layer, adjoining
from clustering.density.options import density_algorithm
from clustering.density.points import Points, cluster_weights, sampled_points
from clustering.density.specs import GRID_SAMPLE_ROWS, SUBSPACE_DIMENSIONS, GridClusteringSpec
from clustering.density.subspaces import search
from clustering.errors import InputError
from clustering.jit import Array
from clustering.metrics.metric import Metric
from clustering.model import Fit
from clustering.neighbours.kdtree import ROUNDING
from clustering.pictures import Boxes
from clustering.summaries.equal_rows import group_equal
from clustering.summaries.quantiles import places_at

_MOST_CELL_VALUES = 2**24  # occupied cells times columns: 128 MB in each partial count
_CELL_SHARE = 0.08  # of DBSCAN's neighbourhood: in two columns, a cell whose side is half of eps
_FEW_ROWS, _SUBSPACE_BINS_FOR_FEW_ROWS = 1000, 6
_SUBSPACE_BINS = 10  # CLIQUE's


def fit(rows: Rows, spec: GridClusteringSpec, seed: int) -> Fit:
    points = sampled_points(rows, Metric(), GRID_SAMPLE_ROWS, seed, "grid")
    sizes, grid = automatic.automatic_sizes(points, Metric()), Grid.spanning(points)
    wide = spec.searches_subspaces(rows.n_features)
    dense, size = spec.min_samples, spec.cell_size
    used: dict[str, Any] = {}
    if sizes.step and not size and spec.n_bins == spec.subspaces == "auto" and not spec.max_dimensions:
        size, wide, dense = sizes.step, False, sizes.min_samples if dense == "auto" else dense
        used = {"cell_size": size, "subspaces": wide}
    if size:
        grid = replace(grid, sides=np.full(rows.n_features, size))
    else:
        bins = spec.n_bins
        if bins == "auto" and wide:
            bins = _SUBSPACE_BINS if points.n_distinct >= _FEW_ROWS else _SUBSPACE_BINS_FOR_FEW_ROWS
        elif bins == "auto":
            bins, typical = _automatic_cells(points, grid, sizes, seed)
            dense = typical if dense == "auto" else dense
        grid, used["n_bins"] = grid.divided(bins), bins
    least = sizes.min_cluster_size if spec.min_cluster_size == "auto" else spec.min_cluster_size

    if wide:
        dense = 1 if dense == "auto" else dense
        model = GridModel(grid, search(points, grid, dense, least, spec.max_dimensions or SUBSPACE_DIMENSIONS))
        weights, held = rows.reduce(cluster_weights, add, model)[1:], len(points.w)
    else:
        cells, counts = rows.reduce(_count, _merge, grid)
        order = np.lexsort(cells.T)  # so that no tie depends on the rows' order
        cells, counts, held = cells[order], counts[order], len(cells)
        dense = _automatic_density(counts, rows.n_features) if dense == "auto" else dense
        chosen = cells[counts >= dense * ROUNDING]
        layer = Layer.of(np.arange(rows.n_features), chosen, adjoining(chosen), NEXT_DOOR)
        model, weights = GridModel(grid, [layer]), np.bincount(layer.locate(cells)[0] + 1, counts)[1:]
    model = model.keeping(weights, least * ROUNDING)

    used |= {"min_samples": dense, "min_cluster_size": least}
    ranges = model.ranges()
    return Fit(
        model,
        not (wide and points.grain),
        held,
        attributes={"ranges_": ranges, "cell_size_": grid.sides, "min_samples_": dense},
        details=used | {"subspaces": wide},
        resolved={name: value for name, value in used.items() if getattr(spec, name) in ("auto", None)},
        pictures=[Boxes(ranges)],
    )


def _automatic_cells(points: Points, whole: Grid, sizes: automatic.Sizes, seed: int) -> tuple[int, int]:
    """The bins, and the rows that a cell holds at the density where DBSCAN would draw its line."""
    d, points = points.x.shape[1], replace(points, x=whole.place(points.x))
    tree = points.tree(Metric())
    distances = automatic.k_distances(tree, points, sizes.min_samples, seed)
    eps = automatic.automatic_eps(tree, points, distances, sizes._replace(step=0), seed)
    ball_side = eps * math.exp(
        math.log(math.pi) / 2 - math.lgamma(d / 2 + 1) / d
    )  # a cube of the ball's volume
    # On a line, one empty cell would cut a cluster, so cells are wider.
    # Cells narrower than the steps of a rounded column would leave empty slices through every cluster.
    steps = [np.median(np.diff(values)) for values in map(np.unique, points.x.T) if len(values) > 1]
    side = max(
        [eps if d == 1 else ball_side * _CELL_SHARE ** (1 / d), *(step for step in steps if step <= eps)]
    )
    bins = int(np.clip(1 / side, 2, 1_000_000))
    return bins, max(round(sizes.min_samples * min(side / ball_side, 1) ** d), 1)


def _automatic_density(counts: Array, n_features: int) -> int:
    """The count at the knee of the rows' spacing, which a cell's count gives as count^(-1 / columns)."""
    descending = np.sort(counts)[::-1]
    typical = descending[places_at(descending, np.linspace(0, 1, automatic.PROBES))]
    return max(math.floor(automatic.knee(typical ** (-1 / n_features)) ** -n_features / ROUNDING), 1)


def _count(block: Block, grid: Grid) -> tuple[Array, Array]:
    cells, counts = _merge([(grid.cells(block.x), block.weights)])
    return cells[counts > 0], counts[counts > 0]


def _merge(parts: list[tuple[Array, Array]]) -> tuple[Array, Array]:
    cells, counts = parts[0] if len(parts) == 1 else concatenate(parts)
    firsts, places, _ = group_equal(cells)
    if len(firsts) > (most := _MOST_CELL_VALUES // cells.shape[1]):
        raise InputError(
            f"The rows occupy more than {most:,} cells. Lower n_bins, raise cell_size, or turn on subspaces."
        )
    return cells[firsts], np.bincount(places, counts)


ALGORITHM = density_algorithm(fit)
