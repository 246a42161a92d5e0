"""Medoids as a stored model."""

from dataclasses import dataclass

from clustering.jit import Array
from clustering.metrics.metric import Metric
from clustering.model import Assignment, Model, margin
from clustering.neighbours.references import References


@dataclass(frozen=True, eq=False)
class MedoidModel(Model):
    medoids: Array
    """(k, features) rows. With a precomputed metric, (k, 1) training row numbers."""
    metric: Metric

    @property
    def n_clusters(self) -> int:
        return len(self.medoids)

    def nearest_two(self, x: Array) -> tuple[Array, Array, Array]:
        """Ties fall as they did in the solver's matrix."""
        return References(self.metric, self.medoids).nearest_two(x, as_pairwise=True)

    def assign(self, x: Array) -> Assignment:
        labels, first, second = self.nearest_two(x)
        return Assignment(labels, {"distance": first, "margin": margin(first, second)})

    def label(self, x: Array) -> Array:
        return self.nearest_two(x)[0]
