import json

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.metrics.pairwise import haversine_distances

from clustering.blocks import Geometry
from clustering.metrics.metric import Metric
from clustering.neighbours.references import References
from clustering.stored import flatten, restore

rng = np.random.default_rng(0)
A, B = rng.integers(-1, 3, (2, 300, 7)) * 0.5


@pytest.mark.parametrize("name", ["euclidean", "manhattan", "chebyshev", "cosine", "hamming", "jaccard"])
def test_distances_equal_scipy(name):
    a, b = (A != 0, B != 0) if name == "jaccard" else (A, B)
    expected = cdist(a, b, {"manhattan": "cityblock"}.get(name, name))
    np.testing.assert_allclose(Metric(name).pairwise(A, B), expected, atol=1e-12)
    _, first, second = References(Metric(name), B).nearest_two(A, as_pairwise=True)
    np.testing.assert_allclose(np.column_stack([first, second]), np.sort(expected)[:, :2], atol=1e-12)


def test_minkowski_and_haversine():
    np.testing.assert_allclose(Metric("minkowski", 3).pairwise(A, B), cdist(A, B, "minkowski", p=3))
    places = rng.uniform(-1.5, 1.5, (50, 2))
    found = Metric("haversine", geometry=Geometry(radius=10)).pairwise(places, places)
    np.testing.assert_allclose(found, 10 * haversine_distances(places), atol=1e-9)


def test_stored_values_come_back_whole():
    arrays = {}
    value = {"type": [Metric("gower", geometry=Geometry(np.arange(3))), (np.float32(1.5), np.inf)]}
    back = restore(json.loads(json.dumps(flatten(value, arrays), allow_nan=False)), arrays)
    assert back["type"][0].geometry.kinds.tolist() == [0, 1, 2]
    assert back["type"][1] == (1.5, np.inf)
