"""Each tree against SciPy, or against the textbook's steps written plainly."""

import itertools

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.cluster import hierarchy
from scipy.spatial.distance import cdist, pdist, squareform
from sklearn import cluster
from sklearn.metrics import adjusted_rand_score

from benchmarks.data import wide_mixture
from clustering import CURE, AgglomerativeClustering, DivisiveClustering, gower_distances
from clustering.errors import InputError
from clustering.hierarchy.tree import cophenetic_details, cut_labels

SCIPY_LINKAGES = ["single", "complete", "average", "centroid", "ward"]
seeds, sizes = st.integers(0, 2**32), st.integers(2, 30)


def normal(n, d=3, seed=0):
    return np.random.default_rng(seed).normal(size=(n, d))


def tree_of(x, w=None, **options):
    return AgglomerativeClustering(1, **options).fit(x, sample_weight=w).linkage_matrix_


def clusters_of(linkage):
    """The leaves under each merge."""
    members = [frozenset([i]) for i in range(len(linkage) + 1)]
    for a, b in linkage[:, :2].astype(int):
        members.append(members[a] | members[b])
    return members[len(linkage) + 1 :]


@pytest.mark.parametrize("linkage", SCIPY_LINKAGES)
@pytest.mark.parametrize("shape", [(2, 1), (33, 1), (700, 5), (150, 60)])
def test_tree_is_scipys(linkage, shape):
    x = normal(*shape)
    np.testing.assert_allclose(tree_of(x, linkage=linkage), hierarchy.linkage(x, linkage), rtol=1e-9)


def test_ward_is_scipys_when_searches_are_shared_between_threads():
    x = wide_mixture(2_000)[0]
    np.testing.assert_allclose(tree_of(x), hierarchy.linkage(x, "ward"), rtol=1e-9)


@pytest.mark.parametrize("linkage", SCIPY_LINKAGES)
@given(seed=seeds, n=sizes)
def test_weights_count_as_repeats(linkage, seed, n):
    x, w = normal(n, seed=seed), np.random.default_rng(seed).integers(1, 5, n)
    repeated = hierarchy.linkage(np.repeat(x, w, axis=0), linkage)
    np.testing.assert_allclose(tree_of(x, w, linkage=linkage)[:, 2], repeated[1 - n :, 2], rtol=1e-7)


@pytest.mark.parametrize("linkage", SCIPY_LINKAGES)
@given(seed=seeds, n=st.integers(2, 80))
def test_tied_distances_give_a_valid_tree(linkage, seed, n):
    x = np.unique(np.append(np.random.default_rng(seed).integers(0, 6, (n, 2)), [[9, 9]], axis=0), axis=0)
    tree = tree_of(x, linkage=linkage)
    assert hierarchy.is_valid_linkage(tree, throw=True)
    if linkage == "ward":
        assert (tree[:, 2] ** 2).sum() / 2 == pytest.approx(x.var(axis=0).sum() * len(x))


@pytest.mark.parametrize("linkage", ["single", "complete", "average"])
@pytest.mark.parametrize(
    ("options", "scipys"),
    [
        ({"metric": "manhattan"}, {"metric": "cityblock"}),
        ({"metric": "minkowski", "p": 3}, {"metric": "minkowski", "p": 3}),
        ({"metric": "chebyshev"}, {"metric": "chebyshev"}),
        ({"metric": "cosine"}, {"metric": "cosine"}),
    ],
)
def test_other_metrics(linkage, options, scipys):
    x = normal(80)
    expected = hierarchy.linkage(pdist(x, **scipys), linkage)
    np.testing.assert_allclose(tree_of(x, linkage=linkage, **options), expected, rtol=1e-7)


@pytest.mark.parametrize("linkage", ["single", "complete", "average", "genie", None])
def test_gower_equals_its_precomputed_matrix(linkage):
    x = normal(90)
    frame = pd.DataFrame({"a": x[:, 0], "b": x[:, 1], "colour": np.where(x[:, 2] > 0, "red", "blue")})
    frame.loc[::9, "b"] = np.nan
    matrix = gower_distances(frame)
    model = AgglomerativeClustering(4, linkage=linkage) if linkage else DivisiveClustering(4)
    labels, heights = model.set_params(metric="gower").fit_predict(frame), model.distances_
    assert adjusted_rand_score(model.set_params(metric="precomputed").fit_predict(matrix), labels) == 1
    np.testing.assert_allclose(model.distances_, heights, atol=1e-6)
    np.testing.assert_array_equal(model.predict(matrix[:7]), model.labels_[:7])


@pytest.mark.parametrize("linkage", ["single", "average"])
def test_bad_matrices_are_refused(linkage):
    matrix = squareform(pdist(normal(20)))
    model = AgglomerativeClustering(linkage=linkage, metric="precomputed")
    with pytest.raises(InputError, match="not similarities"):
        model.fit(1 / (1 + matrix))
    matrix[7, 3] += 1
    with pytest.raises(InputError, match="row 3, column 7"):
        model.fit(matrix)


@pytest.mark.parametrize("linkage", ["single", "complete", "average", "ward"])
def test_cuts_are_scikit_learns(linkage):
    x = normal(120)
    whole = cluster.AgglomerativeClustering(5, linkage=linkage, compute_distances=True).fit(x)
    assert adjusted_rand_score(whole.labels_, AgglomerativeClustering(5, linkage=linkage).fit_predict(x)) == 1
    height = whole.distances_[-12:-10].mean()
    theirs = cluster.AgglomerativeClustering(None, linkage=linkage, distance_threshold=height).fit(x)
    ours = AgglomerativeClustering(linkage=linkage, distance_threshold=height).fit(x)
    assert ours.n_clusters_ == theirs.n_clusters_
    assert adjusted_rand_score(theirs.labels_, ours.labels_) == 1


def test_a_distance_equal_to_the_threshold_does_not_merge():
    model = AgglomerativeClustering(linkage="single", distance_threshold=2)
    assert model.fit_predict([[0], [1], [3]]).tolist() == [0, 0, 1]


@given(seed=seeds, height=st.floats(0.1, 3))
def test_centroid_cut_by_distance_with_falling_heights(seed, height):
    x = normal(60, 6, seed)
    expected = hierarchy.fcluster(hierarchy.linkage(x, "centroid"), height, "distance")
    labels = AgglomerativeClustering(linkage="centroid", distance_threshold=height).fit_predict(x)
    assert adjusted_rand_score(expected, labels) == 1


@given(seed=seeds, n=sizes, share=st.floats(0, 1))
def test_cut_labels(seed, n, share):
    tree, k = hierarchy.linkage(normal(n, seed=seed), "average"), 1 + int(share * (n - 1))
    np.testing.assert_array_equal(cut_labels(tree, k), pd.factorize(hierarchy.fcluster(tree, k, "maxclust"))[0])


@pytest.mark.parametrize(("n", "tolerance"), [(200, 1e-9), (2_600, 0.005)])
def test_cophenetic_correlation(n, tolerance):
    x = wide_mixture(n)[0].astype(float)
    tree = tree_of(x)
    assert cophenetic_details(tree, x, np.ones(n), exact=True) == {
        "cophenetic_correlation": pytest.approx(hierarchy.cophenet(tree, pdist(x))[0], abs=tolerance),
        "cophenetic_is_estimate": n > 200,
    }


def test_cophenetic_correlation_is_left_out_where_undefined():
    assert cophenetic_details(tree_of(np.eye(3), linkage="single"), np.eye(3), np.ones(3)) == {}


def plain_merges(n, choose):
    clusters, made = [[i] for i in range(n)], []
    while len(clusters) > 1:
        a, b = choose(clusters)
        clusters = [c for c in clusters if c not in (a, b)] + [a + b]
        made.append(frozenset(a + b))
    return made


@given(seed=seeds, n=sizes, threshold=st.sampled_from([0, 0.13, 0.3, 0.57]), weighted=st.booleans())
def test_genie_follows_the_paper(seed, n, threshold, weighted):
    x = normal(n, seed=seed)
    w = np.random.default_rng(seed).integers(1, 4, n) if weighted else np.ones(n)
    distances = cdist(x, x)

    def choose(clusters):
        weights = np.array([w[c].sum() for c in clusters])
        pairs = list(itertools.combinations(clusters, 2))
        if abs(weights - weights[:, None]).sum() / 2 > threshold * (len(clusters) - 1) * w.sum():
            pairs = [(a, b) for a, b in pairs if weights.min() in (w[a].sum(), w[b].sum())]
        return min(pairs, key=lambda pair: distances[np.ix_(*pair)].min())

    tree = tree_of(x, w, linkage="genie", gini_threshold=threshold)
    assert clusters_of(tree) == plain_merges(n, choose)
    assert hierarchy.is_monotonic(tree)


@given(seed=seeds, n=st.integers(2, 18), count=st.integers(1, 5), shrink=st.floats(0, 1))
def test_cure_follows_the_paper(seed, n, count, shrink):
    x, w = normal(n, seed=seed), np.random.default_rng(seed).uniform(1, 2, n)

    def representatives(members):
        points, mean, chosen = x[members], np.average(x[members], axis=0, weights=w[members]), []
        while len(chosen) < min(count, len(points)):
            chosen.append(points[cdist(points, chosen or [mean]).min(axis=1).argmax()])
        return chosen + shrink * (mean - chosen)

    def choose(clusters):
        points = {c[0]: representatives(c) for c in clusters}
        return min(
            itertools.combinations(clusters, 2), key=lambda p: cdist(points[p[0][0]], points[p[1][0]]).min()
        )

    model = CURE(1, n_representatives=count, shrink=shrink, outlier_share=0).fit(x, sample_weight=w)
    assert clusters_of(model.linkage_matrix_) == plain_merges(n, choose)


def plain_diana(distances, members):
    """The diameter of every cluster that has one."""
    if not distances[np.ix_(members, members)].any():
        return {}
    rest, splinter = list(members), []
    while len(rest) > 1:
        leads = distances[np.ix_(rest, rest)].sum(axis=1) / (len(rest) - 1)
        if splinter:
            leads -= distances[np.ix_(rest, splinter)].mean(axis=1)
        if leads.max() <= 0:
            break
        splinter.append(rest.pop(leads.argmax()))
    own = {frozenset(members): distances[np.ix_(members, members)].max()}
    return own | plain_diana(distances, rest) | plain_diana(distances, splinter)


@given(seed=seeds, n=st.integers(2, 70), heavy_tails=st.booleans())
def test_diana_follows_the_book(seed, n, heavy_tails):
    x = np.exp(8 * normal(n, seed=seed)) if heavy_tails else normal(n, seed=seed)
    tree = DivisiveClustering(1).fit(x).linkage_matrix_
    assert hierarchy.is_valid_linkage(tree) and hierarchy.is_monotonic(tree)
    assert dict(zip(clusters_of(tree), tree[:, 2], strict=True)) == pytest.approx(
        plain_diana(cdist(x, x), range(n))
    )


@pytest.mark.parametrize("method", SCIPY_LINKAGES)
def test_equal_rows_each_have_a_leaf_in_the_matrix(method):
    x = normal(40)[np.random.default_rng(0).integers(0, 40, 90)]
    model = AgglomerativeClustering(4, linkage=method).fit(x)
    assert model.n_leaves_ == len(model.children_) + 1 == len(x)
    np.testing.assert_array_equal(model.leaf_indices_, np.arange(len(x)))
    assert hierarchy.is_valid_linkage(model.linkage_matrix_)
    expected = hierarchy.cophenet(hierarchy.linkage(x, method))
    np.testing.assert_allclose(hierarchy.cophenet(model.linkage_matrix_), expected, atol=1e-12)
