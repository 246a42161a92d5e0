"""Scores against k, for clusterings of one weighted summary. NaN where a score has no value."""

from collections.abc import Callable, Sequence

import numpy as np

from clustering.blocks import generator, parallel_map
from clustering.evaluation.coordinates import coordinates, principal_axes
from clustering.evaluation.scores import criteria
from clustering.evaluation.scores.catalogue import UndefinedScore
from clustering.evaluation.scores.silhouette import sweep_pairs
from clustering.evaluation.strata import Sample
from clustering.evaluation.verdict.stability import best_jaccard, resample, subset, weighted_mean
from clustering.evaluation.verdict.yardstick import kmeans_labels
from clustering.jit import Array
from clustering.metrics.metric import Metric
from clustering.model import Model
from clustering.summaries.moments import cluster_moments
from clustering.summaries.priority import least_keys

_PROBES = 2_000  # rows scored against the whole summary. Every k has the same ones, so their errors cancel
_SIDE_ROWS, _SIDE_ROWS_PER_CLUSTER = 600, 20  # for gap and stability, which cluster the rows several times
_REPEATS = 3
_GAP_AXES = 50  # of wide data: the rest add the same to every k


def mean_curves(rows: Sample, labelings: Sequence[Array], metric: Metric) -> dict[str, Array]:
    if not metric.traits.has_means:
        return {}
    points, found = metric.cartesian(rows.x), []
    for labels in labelings:
        clusters = cluster_moments(points, rows.w, labels).clusters()
        try:
            ratio = criteria.calinski_harabasz(clusters)
        except UndefinedScore:
            ratio = np.nan
        found.append((criteria.sse(clusters), (clusters.scatter / clusters.weights).max(), ratio))
    return dict(zip(("sse", "max_variance", "calinski_harabasz"), np.array(found).T, strict=True))


def pair_curves(rows: Sample, labelings: Sequence[Array], metric: Metric) -> dict[str, Array]:
    probes = least_keys(rows.keys, _PROBES)[0]
    found = sweep_pairs(rows, probes, metric, labelings)
    silhouette = [np.average(pairs.silhouette, weights=rows.w[probes]) for pairs in found]
    return {
        "silhouette": np.where([np.ptp(labels) > 0 for labels in labelings], silhouette, np.nan),
        "max_diameter": np.array([pairs.farthest_own.max() for pairs in found]),
    }


def bic_curve(rows: Sample, models: Sequence[Model], evidence: float) -> dict[str, Array]:
    """For mixtures. The rows count as `evidence` observations: a summary can't vouch for all the data."""
    if not hasattr(models[0], "log_density"):
        return {}
    fits = np.array([np.average(model.log_density(rows.x), weights=rows.w) for model in models])  # type: ignore[attr-defined]
    parameters = np.array([model.n_parameters for model in models])  # type: ignore[attr-defined]
    return {"bic": -2 * evidence * fits + parameters * np.log(evidence)}


def resampled_curves(
    rows: Sample,
    labelings: Sequence[Array],
    metric: Metric,
    ks: Sequence[int],
    relabel: Callable[..., list[Array]],
    seed: int,
) -> dict[str, Array]:
    """Stability, and the gap (Tibshirani, Walther and Hastie, 2001) with its standard error.

    `relabel(rows, seed)` clusters a resample for every k. The gap's reference is as many rows, uniform in
    the box of the main axes, and clustered by k-means.
    """
    at = least_keys(rows.keys, max(_SIDE_ROWS, _SIDE_ROWS_PER_CLUSTER * max(ks)))[0]
    few = rows.take(at)
    points = principal_axes(coordinates(few.x, few.numbers, metric), few.w, _GAP_AXES)[0]

    def repeat(number: int) -> list[tuple[float, float, float]]:
        kept, random = resample(len(at), seed, number), generator(seed, "gap", number)
        x, w = points[kept], few.w[kept]
        uniform = random.uniform(points.min(axis=0), points.max(axis=0), x.shape)
        found = []
        for k, ours, theirs in zip(
            ks, labelings, relabel(subset(few, kept, metric), seed + number), strict=True
        ):
            ours = ours[at[kept]]
            matches = best_jaccard(ours, theirs, w, ours.max() + 1)
            reference = kmeans_labels(uniform, k, random, rows.x.dtype, starts=1)
            found.append(
                (
                    weighted_mean(matches, np.bincount(ours, w)),
                    _log_sse(x, theirs, w),
                    _log_sse(uniform, reference),
                )
            )
        return found

    stable, real, usual = np.array(parallel_map(repeat, range(1, _REPEATS + 1))).transpose(2, 0, 1)
    return {
        "stability": np.where(np.array(ks) > 1, stable.mean(axis=0), np.nan),
        "gap": (usual - real).mean(axis=0),
        "gap_error": np.hypot(usual.std(axis=0, ddof=1), real.std(axis=0, ddof=1)) * np.sqrt(1 + 1 / _REPEATS),
    }


def _log_sse(x: Array, labels: Array, w: Array | None = None) -> float:
    """Per unit of weight."""
    clusters = cluster_moments(x, w, labels)
    return float(np.log(criteria.sse(clusters) / clusters.weights.sum() or np.nan))
