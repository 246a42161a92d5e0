"""What every algorithm hands back: a model that labels rows, and an account of the fit."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from clustering.blocks import Blocks, Rows
from clustering.jit import Array
from clustering.pictures import Picture

NOISE = -1


class Assignment(NamedTuple):
    """Per-row results for one block."""

    labels: Array
    """int32: 0 to n_clusters - 1, or NOISE."""
    columns: Mapping[str, Array] = {}
    """Further columns of a run's labels: `distance` (unsquared), `margin`, `probability`, `role`."""


def margin(nearest: Array, second: Array) -> Array:
    """1 - nearest / second nearest: 0 on a border, 1 at a centre."""
    with np.errstate(divide="ignore", invalid="ignore"):
        ratios = nearest / second
    ratios[~(second > 0)] = 1
    return np.subtract(1, ratios, out=ratios)


class Model(ABC):
    """A record (see `clustering.stored`). A row's label depends on that row alone, never on its block."""

    @property
    @abstractmethod
    def n_clusters(self) -> int: ...

    @abstractmethod
    def assign(self, x: Array) -> Assignment:
        """Label one block of rows (float32 or float64, possibly none), on the calling thread."""

    def label(self, x: Array) -> Array:
        """The labels alone. Overridden where that is cheaper."""
        return self.assign(x).labels


class TreeModel(Model):
    """A model that keeps its hierarchy."""

    linkage: Array
    """SciPy's linkage matrix over the tree's leaves."""
    leaf_weights: Array
    leaf_labels: Array
    """Each leaf's cluster at the current cut."""

    @abstractmethod
    def cut(self, n_clusters: int) -> "TreeModel":
        """The same tree at another count, or `InputError` where it has too few leaves."""


@dataclass(frozen=True, eq=False)
class Fit:
    model: Model
    exact: bool
    """Whether the solver saw every row, and not a summary of them."""
    summary_rows: int
    labels: Blocks[Array] | None = None
    """The training rows' labels, block by block, where the fit has them anyway."""
    attributes: dict[str, Any] = field(default_factory=dict)
    """The estimator's fitted attributes, such as `cluster_centers_`."""
    details: dict[str, Any] = field(default_factory=dict)
    """JSON values for a run's metrics, such as `bic`, `n_iter` or `cophenetic_correlation`."""
    resolved: dict[str, Any] = field(default_factory=dict)
    """Spec fields that the fit chose, such as an automatic `eps`. Given back, they repeat the fit."""
    exemplars: Array | None = None
    """Where a real row stands for each cluster: those rows' numbers."""
    pictures: Sequence[Picture] = ()


@dataclass(frozen=True)
class Algorithm:
    """An algorithm's entry points. With fewer distinct rows than k, a fit returns fewer clusters."""

    fit: Callable[[Rows, Any, int], Fit]
    """(rows, spec, seed)"""
    refit: Callable[[Rows, Any, int, Array], Fit] | None = None
    """(rows, spec, seed, centres): keeps the start from these k points unless a cold one is clearly better."""
    sweep: Callable[[Rows, Any, int, Sequence[int]], list[Model]] | None = None
    """(summary, spec, seed, ascending ks): a model for each k, cheaper than one fit each."""
