"""What agglomerative, divisive and CURE clustering share: draw the leaves, grow a tree on them, and cut it."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeAlias

from clustering.blocks import Rows
from clustering.errors import InputError
from clustering.hierarchy.leaves import Leaves, draw_leaves
from clustering.hierarchy.model import Hierarchy
from clustering.hierarchy.specs import TreeSpec
from clustering.hierarchy.tree import (
    cophenetic_details,
    count_below,
    most_clusters,
    tree_attributes,
    with_equal_rows,
)
from clustering.jit import Array
from clustering.model import Algorithm, Fit, Model

Grow: TypeAlias = Callable[[Leaves, Any], tuple[Array, Leaves]]
"""(leaves, spec) to the linkage matrix and the leaves that it kept."""

# With fewer sampled rows than this to a cluster, a cut by distance finds the sample's gaps and not the data's.
_FEWEST_PER_CLUSTER = 4


def tree_algorithm(grow: Grow) -> Algorithm:
    return Algorithm(partial(_fit, grow), sweep=partial(_sweep, grow))


def _fit(grow: Grow, rows: Rows, spec: TreeSpec, seed: int) -> Fit:
    leaves, numbers, places = draw_leaves(rows, spec, seed)
    exact, drawn = leaves.exact, len(numbers)
    if not exact and drawn < (spec.k or 1):
        raise InputError(
            f"n_clusters is {spec.k or 1:,}, but the sample has only {drawn:,} rows. Raise summary_size."
        )
    linkage, kept = grow(leaves, spec)
    count = min(spec.k or count_below(linkage, spec.distance_threshold or 0), most_clusters(linkage))
    if not exact and not spec.k and count > max(drawn / _FEWEST_PER_CLUSTER, 1):
        raise InputError(
            f"distance_threshold is {spec.distance_threshold:g}, which cuts a sample of {drawn:,} rows into "
            f"{count:,} clusters: too fine to hold for all {rows.n_rows:,} rows. Raise it, or summary_size."
        )
    model = Hierarchy(
        linkage, kept.references, kept.w, kept.metric, spec.seeks_compact_clusters(), exact, count
    )
    details = cophenetic_details(linkage, kept.x, kept.w, exact, kept.metric, kept.references)
    if len(kept.x) < len(leaves.x):
        details["outlier_share"] = float(1 - kept.w.sum() / leaves.w.sum())
    if exact and len(kept.x) == len(leaves.x) < drawn:
        attributes = tree_attributes(with_equal_rows(linkage, places)) | {"leaf_indices_": numbers}
    else:
        attributes = tree_attributes(linkage) | {"leaf_indices_": kept.numbers}
    return Fit(model, exact, drawn, attributes=attributes, details=details)


def _sweep(grow: Grow, rows: Rows, spec: TreeSpec, seed: int, ks: Sequence[int]) -> list[Model]:
    tree = _fit(grow, rows, spec.with_k(max(ks)), seed).model
    assert isinstance(tree, Hierarchy)
    return [tree.cut_at_most(k) for k in ks]
