"""One score for candidates of any family: a valley on every border, and none left inside a cluster.

Where valleys don't decide, as among clusters that overlap, the fit of Gaussians and the agreement between
families do. The weights were fitted on generated tables, so that the best score tends to have the best ARI, and
so that no candidate scores above zero on a table without clusters.
"""

import functools
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from clustering.auto.arena import Trial
from clustering.auto.candidates import COMPACT, FAMILIES
from clustering.auto.signals import signals_of
from clustering.evaluation.valleys.scorer import Scorer
from clustering.evaluation.valleys.terrain import Terrain
from clustering.jit import Array

WEIGHTS = Path(__file__).with_name("weights.json")
_PER_FAMILY = 14  # the candidates of each family that are compared with each other
_DOUBTFUL = 0.4  # a cluster of less separation counts against its candidate
_SAME = 0.99  # an ARI from which two clusterings are one


class Field(NamedTuple):
    """The candidates that are worth comparing."""

    trials: list[Trial]
    signals: dict[str, Array]
    agreements: Array
    """(trials, trials) ARIs."""
    entered: int
    """How many of them, from the first, can win."""


@functools.cache
def _scorer(name: str) -> Scorer:
    return Scorer.load(WEIGHTS, name)


def ranked(field: Field, k_is_given: bool) -> tuple[list[int], Array]:
    """The places of the distinct clusterings, best first, each under its plainest family; and all scores."""
    scores = _scorer("given" if k_is_given else "free")(field.signals)
    ks, families = np.array([(trial.k, FAMILIES.index(trial.family)) for trial in field.trials]).T
    places, seen = [], np.arange(len(scores)) >= field.entered
    for best in np.argsort(-scores, kind="stable"):
        if not seen[best]:
            same = np.flatnonzero((field.agreements[best] >= _SAME) & (ks == ks[best]) & ~seen)
            places.append(int(same[np.lexsort([-scores[same], families[same]])[0]]))
            seen[same], scores[places[-1]] = True, scores[best]
    return places, scores


def field_of(terrain: Terrain, trials: Sequence[Trial], also: Sequence[Trial] = ()) -> Field:
    """The best of each family by their valleys alone, and then those that must `also` be judged."""
    chosen: list[Trial] = []
    for family in FAMILIES:
        distinct = {id(trial.survey): trial for trial in reversed(trials) if trial.family == family}
        chosen += sorted(distinct.values(), key=_promise)[:_PER_FAMILY]
    chosen += also
    signals, agreements = signals_of(terrain, chosen, [trial for trial in trials if trial.family == COMPACT])
    return Field(chosen, signals, agreements, len(chosen) - len(also))


def _promise(trial: Trial) -> float:
    return -float(np.sqrt(trial.survey.sizes) @ (trial.separations - _DOUBTFUL))
