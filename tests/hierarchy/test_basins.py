import numpy as np
import pytest
from scipy.cluster.hierarchy import is_monotonic, is_valid_linkage
from sklearn import datasets
from sklearn.metrics import adjusted_rand_score as ari

from clustering import AgglomerativeClustering, Birch
from clustering.errors import InputError

both = pytest.mark.parametrize("linkage", ["density", "graph"])


@both
def test_shapes_are_followed_through_noise(linkage):
    x, truth = datasets.make_moons(800, noise=0.06, random_state=0)
    noisy = np.vstack([x, np.random.default_rng(0).uniform(-1.5, 2.5, (60, 2)), [[40, 40]]])
    model = AgglomerativeClustering(2, linkage=linkage).fit(noisy)
    assert ari(truth, model.labels_[:800]) == 1
    assert is_valid_linkage(model.linkage_matrix_)
    assert is_monotonic(model.linkage_matrix_)


@both
@pytest.mark.parametrize("n", [1, 2, 3, 12])
def test_any_count_up_to_the_rows(linkage, n):
    x = np.random.default_rng(0).normal(size=(n, 2))
    assert len(set(AgglomerativeClustering(n, linkage=linkage).fit_predict(x))) == n


def test_neighbours_apply_to_these_linkages_alone():
    with pytest.raises(InputError, match="n_neighbors applies to density and graph"):
        AgglomerativeClustering(n_neighbors=5).fit(np.eye(3))


def test_birch_without_a_count_has_scikit_learns_threshold():
    x = datasets.make_blobs(500, random_state=0)[0]
    labels = Birch(n_clusters=None).fit_predict(x)
    np.testing.assert_array_equal(labels, Birch(n_clusters=None, threshold=0.5).fit_predict(x))
    assert labels.max() < 100
