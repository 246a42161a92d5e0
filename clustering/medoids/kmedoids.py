"""k-medoids at any size: FasterPAM on data that fits the summary, and CLARA beyond.

CLARA (Kaufman and Rousseeuw, 1990) solves several samples and scores them on all rows. Its weakness is that
each medoid is only the best row of one small sample. So between the two steps, each solution is improved
on all the samples together, by swaps with a shortlist: every solution's medoids and the rows nearest to them.
Three passes: two to sample, and one to score.
"""

from collections.abc import Sequence
from itertools import islice

import numpy as np

from clustering.blocks import Block, Rows, add, generator, parallel_map
from clustering.jit import Array
from clustering.medoids.distances import Distances
from clustering.medoids.fasterpam import NO_MEDOIDS, Solution, solve
from clustering.medoids.model import MedoidModel
from clustering.medoids.pool import Pool, draw_pool
from clustering.medoids.specs import KMedoidsSpec
from clustering.metrics.metric import Metric
from clustering.model import Algorithm, Fit, Model
from clustering.summaries.summary import Summary

_SHORTLIST = 640  # rows: their distances to a default pool take less memory than a sample's own
_FEWEST_NEIGHBOURS = 3  # of each medoid, itself included, however many medoids there are
_MOST_SHORTLISTS = 5
_WORTHWHILE = 1e-4  # the share of the cost that a shortlist must save for another to follow
_EQUAL = 1e-10  # costs this close differ only by the order in which the blocks were summed
_CLEARLY_BETTER = 0.01  # the share of the cost that a cold start must save to displace a warm one


def fit(rows: Rows, spec: KMedoidsSpec, seed: int, centres: Array | None = None) -> Fit:
    """With `centres`, one more start begins at the rows nearest to them, and is kept if it is about as good."""
    metric = Metric.of(spec, rows)
    if metric.precomputed:
        centres = None  # distances to another matrix's rows place nothing in this one
    summary = draw_pool(rows, metric, spec.n_clusters, spec.sample_rows, seed, spec.n_init)
    warm = [] if centres is None else [MedoidModel(summary.x, metric).label(centres)]
    if len(summary.x) <= spec.sample_rows:
        found = _improve(Distances(rows, metric, summary), [NO_MEDOIDS] * spec.n_init + warm, spec, seed)
    else:
        found = _improve_nearby(
            rows, metric, summary, _solve_samples(rows, metric, summary, spec, seed) + warm, spec, seed
        )

    models = [MedoidModel(summary.x[solution.medoids], metric) for solution in found]
    scores = _score(rows, models)
    costs = np.array([cost for cost, _ in scores])
    best = int(np.argmax(costs <= costs.min() + _EQUAL * abs(costs.min())))
    if centres is not None and costs[best] >= (1 - _CLEARLY_BETTER) * costs[-1]:
        best = len(found) - 1
    # Where missing values put unequal rows at distance 0, a medoid may be left with no rows.
    places = found[best].medoids[scores[best][1] > 0]
    model, numbers = MedoidModel(summary.x[places], metric), summary.numbers[places]
    attributes = {
        "medoid_indices_": numbers,
        "cluster_centers_": None if metric.precomputed else model.medoids,
        "inertia_": float(costs[best]),
        "n_iter_": found[best].sweeps,
    }
    details = {"cost": float(costs[best]), "n_iter": found[best].sweeps}
    return Fit(model, summary.exact, len(summary.x), attributes=attributes, details=details, exemplars=numbers)


def sweep(rows: Rows, spec: KMedoidsSpec, seed: int, ks: Sequence[int]) -> list[Model]:
    """Each k starts from the medoids of the one before, on the same distances, so the cost never rises."""
    metric, size = Metric.of(spec, rows), spec.with_k(ks[-1]).sample_rows
    summary = draw_pool(rows, metric, ks[-1], size, seed)
    distances, medoids = Distances(rows, metric, summary), NO_MEDOIDS
    models: list[Model] = []
    for k in ks:
        medoids = solve(distances, k, spec.max_iter, generator(seed, "medoid sweep", k), medoids).medoids
        models.append(MedoidModel(summary.x[medoids], metric))
    return models


def _solve_samples(rows: Rows, metric: Metric, pool: Pool, spec: KMedoidsSpec, seed: int) -> list[Array]:
    """Each sample's medoids, as places in the pool."""
    starts = []
    for turn, (places, summary) in enumerate(pool.samples(spec.sample_rows, spec.n_init, seed)):
        rng = generator(seed, "medoid sample", turn)
        starts.append(
            places[solve(Distances(rows, metric, summary), spec.n_clusters, spec.max_iter, rng).medoids]
        )
    return starts


def _improve_nearby(
    rows: Rows, metric: Metric, summary: Summary, starts: list[Array], spec: KMedoidsSpec, seed: int
) -> list[Solution]:
    """Swaps with a shortlist, which is drawn up anew around the medoids for as long as that pays."""
    cost = np.inf
    for _ in range(_MOST_SHORTLISTS):
        shortlist = _neighbours(Distances(rows, metric, summary, np.unique(np.concatenate(starts))))
        found = _improve(Distances(rows, metric, summary, shortlist), starts, spec, seed)
        starts = [solution.medoids for solution in found]
        previous, cost = cost, min(solution.cost for solution in found)
        if cost >= (1 - _WORTHWHILE) * previous:
            break
    return found


def _neighbours(distances: Distances) -> Array:
    """The places of the candidates, and of the rows nearest to each."""
    count = min(max(_SHORTLIST // len(distances.homes), _FEWEST_NEIGHBOURS), len(distances.summary.x))
    places = [distances.homes]
    for _, strip in islice(distances.cycle(), distances.n_strips):
        for column in np.ascontiguousarray(strip.T):
            # `argpartition` would choose among equal distances by the CPU's vector width.
            near = np.flatnonzero(column <= np.partition(column, count - 1)[count - 1])
            places.append(near[np.argsort(column[near], kind="stable")[:count]])
    return np.unique(np.concatenate(places))


def _improve(distances: Distances, starts: list[Array], spec: KMedoidsSpec, seed: int) -> list[Solution]:
    def improve(turn: int) -> Solution:
        rng = generator(seed, "medoids", turn)
        solution = solve(distances, spec.n_clusters, spec.max_iter, rng, starts[turn])
        # Cold starts are put in row order, so that equal solutions are equal arrays. A warm one keeps its own.
        return solution._replace(medoids=np.sort(solution.medoids)) if turn < spec.n_init else solution

    return parallel_map(improve, range(len(starts)))


def _score(rows: Rows, models: list[MedoidModel]) -> list[tuple[float, Array]]:
    """Each model's cost and cluster weights on all rows, in one pass that scores equal models once."""
    distinct = {model.medoids.tobytes(): model for model in models}
    scores = dict(zip(distinct, rows.reduce(_score_block, add, list(distinct.values())), strict=True))
    return [scores[model.medoids.tobytes()] for model in models]


def _score_block(block: Block, models: list[MedoidModel]) -> tuple[tuple[float, Array], ...]:
    w, scores = block.weights, []
    for model in models:
        nearest, distance, _ = model.nearest_two(block.x)
        scores.append((float((w * distance).sum()), np.bincount(nearest, w, model.n_clusters)))
    return tuple(scores)


ALGORITHM = Algorithm(fit, refit=fit, sweep=sweep)
