"""A grid without bounds, sets of its cells, and the model that labels a row by its cell."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from clustering.density.models import DensityModel, lookup
from clustering.density.points import Points, renumbered
from clustering.jit import Array
from clustering.metrics.metric import Metric
from clustering.model import NOISE, Assignment
from clustering.neighbours.kdtree import KDTree
from clustering.neighbours.references import References
from clustering.summaries.equal_rows import group_equal
from clustering.summaries.quantiles import places_at

NEXT_DOOR = 1.75  # in cells: takes in the neighbours across a face, an edge or a corner, and no second cell
_TAILS = 0.001  # a column's range leaves out this share at each end, so that outliers don't stretch the cells
_ROOM = 1 + 1e-9  # puts the top of the range in the last cell


@dataclass(frozen=True, eq=False)
class Grid:
    origin: Array
    sides: Array

    @classmethod
    def spanning(cls, points: Points) -> Self:
        """One cell over the columns' ranges."""
        orders = np.argsort(points.x.T)  # the order of equal values changes no end
        ends = np.transpose([order[places_at(points.w[order], [_TAILS, 1 - _TAILS])] for order in orders])
        low, high = np.take_along_axis(points.x, ends, 0).astype(np.float64)
        sides = np.where(high > low, high - low, np.ptp(points.x, axis=0))
        return cls(low, np.where(sides > 0, sides * _ROOM, 1.0))

    def divided(self, n_bins: int) -> Self:
        return replace(self, sides=self.sides / n_bins)

    def place(self, x: Array, columns: Array | slice = slice(None)) -> Array:
        """Rows in units of cells."""
        return (x[:, columns] - self.origin[columns]) / self.sides[columns]

    def cells(self, x: Array, columns: Array | slice = slice(None)) -> Array:
        """Each row's cell, as whole floats, which no distance from the origin can overflow."""
        return np.floor(self.place(x, columns))


def adjoining(cells: Array) -> Array:
    """A number from zero for each cell, shared by cells that touch."""
    return np.unique(KDTree(Metric("chebyshev"), cells).components(1), return_inverse=True)[1]


@dataclass(frozen=True, eq=False)
class Layer:
    """Labelled cells in some of the columns."""

    columns: Array
    cells: References
    labels: Array
    reach: float
    """How many cells away a row may be and still take the nearest one's label."""

    @classmethod
    def of(cls, columns: Array, cells: Array, labels: Array, reach: float) -> Self:
        return cls(columns, References(Metric(), cells), labels.astype(np.int32), reach)

    def locate(self, cells: Array) -> tuple[Array, Array]:
        """Each cell's label, and its distance from the layer."""
        firsts, places, _ = group_equal(cells)
        found, distances = self.cells.within(cells[firsts], self.reach)
        return lookup(self.labels, found, NOISE)[places], distances[places]


@dataclass(frozen=True, eq=False)
class GridModel(DensityModel):
    """A row takes its label from the nearest layer, and among equals from the first."""

    grid: Grid
    layers: list[Layer]

    @cached_property
    def n_clusters(self) -> int:
        return max((int(layer.labels.max(initial=NOISE)) for layer in self.layers), default=NOISE) + 1

    def assign(self, x: Array) -> Assignment:
        labels, least = np.full(len(x), NOISE, np.int32), np.full(len(x), np.inf)
        for layer in self.layers:
            found, distances = layer.locate(self.grid.cells(x, layer.columns))
            nearer = (distances < least) & (found != NOISE)
            labels, least = np.where(nearer, found, labels), np.where(nearer, distances, least)
        return Assignment(labels)

    @cached_property
    def _unbounded(self) -> Self:
        parts = ((layer, layer.labels != NOISE) for layer in self.layers)
        layers = [Layer(of.columns, of.cells.subset(kept), of.labels[kept], np.inf) for of, kept in parts]
        return replace(self, layers=[layer for layer in layers if len(layer.labels)])

    def nearest_cluster(self, x: Array) -> Array:
        return self._unbounded.label(x)

    def keeping(self, weights: Array, least: float) -> Self:
        """Without the clusters that weigh less, and with the heaviest first."""
        ranks = np.argsort(np.argsort(-weights, kind="stable"))
        numbers = np.append(renumbered(ranks, np.sort(weights)[::-1] >= least), np.int32(NOISE))
        return replace(self, layers=[replace(layer, labels=numbers[layer.labels]) for layer in self.layers])

    def ranges(self) -> list[list[tuple[int, float, float]]]:
        """For each cluster, the (column, low, high) bounds of its dense cells."""
        ranges: list[list[tuple[int, float, float]]] = [[] for _ in range(self.n_clusters)]
        for layer in self.layers:
            order = np.argsort(layer.labels)
            labels, starts = np.unique(layer.labels[order], return_index=True)
            origin, sides = self.grid.origin[layer.columns], self.grid.sides[layer.columns]
            lows = origin + sides * np.minimum.reduceat(layer.cells.x[order], starts)
            highs = origin + sides * (np.maximum.reduceat(layer.cells.x[order], starts) + 1)
            for label, low, high in zip(labels, lows.tolist(), highs.tolist(), strict=True):
                if label != NOISE:
                    ranges[label] = list(zip(layer.columns.tolist(), low, high, strict=True))
        return ranges
