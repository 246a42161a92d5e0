"""k-medoids at any size: FasterPAM on data that fits the summary, and CLARA beyond.

CLARA (Kaufman and Rousseeuw, 1990) solves several samples and scores them on all rows. Its weakness is that
each medoid is only the best row of one small sample. So between the two steps, the rows that came nearest to
being medoids in any sample form a shortlist, and each solution is improved by swaps with that shortlist,
judged on all the samples together. Three passes: two to sample, and one to score.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from clustering.blocks import Block, Rows, add, generator, parallel_map
from clustering.kernels.jit import Array
from clustering.metric import Metric
from clustering.model import Algorithm, Fit, Model
from clustering.partition.medoids.distances import Distances
from clustering.partition.medoids.fasterpam import NO_MEDOIDS, Solution, solve
from clustering.partition.medoids.model import MedoidModel
from clustering.partition.medoids.pool import Pool, draw_pool, whole
from clustering.partition.medoids.specs import KMedoidsSpec
from clustering.summaries.sample import Summary

_SHORTLIST = 800  # rows, over all samples: their distances to a default pool are still few enough to keep
_CLEARLY_BETTER = 0.01  # the share of the cost that a cold start must save to displace a warm one


class _Found(NamedTuple):
    """A solution in terms of the summary that it was solved on."""

    places: Array
    sweeps: int


def fit(rows: Rows, spec: KMedoidsSpec, seed: int, centres: Array | None = None) -> Fit:
    """With `centres`, one more start begins at the rows nearest to them, and is kept if it is about as good."""
    metric, exact = Metric.of(spec, rows), rows.n_rows <= spec.sample_rows
    if metric.precomputed:
        centres = None  # distances to another matrix's rows place nothing in this one
    if exact:
        summary = whole(rows, metric)
    else:
        pool = draw_pool(rows, metric, spec.n_clusters, spec.n_init * spec.sample_rows, seed)
        summary = pool.summary
    if len(summary.x) <= spec.sample_rows:
        homes, starts = None, [NO_MEDOIDS] * spec.n_init
        if centres is not None:
            starts.append(_nearest_rows(metric, centres, summary))
    else:
        homes, starts = _solve_samples(rows, metric, pool, spec, seed, centres)
    found = _improve(Distances(rows, metric, summary, homes), starts, spec, seed)

    models = [MedoidModel(summary.x[solution.places], metric) for solution in found]
    scores = _score(rows, models)
    costs = np.array([cost for cost, _ in scores])
    best = int(costs.argmin())
    if centres is not None and costs[best] >= (1 - _CLEARLY_BETTER) * costs[-1]:
        best = len(found) - 1
    # Where missing values put unequal rows at distance 0, a medoid may be left with no rows.
    places = found[best].places[scores[best][1] > 0]
    model, numbers = MedoidModel(summary.x[places], metric), summary.numbers[places]
    attributes = {
        "medoid_indices_": numbers,
        "cluster_centers_": None if metric.precomputed else model.medoids,
        "inertia_": float(costs[best]),
        "n_iter_": found[best].sweeps,
    }
    details = {"cost": float(costs[best]), "n_iter": found[best].sweeps}
    return Fit(model, exact, len(summary.x), attributes=attributes, details=details, exemplars=numbers)


def sweep(rows: Rows, spec: KMedoidsSpec, seed: int, ks: Sequence[int]) -> list[Model]:
    """Each k starts from the medoids of the one before, on the same distances, so the cost never rises."""
    metric, size = Metric.of(spec, rows), spec.with_k(ks[-1]).sample_rows
    summary = (
        whole(rows, metric) if rows.n_rows <= size else draw_pool(rows, metric, ks[-1], size, seed).summary
    )
    distances, medoids = Distances(rows, metric, summary), NO_MEDOIDS
    models: list[Model] = []
    for k in ks:
        medoids = solve(distances, k, spec.max_iter, generator(seed, "medoid sweep", k), medoids).medoids
        models.append(MedoidModel(summary.x[medoids], metric))
    return models


def _solve_samples(
    rows: Rows, metric: Metric, pool: Pool, spec: KMedoidsSpec, seed: int, centres: Array | None
) -> tuple[Array, list[Array]]:
    """The shortlist, as places in the pool, and each sample's medoids, as places in the shortlist."""
    medoids, shortlist = [], []
    for turn, (places, summary) in enumerate(pool.samples(spec.sample_rows, spec.n_init, seed)):
        rng = generator(seed, "medoid sample", turn)
        solution = solve(Distances(rows, metric, summary), spec.n_clusters, spec.max_iter, rng)
        medoids.append(places[solution.medoids])
        shortlist.append(places[_runners_up(solution, max(_SHORTLIST // spec.n_init, 2 * spec.n_clusters))])
    if centres is not None:
        medoids.append(_nearest_rows(metric, centres, pool.summary))
    homes = np.unique(np.concatenate(medoids + shortlist))
    return homes, [np.searchsorted(homes, places) for places in medoids]


def _runners_up(solution: Solution, count: int) -> Array:
    """The candidates that would do least harm in a medoid's place, equally many for each medoid."""
    order = np.lexsort((solution.loss, solution.replaces))
    owners = solution.replaces[order]
    rank = np.arange(len(order)) - np.searchsorted(owners, owners)
    return order[rank < count // len(solution.medoids)]


def _nearest_rows(metric: Metric, centres: Array, summary: Summary) -> Array:
    return metric.nearest_two(centres, summary.x)[0]


def _improve(distances: Distances, starts: list[Array], spec: KMedoidsSpec, seed: int) -> list[_Found]:
    def improve(turn: int) -> _Found:
        rng = generator(seed, "medoids", turn)
        solution = solve(distances, spec.n_clusters, spec.max_iter, rng, starts[turn])
        places = distances.homes[solution.medoids]
        # Cold starts are put in row order, so that equal solutions are equal arrays. A warm one keeps its own.
        return _Found(np.sort(places) if turn < spec.n_init else places, solution.sweeps)

    return parallel_map(improve, range(len(starts)))


def _score(rows: Rows, models: list[MedoidModel]) -> list[tuple[float, Array]]:
    """Each model's cost and cluster weights on all rows, in one pass that scores equal models once."""
    distinct = {model.medoids.tobytes(): model for model in models}
    scores = dict(zip(distinct, rows.reduce(_score_block, add, list(distinct.values())), strict=True))
    return [scores[model.medoids.tobytes()] for model in models]


def _score_block(block: Block, models: list[MedoidModel]) -> tuple[tuple[float, Array], ...]:
    w, scores = block.weights, []
    for model in models:
        nearest, gap, _ = model.metric.nearest_two(block.x, model.medoids)
        scores.append((float((w * gap).sum()), np.bincount(nearest, w, model.n_clusters)))
    return tuple(scores)


ALGORITHM = Algorithm(fit, refit=fit, sweep=sweep)
