"""Embeddings, pixels and words: in so many directions density shows nothing, but neighbours still do."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from clustering.auto.arena import Arena, Method
from clustering.auto.selection import Entrant, Selection
from clustering.auto.specs import VECTOR_WIDTH, AutoClusteringSpec
from clustering.graph.evidence import DIRECTIONS, cohesion, is_wide
from clustering.metrics.metric import Metric

_TRIAL_ROWS = 1_500
_GAIN_ALONE = 0.5  # of cohesion, where no valley bears it out: rows along a curved sheet have some too


def by_neighbours(asked: AutoClusteringSpec, ks: Sequence[int] | None, arena: Arena | None) -> Selection:
    method = _leiden(asked)
    reason = (
        "the rows spread in many directions, where only their nearest neighbours show which belong together"
    )
    winner = Entrant(method.with_k(ks[0]) if ks else method)
    return Selection(winner, "groups", reason, summary=arena.leaves if arena else None)


@dataclass(frozen=True)
class Wide:
    arena: Arena

    @property
    def is_certain(self) -> bool:
        return self.arena.leaves.x.shape[1] >= VECTOR_WIDTH

    def selection(self, ks: Sequence[int] | None, has_valleys: bool) -> Selection | None:
        """None for a table whose neighbours stay together hardly more than chance would have them."""
        arena, method = self.arena, _leiden(self.arena.asked)
        if self.is_certain and not (ks and len(ks) > 1):
            return by_neighbours(arena.asked, ks, arena)
        labels = arena.fitted(method, None, _TRIAL_ROWS)
        chosen = by_neighbours(arena.asked, ks and [int(np.clip(labels.max() + 1, ks[0], ks[-1]))], arena)
        if self.is_certain:
            return chosen
        found = cohesion(arena.leaves.x, labels, Metric(method.spec.metric_name), arena.seed)
        reason = f"{chosen.reason}. {found.sentence.removesuffix('.')}"
        borne_out = found.grade != "none" if has_valleys else found.gain >= _GAIN_ALONE
        return replace(chosen, reason=reason) if borne_out else None


def may_be_wide(arena: Arena) -> Wide | None:
    return Wide(arena) if arena.metric.traits.has_means and is_wide(arena.leaves.x) else None


def _leiden(asked: AutoClusteringSpec) -> Method:
    return Method.of("leiden", asked, **({"metric": DIRECTIONS} if asked.metric == "auto" else {}))
