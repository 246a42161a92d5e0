"""The hierarchical estimators. Each keeps its whole tree: `model_.cut(k)` is the model at another count."""

from clustering.estimator import Clusterer


class AgglomerativeClustering(Clusterer, algorithm="agglomerative"):
    pass


class DivisiveClustering(Clusterer, algorithm="divisive"):
    pass


class CURE(Clusterer, algorithm="cure"):
    pass


class Birch(Clusterer, algorithm="birch"):
    pass
