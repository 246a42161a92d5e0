"""Which features show cluster structure, by the Laplacian score (He, Cai and Niyogi, 2005), on a sample.

The score is taken as a feature's correlation between nearest neighbours. Two departures make it a test. Each
feature is left out of its own graph, so that noise scores 0 with a known error. And the worst features go a
few at a time, so that the graph sharpens. A feature with separate modes of its own also counts as relevant.
"""

import numpy as np

from clustering.blocks import Rows, add, generator, parallel_map, spans
from clustering.features.reduce.smoothness import add_neighbour_products
from clustering.jit import Array
from clustering.summaries.poisson import sample

_SAMPLE_ROWS, _NEIGHBOURS = 1500, 10  # a score's standard error is then about 0.01
_STANDARD_ERRORS = 4
_DROPPED_A_ROUND = 0.4
_TASK_ROWS = 128
_BINS, _VALLEY = 20, 1 / 3  # rounding alone can make a bin half as high as its neighbours


def irrelevant(rows: Rows, groups: list[Array], keep: int | None, seed: int) -> dict[int, float]:
    """The groups of features to drop, each with its score. None, where no group stands out."""
    drawn = sample(rows, _SAMPLE_ROWS, seed, "relevance")
    # Twin rows would predict each other in every feature; sorted rows would break ties unfairly.
    x = generator(seed, "relevance").permutation(drawn.distinct()[0].x).astype(np.float64)
    k = min(_NEIGHBOURS, len(x) - 1)
    features = [_standardised(x[:, group].T) for group in groups]
    threshold = _STANDARD_ERRORS * np.sqrt(2 / (len(x) * max(k, 1)))  # the 2 allows for mutual neighbours
    floor = np.array([2 * threshold if len(f) == 1 and _has_modes(f[0]) else -np.inf for f in features])
    alive = np.arange(len(groups))
    dropped: dict[int, float] = {}
    while len(alive) > (keep or 0):
        scores = np.maximum(_scores([features[g] for g in alive], k), floor[alive])
        excess = len(alive) - keep if keep else int((scores < threshold).sum())
        if excess == 0:
            break
        worst = np.argsort(scores, kind="stable")[: min(excess, int(np.ceil(_DROPPED_A_ROUND * len(alive))))]
        dropped.update(zip(alive[worst].tolist(), scores[worst].tolist(), strict=True))
        alive = np.delete(alive, worst)
    return dropped if len(alive) else {}


def _standardised(group: Array) -> Array:
    centred = group - group.mean(axis=1, keepdims=True)
    spread = np.sqrt((centred**2).sum() / group.shape[1])
    return centred / spread if np.ptp(group, axis=1).any() else np.zeros_like(group)


def _scores(features: list[Array], k: int) -> Array:
    if k == 0:
        return np.zeros(len(features))
    columns, bounds = np.ascontiguousarray(np.vstack(features)), np.cumsum([0, *map(len, features)])
    n = columns.shape[1]
    return add(parallel_map(_products, spans(n, _TASK_ROWS), columns, bounds, k)) / (n * k)


def _products(span: tuple[int, int], columns: Array, bounds: Array, k: int) -> Array:
    out = np.zeros(len(bounds) - 1)
    add_neighbour_products(columns, bounds, *span, k, out)
    return out


def _has_modes(values: Array) -> bool:
    """Whether a continuous feature's histogram has a deep valley between two peaks."""
    if len(np.unique(values)) < min(5 * _BINS, 0.9 * len(values)):
        return False
    counts, _ = np.histogram(values, _BINS, tuple(np.quantile(values, [0.005, 0.995])))
    peak = np.minimum(np.maximum.accumulate(counts), np.maximum.accumulate(counts[::-1])[::-1])
    return bool(((counts < _VALLEY * peak) & (peak - counts > _STANDARD_ERRORS * np.sqrt(peak + counts))).any())
