"""The graph algorithms as scikit-learn estimators."""

from clustering.estimator import Clusterer


class Leiden(Clusterer, algorithm="leiden"):
    """Groups of rows that are mostly each other's nearest neighbours: for embeddings, images and text.

    Fitted: `n_clusters_`, `modularity_`, `resolution_` and `n_neighbors_` as used, and the graph's `recall_`.
    """


class SpectralClustering(Clusterer, algorithm="spectral"):
    """k-means on the leading eigenvectors of the nearest-neighbour graph.

    Fitted: `n_neighbors_` as used, and the graph's `recall_`.
    """
