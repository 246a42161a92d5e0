"""Agglomerative clustering with weights. On rows without ties, each linkage but Genie gives SciPy's tree.

Ward and centroid linkage work from the clusters' means, single and Genie from a minimum spanning tree, and
complete and average from a matrix of distances.
"""

from clustering.hierarchy.fitting import tree_algorithm
from clustering.hierarchy.genie import link_edges
from clustering.hierarchy.leaves import Leaves
from clustering.hierarchy.merging import Centroids, Clusters, MatrixClusters, merges
from clustering.hierarchy.specs import AgglomerativeClusteringSpec, matrix_pays
from clustering.hierarchy.tree import as_linkage
from clustering.kernels.jit import Array
from clustering.summaries.kdtree import KDTree


def link_by_means(leaves: Leaves, linkage: str) -> Array:
    """The matrix of Ward or centroid linkage."""
    if matrix_pays(*leaves.x.shape):
        return _link(MatrixClusters(leaves.matrix(), leaves.w, linkage), leaves)
    return _link(Centroids(leaves.x, leaves.w, linkage == "ward"), leaves)


def _link(clusters: Clusters, leaves: Leaves) -> Array:
    return as_linkage(list(merges(clusters, len(leaves.x))))


def _grow(leaves: Leaves, spec: AgglomerativeClusteringSpec) -> tuple[Array, Leaves]:
    if spec.linkage in ("ward", "centroid"):
        return link_by_means(leaves, spec.linkage), leaves
    if spec.linkage in ("complete", "average"):
        return _link(MatrixClusters(leaves.matrix(), leaves.w, spec.linkage), leaves), leaves
    tree = KDTree(leaves.metric, leaves.matrix() if leaves.metric.precomputed else leaves.x).spanning_tree()
    return link_edges(tree, leaves.w, spec.gini_threshold if spec.linkage == "genie" else 1), leaves


ALGORITHM = tree_algorithm(_grow)
