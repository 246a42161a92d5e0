"""DBSCAN (Ester et al., 1996), in memory linear in the rows.

Three searches of one k-d tree replace the neighbour lists: count each row's neighbours until there are enough,
join the core rows by Borůvka's rounds, and give every other row its nearest core row. The tree's nodes do the
work of Gan and Tao's eps-cells, in any metric: once a node's rows are one cluster, no search from it looks
inside.

It departs from the paper in that a border row joins its nearest core row, and not the first to reach it.
"""

from dataclasses import replace

import numpy as np

from clustering.blocks import Rows, add
from clustering.density import automatic
from clustering.density.models import CoreModel, lookup
from clustering.density.options import density_algorithm
from clustering.density.points import (
    CLUSTER_GRAINS,
    Points,
    all_points,
    cluster_weights,
    renumbered,
    sampled_points,
)
from clustering.density.sampled import find_cores
from clustering.density.specs import DBSCANSpec
from clustering.jit import Array
from clustering.metrics.metric import Metric
from clustering.model import NOISE, Fit
from clustering.neighbours.kdtree import ROUNDING, KDTree
from clustering.neighbours.references import References

_CURVE_SAMPLE = 500_000  # rows that stand for all in the k-distance curve of a sampled fit


def fit(rows: Rows, spec: DBSCANSpec, seed: int) -> Fit:
    metric, exact = Metric.of(spec, rows), spec.is_exact(rows.n_rows, rows.n_features)
    budget = spec.budget(rows.n_features)
    if exact:
        points = all_points(
            rows, metric, thorough="auto" in (spec.eps, spec.min_samples, spec.min_cluster_size)
        )
    elif spec.summarises:
        points = sampled_points(rows, metric, spec.bubbles(rows.n_features), seed, "summary")
    else:
        points = sampled_points(rows, metric, min(budget, _CURVE_SAMPLE), seed, "k-distances")
    tree = points.tree(metric)

    sizes = automatic.automatic_sizes(points, metric)
    if spec.summarises and not sizes.step:  # no finer than the summary resolves
        finest = round(points.grain), round(CLUSTER_GRAINS * points.grain)
        sizes = automatic.Sizes(*map(max, sizes[:2], finest))
    min_samples = sizes.min_samples if spec.min_samples == "auto" else spec.min_samples
    least = sizes.min_cluster_size if spec.min_cluster_size == "auto" else spec.min_cluster_size
    distances = automatic.k_distances(tree, points, min_samples, seed)
    eps = spec.eps
    if eps == "auto":
        sizes = automatic.Sizes(min_samples, max(least, sizes.min_cluster_size), sizes.step)
        eps = automatic.automatic_eps(tree, points, distances, sizes, seed)

    if exact or spec.summarises:
        is_core = tree.weight_within(eps, points.w, min_samples * ROUNDING) >= min_samples * ROUNDING
        tree = tree.subset(is_core)  # frees the tree of all rows
        result = _join_cores(rows, points, is_core, tree, eps, least)
    else:
        del points, tree
        result = _fit_sampled(rows, metric, eps, min_samples, least, budget, seed)
    used = {"eps": eps, "min_samples": min_samples, "min_cluster_size": least}
    resolved: dict[str, object] = {name: value for name, value in used.items() if getattr(spec, name) == "auto"}
    if spec.summarises and not exact:
        resolved["method"] = "summary"
    return replace(
        result,
        attributes=result.attributes | {f"{name}_": value for name, value in used.items()},
        details=used | result.details,
        resolved=resolved,
        pictures=[automatic.k_distance_curve(distances, min_samples, eps)] if len(distances) else [],
    )


def _join_cores(rows: Rows, points: Points, is_core: Array, tree: KDTree, eps: float, least: int) -> Fit:
    core_labels = _by_first_row(tree.components(eps))
    cores, others = np.flatnonzero(is_core), np.flatnonzero(~is_core)
    x, labels = points.x.take(cores, axis=0), np.empty(len(is_core), np.int32)
    labels[cores] = core_labels
    labels[others] = lookup(core_labels, tree.nearest(points.x.take(others, axis=0), eps)[0], NOISE)
    if least > 1:
        labels = renumbered(labels, np.bincount(labels + 1, points.w)[1:] >= least * ROUNDING)
    model = CoreModel(References.of(tree.metric, x, points.numbers[cores], tree), labels[cores], eps)
    if points.places is None:
        return _summary_fit(model, points, is_core)
    indices = np.flatnonzero(points.per_row(is_core, False))
    if len(indices) > len(cores):
        x = points.x[points.places[indices]]
    attributes = {"core_sample_indices_": indices, "components_": x}
    row_labels = points.row_labels(rows, tree.metric, labels)
    return Fit(model, True, rows.n_rows, row_labels, attributes, {"core_rows": len(indices)})


def _summary_fit(model: CoreModel, points: Points, is_core: Array) -> Fit:
    """A core row of the summary stands for the rows that are nearer to it than any row that isn't core."""
    cores = points.take(is_core)
    covers = KDTree(model.references.metric, points.x[~is_core]).nearest(cores.x, model.eps)[1]
    attributes = {"core_sample_indices_": cores.numbers, "components_": cores.x}
    model = replace(model, covers=np.minimum(covers, model.eps))
    return Fit(model, points.exact, len(points), attributes=attributes, details={"core_rows": len(cores)})


def _fit_sampled(
    rows: Rows, metric: Metric, eps: float, min_samples: int, least: int, budget: int, seed: int
) -> Fit:
    cores, details = find_cores(rows, metric, eps, min_samples, budget, seed)
    references = References.of(metric, cores.x, cores.numbers)
    model = CoreModel(references, _by_first_row(cores.groups), eps, cores.covers)
    if least > 1:
        keep = rows.reduce(cluster_weights, add, model)[1:] >= least * ROUNDING
        model = replace(model, labels=renumbered(model.labels, keep))
    attributes = {"core_sample_indices_": cores.numbers, "components_": cores.x}
    return Fit(model, False, len(cores.x), attributes=attributes, details=details)


def _by_first_row(groups: Array) -> Array:
    """Groups, numbered from zero in the order in which they first appear."""
    firsts = np.full(groups.max(initial=0) + 1, len(groups))
    np.minimum.at(firsts, groups, np.arange(len(groups)))
    used = np.flatnonzero(firsts < len(groups))
    numbers = np.empty(len(firsts), np.int32)
    numbers[used[np.argsort(firsts[used])]] = np.arange(len(used))
    return numbers[groups]


ALGORITHM = density_algorithm(fit)
