"""CLIQUE (Agrawal et al., 1998): clusters that are dense in a few of many columns.

Dense cells grow a column at a time, since a cell can only be dense if its face is. The search runs on a sample
and keeps the best few subspaces of each size, so its cost is bounded. It departs from the paper in two ways:

- One threshold can't serve cells of every dimension. A cell is dense if it holds significantly more rows than
  its face and the new column's own histogram predict, so a column that says nothing about a cluster is never
  added.
- A row gets one label, so overlapping clusters compete by how much of the data they explain.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from clustering.density.cells import NEXT_DOOR, Grid, Layer, adjoining
from clustering.density.kernels.subspaces import Faces, cut
from clustering.density.points import Points
from clustering.density.specs import SUBSPACE_BEAM
from clustering.jit import Array
from clustering.neighbours.nearest import NO_LABELS, NO_VALUES
from clustering.summaries.equal_rows import group_equal

_MOST_COLUMNS = 250  # the least typical ones are searched, since pairs of columns grow with the square
_MOST_SWEEPS = 8  # each searches the rows that the ones before left unexplained
_OVERLAP = 0.3  # clusters that share more of the smaller one's rows are rivals
# Clusters bend the histograms, which makes the rest look faintly clustered. A cluster is such an echo if it has
# under this share of the best one's gain, and its rows are less than twice as dense as expected.
_ECHO_GAIN, _ECHO_SURPRISE = 0.1, 0.7
_HALO = 2.0  # a cell next to a cluster joins it if it is this many times as full as under an even spread
_FEW_STRANGERS = 0.25  # or all such cells do, if an even spread would fill them with under this share of it


class _Histograms(NamedTuple):
    codes: Array
    """(columns, rows): each row's bin, counting the occupied bins from zero."""
    chances: list[Array]
    """For each column and bin: its share of the rows, or an even share if that is more."""
    even: Array
    """For each column: a bin's share under an even spread."""
    w: Array
    unit: float
    least: float


class _Dense(NamedTuple):
    """The rows in the dense cells of one subspace. Many are held at once, in the narrowest integers."""

    columns: tuple[int, ...]
    rows: Array
    cells: Array
    """Each row's cell, counting from zero."""
    surprise: Array
    """For each cell: the log of its count over the count that independent columns would give."""
    gain: float


def search(points: Points, grid: Grid, min_samples: float, min_cluster_size: float, depth: int) -> list[Layer]:
    """One layer for each cluster, the most surprising first."""
    cells, w = grid.cells(points.x), points.w
    histograms = _histograms(cells, w, np.minimum(grid.sides / Grid.spanning(points).sides, 1), min_samples)
    layers: list[Layer] = []
    left, top_gain = np.arange(len(w), dtype=np.min_scalar_type(len(w))), 0.0
    for _ in range(_MOST_SWEEPS):
        singles, deeper = _subspaces(histograms, left, depth)
        found: list[_Dense] = []
        while deeper:  # each subspace is let go as its clusters are made
            found += _clusters(deeper.pop(0), cells, w, min_cluster_size)
        found = _compete(found, w)
        top_gain = max([top_gain, *(cluster.gain for cluster in found)])
        found = [c for c in found if c.gain >= min(_ECHO_GAIN * top_gain, _ECHO_SURPRISE * w[c.rows].sum())]
        if not found and not layers:  # no two columns go together: the one that splits the data best must do
            split = [_clusters(single, cells, w, min_cluster_size) for single in singles]
            best = max(split, key=lambda parts: (len(parts) > 1, sum(part.gain for part in parts)), default=[])
            return [_layer(part, cells, histograms, label) for label, part in enumerate(best)]
        for cluster in found:
            layers.append(layer := _layer(cluster, cells, histograms, len(layers)))
            left = left[layer.cells.within(cells[:, layer.columns][left], NEXT_DOOR)[0] < 0]
        if not found or w[left].sum() < min_cluster_size:
            break
    return layers


def _histograms(cells: Array, w: Array, even: Array, least: float) -> _Histograms:
    narrow = np.min_scalar_type(len(w))
    codes = np.array([np.unique(column, return_inverse=True)[1].astype(narrow) for column in cells.T])
    chances = [
        np.maximum(np.bincount(code, w) / w.sum(), share) for code, share in zip(codes, even, strict=True)
    ]
    return _Histograms(codes, chances, even, w, float(w.mean()), float(least))


def _subspaces(histograms: _Histograms, rows: Array, depth: int) -> tuple[list[_Dense], list[_Dense]]:
    """The subspaces of one column that have dense cells, and the best of those of more."""
    everything = _Dense((), rows, np.zeros_like(rows), np.zeros(1), 0.0)
    singles = list(_extend(histograms, everything, range(len(histograms.codes)), lambda _: True))
    if len(singles) > _MOST_COLUMNS:
        typical = np.median([single.gain for single in singles])
        singles = sorted(singles, key=lambda single: -abs(single.gain - typical))[:_MOST_COLUMNS]
    columns, deeper = [single.columns[0] for single in singles], []
    level = [single._replace(surprise=np.zeros_like(single.surprise)) for single in singles]
    grown: list[_Dense]

    def wanted(gain: float) -> bool:
        return len(grown) < SUBSPACE_BEAM or gain >= grown[-1].gain

    for _ in range(1, depth):
        grown = []
        for face in level:
            for subspace in _extend(histograms, face, [c for c in columns if c not in face.columns], wanted):
                grown = _best([*grown, subspace], SUBSPACE_BEAM)
        level = grown
        deeper += level
    return singles, deeper


def _extend(
    histograms: _Histograms, face: _Dense, columns: range | list[int], wanted: Callable[[float], bool]
) -> Iterator[_Dense]:
    """The dense cells that each further column makes of a subspace's dense cells, if their gain is `wanted`."""
    order = np.argsort(face.cells, kind="stable")
    rows, starts = face.rows[order], np.append(0, np.cumsum(np.bincount(face.cells)))
    faces = Faces(
        rows.astype(np.uint32), histograms.w[rows], starts, face.surprise, histograms.unit, histograms.least
    )
    for column in columns:
        codes, chances = histograms.codes[column], histograms.chances[column]
        chances = chances if face.columns else np.full(len(chances), histograms.even[column])
        count, gain = cut(faces, codes, chances, NO_LABELS, NO_VALUES)
        if count and wanted(gain := _rounded(gain)):
            cut(faces, codes, chances, cells := np.empty(len(rows), np.int32), surprise := np.empty(count))
            inside, subspace = cells >= 0, tuple(sorted((*face.columns, column)))
            yield _Dense(subspace, rows[inside], cells[inside].astype(rows.dtype), surprise, gain)


def _rounded(gain: float) -> float:
    """In single precision, so that equal gains stay equal however a CPU rounds its logarithms."""
    return float(np.float32(gain))


def _best(subspaces: list[_Dense], most: int) -> list[_Dense]:
    by_columns = {subspace.columns: subspace for subspace in sorted(subspaces, key=lambda s: s.gain)}
    return sorted(by_columns.values(), key=lambda s: -s.gain)[:most]


def _clusters(subspace: _Dense, cells: Array, w: Array, least: float) -> list[_Dense]:
    """A subspace's sets of touching dense cells."""
    firsts = np.unique(subspace.cells, return_index=True)[1]
    groups = adjoining(cells[subspace.rows[firsts]][:, subspace.columns])[subspace.cells]
    clusters = []
    for group in np.flatnonzero(np.bincount(groups, w[subspace.rows]) >= least):
        rows, places = subspace.rows[groups == group], subspace.cells[groups == group]
        gain = _rounded((w[rows] * subspace.surprise[places]).sum())
        clusters.append(subspace._replace(rows=rows, cells=places, gain=gain))
    return clusters


def _compete(clusters: list[_Dense], w: Array) -> list[_Dense]:
    """From the tightest on, a cluster replaces its rivals if it explains more than they do together."""
    chosen: list[_Dense] = []
    for cluster in sorted(clusters, key=lambda c: -c.gain / w[c.rows].sum()):
        member = np.zeros(len(w), np.bool_)
        member[cluster.rows] = True
        rivals = [member[c.rows].sum() > _OVERLAP * min(len(c.rows), len(cluster.rows)) for c in chosen]
        if cluster.gain > sum(c.gain for c, rival in zip(chosen, rivals, strict=True) if rival):
            chosen = [c for c, rival in zip(chosen, rivals, strict=True) if not rival] + [cluster]
    return chosen


def _layer(cluster: _Dense, all_cells: Array, histograms: _Histograms, label: int) -> Layer:
    """A cluster's dense cells, with as much of their surroundings as is mostly its own."""
    columns, w = np.array(cluster.columns), histograms.w
    firsts, places, _ = group_equal(all_cells[:, columns])
    cells, counts = all_cells[firsts][:, columns], np.bincount(places, w)
    inside = np.isin(np.arange(len(cells)), places[cluster.rows])
    per_cell = w.sum() * histograms.even[columns].prod()
    near = Layer.of(columns, cells[inside], np.full(inside.sum(), label), NEXT_DOOR)
    strangers = per_cell * (np.ptp(cells[inside], axis=0) + 3).prod()
    if len(columns) == 1 or strangers <= _FEW_STRANGERS * w[cluster.rows].sum():
        return near
    inside |= (near.locate(cells)[0] == label) & (counts >= _HALO * per_cell)
    return Layer.of(columns, cells[inside], np.full(inside.sum(), label), 0.0)
