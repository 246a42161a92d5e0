"""k-means with bounded sizes (Bradley, Bennett and Demiriz, 2000), by a price for each centre.

An iteration surveys the rows, finds the cheapest moves that meet the bounds, and takes the means that those
leave. Several starts are iterated on a small sample, and the best of them on the summary and then on all rows.
Last, the centres stand still while the prices are made exact.

Departure: the paper solves a flow over all rows in each iteration. Here it is over a sample of the borders.
"""

import functools
from operator import attrgetter

import numpy as np

from clustering.blocks import Block, Rows, add, generator, parallel_map
from clustering.errors import InputError
from clustering.jit import Array
from clustering.kmeans import breathing
from clustering.kmeans.balancer import Balancer, Priced
from clustering.kmeans.borders import merged, survey
from clustering.kmeans.centres import CLEARLY_WORSE, embedded, globe_of
from clustering.kmeans.lloyd import distinct
from clustering.kmeans.prices import PricedModel
from clustering.kmeans.solution import Problem
from clustering.kmeans.specs import KMeansSpec
from clustering.kmeans.starts import checked_centres, find_starts, pose, random_rows
from clustering.metrics.metric import Metric
from clustering.model import Fit
from clustering.summaries.coreset import summarise

_BORDER_ROWS, _MOST_BORDER_VALUES = 2_048, 2**22  # for each centre, in a pass over all rows; and in all
# For each centre, in the search. With few, clusters that must share a far group overshoot, and never settle.
_SEARCH_BORDER_ROWS, _FEWEST_BORDER_ROWS, _MOST_SEARCH_BORDER_ROWS = 192, 32, 2**14
_TRIAL_ROWS, _FEWEST_TRIAL_ROWS = 100, 2_000
_STARTS, _FEWEST_STARTS, _STARTED_CENTRES = 8, 2, 512  # with more centres, good and bad luck even out
_TRIAL_TOL, _SUMMARY_TOL, _SEARCH_ITERATIONS = 1e-3, 2e-4, 60


def fit(rows: Rows, spec: KMeansSpec, seed: int, previous: Array | None = None) -> Fit:
    globe, points, k = globe_of(rows, spec), embedded(rows, spec), spec.n_clusters
    total, whole = points.total_weight, not rows.weighted or rows.reduce(_fractions, add) == 0
    spec.possible_ks([k], total, whole)
    border_rows = max(
        min(_BORDER_ROWS * k, _MOST_BORDER_VALUES // (points.n_features + 64)), _FEWEST_BORDER_ROWS * k
    )
    over_all = functools.partial(points.reduce, survey, merged)
    task = Balancer(over_all, border_rows, total, *spec.sizes(total, whole), spec.spherical, seed)
    tol = spec.least_gain
    if not isinstance(spec.init, str) or spec.is_quick(points.n_rows, points.n_features):
        starts = find_starts(points, spec, seed, previous)
        state, exact, size, details = (
            Priced.at(starts.centres[0]),
            starts.exact,
            starts.summary_rows,
            starts.details,
        )
        tol = _TRIAL_TOL if starts.quick and spec.tol == "auto" else tol
    else:
        problem = pose(points, spec, seed)
        warm = None if previous is None else checked_centres(previous, points, spec, "The previous model")
        state, details = _search(task, problem, spec, warm)
        exact, size = problem.exact, rows.n_rows if problem.exact else len(problem)
        task = task.on(problem, border_rows) if exact else task
    state = task.met(task.iterated(state._replace(n_iter=0), spec.max_iter, tol), whole)
    model = PricedModel(state.centres, spec.spherical, globe, prices=state.prices)
    attributes = {"cluster_centers_": model.locations, "n_iter_": state.n_iter, "prices_": state.prices}
    return Fit(model, exact, size, attributes=attributes, details={"n_iter": state.n_iter, **details})


def _search(
    task: Balancer, problem: Problem, spec: KMeansSpec, previous: Array | None
) -> tuple[Priced, dict[str, bool]]:
    k = spec.n_clusters
    size = max(_TRIAL_ROWS * k, _FEWEST_TRIAL_ROWS)
    small = Problem.of(summarise(Rows.of(problem.x, problem.w), Metric(), size, task.seed, k), spec.spherical)
    border_rows = max(min(_SEARCH_BORDER_ROWS * k, _MOST_SEARCH_BORDER_ROWS), _FEWEST_BORDER_ROWS * k)
    trial, refining = (task.on(rows, border_rows) for rows in (small, problem))

    def tried(number: int) -> Priced:
        random = generator(task.seed, "start", number)
        if spec.init == "random" or (spec.searches and number % 2):  # these follow the weight, as sizes do
            start = random_rows(small, k, random)
        else:
            start = (
                breathing.search(small, k, random) if spec.searches and not number else small.seeded(k, random)
            )
        if len(start.centres) < k:
            raise InputError(
                f"n_clusters is {k}, but only {len(start.centres)} distinct rows were found, and equal rows "
                f"share a cluster. Use {len(start.centres)} or fewer."
            )
        return trial.iterated(Priced.at(start.centres), _SEARCH_ITERATIONS, _TRIAL_TOL)

    count = min(max(_STARTED_CENTRES // k, _FEWEST_STARTS), _STARTS) if spec.n_init == "auto" else spec.n_init
    best = min(parallel_map(tried, range(count)), key=attrgetter("sse"))
    best = refining.iterated(best, _SEARCH_ITERATIONS, _SUMMARY_TOL)
    if previous is None:
        return best, {}
    usable = len(distinct(previous)) == len(previous) == k
    warm = refining.iterated(Priced.at(previous), _SEARCH_ITERATIONS, _TRIAL_TOL) if usable else None
    if warm and warm.sse <= CLEARLY_WORSE * best.sse:
        return warm, {"warm_start": True}
    return best, {"warm_start": False}


def _fractions(block: Block) -> int:
    return int(np.count_nonzero(block.weights % 1))
