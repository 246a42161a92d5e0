"""Are the clusters of wide rows real? In many dimensions no border is empty, but neighbours stay together.

The clusters' modularity on the neighbour graph is set beside what Leiden, which maximises it, reaches on rows
without clusters: Gaussian ones of the same covariance, and the same columns shuffled apart.
"""

from typing import Any, Literal, NamedTuple

import numpy as np

from clustering.blocks import generator, parallel_map
from clustering.blocks.sparse import Sparse
from clustering.graph.leiden import communities
from clustering.graph.modularity import Modularity
from clustering.graph.problem import GraphProblem
from clustering.graph.specs import LeidenSpec
from clustering.jit import Array
from clustering.metrics.metric import Metric
from clustering.metrics.wide import DIRECTIONS, FEWEST_DIRECTED
from clustering.neighbours.algebra import product
from clustering.neighbours.index import Sketch
from clustering.neighbours.network import renumbered
from clustering.summaries.summary import Summary
from clustering.summaries.twins import without_twins

__all__ = ["DIRECTIONS", "Cohesion", "cohesion", "is_wide"]

_FEWEST_ROWS = 100
_FEW_AXES, _FEW_AXES_HOLD, _AXES_ROWS = 8, 0.85, 1_000  # rows of which so few axes hold so much aren't wide
_ROWS, _ROWS_PER_CLUSTER, _MOST_ROWS, _NEIGHBOURS = 1_500, 30, 6_000, 10
# The gains that earn a grade. Gaussian, uniform, skewed and independent categorical columns stay below both.
_WEAK, _CLEAR = 0.1, 0.3


class Cohesion(NamedTuple):
    inside: float
    """The share of the graph's edges that stay inside a cluster."""
    baseline_inside: float
    gain: float
    """How much rarer edges between clusters are than in the baseline, each relative to chance."""
    grade: Literal["clear", "weak", "none"]

    @property
    def sentence(self) -> str:
        return (
            f"{self.inside:.0%} of the links between nearest neighbours stay inside these clusters, where "
            f"similar data without clusters gives {self.baseline_inside:.0%}."
        )


def is_wide(x: Any) -> bool:
    """Whether the rows spread in many directions, as embeddings, pixels and words do."""
    if isinstance(x, Sparse) or x.shape[1] < FEWEST_DIRECTED or len(x) < _FEWEST_ROWS:
        return isinstance(x, Sparse)
    random = generator(0, "wide")
    x = without_twins(Summary.whole(x[random.permutation(len(x))[:_AXES_ROWS]]))[0].x
    if len(x) < _FEWEST_ROWS:
        return False
    sketch = Sketch.of(x, _FEW_AXES, random)
    held, whole = (
        np.square(part, dtype=np.float64).sum() for part in (sketch(x), (x - sketch.origin) / sketch.unit)
    )
    return bool(held < _FEW_AXES_HOLD * whole)


def cohesion(x: Array, labels: Array, metric: Metric, seed: int = 0) -> Cohesion:
    """For dense rows that count alike, under a metric that has means. Noise is left out."""
    random = generator(seed, "cohesion")
    kept = random.permutation(np.flatnonzero(labels >= 0))
    kept = kept[: min(max(_ROWS, _ROWS_PER_CLUSTER * len(np.unique(labels))), _MOST_ROWS)]
    rows = without_twins(Summary(x[kept], np.ones(len(kept)), kept))[0] if len(kept) else None
    if rows is None or len(rows) <= 2 * _NEIGHBOURS or len(np.unique(labels[rows.numbers])) < 2:
        return Cohesion(1.0, 1.0, 0.0, "none")
    labels = renumbered(labels[rows.numbers])
    # As many equal clusters as these amount to, so that a few tiny ones don't lower the baseline's bar.
    k = max(round(len(labels) ** 2 / np.square(np.bincount(labels)).sum()), 2)
    spec = LeidenSpec(n_clusters=k, n_neighbors=_NEIGHBOURS)

    def shares(case: tuple[Array, Array | None]) -> tuple[float, float]:
        problem = GraphProblem.of(Summary.whole(case[0]), metric, spec, seed)
        if problem.network.size == 1:
            return 1.0, 1.0
        found = communities(problem, spec, seed).labels if case[1] is None else case[1]
        return Modularity.of(problem.network).shares(found)

    cases = [(rows.x, labels), (random.permuted(rows.x, axis=0), None), (_gaussian(rows.x, random), None)]
    (inside, chance), *baselines = parallel_map(shares, cases)
    usual, usual_chance = max(baselines, key=lambda found: found[0] - found[1])
    gain = 1 - (1 - inside) / (1 - chance) * (1 - usual_chance) / max(1 - usual, 1e-9)
    return Cohesion(inside, usual, gain, "clear" if gain >= _CLEAR else "weak" if gain >= _WEAK else "none")


def _gaussian(x: Array, random: np.random.Generator) -> Array:
    """Random mixtures of all the rows have their covariance."""
    origin = x.mean(axis=0, dtype=np.float64)
    unit = np.abs(x - origin).max()
    mixtures = (random.random((len(x), len(x)), np.float32) - 0.5) * np.float32(np.sqrt(12 / len(x)))
    return (product(mixtures, ((x - origin) / unit).T, np.float32) * unit + origin).astype(x.dtype)
