"""Starting centres, found on a summary of the rows."""

from collections.abc import Sequence
from dataclasses import replace
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from clustering.blocks import Rows, generator, parallel_map
from clustering.errors import InputError
from clustering.jit import Array
from clustering.kmeans import breathing
from clustering.kmeans.centres import CLEARLY_WORSE, CentreModel, embedded, globe_of, unit_rows
from clustering.kmeans.solution import Problem, Solution, least_sse
from clustering.kmeans.sparse import Reduced
from clustering.kmeans.specs import CentroidSpec, StartedSpec
from clustering.metrics.metric import Metric
from clustering.model import Model
from clustering.summaries.coreset import summarise

_POLISH_TOL = 1e-4  # of a cluster's SSE: well below a summary's own error
_SWEEP_DEPTH = 2  # each k starts from the solution for the one before, so few centres can be misplaced


class Starts(NamedTuple):
    centres: list[Array]
    """A (k, d) array for each start, best first. Centres repeat if the summary has fewer distinct rows."""
    support: Array
    """The rows that each centre of the first start was made from."""
    summary_rows: int
    exact: bool
    details: dict[str, bool]
    quick: bool = False


def pose(rows: Rows, spec: CentroidSpec, seed: int) -> Problem:
    """The problem on a summary of embedded rows."""
    summary = summarise(rows, Metric(), spec.summary_rows(rows.n_features), seed, spec.n_clusters)
    if summary.exact:  # with equal rows merged, a weight and that many copies give the very same fit
        summary, _ = summary.distinct()
    elif rows.weighted:  # these weights are estimates, whose last digits follow the blocks and would break ties
        fractions, exponents = np.frexp(summary.w)
        summary = replace(summary, w=np.ldexp(fractions.astype(np.float32), exponents, dtype=np.float64))
    return Problem.of(summary, spec.spherical)


def find_starts(rows: Rows, spec: StartedSpec, seed: int, previous: Array | None = None) -> Starts:
    """The starts that `spec` asks for, or the `previous` centres unless those are clearly worse."""
    k = spec.n_clusters
    if not isinstance(spec.init, str):
        return Starts([checked_centres(spec.init, rows, spec, "init")], np.zeros(k), rows.n_rows, True, {})
    previous = None if previous is None else checked_centres(previous, rows, spec, "The previous model")
    if rows.sparse:
        return _on_main_axes(rows, spec, seed, previous)
    if spec.is_quick(rows.n_rows, rows.n_features) and (starts := _quick(rows, spec, seed, previous)):
        return starts
    problem = pose(rows, spec, seed)
    solutions = parallel_map(_start, range(spec.starts(spec.is_hasty(problem.exact))), problem, spec, seed)
    solutions.sort(key=attrgetter("sse"))
    searched, details = spec.searches, {}
    if searched:
        solutions = solutions[:1]
    if previous is not None:
        warm = _warm(problem, previous, solutions, spec, seed)
        details["warm_start"] = warm is not None
        if warm is not None:
            solutions, searched = [warm], True
    sizes = np.bincount(solutions[0].labels, minlength=k)
    centres = [np.resize(solution.centres, (k, rows.n_features)) for solution in solutions]
    return Starts(
        centres,
        sizes if searched else np.minimum(sizes, 1),
        rows.n_rows if problem.exact else len(problem.x),
        problem.exact,
        details,
    )


def sweep(rows: Rows, spec: StartedSpec, seed: int, ks: Sequence[int]) -> list[Model]:
    """A model for each k. Whatever `init` names, each grows out of the one before, so the SSE never rises."""
    if not isinstance(spec.init, str):
        raise InputError("init gives the centres, and so their number. Drop it, or give one n_clusters.")
    problem = pose(embedded(rows, spec), spec.with_k(max(ks)), seed)
    random = generator(seed, "sweep")
    solutions = [breathing.search(problem, ks[0], random)]
    for k in ks[1:]:
        depth = max(_SWEEP_DEPTH, min(k - len(solutions[-1].centres), breathing.DEPTH))
        grown = breathing.refilled(problem, solutions[-1], k, random)
        solutions.append(breathing.breathe(problem, grown, depth, random))
    return [CentreModel(solution.centres, spec.spherical, globe_of(rows, spec)) for solution in solutions]


def _on_main_axes(rows: Rows, spec: StartedSpec, seed: int, previous: Array | None) -> Starts:
    reduced = Reduced.of(rows, spec, seed)
    if spec.init == "auto":  # the axes say too little of the SSE to repay a closer search
        spec = spec.model_copy(update={"init": "quick"})
    found = find_starts(reduced.rows, spec, seed, None if previous is None else reduced.lowered(previous))
    random = generator(seed, "partition") if previous is None else None
    centres = [
        reduced.improved(own, spec.spherical, random) if spec.searches else reduced.lifted(own)
        for own in found.centres
    ]
    exact = reduced.sample.exact
    # Such a start is a rough one: it counts for one row, and passes must follow.
    return Starts(
        centres,
        np.minimum(found.support, 1),
        rows.n_rows if exact else len(reduced.sample),
        exact,
        found.details,
    )


def _quick(rows: Rows, spec: StartedSpec, seed: int, previous: Array | None) -> Starts | None:
    from clustering.kmeans.quick_start import quick_start

    if (found := quick_start(rows, spec, seed, previous)) is None:
        return None
    exact = rows.n_rows <= spec.quick_rows(rows.n_features)
    details = {} if previous is None else {"warm_start": found.warm}
    size = rows.n_rows if exact else found.summary_rows
    return Starts([found.centres], found.shares * size, size, exact, details, quick=True)


def _start(number: int, problem: Problem, spec: StartedSpec, seed: int) -> Solution:
    random = generator(seed, "start", number)
    if spec.searches:
        found = breathing.search(problem, spec.n_clusters, random, spec.is_hasty(problem.exact))
        return problem.settled(found, tol=0.0 if problem.exact else _POLISH_TOL)
    if spec.init == "k-means++":
        return problem.seeded(spec.n_clusters, random)
    return random_rows(problem, spec.n_clusters, random)


def random_rows(problem: Problem, k: int, random: np.random.Generator) -> Solution:
    distinct, _ = problem.distinct()
    order = np.argsort(random.standard_exponential(len(distinct.w)) / distinct.w, kind="stable")
    return problem.at(distinct.x[order[:k]].astype(np.float64))


def _warm(
    problem: Problem, centres: Array, cold: list[Solution], spec: StartedSpec, seed: int
) -> Solution | None:
    if len(centres) > spec.n_clusters:
        return None
    given = problem.at(centres)
    warm = breathing.refilled(problem, problem.settled(given), spec.n_clusters, generator(seed, "warm"))
    if warm.sse > CLEARLY_WORSE * least_sse([problem.settled(start) for start in cold]).sse:
        return None
    # Centres that still fit came from all rows, and settling them on a summary would only add its noise.
    still_fit = len(centres) == len(warm.centres) and given.sse <= CLEARLY_WORSE * warm.sse
    return given if still_fit else warm


def checked_centres(given: Array | list[list[float]], rows: Rows, spec: StartedSpec, name: str) -> Array:
    centres = np.array(given, np.float64)
    if spec.traits.geographic:
        if centres.shape[1] != 2:
            raise InputError(f"{name} has centres of {centres.shape[1]} features. Give latitude and longitude.")
        return Metric(spec.metric).embed(centres)
    if centres.shape[1] != rows.n_features:
        raise InputError(
            f"{name} has centres of {centres.shape[1]} features, but the rows have {rows.n_features}."
        )
    if spec.spherical and not centres.any(axis=1).all():
        raise InputError(f"{name} has a centre of zeros, which has no direction. Move it, or use euclidean.")
    return unit_rows(centres) if spec.spherical else centres
