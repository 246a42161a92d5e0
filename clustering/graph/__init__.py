"""Algorithms that cut the graph of each row's nearest neighbours."""

RECORDS = {
    "vote": "clustering.graph.model.VoteModel",
    "lists": "clustering.neighbours.inverted.Lists",
    "sketch": "clustering.neighbours.index.Sketch",
    "list_index": "clustering.neighbours.index.ListIndex",
    "scan_index": "clustering.neighbours.index.ScanIndex",
    "sparse_index": "clustering.neighbours.index.SparseIndex",
    "sparse_rows": "clustering.blocks.sparse.Sparse",
}
