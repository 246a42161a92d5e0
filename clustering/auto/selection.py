"""What the automatic choice came to, and the sentence that says why."""

from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import numpy as np

from clustering.auto.arena import Method
from clustering.jit import Array
from clustering.model import Fit
from clustering.summaries.summary import Summary

Kind = Literal["groups", "segments"]

_LISTED_SHARES, _NAMED_RUNNERS_UP = 20, 2


class Entrant(NamedTuple):
    method: Method
    shares: Array | None = None
    score: float | None = None
    """From 0 to 1. Above one half, the clusters are likelier real groups than not."""
    why: str | None = None

    def __str__(self) -> str:
        k = self.method.spec.k or (0 if self.shares is None else len(self.shares))
        return self.method.name + (f" with {k:,} cluster{'s' * (k != 1)}" if k else "")


@dataclass(frozen=True, eq=False)
class Selection:
    winner: Entrant
    kind: Kind
    reason: str
    others: list[Entrant] = field(default_factory=list)
    summary: Summary | None = None
    tried: int = 1
    kept: bool = False
    """Whether the winner is the previous run's."""
    separation: float | None = None
    """The winner's, where valleys were measured."""

    def account(self, fit: Fit) -> dict[str, Any]:
        """JSON values, once the winner is fitted on all rows."""
        winner, noise = self.winner, 0.0
        if self.summary is not None:
            labels, w = fit.model.label(self.summary.x), self.summary.w
            shares = np.bincount(labels + 1, w, fit.model.n_clusters + 1) / w.sum()
            winner, noise = winner._replace(shares=shares[1:]), float(shares[0])
        sentence = f"{'Kept' if self.kept else 'Chose'} {winner}: {self.reason}."
        if named := list(dict.fromkeys(map(str, self.others)))[:_NAMED_RUNNERS_UP]:
            sentence += f" Runner{'s' * (len(named) > 1)}-up: {'; '.join(named)}."
        first = _listed(winner) | {"n_clusters": fit.model.n_clusters, "noise_share": noise, "chosen": True}
        return {
            "sentence": sentence,
            "kind": self.kind,
            "kept": self.kept,
            "separation": self.separation,
            "summary_rows": fit.summary_rows if self.summary is None else len(self.summary),
            "tried": self.tried,
            "candidates": [first, *map(_listed, self.others)],
        }


def _listed(entrant: Entrant) -> dict[str, Any]:
    shares = [] if entrant.shares is None else sorted(entrant.shares.tolist(), reverse=True)
    return {
        "name": entrant.method.name,
        "settings": entrant.method.settings,
        "n_clusters": len(shares),
        "noise_share": 0.0,
        "shares": [round(share, 6) for share in shares[:_LISTED_SHARES]],
        "score": None if entrant.score is None else round(entrant.score, 3),
        "chosen": False,
        "why": entrant.why,
    }
