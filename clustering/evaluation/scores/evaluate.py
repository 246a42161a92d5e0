"""Every score of one clustering, from its tally and at most one further pass."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, partial

import numpy as np

from clustering.blocks import Block, Blocks, Rows, add, concatenate
from clustering.evaluation.scores import criteria
from clustering.evaluation.scores.catalogue import EXTERNAL, INTERNAL, UndefinedScore
from clustering.evaluation.scores.dbcv import dbcv, dbcv_sample
from clustering.evaluation.scores.external import Agreement
from clustering.evaluation.scores.silhouette import Pairs, interval, require_two, scores_from_sums, sweep_pairs
from clustering.evaluation.strata import Sample
from clustering.evaluation.tally import MOST_CLASSES, Tally
from clustering.jit import Array
from clustering.summaries.moments import ClusterMoments

_PROBE_SHARE = 5  # one sampled row in this many is scored, against all of the sample
_PROBES_PER_CLUSTER = 40
# Beyond these (values in all means; operations), comparing each row with each mean outweighs the pass.
_MEAN_VALUES, _SQUARED_WORK = 2**12, 2 * 10**10
# Davies-Bouldin costs clusters² x (features + an overhead): a few seconds at most, or 30,000 narrow clusters.
_MEAN_PAIR_WORK, _MEAN_PAIR_OVERHEAD = 3 * 10**10, 30


@dataclass
class Evaluation:
    internal: dict[str, float | None] = field(default_factory=dict)
    external: dict[str, float | None] = field(default_factory=dict)
    """Empty without known classes."""
    undefined: dict[str, str] = field(default_factory=dict)
    """Why each null score is null."""
    estimates: list[str] = field(default_factory=list)
    """The scores that come from a sample."""
    silhouette_interval: list[float] | None = None
    """95%, where the silhouette is an estimate."""
    sample_rows: int = 0
    noise_rows: int = 0
    noise_share: float = 0.0
    """By weight, as every share."""
    clusters: list[dict[str, float | None]] = field(default_factory=list)
    """cluster, rows, weight, share, silhouette and spread (the root mean squared distance to the mean)."""


def evaluate(rows: Rows, labels: Blocks[Array], tally: Tally, density: bool = False) -> Evaluation:
    """`density` adds DBCV, which suits clusters of any shape."""
    scores = InternalScores(rows, labels, tally)
    counts, weights = tally.by_label(tally.moments.rows), tally.by_label(tally.moments.weights)
    result = Evaluation(sample_rows=len(tally.drawn), noise_rows=int(counts[-1]))
    result.noise_share = float(weights[-1] / weights.sum())

    def attempt(name: str, score: Callable[[str], float]) -> float | None:
        try:
            return score(name)
        except UndefinedScore as reason:
            result.undefined[name] = str(reason)
            return None

    result.internal = {name: attempt(name, scores.get) for name in INTERNAL if density or name != "dbcv"}
    if tally.has_truth:
        result.external = {name: attempt(name, partial(_external, tally)) for name in EXTERNAL}
    result.estimates = [name for name in result.internal if name in scores.estimates - set(result.undefined)]
    silhouettes = spreads = np.full(tally.n_clusters + 1, np.nan)
    with np.errstate(invalid="ignore"):
        if result.internal["silhouette"] is not None:
            found, w, values = scores.silhouettes
            silhouettes = np.divide(*(np.bincount(found, v, tally.n_clusters) for v in (w * values, w)))
        if tally.metric.traits.has_means:
            spreads = np.sqrt(tally.by_label(tally.moments.scatter) / weights)
    if "silhouette" in result.estimates:
        result.silhouette_interval = list(interval(scores.sample, scores.probes, scores.pairs.silhouette))
    result.clusters = [
        {
            "cluster": j,
            "rows": int(counts[j]),
            "weight": float(weights[j]),
            "share": float(weights[j] / weights.sum()),
            "silhouette": finite(silhouettes[j]),
            "spread": finite(spreads[j]),
        }
        for j in range(tally.n_clusters)
    ]
    return result


def finite(value: float) -> float | None:
    return float(value) if np.isfinite(value) else None


def _external(tally: Tally, name: str) -> float:
    if tally.contingency is None:
        raise UndefinedScore(f"The truth column has more than {MOST_CLASSES:,} different values.")
    return getattr(Agreement(tally.contingency), name)()


class InternalScores:
    """Computes what a score needs when it is first asked for, and notes which scores are estimates."""

    def __init__(self, rows: Rows, labels: Blocks[Array], tally: Tally) -> None:
        self.rows, self.labels, self.tally = rows, labels, tally
        self.estimates: set[str] = set()
        self.clusters = tally.moments.clusters()
        self.sample = tally.sample.without_table().without_noise()
        self.complete = len(self.sample) == self.clusters.members.sum()

    def get(self, name: str) -> float:
        if not len(self.clusters.labels):
            raise UndefinedScore("Every row is noise.")
        own = getattr(self, f"_{name}", None)
        return float(own() if own else getattr(criteria, name)(self._with_means()))

    def _with_means(self) -> ClusterMoments:
        if not self.tally.metric.traits.has_means:
            raise UndefinedScore(f"It rests on cluster means, which the {self.tally.metric.name} metric lacks.")
        return self.clusters

    @cached_property
    def probes(self) -> Sample:
        size, k = self.tally.sample_rows, require_two(len(self.clusters.labels))
        if self.complete and len(self.sample) <= size:
            return self.sample
        return self.sample.thin(size // _PROBE_SHARE, min(size // _PROBE_SHARE // k, _PROBES_PER_CLUSTER))

    @cached_property
    def pairs(self) -> Pairs:
        if not self.complete or len(self.probes) < len(self.sample):
            self.estimates |= {"dunn"} if self.tally.metric.precomputed else {"dunn", "silhouette"}
        at = np.searchsorted(self.sample.numbers, self.probes.numbers)
        return sweep_pairs(self.sample, at, self.tally.metric)[0]

    @cached_property
    def silhouettes(self) -> tuple[Array, Array, Array]:
        """The labels, weights and silhouettes of the rows that were scored."""
        require_two(len(self.clusters.labels))
        if not self.tally.metric.precomputed:
            return self.probes.labels, self.probes.w, self.pairs.silhouette
        # The matrix is symmetric, so a cluster's mean row holds every row's mean distance to that cluster.
        labels, w, diagonal = self.rows.reduce(_labels_weights_and_diagonal, concatenate, self.labels)
        scored, totals = np.flatnonzero((labels >= 0) & (w > 0)), self.clusters.weights
        labels, w, sums = labels[scored], w[scored], self.clusters.means[:, scored] * totals[:, None]
        places = np.searchsorted(self.clusters.labels, labels)
        sums[places, np.arange(len(places))] -= w * diagonal[scored]  # a row is at no distance from itself
        return labels, w, scores_from_sums(sums, totals, places, np.minimum(w, 1))

    def _silhouette(self) -> float:
        _, w, values = self.silhouettes
        return float(np.average(values, weights=w))

    def _dunn(self) -> float:
        return self.pairs.dunn()

    def _dbcv(self) -> float:
        rows = dbcv_sample(self.sample)
        if not self.complete or len(rows) < len(self.sample):
            self.estimates.add("dbcv")
        return dbcv(rows, self.tally.metric)

    @property
    def _all_squared(self) -> bool:
        values = self.clusters.means.size
        return values <= _MEAN_VALUES or values * self.rows.n_rows <= _SQUARED_WORK

    @cached_property
    def _about_means(self) -> criteria.AboutMeans:
        require_two(len(self._with_means().labels))
        arguments = self.clusters, self.tally.metric, self._all_squared
        if self.complete:
            return criteria.about_means(Block(self.sample.x, self.sample.w, 0), self.sample.labels, *arguments)
        return self.rows.reduce(criteria.about_means, add, self.labels, *arguments)

    def _davies_bouldin(self) -> float:
        k, width = self._with_means().means.shape
        if k * k * (width + _MEAN_PAIR_OVERHEAD) > _MEAN_PAIR_WORK:
            raise UndefinedScore(f"Comparing every two of {k:,} clusters would take too long.")
        return criteria.davies_bouldin(self.clusters, self._about_means.radii / self.clusters.weights)

    def _squared_silhouette(self) -> float:
        if self._all_squared:
            return self._about_means.squared_silhouette / self.clusters.weights.sum()
        self.estimates.add("squared_silhouette")
        block, labels = Block(self.probes.x, self.probes.w, 0), self.probes.labels
        sums = criteria.about_means(block, labels, self._with_means(), self.tally.metric, True)
        return sums.squared_silhouette / self.probes.w.sum()


def _labels_weights_and_diagonal(block: Block, labels: Array) -> tuple[Array, Array, Array]:
    return labels, block.weights, block.x.diagonal(block.start).copy()
