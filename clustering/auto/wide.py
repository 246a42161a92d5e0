"""Embeddings, pixels and words: in so many directions density shows nothing, but neighbours still do."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from clustering.auto.arena import Arena, Method
from clustering.auto.selection import Entrant, Selection
from clustering.auto.specs import TABLE_GRAPH_ROWS, VECTOR_WIDTH, AutoClusteringSpec
from clustering.evaluation.valleys.witnesses import one_hot_groups
from clustering.graph.evidence import DIRECTIONS, cohesion, is_wide
from clustering.metrics.metric import Metric
from clustering.metrics.wide import FEWEST_DIRECTED

_TRIAL_ROWS = 1_500
_FILLED = 0.9  # of the rows have one of a category's flags. Words and pixels that exclude each other are rarer
_GAIN_ALONE = 0.5  # of cohesion, where no valley bears it out: rows along a curved sheet have some too


def by_neighbours(
    asked: AutoClusteringSpec, ks: Sequence[int] | None, arena: Arena | None, **settings: int
) -> Selection:
    method = _leiden(asked, **settings)
    reason = (
        "the rows spread in many directions, where only their nearest neighbours show which belong together"
    )
    winner = Entrant(method.with_k(ks[0]) if ks else method)
    return Selection(winner, "groups", reason, summary=arena.leaves if arena else None)


@dataclass(frozen=True)
class Wide:
    arena: Arena
    is_certain: bool

    def selection(self, ks: Sequence[int] | None, has_valleys: bool) -> Selection | None:
        """None for a table whose neighbours stay together hardly more than chance would have them."""
        arena, method = self.arena, _leiden(self.arena.asked)
        if self.is_certain and not (ks and len(ks) > 1):
            return by_neighbours(arena.asked, ks, arena)
        labels = arena.fitted(method, None, _TRIAL_ROWS)
        capped = not self.is_certain and arena.leaves.source.n_rows > TABLE_GRAPH_ROWS
        k = ks and [int(np.clip(labels.max() + 1, ks[0], ks[-1]))]
        chosen = by_neighbours(arena.asked, k, arena, **({"summary_size": TABLE_GRAPH_ROWS} if capped else {}))
        if self.is_certain:
            return chosen
        found = cohesion(arena.leaves.x, labels, Metric(method.spec.metric_name), arena.seed)
        reason = f"{chosen.reason}. {found.sentence.removesuffix('.')}"
        borne_out = found.grade != "none" if has_valleys else found.gain >= _GAIN_ALONE
        return replace(chosen, reason=reason) if borne_out else None


def may_be_wide(arena: Arena) -> Wide | None:
    """A category counts as one column, however many features it has become."""
    if not (arena.metric.traits.has_means and is_wide(x := arena.leaves.x)):
        return None
    marked = x > x.min(axis=0)
    categories = [own for own in one_hot_groups(x) if marked[:, own].any(axis=1).mean() >= _FILLED]
    width = x.shape[1] - sum(len(own) - 1 for own in categories)
    return Wide(arena, width >= VECTOR_WIDTH) if width >= FEWEST_DIRECTED else None


def _leiden(asked: AutoClusteringSpec, **settings: Any) -> Method:
    return Method.of("leiden", asked, **settings, **({"metric": DIRECTIONS} if asked.metric == "auto" else {}))
