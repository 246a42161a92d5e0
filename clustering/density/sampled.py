"""DBSCAN's core rows for data of any size, with `eps` and `min_samples` in their full-data meaning.

The rows take their turns in a random order, in rounds of growing size. A row near a known core row is settled.
The others are candidates, and a pass counts their neighbours in every block: counts add, so nothing is
shuffled. Those that prove to be core rows link the clusters, and are then thinned to a net that covers them.

So every kept row is a true core row and every link a true link, unlike in DBSCAN++ (Jang and Jiang, 2019),
whose cores are too sparse to connect. What can be missed is a row at a cluster's rim, or a thin bridge; there
the net is finer. A separate sample, whose core rows are known, measures what is missed, and too much stops the
fit.
"""

import functools
from typing import Any, NamedTuple

import numpy as np

from clustering.blocks import Block, Rows, add, stream, uniforms
from clustering.density.models import CoreModel, lookup
from clustering.density.points import Points, sampled_points
from clustering.errors import InputError
from clustering.jit import Array
from clustering.metrics.metric import Metric
from clustering.model import NOISE
from clustering.neighbours.kd_build import arrange
from clustering.neighbours.kdtree import ROUNDING, KDTree
from clustering.neighbours.references import References
from clustering.summaries.equal_rows import group_equal
from clustering.summaries.priority import Keyed, keep_least
from clustering.summaries.summary import rows_at

_INNER_COVER, _RIM_COVER = 1 / 2, 1 / 8  # how far a kept core row stands for others, as shares of eps
_WIDEST_COVER = 0.9
_COARSER = 1.2  # covers grow by this factor until the net fits the budget
_FIRST_SHARE, _FIRST_ROWS = 0.05, (2_000, 100_000)  # the first round: this share, within these bounds
_GROWTH = 5  # each round reaches this many times as far into the random order
_MOST_CANDIDATES = 1_000_000  # of a round: each is searched for in every block
_SPARE_VALUES = 2**20  # a round may always hold this many, since a few megabytes can save several passes
_MOST_ROUNDS = 16
_AUDIT_ROWS = 20_000  # measures a share of 1% to within a tenth of it
_NEGLIGIBLE, _TOLERABLE = (
    0.001,
    0.01,
)  # shares of rows in doubt: no more rounds below one, no result above the other


class Cores(NamedTuple):
    """Known core rows, in the data's order."""

    x: Array
    numbers: Array
    groups: Array
    """Equal for rows that are known to be connected."""
    on_rim: Array
    """Whether a row that is not core, or a core row of another group, is near."""
    covers: Array

    def take(self, index: Array) -> "Cores":
        return Cores(*(field[index] for field in self))


def find_cores(
    rows: Rows, metric: Metric, eps: float, min_samples: int, budget: int, seed: int
) -> tuple[Cores, dict[str, Any]]:
    """At most `budget` core rows that label the data as all would, and an account. Two passes a round."""
    audit = sampled_points(rows, metric, _AUDIT_ROWS, seed, "audit")
    none = np.empty(0, np.int64)
    cores = Cores(audit.x[:0], none, none, np.empty(0, np.bool_), np.empty(0))
    model, labels = _model(cores, metric, eps), np.full(len(audit.x), NOISE)
    most, key = min(max(budget, _SPARE_VALUES // rows.n_features), _MOST_CANDIDATES), stream(seed, "turns")
    earliest = functools.partial(keep_least, size=most)
    start, stop = 0.0, min(float(np.clip(_FIRST_SHARE * rows.n_rows, *_FIRST_ROWS)) / rows.n_rows, 1.0)
    coarseness, tested, rounds = 1.0, 0, 0
    while True:
        drawn = rows.reduce(_draw, earliest, model, key, rows.total_weight / rows.n_rows, start, stop, most)
        stop = float(drawn.keys.max()) if len(drawn.keys) == most else stop
        drawn = drawn.distinct()[0]
        is_core = _are_cores(
            rows, metric, drawn.x if rounds else np.vstack([drawn.x, audit.x]), eps, min_samples
        )
        if not rounds:
            is_core, clustered = is_core[: len(drawn.x)], is_core[len(drawn.x) :]
        clustered |= _any_within(metric, drawn.x[is_core], eps, audit.x)
        cores, coarseness = _absorb(cores, drawn, is_core, metric, eps, budget, coarseness)
        model, before = _model(cores, metric, eps), labels
        labels = model.label(audit.x)
        tested, rounds = tested + len(drawn.x), rounds + 1

        # The error falls about as 1 / (share of rows seen), so the last change tells what is left.
        left = min(start, 1 - stop) / (stop - start) if start else float(stop < 1)
        doubt = _share(audit, clustered & (labels == NOISE)) + left * _change(audit, before, labels)
        if stop == 1 or rounds == _MOST_ROUNDS or (doubt < _NEGLIGIBLE and start):
            break
        start, stop = stop, min(stop * _GROWTH, 1.0)
    if doubt > _TOLERABLE:
        raise _too_small(
            budget, eps, f"leaves about {min(doubt, 1):.1%} of the rows in the wrong cluster or in none"
        )
    return cores, {"core_rows": len(cores.x), "candidates": tested, "rounds": rounds, "share_in_doubt": doubt}


def _model(cores: Cores, metric: Metric, eps: float) -> CoreModel:
    return CoreModel(References.of(metric, cores.x, cores.numbers), cores.groups, eps, cores.covers)


def _draw(
    block: Block, model: CoreModel, key: int, mean_weight: float, start: float, stop: float, most: int
) -> Keyed:
    """The unsettled rows whose turn is after `start` and up to `stop`. A heavier row's turn comes sooner."""
    turns = uniforms(key, block.start, len(block.x))
    if block.w is not None:
        with np.errstate(divide="ignore"):
            turns = np.where(block.w > 0, -np.expm1(np.log1p(-turns) * mean_weight / block.w), np.inf)
    index = np.flatnonzero((turns > start) & (turns <= stop))
    assert model.covers is not None
    found, distances = model.references.within(block.x[index], model.covers.max(initial=0))
    index = index[distances > lookup(model.covers, found, 0)]
    return keep_least([Keyed(*rows_at(block, index), turns[index])], most)


def _are_cores(rows: Rows, metric: Metric, x: Array, eps: float, min_samples: int) -> Array:
    is_core, enough = np.empty(len(x), np.bool_), min_samples * ROUNDING
    if len(x):
        order = arrange(metric.embed(x))[0]  # neighbours in turn keep each block's tree in the cache
        is_core[order] = rows.reduce(_count, add, metric, x[order], eps, enough) >= enough
    return is_core


def _count(block: Block, metric: Metric, x: Array, eps: float, enough: float) -> Array:
    return KDTree(metric, block.x).weight_within(eps, block.weights, enough, x, sort=False)


def _absorb(
    known: Cores, drawn: Keyed, is_core: Array, metric: Metric, eps: float, budget: int, coarseness: float
) -> tuple[Cores, float]:
    """Link the new core rows with the known ones, and thin them to a net that fits the budget."""
    x, numbers = np.vstack([known.x, drawn.x[is_core]]), np.append(known.numbers, drawn.numbers[is_core])
    is_new, tree = np.arange(len(x)) >= len(known.x), KDTree(metric, x)
    groups = tree.components(eps, np.append(known.groups, -1 - np.arange(is_core.sum())))
    on_rim = _any_within(metric, drawn.x[~is_core], eps, x)
    on_rim[~is_new] |= known.on_rim
    fine = on_rim | tree.near_other_groups(2 * eps, groups)
    while True:
        covers = eps * np.minimum(coarseness * np.where(fine, _RIM_COVER, _INNER_COVER), _WIDEST_COVER)
        kept = np.flatnonzero(tree.net(covers, (2 * is_new + ~fine).astype(np.int8)))
        if len(kept) <= budget:
            return Cores(x, numbers, groups, on_rim, covers).take(kept[np.argsort(numbers[kept])]), coarseness
        if coarseness * _RIM_COVER >= _INNER_COVER:
            raise _too_small(budget, eps, "can't cover the clusters")
        coarseness *= _COARSER


def _any_within(metric: Metric, x: Array, eps: float, queries: Array) -> Array:
    return KDTree(metric, x).weight_within(eps, np.ones(len(x)), 1, queries) > 0


def _share(audit: Points, chosen: Array) -> float:
    return float(audit.w[chosen].sum() / audit.w.sum())


def _change(audit: Points, before: Array, after: Array) -> float:
    """The share of rows that entered or left a cluster, or whose cluster was merged into a larger one."""
    both = (before != NOISE) & (after != NOISE)
    firsts, places, _ = group_equal(np.column_stack([before[both], after[both]]))
    largest = np.zeros(after.max(initial=0) + 1)
    np.maximum.at(largest, after[both][firsts], np.bincount(places, audit.w[both]))
    return _share(audit, (before != NOISE) | (after != NOISE)) - float(largest.sum() / audit.w.sum())


def _too_small(budget: int, eps: float, fault: str) -> InputError:
    return InputError(
        f"At eps {eps:g}, a summary_size of {budget:,} {fault}. Raise summary_size, or raise eps and "
        "min_samples together: at the same density, a larger eps needs far fewer core rows."
    )
