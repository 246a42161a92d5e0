"""Algorithms that split the rows around k centres."""

RECORDS = {
    "centres": "clustering.kmeans.centres.CentreModel",
    "priced_centres": "clustering.kmeans.prices.PricedModel",
    "bisecting_tree": "clustering.kmeans.tree.BisectingModel",
}
