"""Bisecting k-means (Steinbach, Karypis and Kumar, 2000): split a leaf by 2-means until there are k.

Every leaf is split on trial once, when it appears, and the trial waits until the leaf's turn comes. The tree is
grown on a coreset, in O(rows x depth x d). Passes over all rows then choose again among the splits and the
trials still waiting, and refine those chosen.

Departure: by default the next leaf is the one whose split lowers the SSE most.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from clustering.blocks import Block, Rows, add, generator
from clustering.hierarchy.tree import cophenetic_details
from clustering.jit import Array
from clustering.kmeans.centres import embedded, globe_of, moved_centres, unit_rows
from clustering.kmeans.lloyd import lloyd
from clustering.kmeans.passes import passes_over
from clustering.kmeans.recentring import Measured, best_splits, recentred
from clustering.kmeans.solution import Problem, Solution, least_sse
from clustering.kmeans.sparse import Reduced
from clustering.kmeans.specs import BisectingKMeansSpec
from clustering.kmeans.starts import pose
from clustering.kmeans.tree import BisectingModel, Splits
from clustering.model import Algorithm, Fit, Model
from clustering.summaries.sums import cluster_sums

_POWER_STEPS = 8  # toward the main axis; where more would be needed, the next axis is nearly as long


class _Leaf(NamedTuple):
    rows: Problem
    trial: Solution | None
    """None if its rows are all equal."""
    priority: float


def fit(rows: Rows, spec: BisectingKMeansSpec, seed: int) -> Fit:
    globe, rows = globe_of(rows, spec), embedded(rows, spec)
    reduced = Reduced.of(rows, spec, seed) if rows.sparse else None
    problem = replace(pose(reduced.rows, spec, seed), exact=False) if reduced else pose(rows, spec, seed)
    model, n_iter = _finish(rows, problem, _grow(problem, spec, seed), spec, reduced)
    model = replace(model, globe=globe)
    return Fit(
        model,
        problem.exact,
        rows.n_rows if problem.exact else len(problem.x),
        attributes={"cluster_centers_": model.locations, "n_iter_": n_iter, "linkage_matrix_": model.linkage},
        details={"n_iter": n_iter, **cophenetic_details(model.linkage, model.leaf_means, model.leaf_weights)},
    )


def sweep(rows: Rows, spec: BisectingKMeansSpec, seed: int, ks: Sequence[int]) -> list[Model]:
    """One tree serves every k."""
    globe, rows, spec = globe_of(rows, spec), embedded(rows, spec), spec.with_k(max(ks))
    problem = pose(rows, spec, seed)
    splits = _grow(problem, spec, seed)
    if spec.refine:
        return [replace(_finish(rows, problem, splits.first(k - 1), spec)[0], globe=globe) for k in ks]
    model = replace(_finish(rows, problem, splits, spec)[0], globe=globe)
    return [model.cut(min(k, model.n_clusters)) for k in ks]


def _grow(problem: Problem, spec: BisectingKMeansSpec, seed: int) -> Splits:
    random = generator(seed, "splits")
    leaves, parents, pairs = [_leaf(problem, spec, random)], [], []
    while len(leaves) < spec.n_clusters:
        parent = int(np.argmax([leaf.priority for leaf in leaves]))
        rows, trial, _ = leaves[parent]
        if trial is None:
            break
        halves = (rows.take(trial.labels == side) for side in (0, 1))
        leaves[parent], second = (_leaf(half, spec, random) for half in halves)
        leaves.append(second)
        parents.append(parent)
        pairs.append(trial.centres)
    if spec.n_clusters > 1 and not (problem.exact or spec.refine):  # all rows may prefer a waiting trial
        waiting = {parent: leaf.trial.centres for parent, leaf in enumerate(leaves) if leaf.trial}
        parents, pairs = [*parents, *waiting], [*pairs, *waiting.values()]
    return Splits(np.array(parents, np.int64), np.array(pairs).reshape(-1, 2, problem.x.shape[1]))


def _leaf(rows: Problem, spec: BisectingKMeansSpec, random: np.random.Generator) -> _Leaf:
    anchor = rows.x[:1].astype(np.float64)
    sums = cluster_sums(rows.x, rows.w, np.zeros(len(rows.x), np.int32), anchor)
    whole = rows.at(moved_centres(anchor, sums, rows.spherical)[0])
    if rows.is_solved(whole):
        return _Leaf(rows, None, -np.inf)
    trials: list[Solution] = []
    # On the sphere a nudged start can leave a half empty. One from k-means++ then takes its place.
    for attempt in range(spec.n_init + 1):
        start = rows.seeded(2, random) if attempt else rows.at(_nudged(rows, anchor + sums.shifts, whole))
        trial = rows.settled(start, tol=spec.tol, max_iter=spec.max_iter)
        if 0 < trial.labels.sum() < len(rows.x):
            trials.append(trial)
        if len(trials) == spec.n_init:
            break
    if not trials:
        return _Leaf(rows, None, -np.inf)
    best = least_sse(trials)
    return _Leaf(rows, best, spec.priority(whole.sse, whole.sse - best.sse, sums.weights[0]))


def _nudged(rows: Problem, mean: Array, whole: Solution) -> Array:
    """The mean, moved both ways along the main axis by the rows' spread."""
    spread = np.sqrt(whole.sse / rows.w.sum())
    offsets = (rows.x - mean) / spread
    axis = offsets[np.argmax(rows.w * whole.squares)]
    for _ in range(_POWER_STEPS):
        axis = unit_rows(np.einsum("i,ij->j", rows.w * np.einsum("ij,j->i", offsets, axis), offsets)[None])[0]
    pair = mean + np.array([[-spread], [spread]]) * axis
    return unit_rows(pair) if rows.spherical else pair


def _finish(
    rows: Rows, problem: Problem, splits: Splits, spec: BisectingKMeansSpec, reduced: Reduced | None = None
) -> tuple[BisectingModel, int]:
    """The model with its leaves measured on all rows, and the passes that took."""
    members = np.unique(splits.leaves(problem.x), return_index=True)[1]
    anchors = problem.x[members].astype(np.float64)
    if reduced:
        pairs = reduced.lifted(splits.pairs.reshape(-1, anchors.shape[1])).reshape(-1, 2, rows.n_features)
        splits, anchors = splits._replace(pairs=pairs), reduced.lifted(anchors)
    tree = Measured.of(rows, splits, anchors)
    if not spec.refine:
        splits, leaves, n_iter = tree if problem.exact else recentred(rows, best_splits(tree, spec), spec)
        return BisectingModel.of(splits, leaves.mean, leaves.weight, spec.spherical, False), n_iter
    start = unit_rows(tree.leaves.mean) if spec.spherical else tree.leaves.mean
    centres, n_iter, labels = lloyd(passes_over(rows, start), start, spec.max_iter, spec.tol, spec.spherical)
    weights = rows.reduce(_weights, add, labels, len(centres))
    return BisectingModel.of(splits.first(len(centres) - 1), centres, weights, spec.spherical, True), n_iter + 1


def _weights(block: Block, labels: Array, k: int) -> Array:
    return np.bincount(labels, block.weights, k)


ALGORITHM = Algorithm(fit, sweep=sweep)
