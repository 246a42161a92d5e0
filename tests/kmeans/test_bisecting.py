import numpy as np
import pytest
from scipy.cluster import hierarchy
from scipy.spatial.distance import cdist
from sklearn import cluster
from sklearn.metrics import adjusted_rand_score

from benchmarks.data import mixture
from benchmarks.kmeans import sse
from clustering import BisectingKMeans
from clustering.blocks import Rows
from clustering.errors import InputError
from clustering.kmeans.recentring import Measured, best_splits
from clustering.kmeans.tree import Splits


def test_the_split_that_saves_most_goes_first():
    # Two pairs 3 apart have an SSE of 9 and save it all. The ring has an SSE of 16 and saves under 7.
    pairs = np.array([[0.0, 0], [0, 0], [3, 0], [3, 0]])
    angles = np.arange(16) * np.pi / 8
    x = np.concatenate([pairs, 100 + np.column_stack([np.cos(angles), np.sin(angles)])])

    def parts(k, strategy="best_gain"):
        labels = BisectingKMeans(k, bisecting_strategy=strategy).fit(x).labels_
        return len(set(labels[:4])), len(set(labels[4:]))

    assert [parts(k) for k in (2, 3, 4)] == [(1, 1), (2, 1), (2, 2)]
    assert parts(3, "biggest_inertia") == parts(3, "largest_cluster") == (1, 2)


@pytest.mark.parametrize("strategy", ["biggest_inertia", "largest_cluster"])
def test_scikit_learns_rules(strategy):
    rng = np.random.default_rng(0)
    places = np.repeat([0, 30, 1_000, 1_010, 1_100, 1_103], [10, 10, 25, 25, 45, 45])
    x = (places + rng.normal(0, 0.1, len(places)))[:, None]
    for k in (2, 3, 4):
        ours, theirs = (
            make(k, bisecting_strategy=strategy, n_init=10, random_state=0).fit(x).labels_
            for make in (BisectingKMeans, cluster.BisectingKMeans)
        )
        assert adjusted_rand_score(ours, theirs) == 1


def test_a_leaf_at_the_origin_splits_along_its_main_axis():
    x = np.array([[-5.0, -1], [-5, 1], [5, -1], [5, 1]])
    centres = BisectingKMeans(2, n_init=1).fit(x).cluster_centers_
    assert sorted(centres.tolist()) == [[-5, 0], [5, 0]]


def test_no_worse_than_scikit_learn():
    x = mixture(30_000, 16, 32)[0]
    ours, theirs = BisectingKMeans(32).fit(x), cluster.BisectingKMeans(32, random_state=0).fit(x)
    assert ours.inertia_ < theirs.inertia_
    assert sse(x, ours.cluster_centers_) < sse(x, theirs.cluster_centers_)


@pytest.mark.parametrize("refine", [False, True])
def test_cuts_are_nested_and_are_scipys(refine):
    x = mixture(2_000, 4, 12)[0].astype(np.float64)
    fitted = BisectingKMeans(12, refine=refine, tol=0).fit(x)
    tree = fitted.model_
    assert hierarchy.is_valid_linkage(tree.linkage) and hierarchy.is_monotonic(tree.linkage)
    np.testing.assert_array_equal(tree.leaf_weights, np.bincount(fitted.labels_))
    for k in range(1, 12):
        cut = tree.cut(k)
        labels = cut.label(x)
        assert adjusted_rand_score(labels, hierarchy.fcluster(tree.linkage, k, "maxclust")[fitted.labels_]) == 1
        np.testing.assert_allclose(cut.centres, [x[labels == j].mean(axis=0) for j in range(k)], atol=1e-9)
        added = ((x - cut.centres[labels]) ** 2).sum() - fitted.inertia_
        assert tree.linkage[-k, 2] ** 2 / 2 == pytest.approx(added)
    np.testing.assert_array_equal(tree.cut(3).cut(12).label(x), fitted.labels_)
    with pytest.raises(InputError, match="12 leaves"):
        tree.cut(13)


def test_a_cut_is_the_fit_at_that_count():
    x = mixture(2_000, 4, 12)[0]
    labels = BisectingKMeans(12).fit(x).model_.cut(5).label(x)
    np.testing.assert_array_equal(labels, BisectingKMeans(5).fit(x).labels_)


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_every_split_is_a_two_means_of_all_its_rows(metric):
    x = mixture(6_000, 3, 6)[0].astype(np.float64)
    fitted = BisectingKMeans(6, summary_size=200, tol=0, metric=metric).fit(x)
    model, labels = fitted.model_, np.zeros(len(x), int)
    x = model.embed(x)
    for split, (parent, pair) in enumerate(zip(model.parents, model.pairs, strict=True)):
        labels[(labels == parent) & (cdist(x, pair).argmin(axis=1) == 1)] = split + 1
        means = np.array([x[labels == side].mean(axis=0) for side in (parent, split + 1)])
        np.testing.assert_allclose(pair, model.embed(means), atol=1e-7)
    assert 1 < fitted.n_iter_ < 300
    np.testing.assert_array_equal(model.leaf_weights, np.bincount(labels))


def test_all_rows_choose_among_the_splits():
    x = np.repeat([0.0, 10, 1_000, 1_012], 50)[:, None]
    offered = Splits(np.array([0, 0, 1]), np.array([[5.0, 1_006], [0, 10], [1_000, 1_012]])[..., None])
    measured = Measured.of(Rows.of(x), offered, np.zeros((4, 1)))
    splits, leaves, _ = best_splits(measured, BisectingKMeans.entry.spec(n_clusters=3))
    assert splits.leaves(x[::50]).tolist() == [0, 0, 1, 2]
    assert leaves.mean.ravel().tolist() == [5, 1_000, 1_012]


def test_rows_descend_the_tree():
    x = mixture(1_500, 3, 9)[0]
    fitted = BisectingKMeans(9).fit(x)
    labels = np.zeros(len(x), int)
    for split, (parent, pair) in enumerate(zip(fitted.model_.parents, fitted.model_.pairs, strict=True)):
        labels[(labels == parent) & (cdist(x, pair).argmin(axis=1) == 1)] = split + 1
    np.testing.assert_array_equal(fitted.labels_, labels)


def test_refining_lowers_the_sse_and_labels_by_the_nearest_centre():
    x = mixture(5_000, 8, 20)[0]
    refined = BisectingKMeans(20, refine=True).fit(x)
    assert refined.inertia_ < BisectingKMeans(20).fit(x).inertia_
    np.testing.assert_array_equal(refined.labels_, cdist(x, refined.cluster_centers_).argmin(axis=1))
    entry = BisectingKMeans.entry
    swept = entry.algorithm.sweep(Rows.of(x), entry.spec(refine=True), 0, [20, 25])[0]
    np.testing.assert_array_equal(swept.label(x), refined.labels_)
