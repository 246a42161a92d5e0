"""Are the clusters real? Two comparisons with data that is like the sample but has no clusters.

Tightness: the variance between the clusters over that within them, as a multiple of what k-means, which
maximises it, reaches on the baseline. Border ratio: the rows on the clusters' borders, as a share of those
that the baseline has there. Neither refits the algorithm, so one verdict serves all of them. Where they
find less than clear clusters, the tests in `witnessed` may raise the grade.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from clustering.blocks import generator, parallel_map
from clustering.evaluation.coordinates import flat_columns
from clustering.evaluation.scores.silhouette import sweep_pairs
from clustering.evaluation.strata import Sample
from clustering.evaluation.tally import Tally
from clustering.evaluation.verdict.baseline import Baseline
from clustering.evaluation.verdict.borders import NEIGHBOURS, Borders, count_borders
from clustering.evaluation.verdict.witnessed import Finding, Grade, by_separation, further_findings
from clustering.evaluation.verdict.yardstick import explained_variance, kmeans_labels
from clustering.jit import Array
from clustering.metrics.metric import Metric
from clustering.neighbours.references import References
from clustering.summaries.summary import Summary

_ROWS, _ROWS_PER_CLUSTER = 1_000, 30  # the thresholds below are set for samples of this size
_BASELINE_ROWS, _FEWEST_DRAWS, _MOST_DRAWS = 2_000, 2, 4
_RARE_ROWS = 10  # a cluster of fewer is hard to tell from a few outliers

_NEGLIGIBLE = 0.01  # of the variance: explaining 99.99% is no tighter than 99.9%
_FREEDOM = 2  # small clusters are tight by chance: tightness is divided by exp(this x clusters / rows)
# A cluster stands apart at this border ratio. Seeing no row is evidence only where several were due.
_APART, _UNSEEN_ROWS = 0.2, 0.7

_BORDERS = "have {border_share:.0%} of the rows on their borders"
_VARIANCE = "explain {explained_variance:.0%} of the variance"
_GRADES = ("none", "weak", "clear")


class _Bar(NamedTuple):
    """One way to earn a grade: at least this tightness and apart share, and at most this ratio and chance."""

    grade: Grade
    tightness: float = 0.0
    border_ratio: float = np.inf
    border_chance: float = 1.0
    apart_share: float = 0.0


# Each lies beyond what k-means, linkages and density methods reach on Gaussian, uniform, skewed and
# independent categorical data. Algorithms seek out chance gaps, so borders alone must be far emptier than
# chance would allow.
_TIGHT, _SOMEWHAT_TIGHT = 1.55, 1.15
_BARS = (
    _Bar("clear", border_ratio=0.12, border_chance=3e-4),
    _Bar("clear", border_ratio=0.33, border_chance=1e-6),
    _Bar("clear", _SOMEWHAT_TIGHT, border_ratio=0.35, border_chance=1e-3),
    _Bar("clear", _TIGHT, border_ratio=0.5, border_chance=0.1),
    _Bar("clear", _TIGHT, apart_share=0.3),
    _Bar("weak", _TIGHT),
    _Bar("weak", border_ratio=0.45, border_chance=1e-7),
    _Bar("weak", _SOMEWHAT_TIGHT, border_ratio=0.4, border_chance=0.05),
    _Bar("weak", _SOMEWHAT_TIGHT, border_ratio=0.72, border_chance=0.01),
)
# Combinations of a few categories have no space between them in which to look for a valley.
_DISCRETE_BARS = (_Bar("clear", tightness=4.0), *_BARS)


@dataclass
class Verdict:
    verdict: Grade
    sentence: str
    figures: dict[str, float] = field(default_factory=dict)
    """explained_variance and baseline_explained_variance; tightness; border_share, baseline_border_share and
    border_ratio, with the border_chance of so low a count; apart_share; sample_rows; and any further test's."""


def verdict(tally: Tally, seed: int, selection: Mapping[str, Any] | None = None) -> Verdict:
    """`selection` is the account of an automatic choice, with which the verdict must agree."""
    found = tally.moments.clusters()
    if len(found.labels) < 2:
        return Verdict("none", "There is only one cluster." if len(found.labels) else "Every row is noise.")
    best = _against_baseline(tally, seed)
    if best.verdict != "clear":
        for finding in further_findings(tally.sample.without_table(), tally.metric, seed):
            best = _raised(best, finding)
    if not selection or selection["kept"]:
        return best
    if selection["kind"] == "segments" and best.verdict == "clear":
        return replace(best, verdict="weak", sentence=f"{best.sentence} But not every border lies in a valley.")
    if selection["kind"] == "groups" and selection["separation"] is not None:
        best = _raised(best, by_separation(selection["separation"]))
        return _raised(
            best, Finding("weak", "They overlap, but describe the rows better than one group does.", {})
        )
    return best


def _raised(best: Verdict, finding: Finding) -> Verdict:
    figures = best.figures | finding.figures
    if _GRADES.index(finding.grade) > _GRADES.index(best.verdict):
        return Verdict(finding.grade, finding.sentence, figures)
    return replace(best, figures=figures)


def _against_baseline(tally: Tally, seed: int) -> Verdict:
    found = tally.moments.clusters()
    random, sample = generator(seed, "verdict"), tally.sample.without_table()
    size = min(max(_ROWS, _ROWS_PER_CLUSTER * len(found.labels)), tally.sample_rows)
    rows = sample.thin(size, 0)
    repeats = _repeats(rows, len(rows) < len(sample), size)
    labels = np.repeat(rows.labels, repeats)
    if _second_largest(labels) <= (1 if len(rows) == len(sample) else NEIGHBOURS):
        return _judge_rare(tally)
    x = np.repeat(flat_columns(rows.x, rows.numbers, tally.metric), repeats, axis=0)
    figures, discrete = _compare(x, labels, repeats.sum() ** 2 / np.square(repeats).sum(), tally, random)
    bar = _bar_met(figures, discrete)
    few = bar.grade != "clear" and len(x) < _RARE_ROWS * len(found.labels)
    return Verdict(
        bar.grade, _evidence(bar, figures) + few * ", but the test has few rows of each cluster" + ".", figures
    )


def _evidence(bar: _Bar, figures: dict[str, float]) -> str:
    """The comparisons that earned the grade; for `none`, both."""
    claims = [
        (_BORDERS, "baseline_border_share", bar.border_ratio < np.inf),
        (_VARIANCE, "baseline_explained_variance", bar.tightness > 0),
    ]
    cited = [claim for claim in claims if claim[2]] or claims
    ours = " and ".join(text.format(**figures) for text, _, _ in cited)
    usual = " and ".join(f"{figures[name]:.0%}" for _, name, _ in cited)
    return f"These clusters {ours}, where similar data without clusters gives {usual}"


def _repeats(rows: Sample, thinned: bool, size: int) -> Array:
    """How often to repeat each row so that all count alike: systematic resampling."""
    w = np.maximum(rows.own, 1 / rows.keys.max()) if thinned else rows.own
    total = min(max(len(rows), round(w.sum())), size)
    return np.diff(np.floor(np.cumsum(w) * (total / w.sum()) + 0.5), prepend=0).astype(int)


def _second_largest(labels: Array) -> int:
    return int(np.sort(np.bincount(labels[labels >= 0], minlength=2))[-2])


def _judge_rare(tally: Tally) -> Verdict:
    """At most one cluster is common enough to compare. The others are clear only if they lie far out."""
    found = tally.moments.clusters()
    if found.members.min() >= _RARE_ROWS and 2 * found.weights.sum() > tally.moments.weights.sum():
        rows = tally.sample.without_table().without_noise().thin(_ROWS, _RARE_ROWS)
        pairs = sweep_pairs(rows, np.arange(len(rows)), tally.metric)[0] if len(rows) <= 2 * _ROWS else None
        if pairs and pairs.nearest_other.min() > pairs.farthest_own.max():
            return Verdict("clear", "All clusters but one are rare, but each gap is wider than any cluster.")
    return Verdict("none", "At most one cluster is large enough to tell from chance.")


def _compare(
    x: Array, labels: Array, effective: float, tally: Tally, random: np.random.Generator
) -> tuple[dict[str, float], bool]:
    """The figures, and whether every column is discrete. `effective` is how many rows the weights leave."""
    baseline, points = Baseline(x), tally.metric.cartesian(x)
    distinct = Summary.whole(points).distinct()[0].numbers
    # Repeats of a measured row are no further evidence; repeats of a combination of categories are.
    independent = min(len(distinct), effective)
    count = len(x) if baseline.discrete else max(round(independent), 2)
    draws = min(max(_BASELINE_ROWS // count, _FEWEST_DRAWS), _MOST_DRAWS)
    drawn = [tally.metric.cartesian(baseline.draw(count, random)) for _ in range(draws)]
    figures = _tightness(points, labels, drawn, random, tally.drawn.x.dtype)
    real, others = points[random.permutation(len(x))[:_ROWS]], np.concatenate(drawn)[:_BASELINE_ROWS]
    sizes = np.bincount(labels[slice(None) if baseline.discrete else distinct] + 1)[1:]
    borders = count_borders(points[distinct], labels[distinct], sizes, real, others)
    figures |= _border_figures(borders, min(independent / len(x), 1)) | {"sample_rows": len(x)}
    return {name: float(value) for name, value in figures.items()}, baseline.discrete


def _tightness(
    points: Array, labels: Array, drawn: list[Array], random: np.random.Generator, dtype: Any
) -> dict[str, float]:
    # Noise joins its nearest cluster: leaving out the rows between clusters would make any look tight.
    noise, labels = labels < 0, labels.copy()
    if noise.any():
        centred = points - points.mean(axis=0)
        nearest = References(Metric(), centred[~noise]).nearest(centred[noise].astype(dtype))
        labels[noise] = labels[~noise][nearest]
    k, explained = len(np.unique(labels)), explained_variance(points, labels)

    def reach(job: tuple[Array, np.random.Generator]) -> float:
        return explained_variance(job[0], kmeans_labels(job[0], k, job[1], dtype))

    usual = float(np.mean(parallel_map(reach, zip(drawn, random.spawn(len(drawn)), strict=True))))
    return {
        "explained_variance": explained,
        "baseline_explained_variance": usual,
        "tightness": _odds(explained) / _odds(usual) / np.exp(_FREEDOM * k / len(drawn[0])),
    }


def poisson_at_most(count: int, mean: float) -> float:
    """SciPy's would add a twentieth to a small job's time, in its import."""
    with np.errstate(divide="ignore"):
        logs = np.cumsum(np.log(mean / np.arange(1, count + 1)))
    return min(float(np.exp(np.append(logs, 0) - mean).sum()), 1.0)


def _border_figures(borders: Borders, worth: float) -> dict[str, float]:
    """Each row counts as `worth` independent ones."""
    rows, observed, expected = (float(counts.sum()) for counts in borders)
    apart = borders.observed * worth + _UNSEEN_ROWS <= _APART * borders.expected * worth
    return {
        "border_share": observed / rows,
        "baseline_border_share": expected / rows,
        "border_ratio": observed / expected if expected else 1.0,
        "border_chance": poisson_at_most(round(observed * worth), expected * worth),
        "apart_share": borders.rows[apart].sum() / rows,
    }


def _odds(share: float) -> float:
    return (share + _NEGLIGIBLE) / (1 - share + _NEGLIGIBLE)


def _bar_met(figures: dict[str, float], discrete: bool) -> _Bar:
    for bar in _DISCRETE_BARS if discrete else _BARS:
        enough = figures["tightness"] >= bar.tightness and figures["apart_share"] >= bar.apart_share
        if (
            enough
            and figures["border_ratio"] <= bar.border_ratio
            and figures["border_chance"] <= bar.border_chance
        ):
            return bar
    return _Bar("none")
