"""Agglomerative clustering with weights. On rows without ties, each of SciPy's linkages gives SciPy's tree.

Ward and centroid linkage work from the clusters' means, single and Genie from a minimum spanning tree,
density and graph from each row's neighbours, and complete and average from a matrix of distances.
"""

from clustering.hierarchy.basins import link_basins, neighbours_of
from clustering.hierarchy.fitting import tree_algorithm
from clustering.hierarchy.gaps import narrowed
from clustering.hierarchy.genie import link_edges
from clustering.hierarchy.leaves import Leaves
from clustering.hierarchy.merging import Centroids, MatrixClusters, agglomerate
from clustering.hierarchy.specs import AgglomerativeClusteringSpec
from clustering.hierarchy.tree import as_linkage
from clustering.hierarchy.ward import ward
from clustering.jit import Array
from clustering.neighbours.kdtree import KDTree


def _link(leaves: Leaves, spec: AgglomerativeClusteringSpec) -> Array:
    x, w, metric = leaves.x, leaves.w, leaves.metric
    if spec.linkage == "ward":
        return ward(x, w)
    if spec.uses_neighbours():
        return link_basins(neighbours_of(leaves, spec.n_neighbors), w, spec) if len(w) > 1 else as_linkage([])
    if spec.linkage in ("single", "genie"):
        tree = KDTree(metric, leaves.matrix() if metric.precomputed else x).spanning_tree()
        if not leaves.exact and spec.linkage == "single" and spec.distance_threshold is not None:
            tree = narrowed(tree, leaves, leaves.source)
        return link_edges(tree, w, spec.gini_threshold if spec.linkage == "genie" else 1)
    if spec.stores_matrix(*x.shape):
        return agglomerate(MatrixClusters(leaves.matrix(), w, spec.linkage), len(x))
    return agglomerate(Centroids(x, w), len(x))


ALGORITHM = tree_algorithm(lambda leaves, spec: (_link(leaves, spec), leaves))
