"""Spectral clustering (Ng, Jordan and Weiss, 2001) on the neighbour graph of a summary.

Each node's entries in the k leading eigenvectors are scaled to length 1, and clustered by weighted k-means.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from clustering.blocks import Rows, generator
from clustering.graph.problem import GraphProblem
from clustering.graph.specs import SpectralClusteringSpec
from clustering.jit import Array
from clustering.kmeans import breathing
from clustering.kmeans.solution import Problem
from clustering.model import Algorithm, Fit, Model
from clustering.neighbours.spectrum import leading_vectors
from clustering.summaries.rounding import coarse
from clustering.summaries.summary import Summary


def fit(rows: Rows, spec: SpectralClusteringSpec, seed: int) -> Fit:
    problem = GraphProblem.pose(rows, spec, seed)
    return problem.fit(rows, next(_cuts(problem, [spec.n_clusters], seed)))


def sweep(rows: Rows, spec: SpectralClusteringSpec, seed: int, ks: Sequence[int]) -> list[Model]:
    problem = GraphProblem.pose(rows, spec, seed)
    return [problem.model(labels) for labels in _cuts(problem, ks, seed)]


def _cuts(problem: GraphProblem, ks: Sequence[int], seed: int) -> Iterator[Array]:
    network, vectors = problem.network, None
    components = network.components()
    for k in ks:
        if k >= network.size:
            yield np.arange(network.size)
        elif k <= components.max() + 1:  # the eigenvectors would be any mixture of the components
            yield problem.joined(components, k)
        else:
            if vectors is None:
                vectors = leading_vectors(network, min(max(ks), network.size), generator(seed, "spectrum"))
            lengths = np.sqrt(np.square(vectors[:, :k]).sum(axis=1, keepdims=True))
            points = Problem.of(
                Summary.whole(vectors[:, :k] / np.maximum(lengths, 1e-300), coarse(problem.summary.w))
            )
            yield points.settled(breathing.search(points, k, generator(seed, "spectral"))).labels


ALGORITHM = Algorithm(fit, sweep=sweep)
