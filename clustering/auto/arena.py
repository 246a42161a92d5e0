"""The summary on which candidates are compared, and a candidate's trial on it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from clustering.auto.specs import AutoClusteringSpec
from clustering.blocks import Rows, generator
from clustering.evaluation.choose_k.choice import models_for
from clustering.evaluation.coordinates import flat_columns
from clustering.evaluation.valleys.separation import separations
from clustering.evaluation.valleys.terrain import BROAD, Survey, Terrain
from clustering.evaluation.valleys.witnesses import witnesses
from clustering.evaluation.verdict.stability import subset
from clustering.hierarchy.basins import neighbours_of
from clustering.hierarchy.leaves import draw_leaves
from clustering.hierarchy.specs import EXACT_MATRIX_ROWS, AgglomerativeClusteringSpec
from clustering.jit import Array
from clustering.model import Model
from clustering.neighbours.lists import Lists
from clustering.registry import ALGORITHMS, Entry
from clustering.spec import AlgorithmSpec


class Method(NamedTuple):
    """An algorithm and its settings."""

    entry: Entry
    spec: AlgorithmSpec

    @staticmethod
    def of(name: str, asked: AutoClusteringSpec, **settings: Any) -> "Method":
        """With the metric that was asked for. The algorithm must honour it."""
        entry = ALGORITHMS[name]
        shared: dict[str, Any] = {"metric": asked.traits.name}
        shared |= {"p": asked.p} if asked.traits.takes_p else {}
        fields = entry.spec.model_fields
        return Method(entry, entry.spec(**{key: shared[key] for key in shared if key in fields} | settings))

    @staticmethod
    def compact(asked: AutoClusteringSpec) -> "Method":
        """The one for round clusters."""
        return Method.of(_BY_MEANS if asked.traits.by_chord else _BY_MEDOIDS, asked)

    def with_k(self, k: int) -> "Method":
        return Method(self.entry, self.spec.with_k(k))

    def sweep(self, rows: Rows, seed: int, ks: Sequence[int]) -> list[Model]:
        return models_for(ks, rows, self.entry.algorithm, self.spec, seed)

    @property
    def settings(self) -> dict[str, Any]:
        """As a job writes them."""
        own = self.spec.model_dump(mode="json", exclude_defaults=True, exclude={str(self.spec.count_field)})
        return {"algorithm": self.entry.name, **({"n_clusters": self.spec.k} if self.spec.k else {}), **own}

    @property
    def name(self) -> str:
        linkage = getattr(self.spec, "linkage", None)
        return self.entry.name + (f" ({linkage} linkage)" if linkage else "")


_BY_MEANS = "kmeans"
_BY_MEDOIDS = "kmedoids"
_REPEATED = 0.75  # a Jaccard similarity


@dataclass(frozen=True, eq=False)
class Trial:
    method: Method
    family: str
    labels: Array
    """The witnesses'."""
    shares: Array
    """Of the data's weight, in each cluster."""
    survey: Survey
    separations: Array

    @property
    def k(self) -> int:
        return len(self.shares)

    @property
    def separation(self) -> float:
        """The share of the witnesses whose cluster has a valley on every border."""
        return float(np.average(self.separations, weights=self.survey.sizes))


class Arena:
    """The leaves are those that `agglomerative` draws at this size and seed, so its trials are its fits."""

    def __init__(self, rows: Rows, asked: AutoClusteringSpec, seed: int) -> None:
        self.asked, self.seed = asked, seed
        self.size = asked.summary_rows(rows.n_rows, rows.n_features)
        drawing = self.tree("density").spec
        assert isinstance(drawing, AgglomerativeClusteringSpec)
        self.leaves, numbers, places = draw_leaves(rows, drawing, seed)
        self.metric, self.drawn, w = self.leaves.metric, len(numbers), self.leaves.w
        self._flat = flat_columns(self.leaves.x, self.leaves.numbers, self.metric)
        repeats = w * max(1, self.drawn / w.sum()) if self.leaves.exact else np.bincount(places) * 1.0
        self.at, self._dithered = witnesses(self._flat, repeats, generator(seed, "witnesses"))
        self._tried: dict[bytes, Trial] = {}

    def tree(self, linkage: str, **settings: Any) -> Method:
        return Method.of("agglomerative", self.asked, linkage=linkage, summary_size=self.size, **settings)

    def plainly(self, method: Method) -> Method:
        """Without a summary size that changes nothing."""
        if self.leaves.exact and self.leaves.source.n_rows <= EXACT_MATRIX_ROWS:
            return Method(method.entry, method.spec.model_copy(update={"summary_size": None}))
        return method

    @cached_property
    def lists(self) -> Lists:
        return neighbours_of(self.leaves, BROAD)

    @cached_property
    def terrain(self) -> Terrain:
        same = self._dithered is self._flat and self.metric.traits.straight
        return Terrain(self.metric.cartesian(self._dithered), self.lists if same else None)

    def repeats_a_value(self, trial: Trial) -> bool:
        """Whether its two clusters are mostly the rows with and without one value, such as a single order."""
        if trial.k != 2 or self.metric.precomputed:
            return False
        x = self.leaves.x[self.at]
        for inside in (trial.labels == 0, trial.labels == 1):
            has_value = x == np.quantile(x[inside], 0.5, axis=0, method="lower")
            overlaps = has_value[inside].sum(axis=0) / (inside.sum() + has_value[~inside].sum(axis=0))
            if overlaps.max() >= _REPEATED:
                return True
        return False

    def swept(self, method: Method, ks: Sequence[int], size: int) -> list[Array]:
        """The leaves' labels for each k, from fits to about `size` of them."""
        part, x = self._thinned(size)
        return [model.label(x) for model in method.sweep(part, self.seed, ks)]

    def fitted(self, method: Method, centres: Array | None, size: int | None = None) -> Array:
        """The leaves' labels from one fit, which starts at `centres` if the algorithm can."""
        (part, x), algorithm = self._thinned(size or len(self.leaves)), method.entry.algorithm
        if algorithm.refit and centres is not None:
            return algorithm.refit(part, method.spec, self.seed, centres).model.label(x)
        return algorithm.fit(part, method.spec, self.seed).model.label(x)

    def _thinned(self, size: int) -> tuple[Rows, Array]:
        """That many leaves and all the rare, far ones; and all leaves, as a model of those takes them."""
        leaves = self.leaves
        rare = leaves.w < np.median(leaves.w) / 2 if not leaves.exact else False
        kept = np.flatnonzero((generator(self.seed, "sweep rows").permutation(len(leaves)) < size) | rare)
        x = leaves.x[:, leaves.numbers[kept]] if self.metric.precomputed else leaves.x
        return subset(leaves, kept, self.metric), x

    def trial(self, method: Method, family: str, labels: Array) -> Trial | None:
        """Of the leaves' labels, from 0. None if they are all alike."""
        used = np.flatnonzero(np.bincount(labels))
        if len(used) < 2:
            return None
        first = np.empty(used[-1] + 1, np.intp)
        first[labels[::-1]] = np.arange(len(labels))[::-1]
        ranks = np.zeros(len(first), np.int32)
        ranks[used[np.argsort(first[used])]] = np.arange(len(used))
        labels = ranks[labels]  # numbered by first appearance, so that equal clusterings are measured once
        if (key := labels.tobytes()) not in self._tried:
            survey, weights = self.terrain.survey(labels[self.at]), np.bincount(labels, self.leaves.w)
            shares = weights / weights.sum()
            self._tried[key] = Trial(method, family, labels[self.at], shares, survey, separations(survey))
        return replace(self._tried[key], method=method, family=family)
