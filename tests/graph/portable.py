"""Results of the searches for large, wide and sparse rows, which the test of another processor compares."""

from unittest import mock

import numpy as np
from scipy.sparse import csr_array

from clustering.blocks import Rows
from clustering.blocks.sparse import Sparse
from clustering.metrics.metric import Metric
from clustering.neighbours.layout import Layout
from clustering.registry import ALGORITHMS


def graph_results():
    random = np.random.default_rng(0)
    x = random.poisson(random.random((6, 200))[random.integers(6, size=700)] ** 8).astype(float)
    found = {}
    with mock.patch("clustering.neighbours.graph._EXACT_WORK", 0):
        layout = Layout.of(x[:600], Metric("cosine"), 2)
        found["layout"] = layout(x)
        for name, given in (("leiden", x), ("spectral", x), ("kmeans", Sparse.of(csr_array(x), float))):
            entry = ALGORITHMS[name]
            fit = entry.algorithm.fit(Rows.of(given[:600]), entry.spec(n_clusters=9, metric="cosine"), 0)
            found[f"wide {name}"] = fit.model.label(given)
    return found
