"""Mini-batch k-means (Sculley, 2010): each centre is the running mean of the rows that batches gave it.

A step costs O(batch x k x d). Workers hold the batches and return only sums.

Departures: the start is searched for on a coreset, and counts for the rows that it was found on. A centre that
gets few rows is left where it is, because it may stand for a rare cluster.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from clustering.blocks import Rows, generator
from clustering.jit import Array
from clustering.kmeans import breathing
from clustering.kmeans.batches import batches
from clustering.kmeans.centres import CLEARLY_WORSE, CentreModel, embedded, globe_of, moved_centres, untied
from clustering.kmeans.lloyd import distinct, lloyd
from clustering.kmeans.passes import passes_over
from clustering.kmeans.solution import Problem, finite_sse
from clustering.kmeans.specs import MiniBatchKMeansSpec
from clustering.kmeans.starts import find_starts, pose, sweep
from clustering.model import Algorithm, Fit
from clustering.neighbours.nearest import nearest_two
from clustering.summaries.summary import Summary
from clustering.summaries.sums import Sums, cluster_sums

_SMOOTHING = 0.1  # a batch's share in the running SSE


class Running(NamedTuple):
    centres: Array
    weights: Array
    """Of the rows that each centre has been given."""

    def updated(self, sums: Sums, spherical: bool) -> "Running":
        both = sums._replace(weights=sums.weights + self.weights)
        return Running(untied(moved_centres(self.centres, both, spherical)[0], spherical), both.weights)


@dataclass
class _EarlyStop:
    spec: MiniBatchKMeansSpec
    smoothed: float | None = None
    lowest: float = math.inf
    waited: int = 0

    def after(self, sums: Sums, steps: Array) -> bool:
        """Whether to stop, given a batch's sums and how it moved the centres."""
        weight = sums.weights.sum()
        if weight == 0:
            return False
        sse = finite_sse(sums.squares.sum()) / weight
        self.smoothed = sse if self.smoothed is None else self.smoothed + _SMOOTHING * (sse - self.smoothed)
        self.waited = 0 if self.smoothed < self.lowest else self.waited + 1
        self.lowest = min(self.lowest, self.smoothed)
        moved = (sums.weights * (steps * steps).sum(axis=1)).sum() / weight
        settled = self.spec.tol > 0 and moved <= self.spec.tol * self.smoothed
        return settled or self.waited == self.spec.max_no_improvement


def fit(rows: Rows, spec: MiniBatchKMeansSpec, seed: int, previous: Array | None = None) -> Fit:
    globe, rows = globe_of(rows, spec), embedded(rows, spec)
    starts, passes = find_starts(rows, spec, seed, previous), passes_over(rows)
    state = Running(starts.centres[0], starts.support * rows.total_weight / rows.n_rows)
    if not starts.support.all() and not passes.sums(state.centres).weights.all():
        # Some centre is nobody's nearest. Lloyd's passes stop as soon as none is.
        centres = lloyd(passes, state.centres, spec.n_clusters + 1, math.inf, spec.spherical).centres
        state = Running(centres, np.zeros(len(centres)))
    size = min(spec.batch_size or spec.summary_rows(rows.n_features), rows.n_rows)
    stop, n_steps = _EarlyStop(spec), 0
    for batch in batches(rows, size, spec.max_iter * rows.n_rows // size, seed):
        sums, before = passes.batch_sums(batch, state.centres), state.centres
        state, n_steps = state.updated(sums, spec.spherical), n_steps + 1
        if stop.after(sums, state.centres - before):
            break
    n_iter = math.ceil(n_steps * size / rows.n_rows)
    model = CentreModel(state.centres, spec.spherical, globe)
    return Fit(
        model,
        starts.exact and size == rows.n_rows,
        starts.summary_rows if isinstance(spec.init, str) else size,
        attributes=_attributes(model, state, n_steps) | {"n_iter_": n_iter},
        details={"n_iter": n_iter, "n_steps": n_steps, **starts.details},
    )


def partial_fit(rows: Rows, spec: MiniBatchKMeansSpec, seed: int, state: Running | None, n_steps: int) -> Fit:
    """One more step, with all of `rows` as the batch."""
    globe, rows = globe_of(rows, spec), embedded(rows, spec)
    if state is None:
        centres = distinct(find_starts(rows, spec, seed).centres[0])
        state = Running(centres, np.zeros(len(centres)))
    sums = passes_over(rows).sums(state.centres)
    sse, updated = finite_sse(sums.squares.sum()), state.updated(sums, spec.spherical)
    too_few = len(state.centres) < spec.n_clusters and sse > 0
    if not rows.sparse and (too_few or (spec.searches and n_steps and sse > _cheapest_merge(state))):
        updated = _relocated(rows, spec, generator(seed, "relocate", n_steps), state) or updated
    model = CentreModel(updated.centres, spec.spherical, globe)
    return Fit(model, False, rows.n_rows, attributes=_attributes(model, updated, n_steps + 1))


def _cheapest_merge(state: Running) -> float:
    """A lower bound on the SSE that it would cost to free a centre by merging two."""
    return float((state.weights * nearest_two(state.centres, state.centres)[2] ** 2).min() / 2)


def _relocated(
    rows: Rows, spec: MiniBatchKMeansSpec, random: np.random.Generator, state: Running
) -> Running | None:
    """Move centres to where the batch has clusters that earlier ones lacked, as a sorted stream does.

    Each centre stands in for its earlier rows. None unless that is clearly better than a plain step.
    """
    from scipy.optimize import linear_sum_assignment
    from scipy.spatial.distance import cdist

    batch = pose(rows, spec, int(random.integers(2**31)))
    used = state.weights > 0
    x, w = np.concatenate([state.centres[used], batch.x]), np.concatenate([state.weights[used], batch.w])
    problem = Problem.of(Summary.whole(x, w), spec.spherical)
    before = problem.at(state.centres)
    sums = cluster_sums(x, w, before.labels, state.centres)
    _, step_gains = moved_centres(state.centres, sums, spec.spherical)
    grown = breathing.refilled(problem, problem.settled(before), spec.n_clusters, random)
    best = breathing.breathe(problem, grown, breathing.DEPTH, random)
    if len(best.centres) < len(state.centres) or before.sse - step_gains.sum() <= CLEARLY_WORSE * best.sse:
        return None
    kept = linear_sum_assignment(cdist(state.centres, best.centres))[1]  # clusters keep their numbers
    order = np.append(kept, np.setdiff1d(np.arange(len(best.centres)), kept))
    return Running(best.centres[order], np.bincount(best.labels, w, len(order))[order])


def _attributes(model: CentreModel, state: Running, n_steps: int) -> dict[str, object]:
    return {"cluster_centers_": model.locations, "counts_": state.weights, "n_steps_": n_steps}


ALGORITHM = Algorithm(fit, fit, sweep)
