"""Lloyd's loop works on any storage that brings its own kernels."""

from dataclasses import replace

import numpy as np
from scipy import sparse
from scipy.spatial.distance import cdist

from clustering.blocks import Rows
from clustering.kmeans.lloyd import lloyd
from clustering.kmeans.passes import Kernels, Passes, passes_over
from clustering.summaries.sums import cluster_sums

SPARSE = Kernels(
    assign=lambda x, centres: cdist(x.toarray(), centres).argmin(axis=1),
    sums=lambda x, *others: cluster_sums(x.toarray(), *others),
    squares=lambda x, centres, labels: ((x.toarray() - centres[labels]) ** 2).sum(axis=1),
    take=lambda x, positions: x[positions].toarray(),
)


def test_sparse_blocks_give_the_dense_fit():
    x = sparse.random_array((500, 12), density=0.3, rng=0).toarray()
    start = np.concatenate([x[:4], np.full((1, 12), 99.0)])  # the last cluster starts empty
    rows = Rows.of(x, block_rows=120)
    stored = replace(rows, blocks=rows.blocks.map(lambda block: block._replace(x=sparse.csr_array(block.x))))
    ours, dense = (lloyd(passes, start, 50, 0, False) for passes in (Passes(stored, SPARSE), passes_over(rows)))
    assert len(ours.centres) == 5
    np.testing.assert_allclose(ours.centres, dense.centres)
    np.testing.assert_array_equal(*(np.concatenate(fit.labels.collect()) for fit in (ours, dense)))
