import dask.array as da
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.cluster.hierarchy import linkage
from sklearn.metrics import adjusted_rand_score as ari

from benchmarks.data import wide_mixture
from clustering import Birch
from clustering.blocks import Rows, Runtime
from clustering.blocks.arrays import as_rows
from clustering.errors import InputError
from clustering.hierarchy.birch import ALGORITHM
from clustering.hierarchy.specs import BirchSpec
from clustering.summaries.cf import Limits, cf_leaves


@given(
    seed=st.integers(0, 2**32),
    limits=st.builds(Limits, st.integers(2, 300), st.sampled_from([0.0, 0.5]), st.integers(3, 70)),
    width=st.integers(1, 9),
    block_rows=st.integers(20, 600),
    order=st.sampled_from(["shuffled", "sorted", "lattice"]),
)
def test_leaves_keep_the_weight_mean_and_squared_deviations(seed, limits, width, block_rows, order):
    rng = np.random.default_rng(seed)
    x, w = rng.normal(size=(600, width)), rng.integers(0, 4, 600).astype(float)
    x = {"shuffled": x, "sorted": np.sort(np.exp(3 * x), axis=0), "lattice": np.round(2 * x)}[order]
    leaves = cf_leaves(Rows.of(x, w, block_rows), limits)
    mean = np.average(x, axis=0, weights=w)
    assert len(leaves.table) <= limits.max_leaves
    assert leaves.weights.sum() == w.sum()
    np.testing.assert_allclose(np.average(leaves.means, axis=0, weights=leaves.weights), mean, atol=1e-9)
    squares = leaves.weights @ (leaves.radii**2 + ((leaves.means - mean) ** 2).sum(axis=1))
    assert squares == pytest.approx(w @ ((x - mean) ** 2).sum(axis=1))


def test_leaves_do_not_change_far_from_the_origin():
    x = np.round(wide_mixture(5_000)[0].astype(float), 3)
    near, far = (cf_leaves(Rows.of(x + offset), Limits(200)) for offset in (0, 1e8))
    np.testing.assert_array_equal(near.weights, far.weights)
    np.testing.assert_allclose(near.radii, far.radii, atol=1e-6)


def test_data_within_the_cap_gets_wards_tree():
    x = wide_mixture(500)[0]
    model = Birch(16).fit(x)
    assert model.exact_ and model.threshold_ == 0
    np.testing.assert_allclose(model.linkage_matrix_, linkage(x, "ward"))


def test_a_given_threshold_bounds_every_leaf():
    x = wide_mixture(12_000, d=2)[0]
    model = Birch(None, threshold=0.5).fit(x)
    assert 0.4 < model.threshold_ <= 0.5
    assert model.n_clusters_ == len(model.subcluster_centers_) < 500
    with pytest.raises(InputError, match="Lower threshold"):
        Birch(3, threshold=100).fit(x)


def test_centres_count_the_leaves_weights():
    x, truth, _ = wide_mixture(20_000, k=4)
    model = Birch(4).fit(x)
    assert ari(truth, model.labels_) > 0.999
    means = [x[model.labels_ == cluster].mean(axis=0) for cluster in range(4)]
    np.testing.assert_allclose(model.cluster_centers_, means, atol=0.01)


def test_noise_does_not_force_clusters_together():
    x, truth, _ = wide_mixture(60_000)
    noise = np.arange(len(x)) % 20 == 0
    x[noise] = np.random.default_rng(0).uniform(-12, 12, (noise.sum(), 8))
    labels = Birch(40).fit_predict(x)[~noise]
    table = np.zeros((40, 16))
    np.add.at(table, (labels, truth[~noise]), 1)
    assert table.max(axis=1).sum() / len(labels) > 0.99


def test_a_fit_reads_the_rows_once():
    rows = as_rows(da.from_array(wide_mixture(12_000)[0], chunks=(1_000, 8)))
    with Runtime(cache_bytes=0).active() as runtime:
        ALGORITHM.fit(rows, BirchSpec(), 0)
    assert runtime.passes == 1


def test_partial_fit_adds_to_the_leaves():
    x, truth, _ = wide_mixture(9_000)
    model = Birch(16, summary_size=500)
    for part in np.split(x[np.argsort(truth)], 3):
        model.partial_fit(part)
    assert model.subcluster_weights_.sum() == len(x) and len(model.labels_) == 3_000
    assert ari(truth, model.predict(x)) > 0.98


def test_values_too_large_to_square_stop_the_rebuilding():
    with pytest.raises(InputError, match="too large"):
        Birch(summary_size=10).fit(wide_mixture(100)[0].astype(float) * 1e200)
