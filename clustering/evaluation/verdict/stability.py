"""How well each cluster comes back when the rows are resampled: bootstrap Jaccard (Hennig, 2007).

Above 0.85 a cluster is highly stable; under 0.6 it should not be trusted. A row drawn twice is used once,
since repeats would look like dense spots. Weights are scaled back up, so `min_samples` keeps its meaning.
"""

from dataclasses import dataclass

import numpy as np

from clustering.blocks import Rows, generator, parallel_map
from clustering.errors import InputError
from clustering.evaluation.contingency import sum_cells
from clustering.evaluation.tally import Tally
from clustering.jit import Array
from clustering.metrics.metric import Metric
from clustering.model import Algorithm
from clustering.spec import AlgorithmSpec
from clustering.summaries.summary import Summary

_ROWS, _ROWS_PER_CLUSTER, _FEWEST_PER_CLUSTER = 1_000, 60, 15
_MOST_CLUSTERS = 200  # refitting more would cost more than the job's own fit
_REFITTED_ROWS, _FEWEST_REPEATS, _MOST_REPEATS = 10_000, 5, 20
# A sample shows the clusters of all rows if it matches them this well, with at most this many times as many.
_REPRODUCED, _SHATTERED = 0.75, 3


@dataclass
class Stability:
    clusters: list[float | None] | None = None
    """By label: the mean Jaccard similarity to the best match in each refit."""
    mean: float | None = None
    """Weighted by the clusters' sizes."""
    repeats: int = 0
    rows: int = 0
    reason: str | None = None
    """Why there are no figures."""


def stability(tally: Tally, algorithm: Algorithm, spec: AlgorithmSpec, seed: int) -> Stability:
    k = len(tally.moments.clusters().labels)
    if not 2 <= k <= _MOST_CLUSTERS:
        return Stability(
            reason=f"Stability is measured for 2 to {_MOST_CLUSTERS} clusters, and there are {k:,}."
        )
    # Given k, an algorithm finds much the same in a small sample. Density needs all the rows that it can get.
    size = max(_ROWS, _ROWS_PER_CLUSTER * k)
    spec = spec.for_sample(k, size) if size < tally.moments.members.sum() else spec
    size = size if spec.k else tally.sample_rows
    rows = tally.sample.without_table().thin(size, _FEWEST_PER_CLUSTER)
    repeats = min(max(_REFITTED_ROWS // len(rows), _FEWEST_REPEATS), _MOST_REPEATS)

    def refit(kept: Array, number: int) -> Array:
        part = subset(rows, kept, tally.metric)
        return algorithm.fit(part, spec, seed + number).model.label(part.collect()[0])

    def match(number: int) -> Array:
        kept = resample(len(rows), seed, number)
        return best_jaccard(rows.labels[kept], refit(kept, number), rows.w[kept], tally.n_clusters)

    weights = rows.sums(rows.w)[:-1]
    try:
        if not spec.k and len(rows) < tally.moments.members.sum():
            # A sample is sparser than the data, and a radius or a count that suits the data may shatter it.
            labels = refit(np.arange(len(rows)), 0)
            agreement = weighted_mean(best_jaccard(rows.labels, labels, rows.w, tally.n_clusters), weights)
            if agreement < _REPRODUCED or labels.max() > _SHATTERED * k:
                return Stability(
                    reason=f"These settings don't find the same clusters in a sample of {len(rows):,} rows."
                )
        found = np.array(parallel_map(match, range(1, repeats + 1)))
    except InputError as error:
        return Stability(reason=f"A resample could not be clustered: {error}")
    seen = np.isfinite(found).sum(axis=0)
    means = np.where(seen > 0, np.nansum(found, axis=0) / np.maximum(seen, 1), np.nan)
    clusters = [float(mean) if count else None for mean, count in zip(means, seen, strict=True)]
    return Stability(clusters, weighted_mean(means, weights), repeats, len(rows))


def resample(n: int, seed: int, number: int) -> Array:
    """The distinct rows of a bootstrap draw: about 63% of them."""
    return np.unique(generator(seed, "bootstrap", number).integers(n, size=n))


def subset(summary: Summary, kept: Array, metric: Metric) -> Rows:
    """Some rows of a summary, weighted to stand for all of it. A distance matrix stays square."""
    x = summary.x[np.ix_(kept, summary.numbers[kept])] if metric.precomputed else summary.x[kept]
    w = summary.w[kept] * (summary.w.sum() / summary.w[kept].sum())
    return Rows.of(x, w, len(x), metric.geometry)


def best_jaccard(ours: Array, theirs: Array, w: Array, n_clusters: int) -> Array:
    """For each of our clusters, its greatest overlap over union with one of theirs; NaN if it is absent."""
    i, j, shared = sum_cells(ours, theirs + 1, w)
    our_sizes, their_sizes = np.bincount(i + 1, shared, n_clusters + 1), np.bincount(j, shared)
    best = np.where(our_sizes > 0, 0.0, np.nan)
    np.maximum.at(best, i + 1, (j > 0) * shared / (our_sizes[i + 1] + their_sizes[j] - shared))
    return best[1:]


def weighted_mean(values: Array, weights: Array) -> float:
    known = np.isfinite(values)
    return float(np.average(values[known], weights=weights[known])) if known.any() else 0.0
