import numpy as np
import pytest

from clustering.features.kernels import take_logarithms, write_product


def test_logarithms_match_numpys_over_all_floats():
    random = np.random.default_rng(0)
    ends = [5e-324, 1, np.finfo(float).max, np.inf, np.nan]
    values = np.concatenate([2 ** random.uniform(-1074, 1023, 5000), random.uniform(0.4, 3, 5000), ends])
    expected = np.log(values)
    take_logarithms(values)
    np.testing.assert_allclose(values, expected, rtol=5e-16)


@pytest.mark.parametrize(("n", "d", "k"), [(0, 3, 2), (1, 1, 1), (7, 20, 9), (64, 5, 16)])
def test_the_ordered_product_matches_numpys(n, d, k):
    random = np.random.default_rng(0)
    x, matrix, out = random.normal(size=(n, d)), random.normal(size=(d, k)), np.empty((n, k))
    write_product(x, matrix, out)
    np.testing.assert_allclose(out, x @ matrix, atol=1e-13)
