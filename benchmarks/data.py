"""The synthetic data of the benchmarks and tests."""

import numpy as np


def mixture(n, d, k, seed=0, spread=2.0):
    """k Gaussian blobs: centres N(0, spread²), each sd in 0.5 to 1.5, sizes Dirichlet(2), float32.

    Returns the rows, their blobs and the true means.
    """
    rng = np.random.default_rng(seed)
    means = rng.normal(0, spread, (k, d)).astype(np.float32)
    sds = rng.uniform(0.5, 1.5, k).astype(np.float32)
    labels = rng.choice(k, n, p=rng.dirichlet(np.full(k, 2.0))).astype(np.int32)
    x = rng.standard_normal((n, d), dtype=np.float32)
    x *= sds[labels, None]
    x += means[labels]
    return x, labels, means


def wide_mixture(n, d=8, k=16, seed=0):
    return mixture(n, d, k, seed, spread=4.0)


def shapes(n, seed=0):
    """Two rings and two moons, sd 0.12, in an 18 x 10 box with 5% uniform noise (label -1)."""
    rng = np.random.default_rng(seed)
    labels = rng.choice(5, n, p=[0.05, 0.3, 0.15, 0.25, 0.25]).astype(np.int32) - 1
    angle = rng.uniform(0, np.pi, n) * np.array([2, 2, 1, -1])[labels]
    radius = np.array([3.5, 1.5, 2.5, 2.5])[labels]
    x = np.array([[4.5, 5.0], [4.5, 5.0], [12.0, 4.5], [14.5, 5.5]])[labels]
    x += radius[:, None] * np.column_stack([np.cos(angle), np.sin(angle)]) + rng.normal(0, 0.12, (n, 2))
    noise = labels < 0
    x[noise] = rng.uniform(0, (18, 10), (noise.sum(), 2))
    return x, labels


def spirals(n, seed=0):
    """Three arms of two turns, sd 0.15, in a disc of radius 10 with 2% uniform noise (label -1)."""
    rng = np.random.default_rng(seed)
    labels, along = rng.choice(4, n, p=[0.02, 0.33, 0.33, 0.32]).astype(np.int32) - 1, rng.uniform(0.1, 1, n)
    angle = 2 * np.pi * (2 * along + labels / 3)
    x = 10 * along[:, None] * np.column_stack([np.cos(angle), np.sin(angle)]) + rng.normal(0, 0.15, (n, 2))
    x[labels < 0] = rng.uniform(-10, 10, (np.count_nonzero(labels < 0), 2))
    return x, labels
