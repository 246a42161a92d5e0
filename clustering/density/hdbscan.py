"""HDBSCAN* (Campello, Moulavi and Sander, 2013): the most stable clusters of the mutual-reachability tree.

The tree comes from Borůvka's algorithm on a k-d tree: about n log n in a few columns, and up to n² log n in
many. Beyond `summary_size` rows it is built on data bubbles, and the sizes are raised to what those can
resolve. Ties between edges are settled by the rows' values, so the result doesn't depend on their order.
"""

import numpy as np

from clustering.blocks import Rows
from clustering.density.automatic import automatic_sizes, typical_weight
from clustering.density.condensed import condense, select
from clustering.density.models import ReachModel, greatest_by_cluster
from clustering.density.options import density_algorithm
from clustering.density.points import CLUSTER_GRAINS, all_points, bubbles
from clustering.density.specs import HDBSCANSpec
from clustering.metrics.metric import Metric
from clustering.model import NOISE, Fit
from clustering.neighbours.kdtree import ROUNDING
from clustering.neighbours.references import References

_MOST_AUTOMATIC_NEIGHBOURS = (
    50  # distinct rows: more cost time, and min_cluster_size already does the smoothing
)


def fit(rows: Rows, spec: HDBSCANSpec, seed: int) -> Fit:
    metric, exact = Metric.of(spec, rows), spec.is_exact(rows.n_rows, rows.n_features)
    if exact:
        points = all_points(rows, metric, canonical=True)
    else:
        points = bubbles(rows, metric, spec.bubbles(rows.n_features), seed)
    sizes = automatic_sizes(points, metric)
    resolved: dict[str, float] = {}
    least, min_samples = spec.min_cluster_size, spec.min_samples or spec.min_cluster_size
    epsilon = spec.cluster_selection_epsilon
    if least == "auto":
        least = resolved["min_cluster_size"] = sizes.min_cluster_size
        if sizes.step > epsilon:
            epsilon = resolved["cluster_selection_epsilon"] = sizes.step
    if min_samples == "auto":
        most = max(round(_MOST_AUTOMATIC_NEIGHBOURS * typical_weight(points)), 1)
        min_samples = resolved["min_samples"] = min(sizes.min_samples, most)
    least, min_samples = max(least, round(CLUSTER_GRAINS * points.grain)), max(min_samples, round(points.grain))

    tree = points.tree(metric)
    cores = tree.kth_distance(min_samples, points.w)
    hierarchy = condense(tree.spanning_tree(cores), points.w, cores, least)
    labels, bottoms = select(
        hierarchy,
        spec.cluster_selection_method == "leaf",
        epsilon,
        spec.max_cluster_size,
        spec.allow_single_cluster,
    )
    if min_samples * ROUNDING > points.w.sum():  # no row has a core distance
        labels, bottoms = np.full_like(labels, NOISE), bottoms[:0]
    references = References.of(metric, points.x, points.numbers, tree)
    model = ReachModel(
        references, labels, greatest_by_cluster(labels, hierarchy.exits), hierarchy.exits, bottoms
    )
    row_labels = points.row_labels(rows, metric, labels)
    attributes = (
        {"probabilities_": points.per_row(model.strength(labels, hierarchy.exits), 0)} if row_labels else {}
    )
    details = {"min_samples": min_samples, "min_cluster_size": least}
    return Fit(model, exact, rows.n_rows if exact else len(labels), row_labels, attributes, details, resolved)


ALGORITHM = density_algorithm(fit)
