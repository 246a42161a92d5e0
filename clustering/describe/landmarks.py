"""The points by which a model tells its clusters apart, and the two that decide a row."""

from typing import NamedTuple

import numpy as np

from clustering.density.cells import GridModel
from clustering.density.models import CoreModel, NoiseAssigned, ReachModel
from clustering.graph.model import VoteModel
from clustering.hierarchy.model import Hierarchy
from clustering.jit import Array
from clustering.kmeans.centres import CentreModel
from clustering.medoids.model import MedoidModel
from clustering.metrics.metric import Metric
from clustering.mixture.model import MixtureModel
from clustering.model import NOISE, Model
from clustering.neighbours.index import Index, ListIndex, ScanIndex
from clustering.neighbours.references import References

_SCANNED_VALUES = 10**9  # beyond this many comparisons, a tree over the landmarks pays for itself
_TREE_COLUMNS = 16


class Landmarks(NamedTuple):
    x: Array
    labels: Array
    noun: str
    """What one is, to its cluster."""


def landmarks(model: Model) -> Landmarks:
    own = np.arange(model.n_clusters)
    match model:
        case NoiseAssigned():
            return landmarks(model.dense)
        case CentreModel():
            return Landmarks(model.locations, own, "centre")
        case MixtureModel():
            return Landmarks(model.means, own, "mean")
        case MedoidModel():
            return Landmarks(model.medoids, own, "medoid")
        case Hierarchy():
            return Landmarks(model.leaves, model.leaf_labels, "nearest leaf")
        case CoreModel() | ReachModel():
            return Landmarks(model.references.x, model.labels, "nearest dense row")
        case VoteModel():
            return Landmarks(indexed_rows(model.index), model.labels, "nearest row")
        case GridModel():
            return _cells(model)
    raise NotImplementedError(f"{type(model).__name__} has no landmarks")


def indexed_rows(index: Index) -> Array:
    """The rows of an index as they were given, as far as it has kept them: directions, or their main axes."""
    if isinstance(index, ScanIndex):
        return index.x
    assert isinstance(index, ListIndex)  # a job's rows are never sparse
    points = index.lists.points[np.argsort(index.lists.numbers)]
    if sketch := index.sketch:
        points = points @ sketch.axes * np.float32(sketch.unit) + sketch.origin.astype(np.float32)
    if index.metric.traits.geographic:
        return np.column_stack([np.arcsin(points[:, 2].clip(-1, 1)), np.arctan2(points[:, 1], points[:, 0])])
    return points[:, :-1] if index.metric.traits.on_sphere else points


def _cells(model: GridModel) -> Landmarks:
    """The middle of each dense cell. A cluster in a subspace is at home anywhere in the other columns."""
    grid, parts = model.grid, [np.empty((0, len(model.grid.origin)))]
    for layer in model.layers:
        parts.append(middles := np.full((len(layer.labels), len(grid.origin)), np.nan))
        middles[:, layer.columns] = (
            grid.origin[layer.columns] + (layer.cells.x + 0.5) * grid.sides[layer.columns]
        )
    labels = np.concatenate([np.empty(0, np.int32), *(layer.labels for layer in model.layers)])
    return Landmarks(np.vstack(parts), labels, "nearest dense cell")


def rivals(marks: Landmarks, metric: Metric, x: Array, labels: Array) -> tuple[Array, Array]:
    """For each row, the nearest landmark of its own cluster and of any other; -1 where there is none."""
    own, other = np.full((2, len(x)), -1)
    order = np.argsort(labels, kind="stable")
    found, starts = np.unique(labels[order], return_index=True)
    for label, rows in zip(found.tolist(), np.split(order, starts[1:]), strict=False):
        for out, among in ((own, marks.labels == label), (other, marks.labels != label)):
            if len(places := np.flatnonzero(among & (marks.labels != NOISE))):
                out[rows] = places[_nearest(metric, marks.x[places], x[rows])]
    return own, other


def _nearest(metric: Metric, points: Array, x: Array) -> Array:
    if not metric.traits.mixed and np.isnan(points).any():  # cells of subspaces, which are few
        return np.array([np.nansum(np.square(points - row), axis=1).argmin() for row in x])
    references = References(metric, points)
    by_tree = x.shape[1] <= _TREE_COLUMNS and x.size * len(points) > _SCANNED_VALUES
    return references.within(x)[0] if by_tree else references.nearest(x)
