"""Algorithms that split the rows around k centres."""

RECORDS = {
    "centres": "clustering.kmeans.centres.CentreModel",
    "bisecting_tree": "clustering.kmeans.tree.BisectingModel",
}
