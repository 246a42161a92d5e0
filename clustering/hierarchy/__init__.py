"""Algorithms that build a tree of clusters."""

RECORDS = {
    "hierarchy": "clustering.hierarchy.model.Hierarchy",
}
