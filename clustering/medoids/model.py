"""Medoids as a stored model."""

from dataclasses import dataclass

from clustering.jit import Array
from clustering.metrics.metric import Metric
from clustering.model import Assignment, Model, margin


@dataclass(frozen=True, eq=False)
class MedoidModel(Model):
    medoids: Array
    """(k, features) rows. With a precomputed metric, (k, 1) training row numbers."""
    metric: Metric

    @property
    def n_clusters(self) -> int:
        return len(self.medoids)

    def assign(self, x: Array) -> Assignment:
        labels, first, second = self.metric.nearest_two(x, self.medoids)
        return Assignment(labels, {"distance": first, "margin": margin(first, second)})

    def label(self, x: Array) -> Array:
        return self.metric.nearest_two(x, self.medoids)[0]
