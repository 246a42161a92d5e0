"""`assign_noise`: every row gets a cluster, for those who need a segment for each."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import wraps
from typing import Any

from clustering.blocks import Rows
from clustering.density.models import DensityModel
from clustering.jit import Array
from clustering.model import NOISE, Assignment, Fit, Model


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


def assigning_noise(fit: Callable[[Rows, Any, int], Fit]) -> Callable[[Rows, Any, int], Fit]:
    """A density algorithm's fit, made to honour its spec's `assign_noise`."""

    @wraps(fit)
    def fit_and_assign(rows: Rows, spec: Any, seed: int) -> Fit:
        found = fit(rows, spec, seed)
        if not spec.assign_noise:
            return found
        assert isinstance(found.model, DensityModel)
        return replace(found, model=NoiseAssigned(found.model), labels=None)

    return fit_and_assign
