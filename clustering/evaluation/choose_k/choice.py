"""Choosing k: one summary is clustered for every k in the range, and each rule names its favourite."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from clustering.blocks import Rows, generator, parallel_map
from clustering.errors import InputError
from clustering.evaluation.choose_k import curves
from clustering.evaluation.scores.catalogue import CHOICE_RULES
from clustering.evaluation.scores.evaluate import finite
from clustering.evaluation.strata import Sample
from clustering.evaluation.verdict.stability import subset
from clustering.jit import Array
from clustering.metrics.metric import Metric
from clustering.model import Algorithm, Model
from clustering.spec import AlgorithmSpec
from clustering.summaries.coreset import summarise
from clustering.summaries.rounding import coarse
from clustering.summaries.summary import Summary

_ROWS, _ROWS_PER_CLUSTER = 4_000, 40
MOST_KS, LARGEST_K = 200, 2_000  # each k is a fit; and the summary, whose pairs are all scored, grows with k
_RUNNERS_UP, _LISTED_SHARES = 2, 20
DEFAULT_RULE = "silhouette"
_SEARCH = ("init", "n_init", "max_iter", "tol", "batch_size", "max_no_improvement")
# Merging a small cluster into its neighbour hardly moves the mean silhouette, and may even raise it. So a k
# that scores within this much of the best, and is at most this many times as large, is tied with it.
_TIE, _TIE_REACH = 0.02, 1.25
_ELBOW_NOISE = 4  # over the root of a cluster's rows: how much the curves of small clusters bend by chance
_ELBOW_SPAN = 0.4  # in log k: slopes are taken over half as many clusters again, which smooths single steps


@dataclass
class Choice:
    best: int
    by: str
    runners_up: list[int]
    at_edge: bool
    """Whether the best k is an end of the range beyond which a better one could lie."""
    ks: list[int]
    """Those tried: none exceeds the distinct rows."""
    curves: dict[str, list[float | None]]
    """For each of ks: silhouette, max_diameter, stability, gap and gap_error; sse, max_variance and
    calinski_harabasz where the metric has means; bic for mixtures."""
    picks: dict[str, int]
    """The k that each rule prefers."""
    rule_of_thumb: int
    """sqrt(n / 2)"""
    summary_rows: int
    exact: bool
    sentence: str
    shares: dict[str, list[float]]
    """For the best k, the runners-up and each rule's pick: the shares of the largest clusters."""


def choose_k(
    rows: Rows, algorithm: Algorithm, spec: AlgorithmSpec, ks: Sequence[int], seed: int, by: str = DEFAULT_RULE
) -> Choice:
    asked = _checked(ks, spec, by)
    metric, size = Metric.of(spec, rows), max(_ROWS, _ROWS_PER_CLUSTER * asked[-1])
    summary = summarise(rows, metric, size, seed, asked[-1])
    distinct, exact = len(summary.distinct()[0]), summary.exact
    ks = [k for k in asked if k <= distinct]
    if not ks:
        raise InputError(
            f"n_clusters starts at {asked[0]}, but the input has only {distinct} distinct rows. "
            f"Use {distinct} or fewer."
        )

    def models_of(part: Rows, seed: int) -> list[Model]:
        return models_for(ks, part, algorithm, spec, seed)

    def labels_of(part: Rows, models: list[Model]) -> list[Array]:
        x = part.collect()[0]
        return [model.label(x) for model in models]

    whole = subset(summary, np.arange(len(summary.w)), metric)
    models = models_of(whole, seed)
    labelings, scored = labels_of(whole, models), _as_sample(summary, seed)
    evidence = max(summary.w.sum(), len(scored)) if exact else summary.w.sum() ** 2 / np.square(summary.w).sum()
    found = curves.pair_curves(scored, labelings, metric) | curves.mean_curves(scored, labelings, metric)
    found |= curves.bic_curve(scored, models, evidence)
    found |= curves.resampled_curves(
        scored, labelings, metric, ks, lambda part, seed: labels_of(part, models_of(part, seed)), seed
    )

    rankings = {
        rule: ranked for rule in CHOICE_RULES if (ranked := _rank(rule, np.array(ks), found, len(scored)))
    }
    if CHOICE_RULES[by] not in found:
        raise InputError(
            f"{by} can't choose k for this algorithm and metric. Use one of: {', '.join(rankings)}."
        )
    ranked = rankings.get(by, ks)
    best = _settle_tie(ranked[0], ks, found) if by == "silhouette" else ranked[0]
    others = [k for k in ranked if k != best][:_RUNNERS_UP]
    at_edge = len(ks) > 1 and (best == asked[-1] < distinct or best == asked[0] > 2)
    picks = {rule: ranked[0] for rule, ranked in rankings.items()}
    shown = {k: np.bincount(labelings[ks.index(k)], scored.w) for k in (best, *others, *picks.values())}
    return Choice(
        best,
        by,
        others,
        at_edge,
        ks,
        {name: [finite(value) for value in values] for name, values in found.items()},
        picks,
        max(round(math.sqrt(rows.n_rows / 2)), 1),
        len(scored),
        exact,
        _sentence(best, others, by, ks, at_edge, tied=best != ranked[0]),
        {str(k): np.sort(w / w.sum())[::-1][:_LISTED_SHARES].tolist() for k, w in shown.items()},
    )


def models_for(
    ks: Sequence[int], rows: Rows, algorithm: Algorithm, spec: AlgorithmSpec, seed: int
) -> list[Model]:
    """A sweep has a search of its own, so settings of the search need a fit for each k."""
    defaults = type(spec).model_fields
    own_search = any(name in defaults and getattr(spec, name) != defaults[name].default for name in _SEARCH)
    has_start = any(
        isinstance(getattr(spec, name), list) for name in spec.start_fields
    )  # which a sweep refuses
    if algorithm.sweep and (spec.makes_tree or has_start or not own_search):
        return algorithm.sweep(rows, spec.with_k(ks[-1]), seed, ks)
    return parallel_map(lambda k: algorithm.fit(rows, spec.with_k(k), seed).model, ks)


def _checked(ks: Sequence[int], spec: AlgorithmSpec, by: str) -> list[int]:
    if spec.count_field is None:
        raise InputError("This algorithm finds the number of clusters by itself, so there is no k to choose.")
    if by not in CHOICE_RULES:
        raise InputError(f"k can't be chosen by {by!r}. Use one of: {', '.join(CHOICE_RULES)}.")
    if not 1 <= len(ks) <= MOST_KS:
        raise InputError(f"The range holds {len(ks):,} values of k. Give 1 to {MOST_KS}.")
    if any(k != int(k) or not 1 <= k <= LARGEST_K for k in ks):
        raise InputError(
            f"The range runs from {min(ks)} to {max(ks)}. Use whole numbers from 1 to {LARGEST_K:,}."
        )
    return sorted({int(k) for k in ks})


def _as_sample(summary: Summary, seed: int) -> Sample:
    """One stratum, whose keys ignore the weights: thinning it keeps what the summary took care to include."""
    n, keys = len(summary), generator(seed, "choice").random(len(summary))
    own = summary.w if summary.exact else np.ones(n)
    return Sample(summary.x, summary.w, summary.numbers, keys, np.zeros(n, np.int32), own, 1)


def _rank(rule: str, ks: Array, found: dict[str, Array], n: int) -> list[int]:
    """The ks that a rule can judge, best first."""
    name = CHOICE_RULES[rule]
    if name not in found:
        return []
    values = found[name]
    if rule.startswith("elbow"):
        values = _bend(ks, values) - _ELBOW_NOISE * np.sqrt(ks / n)
    elif rule == "bic":
        values = -values
    values = coarse(values)  # so that equal scores tie on any processor, and the least k wins
    order = np.argsort(-values, kind="stable")[: np.isfinite(values).sum()]
    if rule == "gap" and len(order):
        # The least k within a standard error of the highest gap.
        first = np.flatnonzero(values >= values[order[0]] - found["gap_error"][order[0]])[0]
        order = np.append(first, order[order != first])
    return ks[order].tolist()


def _settle_tie(best: int, ks: list[int], found: dict[str, Array]) -> int:
    """Calinski-Harabasz, which does notice a merged cluster, decides among the ks tied by silhouette."""
    scores, judge = found["silhouette"], found.get("calinski_harabasz", found["silhouette"])
    at = ks.index(best)
    tied = [i for i in range(at, len(ks)) if ks[i] <= _TIE_REACH * best and scores[i] >= scores[at] - _TIE]
    return ks[max(tied, key=lambda i: coarse(judge[i]).item(), default=at)]


def _bend(ks: Array, values: Array) -> Array:
    """How much a falling curve flattens at each k, on log scales, where data without clusters gives a line."""
    bend, known = np.full(len(ks), np.nan), np.flatnonzero(values > 0)
    if len(known) > 2:
        x, y = np.log(ks[known]), np.log(values[known])
        before, after = np.clip([x - _ELBOW_SPAN, x + _ELBOW_SPAN], x[0], x[-1])
        inner = np.minimum(x - before, after - x) > _ELBOW_SPAN / 3
        left, right = ((np.interp(end, x, y) - y)[inner] / (end - x)[inner] for end in (before, after))
        bend[known[inner]] = right - left
    return bend


def _sentence(best: int, runners_up: list[int], by: str, ks: list[int], at_edge: bool, tied: bool) -> str:
    text = f"k = {best} is the best of {ks[0]} to {ks[-1]} by {by.replace('_', ' ')}"
    text += f", ahead of {' and '.join(map(str, runners_up))}." if runners_up else "."
    text += " Calinski-Harabasz settled a near tie." * tied
    return text + " It lies at the edge of the range, so a wider one may find a better k." * at_edge
