"""BIRCH (Zhang, Ramakrishnan and Livny, 1996): CF leaves in one pass, then Ward linkage on the leaves.

The linkage counts each leaf's weight, so its heights are those of the leaves' rows. Data that fits the cap,
with an automatic threshold, gets exactly Ward's tree.
"""

from collections.abc import Sequence

import numpy as np

from clustering.blocks import Rows
from clustering.errors import InputError
from clustering.hierarchy.model import Hierarchy
from clustering.hierarchy.specs import BirchSpec
from clustering.hierarchy.tree import cophenetic_details, tree_attributes
from clustering.hierarchy.ward import ward
from clustering.metrics.metric import Metric
from clustering.model import Algorithm, Fit, Model
from clustering.summaries.cf import Features, Limits, cf_leaves, merge_features
from clustering.summaries.poisson import every_row
from clustering.summaries.summary import Summary


def fit(rows: Rows, spec: BirchSpec, seed: int) -> Fit:
    features = _summarise(rows, spec)
    result = _solve(features, spec)
    if not result.exact and result.model.n_clusters < (spec.k or 1):
        cause = "Raise summary_size" if features.allowance else f"Lower threshold, which is {spec.threshold}"
        raise InputError(f"n_clusters is {spec.k:,}, but the tree has {result.summary_rows:,} leaves. {cause}.")
    return result


def sweep(rows: Rows, spec: BirchSpec, seed: int, ks: Sequence[int]) -> list[Model]:
    spec = spec.with_k(max(ks))
    tree = _link(_summarise(rows, spec))
    return [tree.cut_at_most(k) for k in ks]


def extend(features: Features, rows: Rows, spec: BirchSpec) -> Fit:
    """The fit of earlier leaves and further rows together."""
    more = _summarise(rows, spec)
    return _solve(
        merge_features([features, more], _limits(spec, len(features.table) + rows.n_rows, rows.n_features)),
        spec,
    )


def _limits(spec: BirchSpec, n_rows: int, n_features: int) -> Limits:
    return Limits(spec.max_leaves(n_rows, n_features), spec.radius, spec.branching_factor)


def _summarise(rows: Rows, spec: BirchSpec) -> Features:
    limits = _limits(spec, rows.n_rows, rows.n_features)
    if rows.n_rows > limits.max_leaves:
        return cf_leaves(rows, limits)
    whole = every_row(rows)
    if limits.radius:
        return cf_leaves(Rows.of(whole.x, whole.w, block_rows=rows.n_rows), limits)
    return Features(np.column_stack([whole.x, whole.w, np.zeros(len(whole))]))


def _solve(features: Features, spec: BirchSpec) -> Fit:
    tree = _link(features)
    model, radius = tree.cut_at_most(spec.k or len(tree.leaves)), float(features.radii.max())
    labels, weights = model.leaf_labels, tree.leaf_weights
    attributes = tree_attributes(model.linkage) | {
        "cluster_centers_": model.means(labels),
        "subcluster_centers_": tree.leaves,
        "subcluster_labels_": labels,
        "subcluster_weights_": weights,
        "cluster_features_": features,
        "threshold_": radius,
    }
    details = cophenetic_details(model.linkage, tree.leaves, weights, model.exact) | {"leaf_radius": radius}
    return Fit(model, model.exact, len(tree.leaves), attributes=attributes, details=details)


def _link(features: Features) -> Hierarchy:
    leaves = Summary.whole(features.means, features.weights).distinct()[0]
    x, w = leaves.x, leaves.w
    return Hierarchy(ward(x, w), x, w, Metric(), compact=True, exact=not features.radii.any())


ALGORITHM = Algorithm(fit, sweep=sweep)
