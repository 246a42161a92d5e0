"""The models that label a row by its nearest stored row."""

from abc import abstractmethod
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from clustering.jit import Array
from clustering.model import NOISE, Assignment, Model
from clustering.neighbours.references import References

_ROLES = np.array(["noise", "border", "core"])


class DensityModel(Model):
    """A model that calls sparse rows noise."""

    @abstractmethod
    def nearest_cluster(self, x: Array) -> Array:
        """The cluster nearest to each row, however far. There must be one."""


@dataclass(frozen=True, eq=False)
class _NearestModel(DensityModel):
    references: References
    labels: Array
    """Each stored row's cluster, or NOISE."""

    @cached_property
    def n_clusters(self) -> int:
        return int(self.labels.max(initial=NOISE)) + 1

    @cached_property
    def _members(self) -> tuple[References, Array]:
        inside = self.labels != NOISE
        return self.references if inside.all() else self.references.subset(inside), self.labels[inside]

    def nearest_cluster(self, x: Array) -> Array:
        references, labels = self._members
        return labels[references.within(x)[0]]


def lookup(values: Array, found: Array, otherwise: float) -> Array:
    """values[found], and `otherwise` where nothing was found."""
    if not len(values):
        return np.full(len(found), otherwise, values.dtype)
    return np.where(found < 0, values.dtype.type(otherwise), values[found])


@dataclass(frozen=True, eq=False)
class CoreModel(_NearestModel):
    """DBSCAN: a row joins its nearest core row within eps, and is noise if there is none."""

    eps: float
    covers: Array | None = None
    """For sampled core rows: how far each stands for core rows that were not kept."""

    def label(self, x: Array) -> Array:
        return lookup(self.labels, self.references.within(x, self.eps)[0], NOISE)

    def assign(self, x: Array) -> Assignment:
        """`distance` is to the nearest core row, and NaN for noise."""
        found, distances = self.references.within(x, self.eps)
        labels = lookup(self.labels, found, NOISE)
        core = distances <= (0 if self.covers is None else lookup(self.covers, found, 0))
        roles = _ROLES[np.where(labels == NOISE, 0, 1 + core)]
        return Assignment(labels, {"role": roles, "distance": np.where(labels == NOISE, np.nan, distances)})


@dataclass(frozen=True, eq=False)
class ReachModel(_NearestModel):
    """OPTICS and HDBSCAN: a row takes its nearest stored row's label, if it is within that cluster's reach."""

    reach: Array
    """For each cluster: the longest step by which one of its own rows joined it."""
    exits: Array | None = None
    """HDBSCAN: the level at which each stored row leaves its cluster."""
    bottoms: Array | None = None
    """HDBSCAN: the level at which each cluster dissolves or splits."""

    def assign(self, x: Array) -> Assignment:
        found, distances = self.references.within(x, self.reach.max(initial=0))
        labels = lookup(self.labels, found, NOISE)
        labels[distances > lookup(self.reach, labels, 0)] = NOISE
        if self.exits is None:
            return Assignment(labels)
        return Assignment(
            labels, {"probability": self.strength(labels, np.maximum(self.exits[found], distances))}
        )

    def strength(self, labels: Array, levels: Array) -> Array:
        """The density at which a row leaves its cluster, as a share of the cluster's greatest; 0 for noise."""
        assert self.bottoms is not None
        return np.minimum(lookup(self.bottoms, labels, 0) / levels, 1)


def greatest_by_cluster(labels: Array, values: Array) -> Array:
    greatest = np.zeros(labels.max(initial=NOISE) + 2)
    np.maximum.at(greatest, labels, np.where(values < np.inf, values, 0))
    return greatest[:-1]


@dataclass(frozen=True, eq=False)
class NoiseAssigned(Model):
    """Noise joins its nearest cluster. Its `role` and `probability` still say that it was noise."""

    dense: DensityModel

    @property
    def n_clusters(self) -> int:
        return self.dense.n_clusters

    def assign(self, x: Array) -> Assignment:
        found = self.dense.assign(x)
        return found._replace(labels=self._filled(found.labels, x))

    def label(self, x: Array) -> Array:
        return self._filled(self.dense.label(x), x)

    def _filled(self, labels: Array, x: Array) -> Array:
        if self.n_clusters and (noise := labels == NOISE).any():
            labels[noise] = self.dense.nearest_cluster(x[noise])
        return labels
