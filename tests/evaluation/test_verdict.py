import numpy as np
import pandas as pd
import pytest
from scipy.optimize import isotonic_regression
from scipy.spatial.distance import cdist
from scipy.special import pdtr
from sklearn import cluster, datasets
from sklearn.preprocessing import scale

from benchmarks.data import mixture, shapes
from clustering import KMeans
from clustering.evaluation import cluster_verdict
from clustering.evaluation.verdict.baseline import _isotonic
from clustering.evaluation.verdict.verdict import poisson_at_most

N = 500
STRUCTURELESS = {
    "one column": lambda r: r.normal(size=(N, 1)),
    "round": lambda r: r.normal(size=(N, 2)),
    "elongated": lambda r: r.normal(size=(N, 3)) * [10, 1, 0.1],
    "correlated": lambda r: r.normal(size=(N, 6)) @ r.normal(size=(6, 6)),
    "wide": lambda r: r.normal(size=(80, 200)),
    "square": lambda r: r.random((N, 2)),
    "cube": lambda r: r.random((N, 8)),
    "skewed": lambda r: scale(r.lognormal(size=(N, 3))),
    "counts": lambda r: scale(r.poisson([2, 30], (N, 2))),
    "ratings": lambda r: r.integers(1, 6, (N, 4)).astype(float),
    "categories": lambda r: np.hstack([np.eye(c)[r.integers(c, size=N)] for c in (3, 4, 2, 5)]),
    "mixed": lambda r: np.hstack([r.normal(size=(N, 2)), np.eye(3)[r.integers(3, size=N)]]),
}


def kmeans(x, k, **options):
    return KMeans(k).fit_predict(x, **options)


def labelings(x):
    yield from (kmeans(x, k) for k in (2, 3, 8))
    yield from (cluster.AgglomerativeClustering(3, linkage=name).fit_predict(x) for name in ("ward", "single"))
    reach = np.sort(cdist(x, x))[:, 4]
    yield from (cluster.DBSCAN(np.quantile(reach, q) + 1e-9).fit_predict(x) for q in (0.3, 0.8))


@pytest.mark.parametrize("name", STRUCTURELESS)
def test_no_algorithm_finds_clusters_where_there_are_none(name):
    x = STRUCTURELESS[name](np.random.default_rng(0))
    assert {cluster_verdict(x, labels).verdict for labels in labelings(x)} == {"none"}


@pytest.mark.parametrize("d", [1, 2, 30])
@pytest.mark.parametrize(("n", "k"), [(60, 2), (400, 2), (400, 5), (3000, 30)])
def test_blobs_along_one_axis_are_clear(n, d, k):
    x, labels = np.random.default_rng(0).normal(size=(n, d)), np.arange(n) % k
    x[:, 0] += 10 * labels
    found = cluster_verdict(x, labels)
    assert found.verdict == "clear"
    assert "similar data without clusters" in found.sentence
    assert found.figures["border_share"] < found.figures["baseline_border_share"]


def test_shapes_are_clear_only_when_the_labels_follow_them():
    x, _ = datasets.make_circles(600, factor=0.5, noise=0.04, random_state=0)
    assert cluster_verdict(x, cluster.DBSCAN(0.15).fit_predict(x)).verdict == "clear"
    assert cluster_verdict(x, kmeans(x, 2)).verdict == "none"
    assert cluster_verdict(*shapes(30_000)).verdict == "clear"


def test_real_tables():
    wine, iris = (scale(load().data) for load in (datasets.load_wine, datasets.load_iris))
    for seed in range(5):
        assert cluster_verdict(wine, kmeans(wine, 3), random_state=seed).verdict != "none"
        assert cluster_verdict(iris, kmeans(iris, 2), random_state=seed).verdict == "clear"


def test_too_many_clusters_on_real_blobs_are_weak():
    x, _ = datasets.make_blobs(900, centers=[[0, 0], [10, 0], [0, 10]], random_state=0)
    assert [cluster_verdict(x, kmeans(x, k)).verdict for k in (3, 9)] == ["clear", "weak"]


def test_many_clusters():
    x, labels, _ = mixture(20_000, 16, 150)
    assert cluster_verdict(x, labels).verdict == "clear"
    x = np.random.default_rng(0).random((20_000, 2))
    assert cluster_verdict(x, (x * 12).astype(int) @ [1, 12]).verdict == "none"


def test_a_rare_cluster_is_clear_only_if_it_is_far():
    x = np.random.default_rng(0).normal(size=(200_000, 2))
    labels = x[:, 0] > 3.6
    assert cluster_verdict(x, labels).verdict == "none"
    assert cluster_verdict(x + 50 * labels[:, None], labels).verdict == "clear"


def test_weights_can_make_clusters_but_noise_in_them_does_not():
    random = np.random.default_rng(0)
    x = random.random((900, 2))
    for w in np.full(900, 7.0), random.lognormal(0, 1.5, 900):
        assert cluster_verdict(x, kmeans(x, 4, sample_weight=w), sample_weight=w).verdict == "none"
    w = np.where(np.abs(x[:, 0] - 0.5) > 0.25, 100, 0.1)
    assert cluster_verdict(x, x[:, 0] > 0.5, sample_weight=w).verdict == "clear"


@pytest.mark.parametrize("metric", ["cosine", "manhattan", "haversine", "precomputed"])
def test_other_metrics(metric):
    x = np.random.default_rng(0).normal(size=(400, 2)) / 20
    labels = x[:, 0] > 0
    for rows, expected in (x, "none"), (x + np.where(labels, 0.3, -0.3)[:, None], "clear"):
        rows = cdist(rows, rows) if metric == "precomputed" else rows
        assert cluster_verdict(rows, labels, metric=metric).verdict == expected


def test_categories_are_clear_when_they_go_together():
    random = np.random.default_rng(0)
    hidden = random.integers(3, size=600)
    for agreement, expected in (0.0, "none"), (0.9, "clear"):
        codes = np.where(
            random.random((600, 5)) < agreement, hidden[:, None], random.integers(3, size=(600, 5))
        )
        labels = kmeans(np.eye(3)[codes].reshape(600, -1), 3)
        frame = pd.DataFrame(codes.astype(str), columns=list("abcde")).mask(random.random((600, 5)) < 0.02)
        assert cluster_verdict(codes, labels, metric="hamming").verdict == expected
        assert cluster_verdict(frame, labels, metric="gower").verdict == expected


@pytest.mark.parametrize("labels", [[0, 0, 0, 0], [-1, -1, -1, -1], [0, 1, 2, 3], [0, 0, 0, 1], [0, 1, 0, 1]])
@pytest.mark.parametrize("step", [0, 1])
def test_next_to_nothing_is_none(labels, step):
    assert cluster_verdict(step * np.arange(4.0)[:, None], labels).verdict == "none"


def test_dense_spots_in_scatter_are_clear():
    random = np.random.default_rng(0)
    x = np.vstack([random.normal([[0.3, 0.3], [0.7, 0.6]] * 40, 0.004), random.random((6_000, 2))])
    found = cluster_verdict(x, np.append([0, 1] * 40, np.full(6_000, -1)))
    assert found.verdict == "clear"
    assert "times as dense" in found.sentence


def test_wide_rows_are_judged_by_their_neighbours():
    x, truth = datasets.load_digits(return_X_y=True)
    assert cluster_verdict(x, truth).verdict == "clear"


def test_the_sentence_cites_only_what_decided():
    x, truth = datasets.make_circles(600, factor=0.4, noise=0.04, random_state=0)
    sentence = cluster_verdict(x, truth).sentence
    assert "on their borders" in sentence
    assert "variance" not in sentence


@pytest.mark.parametrize("n", [1, 2, 500])
def test_isotonic_regression_is_scipys(n):
    values = np.random.default_rng(n).normal(np.linspace(0, 3, n)).round(1)
    np.testing.assert_allclose(_isotonic(values), isotonic_regression(values).x, atol=1e-12)


@pytest.mark.parametrize("mean", [0, 0.3, 12, 900, 20_000])
def test_the_chance_of_so_few_is_poissons(mean):
    for count in (0, 1, int(0.9 * mean), int(mean), int(3 * mean)):
        assert poisson_at_most(count, mean) == pytest.approx(pdtr(count, mean), rel=1e-8, abs=1e-300)
