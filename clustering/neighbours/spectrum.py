"""A network's leading eigenvectors, by Chebyshev-filtered subspace iteration (Zhou and Saad, 2007).

A step costs O(edges x vectors). Unlike Lanczos, it finds repeated eigenvalues, as each component gives.
"""

import numpy as np

from clustering.blocks import parallel_map, spans
from clustering.blocks.sparse import Sparse
from clustering.jit import Array
from clustering.neighbours.algebra import eigen, orthonormal, product, sparse_product
from clustering.neighbours.network import Network

_SPARE = 8  # vectors beyond those wanted, and a quarter more: their eigenvalues are the gap that is filtered
_MOST_GROWTH, _MOST_DEGREE = 1e4, 100  # of one filter; more growth would drown the last vectors in the first
_SETTLED, _FINEST = 0.02, 1e-6  # a residual's share of that gap; and what the products can resolve
_TASK_WORK = 2**22


def leading_vectors(network: Network, count: int, random: np.random.Generator, rounds: int = 30) -> Array:
    """(nodes, count): those of the largest eigenvalues of D^-1/2 A D^-1/2, at length 1."""
    n, origins = network.size, network.origins
    scales = 1 / np.sqrt(np.bincount(origins, network.weights))
    matrix = Sparse(network.starts, network.ends, network.weights * scales[origins] * scales[network.ends], n)
    size = min(count + count // 4 + _SPARE, n)
    parts = [matrix[lo:hi] for lo, hi in spans(n, 1 + _TASK_WORK * n // (size * len(origins)))]

    def times(vectors: Array) -> Array:
        return (
            np.concatenate(parallel_map(sparse_product, parts, vectors))
            if parts[1:]
            else sparse_product(matrix, vectors)
        )

    vectors = random.random((n, size)) - 0.5
    for left in reversed(range(rounds + 1)):
        basis = np.ascontiguousarray(orthonormal(vectors.T).T)
        image = times(basis)
        values, rotation = eigen(product(basis.T, image.T))
        vectors, image = product(basis, rotation), product(image, rotation)
        residual = np.sqrt(np.square(image - vectors * values)[:, :count].sum(axis=0).max())
        if not left or size == n or residual <= max(_SETTLED * (values[count - 1] - values[-1]), _FINEST):
            break
        # Chebyshev's polynomials stay within 1 from -1 to the last eigenvalue, and grow fastest beyond.
        half = max(values[-1] + 1, 0.1) / 2
        middle = half - 1
        before, vectors = vectors, (image - middle * vectors) / half
        earlier, growth = 1.0, (top := (1 - middle) / half)
        for _ in range(_MOST_DEGREE):
            if growth > _MOST_GROWTH:
                break
            before, vectors = vectors, (times(vectors) - middle * vectors) * (2 / half) - before
            earlier, growth = growth, 2 * top * growth - earlier
    return vectors[:, :count]
