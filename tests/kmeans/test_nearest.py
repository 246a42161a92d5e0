"""The kernels against plain NumPy."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from clustering.kmeans.kernels.hamerly import Moves
from clustering.kmeans.kernels.yinyang import GroupMoves
from clustering.kmeans.solution import Problem
from clustering.neighbours.nearest import nearest, nearest_two
from clustering.summaries.seeding import plus_plus
from clustering.summaries.summary import Summary
from clustering.summaries.sums import cluster_sums

seeds = st.integers(0, 2**32)
widths = st.sampled_from([1, 2, 7, 8, 9, 16, 33, 130])
dtypes = st.sampled_from([np.float32, np.float64])


def assert_exact(x, centres):
    distances = cdist(x, centres)
    labels, first, second = nearest_two(x, centres)
    ordered = np.sort(np.column_stack([distances, np.full(len(x), np.inf)]), axis=1)
    np.testing.assert_array_equal(labels, distances.argmin(axis=1))
    np.testing.assert_array_equal(nearest(x, centres), labels)
    np.testing.assert_allclose(np.column_stack([first, second]), ordered[:, :2], rtol=1e-12)


@given(seeds, st.integers(0, 700), widths, st.integers(1, 70), dtypes)
def test_nearest_is_exact(seed, n, d, k, dtype):
    rng = np.random.default_rng(seed)
    assert_exact(rng.normal(size=(n, d)).astype(dtype), rng.normal(size=(k, d)))


@given(seeds, st.sampled_from([1, 2, 3, 9]), st.integers(1, 40), dtypes)
def test_a_tie_goes_to_the_earliest_centre(seed, d, k, dtype):
    rng = np.random.default_rng(seed)
    assert_exact(rng.integers(0, 4, (300, d)).astype(dtype), rng.integers(0, 4, (k, d)).astype(float))


@pytest.mark.parametrize("k", [1, 2, 3, 5, 64])
@pytest.mark.parametrize(("offset", "scale"), [(1e8, 1), (0, 1e-100), (0, 1e100), (-1e15, 1e4)])
def test_offset_and_scale_lose_nothing(k, offset, scale):
    x = np.random.default_rng(0).normal(size=(300, 5)) * scale + offset
    assert_exact(x, x[:k])


@pytest.mark.parametrize("far", [1e3, 1e7, 1e25])
def test_tight_groups_far_apart(far):
    rng = np.random.default_rng(1)
    x = rng.normal(size=(400, 3))
    x[::2, 0] += far
    assert_exact(x, x[:11])


def test_rows_far_outside_the_centres_get_a_centre():
    x = np.array([[1e13, 0], [-1e13, 0], [1e30, 0], [1e140, 1]])
    for k in (1, 2, 3, 5):
        assert_exact(x, np.arange(2.0 * k).reshape(k, 2))


def test_float32_probes_between_distant_centres():
    probes = np.linspace(0, 1, 129, dtype=np.float32)[:, None]
    centres = np.array([[0], [1]], np.float32)
    np.testing.assert_array_equal(nearest(probes + 100_000, centres + 100_000), nearest(probes, centres))


def test_rows_a_rounding_from_the_border():
    rng = np.random.default_rng(2)
    centres = rng.normal(size=(30, 16))
    a, b = centres[rng.integers(30, size=(2, 2_000))]
    x = (a + b) / 2 + rng.choice([-1e-9, 1e-9], (2_000, 1)) * (a - b)
    assert_exact(x, centres)


@given(seeds, st.integers(0, 300), widths, st.integers(1, 9), dtypes, st.booleans())
def test_sums(seed, n, d, k, dtype, weighted):
    rng = np.random.default_rng(seed)
    x, anchors, labels = rng.normal(size=(n, d)).astype(dtype), rng.normal(size=(k, d)), rng.integers(-1, k, n)
    w = rng.integers(0, 4, n).astype(float) if weighted else None
    sums = cluster_sums(x, w, labels, anchors)
    members = (labels == np.arange(k)[:, None]) * (1.0 if w is None else w)
    offsets = x - anchors[labels]
    np.testing.assert_allclose(sums.weights, members.sum(axis=1))
    np.testing.assert_allclose(sums.offsets, members @ offsets, atol=1e-10)
    np.testing.assert_allclose(sums.squares, members @ (offsets**2).sum(axis=1))


@pytest.mark.parametrize("n_groups", [1, 4])
@given(seeds, widths, st.booleans(), st.sampled_from([1, 1, 1, 2.0**-130, 2.0**130]))
def test_bounds_hold_and_never_change_a_label(n_groups, seed, d, on_a_lattice, scale):
    rng = np.random.default_rng(seed)
    x = rng.normal(0, 2, (600, d)) + rng.normal(0, 6, (10, d))[np.arange(600) % 10]
    x = (x.round() if on_a_lattice else x) * scale
    centres, groups, bounds = x[:20], np.arange(20) % n_groups, None
    for size in (0, 1e-3, 1, 0.1, 0, 1e-2, 0.1, 5, 1e-2):
        steps = rng.normal(0, size, centres.shape) * (rng.random((20, 1)) < 0.3)
        steps = (steps.round() if on_a_lattice else steps) * scale
        centres, drifts = centres + steps, np.linalg.norm(steps, axis=1)
        moves = Moves.of(centres, drifts) if n_groups == 1 else GroupMoves.of(groups, drifts)
        bounds = moves.advance(x, centres, bounds)
        np.testing.assert_array_equal(bounds.labels, nearest(x, centres))
        distances = cdist(x, centres)
        own, distances[np.arange(600), bounds.labels] = distances.min(axis=1), np.inf
        floors = np.array([distances[:, groups == g].min(axis=1) for g in range(n_groups)])
        if n_groups == 1:
            assert (bounds.limits[:, 0] >= own).all() and (bounds.limits[:, 1] <= floors).all()
        else:
            assert (bounds.limits <= floors).all()


@given(seeds, widths, st.integers(1, 25))
def test_settling_is_lloyds_algorithm(seed, d, k):
    rng = np.random.default_rng(seed)
    x, w = rng.normal(size=(200, d)), rng.uniform(0.1, 3, 200)
    centres, labels = x[:k].copy(), None
    while not np.array_equal(labels, labels := cdist(x, centres).argmin(axis=1)):
        for j in np.unique(labels):
            centres[j] = np.average(x[labels == j], axis=0, weights=w[labels == j])
    problem = Problem.of(Summary.whole(x, w))
    settled = problem.settled(problem.at(x[:k]), tol=0.0)
    np.testing.assert_array_equal(settled.labels, labels)
    np.testing.assert_allclose(settled.centres, centres, atol=1e-12)


@given(seeds, st.integers(1, 30))
def test_seeding_takes_distinct_rows_and_labels_the_rest(seed, k):
    rng = np.random.default_rng(seed)
    x = rng.integers(0, 4, (100, 2)).astype(float)
    chosen, labels, squares = plus_plus(x, np.ones(100), k, rng)
    assert len(chosen) == len(np.unique(x[chosen], axis=0)) == min(k, len(np.unique(x, axis=0)))
    distances = cdist(x, x[chosen], "sqeuclidean")
    np.testing.assert_array_equal(squares, distances.min(axis=1))
    np.testing.assert_array_equal(squares, distances[np.arange(100), labels])


def test_rows_of_another_width_are_refused():
    with pytest.raises(ValueError, match="3 features, but the rows have 2"):
        nearest(np.eye(2), np.eye(3))
