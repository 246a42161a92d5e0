"""Every algorithm, by its name in a job."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from clustering.model import Algorithm
    from clustering.spec import AlgorithmSpec


class Entry(NamedTuple):
    """In `package`: `specs.<estimator>Spec`, `estimators.<estimator>` and `<name>.ALGORITHM`."""

    name: str
    package: str
    estimator: str

    def module(self, name: str) -> str:
        return f"clustering.{self.package}.{name}"

    @property
    def spec(self) -> type[AlgorithmSpec]:
        return getattr(import_module(self.module("specs")), f"{self.estimator}Spec")

    @property
    def algorithm(self) -> Algorithm:
        return import_module(self.module(self.name)).ALGORITHM


ALGORITHMS = {
    entry.name: entry
    for entry in (
        Entry("auto", "auto", "AutoClustering"),
        Entry("kmeans", "kmeans", "KMeans"),
        Entry("minibatch_kmeans", "kmeans", "MiniBatchKMeans"),
        Entry("bisecting_kmeans", "kmeans", "BisectingKMeans"),
        Entry("kmedoids", "medoids", "KMedoids"),
        Entry("dbscan", "density", "DBSCAN"),
        Entry("optics", "density", "OPTICS"),
        Entry("hdbscan", "density", "HDBSCAN"),
        Entry("grid", "density", "GridClustering"),
        Entry("agglomerative", "hierarchy", "AgglomerativeClustering"),
        Entry("divisive", "hierarchy", "DivisiveClustering"),
        Entry("birch", "hierarchy", "Birch"),
        Entry("cure", "hierarchy", "CURE"),
        Entry("gaussian_mixture", "mixture", "GaussianMixture"),
        Entry("leiden", "graph", "Leiden"),
        Entry("spectral", "graph", "SpectralClustering"),
    )
}
