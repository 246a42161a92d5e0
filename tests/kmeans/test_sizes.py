"""k-means with bounded sizes, and on the globe."""

import json

import dask.array as da
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from scipy.optimize import linprog
from scipy.spatial.distance import cdist
from sklearn.metrics.pairwise import haversine_distances

from benchmarks.data import mixture
from clustering import BisectingKMeans, KMeans, MiniBatchKMeans
from clustering.blocks import Block, Rows, Runtime
from clustering.errors import InputError
from clustering.kmeans.borders import survey
from clustering.kmeans.pricing import plan
from clustering.stored import flatten, restore


def cheapest(costs, w, lo, hi):
    """The least cost of any way to share the rows out, by linear programming."""
    n, k = costs.shape
    sizes, whole = sparse.kron(np.ones(n), sparse.eye(k)), sparse.kron(sparse.eye(n), np.ones(k))
    return linprog(costs.ravel(), sparse.vstack([sizes, -sizes]), np.repeat([hi, -lo], k), whole, w).fun


@settings(max_examples=20, deadline=None, derandomize=True)
@given(
    st.integers(0, 999), st.sampled_from([2, 5, 40]), st.sampled_from([(0, 1.2), (0.8, 9), (0.9, 1.1), (1, 1)])
)
def test_the_moves_are_the_cheapest_from_any_prices(seed, k, shares):
    rng = np.random.default_rng(seed)
    x, centres, w = rng.normal(size=(80, 3)), rng.normal(size=(k, 3)), rng.integers(1, 9, 80) * 1.0
    prices, (lo, hi) = rng.normal(size=k) * (seed % 2), np.multiply(shares, w.sum() / k)
    found = survey(Block(x, w, 0), centres, prices, 80, 0)
    sums = plan(found, centres, prices, lo, hi).sums(found, centres)
    assert lo - 1e-6 <= sums.weights.min() and sums.weights.max() <= hi + 1e-6
    expected = cheapest(cdist(x, centres, "sqeuclidean"), w, lo, hi)
    assert sums.squares.sum() == pytest.approx(expected, rel=1e-6 if k < 40 else 0.01)


@pytest.mark.parametrize(
    ("asked", "lo", "hi"),
    [((0.125, 0.125), 100, 100), ((0.11, None), 88, 800), ((None, 110), 1, 110), ((90, 0.14), 90, 112)],
)
def test_the_bounds_are_met_at_the_least_cost_and_predict_agrees(asked, lo, hi):
    x = mixture(800, 3, 5)[0]
    fitted = KMeans(8, size_min=asked[0], size_max=asked[1], n_init=2).fit(x)
    sizes, costs = np.bincount(fitted.labels_), cdist(x, fitted.cluster_centers_, "sqeuclidean")
    assert lo <= sizes.min() and sizes.max() <= hi
    assert fitted.inertia_ == pytest.approx(cheapest(costs, np.ones(800), lo, hi), rel=1e-4)
    np.testing.assert_array_equal((costs + fitted.prices_).argmin(axis=1), fitted.labels_)
    arrays = {}
    labels, columns = restore(json.loads(json.dumps(flatten(fitted.model_, arrays))), arrays).assign(x)
    np.testing.assert_array_equal(labels, fitted.labels_)
    np.testing.assert_array_equal(fitted.predict(x), fitted.labels_)
    np.testing.assert_allclose(columns["distance"] ** 2, costs[np.arange(800), labels])
    first, second = np.sort(costs + fitted.prices_ - fitted.prices_.min())[:, :2].T
    np.testing.assert_allclose(columns["margin"], 1 - np.sqrt(first / second), atol=1e-9)


def test_bounds_that_never_bind_cost_nothing():
    x = mixture(2_000, 4, 6, spread=8)[0]
    assert KMeans(6, size_max=0.9).fit(x).inertia_ == pytest.approx(KMeans(6).fit(x).inertia_)


@pytest.mark.parametrize(("spread", "passes"), [(2, 20), (100, 25)])
def test_equal_sizes_in_a_few_passes_whatever_the_blocks(spread, passes, on_workers):
    x, model = mixture(60_000, 4, 4, spread=spread)[0], KMeans(6, size_max=10_000, summary_size=4_000, n_init=2)
    expected = model.fit_predict(x)
    assert np.bincount(expected).tolist() == [10_000] * 6
    with on_workers(), Runtime(cache_bytes=0).active() as runtime:
        found = model.fit_predict(da.from_array(x, ((0, 5, 39_995, 20_000), -1))).compute()
    np.testing.assert_array_equal(found, expected)
    assert runtime.passes <= passes


def test_weights_are_what_is_bounded():
    rng = np.random.default_rng(0)
    x, w = rng.uniform(size=(3_000, 2)), rng.lognormal(0, 1.5, 3_000) * (rng.random(3_000) > 0.1)
    sizes = np.bincount(KMeans(10, size_min=0.098, size_max=0.102).fit_predict(x, sample_weight=w), w)
    np.testing.assert_allclose(sizes / w.sum(), 0.1, atol=0.002)


def test_towns_far_heavier_than_the_room_between_the_bounds():
    rng = np.random.default_rng(0)
    x, w = rng.uniform(size=(600, 2)), 1 / np.arange(5, 605)  # the largest is a third of a zone
    sizes = np.bincount(KMeans(8, size_min=0.12, size_max=0.13, n_init=2).fit_predict(x, sample_weight=w), w)
    np.testing.assert_allclose(sizes / w.sum(), 0.125, atol=0.005)


def test_balanced_lists_of_wide_rows():
    rng = np.random.default_rng(0)
    x = np.tanh(rng.normal(size=(8_000, 20)) * rng.uniform(0, 1, (8_000, 1)) @ rng.normal(size=(20, 64)) / 4)
    plain, bounded = (KMeans(40, init="quick", size_max=size).fit(x) for size in (None, 240))
    assert np.bincount(bounded.labels_).max() <= 240 < np.bincount(plain.labels_).max()
    assert bounded.inertia_ < 1.1 * plain.inertia_


@pytest.mark.parametrize(("columns", "k", "slack"), [(3, 4, 0.1), (3, 8, 0.2), (6, 8, 0.01)])
def test_piles_of_equal_rows(columns, k, slack):
    x = np.clip(np.random.default_rng(0).normal(3, 1, (8_000, columns)).round(), 1, 5)
    labels = KMeans(k, size_min=(1 - slack) / k, size_max=(1 + slack) / k, n_init=2).fit_predict(x)
    np.testing.assert_allclose(np.bincount(labels), 8_000 / k, rtol=slack)


@pytest.mark.parametrize("init", ["quick", "random", "given"])
def test_every_start_and_rows_of_zeros_under_cosine(init):
    x = mixture(2_000, 16, 9)[0]
    x[-20:] = 0
    model = KMeans(40, metric="cosine", size_max=60, init=x[:40] if init == "given" else init)
    assert np.bincount(model.fit_predict(x)[:-20]).max() <= 60


def test_a_refit_keeps_its_zones():
    x, entry = np.random.default_rng(0).uniform(size=(2_400, 2)), KMeans.entry
    before = KMeans(12, size_max=200).fit(x)
    after = entry.algorithm.refit(Rows.of(x[24:]), before._spec(), 1, before.cluster_centers_)
    assert after.details["warm_start"] and (after.model.label(x) == before.labels_).mean() > 0.93


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"size_min": 0.3}, "rows come to 100, but 4 clusters of at least 30 need 120. Lower size_min"),
        ({"size_max": 24}, "4 clusters of at most 24 hold 96. Raise size_max"),
        ({"size_max": 50, "n_clusters": 1}, "hold 50"),
        ({"size_min": 30, "size_max": 20}, "size_min is 30, above size_max"),
        ({"size_max": 30}, "one such pile comes to 40"),
        ({"size_max": 50, "n_clusters": 70}, "only 61 distinct rows"),
    ],
)
def test_bounds_that_cannot_be_met(options, message):
    x = np.random.default_rng(0).normal(size=(100, 2))
    x[:40] = 0
    with pytest.raises(InputError, match=message):
        KMeans(**{"n_clusters": 4} | options).fit(x)


def test_only_counts_that_the_sizes_allow_are_tried():
    spec = KMeans.entry.spec(size_min=0.07, size_max=30)
    assert spec.possible_ks(range(2, 51), 100, whole=True) == list(range(4, 15))


@pytest.mark.parametrize("model", [KMeans(3), MiniBatchKMeans(3), BisectingKMeans(3), KMeans(3, size_max=200)])
def test_places_across_the_date_line_and_the_pole(model):
    rng = np.random.default_rng(0)
    degrees = np.repeat([[-17.0, 180], [89, 0], [10, 20]], 200, axis=0) + rng.uniform(-1, 1, (600, 2))
    degrees[200:400, 1] = rng.uniform(0, 360, 200)
    degrees[:, 1] = (degrees[:, 1] + 180) % 360 - 180
    x = np.radians(degrees)
    fitted = model.set_params(metric="haversine").fit(x)
    assert sorted(map(list, map(set, fitted.labels_.reshape(3, 200)))) == [[0], [1], [2]]
    distances = haversine_distances(x, fitted.cluster_centers_)
    assert distances.min(axis=1).max() < np.radians(2.2)
    np.testing.assert_allclose(fitted.transform(x), distances, atol=1e-9)
    np.testing.assert_allclose(fitted.model_.assign(x).columns["distance"], distances.min(axis=1), atol=1e-9)
    again = KMeans(3, metric="haversine", init=fitted.cluster_centers_).fit(x)
    np.testing.assert_array_equal(again.labels_, fitted.labels_)


def test_far_groups_of_unlike_sizes_settle_in_a_few_passes():
    x = mixture(120_000, 16, 20)[0]
    model = KMeans(20, size_min=0.95 / 20, size_max=1.05 / 20).fit(x)
    assert model.n_iter_ <= 10 and model.inertia_ / len(x) < 23
