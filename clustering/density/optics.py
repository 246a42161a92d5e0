"""OPTICS (Ankerst et al., 1999): an ordering of the rows that holds DBSCAN's clusters for every eps.

Each step lowers reachabilities only in the parts of a k-d tree where it can, which takes far less than the
textbook's n² in a few columns. Beyond `summary_size` rows, data bubbles are ordered (Breunig et al., 2001). It
departs from that paper in measuring density over several bubbles, since one bubble's extent is a noisy guide.
"""

import math
from typing import Any

import numpy as np

from clustering.blocks import Rows
from clustering.density.automatic import Sizes, automatic_sizes, probes, shrinkage
from clustering.density.models import ReachModel, greatest_by_cluster
from clustering.density.options import density_algorithm
from clustering.density.ordering import OUTLINE_STEPS, Ordering
from clustering.density.points import CLUSTER_GRAINS, Points, all_points, bubbles, renumbered
from clustering.density.specs import OPTICSSpec
from clustering.jit import Array
from clustering.metrics.metric import Metric
from clustering.model import Fit
from clustering.neighbours.kdtree import ROUNDING
from clustering.neighbours.references import References
from clustering.pictures import Reachability
from clustering.summaries.quantiles import evenly_spaced

_XI = 0.05  # scikit-learn's
_PLOT_POINTS = 2000
_TYPICAL_CUTS = (0.5, 0.75, 0.9, 0.95, 0.99)  # the shares of core rows at the levels that are reported


class Cutter:
    """DBSCAN's clusters at any eps, from one fit."""

    def __init__(self, references: References, plot: Ordering, radii: Array, least: float) -> None:
        self.references, self.plot, self.radii, self.least = references, plot, radii, least

    def model(self, eps: float) -> ReachModel:
        labels = self.plot.cut(eps)
        labels = renumbered(labels, np.bincount(labels + 1, self.plot.w)[1:] >= self.least * ROUNDING)
        return ReachModel(self.references, labels, np.maximum(greatest_by_cluster(labels, self.radii), eps))

    def account(self, eps: float) -> dict[str, Any]:
        model, w = self.model(eps), self.plot.w
        return {
            "eps": eps,
            "n_clusters": model.n_clusters,
            "noise_share": float(w[model.labels < 0].sum() / w.sum()),
        }


def fit(rows: Rows, spec: OPTICSSpec, seed: int) -> Fit:
    metric, exact = Metric.of(spec, rows), spec.is_exact(rows.n_rows, rows.n_features)
    points = all_points(rows, metric) if exact else bubbles(rows, metric, spec.bubbles(rows.n_features), seed)
    sizes = automatic_sizes(points, metric)
    min_samples, least, resolved = _sizes(spec, points, sizes)
    tree, max_eps = points.tree(metric), spec.max_eps or np.inf
    neighbours, factor = max(min_samples, points.grain), shrinkage(tree, points, min_samples, seed)
    ordering = Ordering.of(tree, points.w, neighbours, max_eps / factor)
    plot = ordering if factor == 1 else ordering.shrunk(factor, max_eps)
    references = References.of(metric, points.x, points.numbers, tree)
    radii = np.zeros(len(points.w)) if exact else ordering.cores  # how far a bubble's rows lie from it
    cutter = Cutter(references, plot, radii, least if spec.min_cluster_size else 0)

    valleys, least = None, max(least, round(CLUSTER_GRAINS * points.grain))
    if spec.extraction == "dbscan":
        model = cutter.model(spec.eps or max_eps)
    else:
        if spec.extraction == "xi" and not exact and len(points.w) > OUTLINE_STEPS:
            labels, valleys = ordering.steep_in_outline(spec.xi or _XI, neighbours, least)
        elif spec.extraction == "xi":
            labels, valleys = ordering.steep(spec.xi or _XI, neighbours, least, spec.predecessor_correction)
        else:
            labels = ordering.stable(least, sizes.step)
        inside = labels[ordering.predecessors] == labels
        steps = np.where(inside & (ordering.reach < np.inf), ordering.reach, ordering.cores)
        model = ReachModel(references, labels, greatest_by_cluster(labels, steps))

    cores = plot.cores[probes(points, seed)]
    cores = cores[(cores > 0) & (cores < np.inf)]
    typical = np.quantile(cores, _TYPICAL_CUTS) if len(cores) else cores
    levels = spec.cuts or sorted(set(typical.tolist()))
    return Fit(
        model,
        exact,
        rows.n_rows if exact else len(points.w),
        points.row_labels(rows, metric, model.labels),
        _attributes(points, plot, valleys) | {"cutter_": cutter},
        {"min_samples": min_samples, "cuts": [cutter.account(eps) for eps in levels]},
        resolved,
        pictures=[_picture(plot, model.labels)],
    )


def _sizes(spec: OPTICSSpec, points: Points, sizes: Sizes) -> tuple[int, int, dict[str, Any]]:
    """min_samples and min_cluster_size as counts, and those of them that were `auto`."""
    automatic, counts, resolved = sizes._asdict(), [], {}
    omitted = "auto" if points.grain or spec.extraction == "stability" else spec.min_samples
    least = spec.min_cluster_size or (1 if spec.extraction == "dbscan" else omitted)
    for name, value in zip(sizes._fields[:2], (spec.min_samples, least), strict=True):
        if value == "auto":
            value = resolved[name] = automatic[name]
        counts.append(max(math.floor(value * points.w.sum()), 2) if isinstance(value, float) else value)
    if spec.min_cluster_size is None:  # given back, it would also apply to the cuts
        resolved.pop("min_cluster_size", None)
    return counts[0], counts[1], resolved


def _attributes(points: Points, plot: Ordering, valleys: Array | None) -> dict[str, Any]:
    """scikit-learn's attributes: by row, with equal rows side by side; or for a summary, by bubble."""
    order, reach, cores, predecessors = plot.order, plot.reach, plot.cores, plot.predecessors
    extra = {"bubble_rows_": points.numbers, "bubble_weights_": points.w}
    if points.places is not None:
        positions = points.per_row(np.argsort(order), len(order))  # rows of zero weight come last
        order, extra = np.argsort(positions, kind="stable"), {}
        firsts = points.per_row(points.numbers, -1)
        repeats = firsts != np.arange(len(order))
        reach, cores = points.per_row(reach, np.inf), points.per_row(cores, np.inf)
        predecessors = points.per_row(np.append(points.numbers, -1)[predecessors], -1)
        nearer = repeats & (cores < reach)
        reach, predecessors = np.where(nearer, cores, reach), np.where(nearer, firsts, predecessors)
        if valleys is not None:
            valleys = np.searchsorted(positions[order], valleys + np.array([0, 1])) - np.array([0, 1])
    if valleys is not None:
        extra["cluster_hierarchy_"] = valleys
    return {
        "ordering_": order,
        "reachability_": reach,
        "core_distances_": cores,
        "predecessor_": predecessors,
    } | extra


def _picture(plot: Ordering, labels: Array) -> Reachability:
    """Equal stretches of weight, each drawn at its highest point so that no wall between valleys is lost."""
    reach, w = plot.reach[plot.order], plot.w[plot.order]
    starts = evenly_spaced(w, min(len(w), _PLOT_POINTS), 1e-6)
    finite = reach < np.inf
    reach = np.where(finite, reach, reach[finite].max(initial=0))
    return Reachability(np.maximum.reduceat(reach, starts), labels[plot.order][starts])


ALGORITHM = density_algorithm(fit)
