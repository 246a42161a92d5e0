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
from clustering.auto.candidates import COMPACT, FAMILIES, GRAPH, MIXTURE
from clustering.auto.kernels import compare
from clustering.evaluation.valleys.scorer import Scorer
from clustering.jit import Array

WEIGHTS = Path(__file__).with_name("weights.json")
SIGNALS = (
    "separation",
    "mean_separation",
    "least_separation",
    "sureness",
    "least_sureness",
    "sure_information",
    "real_information",
    "false_information",
    "real_clusters",
    "false_clusters",
    "hidden_valleys",
    "mean_hidden_valleys",
    "gaussian_shortfall",
    "gaussian_gain",
    "variance_ratio",
    "crossing",
    "smallest",
    "agreement",
    "best_agreement",
    "compact",
    "mixture",
    "graph",
)
_PER_FAMILY = 14  # the candidates of each family that are compared with each other
_COMPARED_ROWS = 1_200
_SAME = 0.99  # an ARI from which two clusterings are one


class Field(NamedTuple):
    """The candidates that are worth comparing."""

    trials: list[Trial]
    signals: Array
    """(trials, SIGNALS)"""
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


def field_of(trials: Sequence[Trial], also: Sequence[Trial] = ()) -> Field:
    """The best of each family by their valleys alone, and then those that must `also` be judged."""
    chosen: list[Trial] = []
    for family in FAMILIES:
        distinct = {id(trial.survey): trial for trial in reversed(trials) if trial.family == family}
        chosen += sorted(distinct.values(), key=_promise)[:_PER_FAMILY]
    chosen += also
    ks, step = np.array([trial.k for trial in chosen]), -(-len(chosen[0].labels) // _COMPARED_ROWS)
    (apart, sizes, splits), agreements = np.zeros((3, len(ks), ks.max())), np.empty((len(ks), len(ks)))
    for i, trial in enumerate(chosen):
        apart[i, : trial.k], sizes[i, : trial.k] = trial.separations, trial.survey.sizes
    compare(np.array([trial.labels[::step] for trial in chosen]), ks, apart**2, agreements, splits)
    return Field(
        chosen, _signals(chosen, ks, apart, sizes, splits, agreements), agreements, len(chosen) - len(also)
    )


def _promise(trial: Trial) -> float:
    return -float(np.sqrt(trial.survey.sizes) @ (trial.separations - 0.4))


def _signals(
    trials: list[Trial], ks: Array, apart: Array, sizes: Array, splits: Array, agreements: Array
) -> Array:
    n, used = len(trials[0].labels), sizes > 0
    shares, families = sizes / n, np.array([trial.family for trial in trials])
    information = -shares * np.log(np.where(used, shares, 1))
    sureness = -np.log(1.005 - apart)  # tells 0.9 from 0.99
    nats, gains, explained, crossing = np.array([trial.survey[3:] for trial in trials]).T
    explained = np.clip(explained, 1e-6, 1 - 1e-6)
    ratios = np.log(explained / (1 - explained) / (ks - 1))  # Calinski and Harabasz's
    # For each other family, the ARI of its nearest candidate.
    nearest = np.array([(agreements * (families == family)).max(axis=1) for family in FAMILIES]).T
    nearest[families[:, None] == np.array(FAMILIES)] = 0
    others = max(len(set(families)) - 1, 1)
    return np.column_stack(
        [
            (shares * apart).sum(axis=1),
            apart.sum(axis=1) / ks,
            np.where(used, apart, 1).min(axis=1),
            (shares * sureness).sum(axis=1),
            np.where(used, sureness, np.inf).min(axis=1),
            (information * apart**6).sum(axis=1),
            (information * apart).sum(axis=1),
            (information * (1 - apart)).sum(axis=1),
            np.log1p(apart.sum(axis=1)),
            np.log1p(ks - apart.sum(axis=1)),
            np.sqrt((shares * splits).sum(axis=1).clip(0)),
            np.sqrt((splits.sum(axis=1) / ks).clip(0)),
            np.log(np.minimum(nats - nats.min(), 3) + 0.02),
            np.arcsinh(3 * np.clip(gains, -2, 2)),
            np.log(np.minimum(ratios.max() - ratios, 3) + 0.05),
            np.log(crossing / (ks - 1) ** 0.5 + 1e-3),
            np.log(np.where(used, shares, 1).min(axis=1) * ks),
            nearest.sum(axis=1) / others,
            nearest.max(axis=1),
            *(families == family for family in (COMPACT, MIXTURE, GRAPH)),
        ]
    )
