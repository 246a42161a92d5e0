import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from clustering.blocks import Geometry
from clustering.metrics.distance import ASYMMETRIC, NOMINAL, NUMERIC
from clustering.metrics.metric import Metric
from clustering.neighbours.references import References

# Rows either side of a vector, a group and a tile; widths either side of each shorter tile.
SHAPES = st.tuples(st.sampled_from([1, 7, 8, 31, 33, 255, 257, 300]), st.sampled_from([1, 3, 16, 17, 70, 200]))
SEEDS = st.integers(0, 1000)


@pytest.mark.parametrize(
    ("metric", "name", "options"),
    [
        (Metric(), "euclidean", {}),
        (Metric("manhattan"), "cityblock", {}),
        (Metric("chebyshev"), "chebyshev", {}),
        (Metric("cosine"), "cosine", {}),
        (Metric("minkowski", 4), "minkowski", {"p": 4}),
        (Metric("minkowski", 1.5), "minkowski", {"p": 1.5}),
    ],
)
@given(SHAPES, SEEDS)
def test_any_shape_equals_scipy_wherever_a_row_lies(metric, name, options, shape, seed):
    x = np.random.default_rng(seed).normal(size=shape).astype(np.float32)
    found = metric.pairwise(x[:5], x)
    np.testing.assert_allclose(found, cdist(x[:5], x, name, **options), rtol=1e-12, atol=1e-14)
    np.testing.assert_array_equal(found.T, metric.pairwise(x, x[:5]))
    nearest, first, _ = References(metric, x[:5]).nearest_two(x, as_pairwise=True)
    np.testing.assert_array_equal(nearest, found.argmin(axis=0))
    np.testing.assert_array_equal(first, found.min(axis=0))


@given(SHAPES, SEEDS)
def test_gower_equals_its_definition(shape, seed):
    rng = np.random.default_rng(seed)
    kinds, weights = rng.choice([NUMERIC, NOMINAL, ASYMMETRIC], shape[1]), rng.uniform(0.5, 2, shape[1])
    x = np.where(kinds == NUMERIC, rng.uniform(0, 1.3, shape), rng.integers(0, 2 + (kinds == NOMINAL), shape))
    x[rng.random(shape) < 0.2] = np.nan
    a, b = x[:5, None], x[None]
    compared = ~np.isnan(a - b) & ~((kinds == ASYMMETRIC) & (a == 0) & (b == 0))
    terms = np.where(compared, np.minimum(abs(a - b), 1), 0) @ weights
    expected = np.divide(terms, compared @ weights, out=np.ones_like(terms), where=compared.any(axis=2))
    np.testing.assert_allclose(Metric("gower", geometry=Geometry(kinds, weights)).pairwise(x[:5], x), expected)


def test_precomputed_references_are_row_numbers():
    matrix = np.array([[0.0, 3, 1], [3, 0, 2]])
    found = References(Metric("precomputed"), np.array([[2.0], [1.0]])).nearest_two(matrix)
    assert [values.tolist() for values in found] == [[0, 1], [1, 0], [3, 2]]
