"""Whole-number and rounded data, whose rows lie in piles on a lattice.

Automatic sizes are counted in piles, so that a cluster doesn't fall apart into its heavy ones. With few piles
that can exceed a whole cluster. Where the piles form groups with clear gaps, the lattice's step does that work
instead: nothing finer is resolved, and sizes are counted in rows.
"""

import numpy as np

from clustering.density.points import Points
from clustering.metrics.metric import Metric
from clustering.neighbours.union_find import join

_MOST_PILES = 20_000  # among more, an automatic size is under 1% of the rows
_PILED = 4  # rows to a pile, on average
_GAP = 2.5  # a gap is this many times the longest step within a group
_LEAST_SHARE = 0.01  # of the rows, for a group
_PILES_TO_A_GROUP = 3  # on average
_TRIED_GAPS = 8
_ROOM = 1.001  # so that rounding leaves out no step


def lattice_groups(points: Points, metric: Metric, least: float) -> tuple[float, float] | None:
    """The longest step within groups, and the lightest one's weight; None without two that weigh `least`."""
    n, total = len(points.w), float(points.w.sum())
    if not 2 * _PILES_TO_A_GROUP <= n <= points.n_distinct <= min(_MOST_PILES, total / _PILED):
        return None
    first, second, lengths = points.tree(metric).spanning_tree()
    ratios = np.divide(lengths[1:], lengths[:-1], out=np.zeros(len(lengths) - 1), where=lengths[:-1] > 0)
    ratios[: n - 1 - n // _PILES_TO_A_GROUP] = 0
    for last in np.argsort(-ratios, kind="stable")[: min(np.sum(ratios >= _GAP), _TRIED_GAPS)]:
        groups = np.arange(n)
        join(groups, first[: last + 1], second[: last + 1], np.empty(last + 1, np.bool_))
        while (groups != groups[groups]).any():
            groups = groups[groups]
        weights = np.bincount(groups, points.w)
        if len(weights := weights[weights >= max(least, _LEAST_SHARE * total)]) > 1:
            return float(lengths[last]) * _ROOM, float(weights.min())
    return None
