"""Three further ways to be real, for clusters to which the comparison with a baseline is blind.

- Dense spots among much noise, which has as many rows on their borders as any baseline.
- Wide rows, where no border is empty but neighbours stay together.
- Thin or touching shapes, whose valleys are too narrow for a count of the rows on borders.
"""

from collections.abc import Iterator
from typing import Literal, NamedTuple

import numpy as np

from clustering.blocks import generator
from clustering.evaluation.coordinates import flat_columns
from clustering.evaluation.strata import Sample
from clustering.jit import Array
from clustering.metrics.metric import Metric
from clustering.neighbours.kdtree import KDTree
from clustering.summaries.summary import Summary

Grade = Literal["clear", "weak", "none"]

_NARROW = 32  # columns: fewer are never wide
_VALLEY_ROWS, _FEWEST_VALLEY_ROWS, _MOST_CLUSTERS = 2_500, 8, 100
_CLEAR, _WEAK = 0.9, 0.65  # separations that chance gaps in Gaussian, uniform and skewed rows don't reach
_SPOT_ROWS, _FEWEST_SPOT_ROWS, _MOST_SPOTS, _SPOT_NEIGHBOURS = 5_000, 15, 20, 6
_MOST_DIMENSIONS = 4  # beyond this, a ratio of radii no longer gives a ratio of densities
_DENSE, _DENSE_SHARE = 8.0, 0.8  # times the density around it, for a spot; and of the clustered rows, in such


class Finding(NamedTuple):
    grade: Grade
    sentence: str
    figures: dict[str, float]


def further_findings(sample: Sample, metric: Metric, seed: int) -> Iterator[Finding]:
    """From those of the tests that apply."""
    if (sample.labels < 0).any():
        yield from _dense_spots(sample.thin(_SPOT_ROWS, 100), metric)
    rows = sample.thin(_VALLEY_ROWS, 0)
    if rows.x.shape[1] >= _NARROW and metric.traits.has_means:
        from clustering.graph.evidence import cohesion, is_wide

        if is_wide(rows.x):
            found = cohesion(rows.x, rows.labels, metric, seed)
            yield Finding(found.grade, found.sentence, {"cohesion_gain": float(found.gain)})
            return
    if (rows.labels >= 0).all():  # without the noise, any clusters would seem to have valleys between them
        yield from _valleys(rows, metric, seed)


def by_separation(separation: float) -> Finding:
    grade: Grade = "clear" if separation >= _CLEAR else "weak" if separation >= _WEAK else "none"
    sentence = f"Valleys of density part these clusters, at a separation of {separation:.0%}."
    return Finding(grade, sentence, {"separation": separation})


def _distinct(rows: Sample, metric: Metric) -> tuple[Summary, Array]:
    flat = Summary.whole(flat_columns(rows.x, rows.numbers, metric), rows.w)
    return flat.distinct()


def _valleys(rows: Sample, metric: Metric, seed: int) -> Iterator[Finding]:
    from clustering.evaluation.valleys.separation import separations
    from clustering.evaluation.valleys.terrain import Terrain
    from clustering.evaluation.valleys.witnesses import witnesses

    distinct, places = _distinct(rows, metric)
    at, x = witnesses(distinct.x, np.bincount(places) * 1.0, generator(seed, "witnesses"))
    _, labels, sizes = np.unique(rows.labels[distinct.numbers][at], return_inverse=True, return_counts=True)
    if 2 <= len(sizes) <= _MOST_CLUSTERS and np.sort(sizes)[-2] >= _FEWEST_VALLEY_ROWS:
        found = separations(Terrain(metric.cartesian(x)).survey(labels.astype(np.int32)))
        yield by_separation(float(np.average(found * (sizes >= _FEWEST_VALLEY_ROWS), weights=sizes)))


def _dense_spots(rows: Sample, metric: Metric) -> Iterator[Finding]:
    """Each cluster's density, beside that of twice as many rows around it."""
    distinct = _distinct(rows, metric)[0]
    x, labels = metric.cartesian(distinct.x), rows.labels[distinct.numbers]
    sizes, weights = (np.bincount(labels + 1, w)[1:] for w in (None, distinct.w))
    spots = [c for c in np.argsort(-weights, kind="stable")[:_MOST_SPOTS] if sizes[c] >= _FEWEST_SPOT_ROWS]
    if len(spots) < 2:
        return
    tree, ratios = KDTree(Metric(), x), []
    densities = np.log(distinct.w) - min(x.shape[1], _MOST_DIMENSIONS) * np.log(
        tree.kth_distance(_SPOT_NEIGHBOURS)
    )
    for spot in spots:
        others = np.flatnonzero(labels != spot)
        around = others[np.argsort(tree.subset(labels == spot).nearest(x[others])[1], kind="stable")]
        ratios.append(
            np.exp(np.median(densities[labels == spot]) - np.median(densities[around[: 2 * sizes[spot]]]))
        )
    dense = np.array(ratios) >= _DENSE
    if dense.sum() >= 2 and weights[spots][dense].sum() >= _DENSE_SHARE * weights.sum():
        least = float(np.array(ratios)[dense].min())
        sentence = f"The main clusters are at least {least:,.0f} times as dense as the rows around them."
        yield Finding("clear", sentence, {"density_ratio": least})
