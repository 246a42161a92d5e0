"""Algorithms that split the rows around k centres."""

RECORDS = {
    "centres": "clustering.partition.centres.CentreModel",
    "bisecting_tree": "clustering.partition.tree.BisectingModel",
}
