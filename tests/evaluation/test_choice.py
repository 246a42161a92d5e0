import dataclasses
import json

import dask.array as da
import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn import datasets, metrics

from clustering import DBSCAN, AgglomerativeClustering, GaussianMixture, KMeans, KMedoids
from clustering.blocks import Runtime
from clustering.errors import InputError
from clustering.evaluation import choose_n_clusters, cluster_stability


def grid_blobs(n, k, seed=0):
    labels = np.arange(n) % k
    return np.random.default_rng(seed).normal(size=(n, 2)) + 12 * np.column_stack(np.divmod(labels, 6))


def chosen(*args, **options):
    choice = choose_n_clusters(*args, **options)
    json.dumps(dataclasses.asdict(choice), allow_nan=False)
    assert {len(curve) for curve in choice.curves.values()} == {len(choice.ks)}
    return choice


def test_auto_finds_thirty_blobs_in_two_passes():
    with Runtime(cache_bytes=0).active() as runtime:
        choice = chosen(KMeans(), da.from_array(grid_blobs(30_000, 30), (8000, 2)))
    assert runtime.passes == 2
    assert (choice.best, choice.at_edge, choice.exact, choice.rule_of_thumb) == (30, False, False, 122)
    assert set(choice.runners_up) == {29, 31}
    assert [choice.picks[rule] for rule in ("calinski_harabasz", "gap")] == [30, 30]
    assert (np.diff(choice.curves["sse"]) <= 0).all()


def test_a_close_blob_is_not_lost_to_a_near_tie():
    x = grid_blobs(3000, 12)
    x[np.arange(3000) % 12 == 1, 1] -= 6.5
    choice = chosen(KMeans(), x, range(8, 16))
    assert (choice.picks["silhouette"], choice.best, choice.runners_up[0]) == (11, 12, 11)
    assert "near tie" in choice.sentence


def test_curves_are_the_scores_of_each_k():
    x = grid_blobs(200, 4)
    choice = chosen(AgglomerativeClustering(), x, range(1, 9))
    assert (choice.best, choice.curves["silhouette"][0], choice.curves["stability"][3]) == (4, None, 1)
    assert {choice.picks[f"elbow_{name}"] for name in ("sse", "max_variance", "max_diameter")} == {4}
    labels = AgglomerativeClustering(3).fit_predict(x)
    groups = [x[labels == j] for j in range(3)]
    assert {
        name: choice.curves[name][2]
        for name in ("silhouette", "calinski_harabasz", "max_variance", "max_diameter")
    } == pytest.approx(
        {
            "silhouette": metrics.silhouette_score(x, labels),
            "calinski_harabasz": metrics.calinski_harabasz_score(x, labels),
            "max_variance": max(group.var(axis=0).sum() for group in groups),
            "max_diameter": max(cdist(group, group).max() for group in groups),
        }
    )


def test_the_edge_of_the_range_is_reported():
    x = grid_blobs(300, 6)
    assert "edge" in chosen(KMeans(), x, range(2, 7)).sentence
    assert chosen(KMeans(), x, range(6, 9)).at_edge
    assert not chosen(KMeans(), grid_blobs(300, 2), range(2, 7)).at_edge


def test_bic_for_mixtures_only():
    x = grid_blobs(400, 3)
    choice = chosen(GaussianMixture(), x, range(1, 6), by="bic")
    assert choice.best == 3
    assert choice.curves["bic"][2] == pytest.approx(GaussianMixture(3).fit(x).bic(x), rel=1e-3)
    with pytest.raises(InputError, match="bic can't choose"):
        chosen(KMeans(), x, range(2, 5), by="bic")


def test_a_distance_matrix():
    x = grid_blobs(150, 5)
    model = KMedoids(5, metric="precomputed")
    choice = chosen(model, cdist(x, x), range(2, 8))
    assert (choice.best, "sse" in choice.curves) == (5, False)
    assert cluster_stability(model.fit(cdist(x, x)), cdist(x, x)).mean == 1


@pytest.mark.parametrize("estimator", [KMeans(), AgglomerativeClustering(), KMedoids(), GaussianMixture()])
def test_fewer_distinct_rows_than_the_largest_k(estimator):
    x = np.repeat([[0.0, 0], [5, 5], [9, 0]], [10, 10, 2], axis=0)
    choice = chosen(estimator, x)
    assert (choice.ks, choice.best, choice.at_edge) == ([2, 3], 3, False)
    with pytest.raises(InputError, match="only 3 distinct"):
        chosen(estimator, x, range(4, 9))


@pytest.mark.parametrize(
    ("estimator", "ks", "message"),
    [
        (DBSCAN(), [2], "no k"),
        (KMeans(), [], "holds 0"),
        (KMeans(), range(10**9), "holds"),
        (KMeans(), [0, 2], "from 1"),
    ],
)
def test_a_bad_request_is_refused(estimator, ks, message):
    with pytest.raises(InputError, match=message):
        chosen(estimator, grid_blobs(30, 2), ks)


def test_only_the_real_cluster_is_stable():
    x = np.random.default_rng(0).normal(size=(3000, 5))
    x[:500] += 20
    model = KMeans(4).fit(x)
    found = cluster_stability(model, x)
    assert found.clusters.pop(model.labels_[0]) == 1
    assert max(found.clusters) < 0.7
    assert found.rows < 1100


def test_density_keeps_its_meaning_on_a_resample():
    x, _ = datasets.make_circles(800, factor=0.5, noise=0.04, random_state=0)
    assert cluster_stability(DBSCAN(0.2, min_samples=15).fit(x), x).mean > 0.95


def test_stability_says_why_it_has_no_figures():
    x = np.random.default_rng(0).random((300_000, 2))
    assert "2 to 200" in cluster_stability(KMeans(1).fit(x[:50]), x[:50]).reason
    x[::2] += 2
    found = cluster_stability(DBSCAN(0.006).fit(x), x)
    assert found.clusters is None
    assert "sample" in found.reason


@pytest.mark.parametrize("estimator", [KMeans(), GaussianMixture()], ids=["kmeans", "mixture"])
def test_other_blocks_give_the_same_choice_on_tied_rows(estimator):
    random = np.random.default_rng(0)
    x, w = random.integers(1, 6, (5000, 3)).astype(float), random.choice([0.3, 0.7, 1.1], 5000)
    whole, split = (
        choose_n_clusters(estimator, da.from_array(x, (size, 3)), range(2, 6), sample_weight=w)
        for size in (5000, 700)
    )
    assert (whole.picks, whole.curves) == (split.picks, split.curves)


def test_the_settings_of_the_search_are_honoured():
    x = np.random.default_rng(0).random((300, 2))
    rough = KMeans(init="random", n_init=1, max_iter=1)
    curve = choose_n_clusters(rough, x, [6, 7]).curves["sse"]
    labels = rough.set_params(n_clusters=7).fit_predict(x)
    assert curve[1] == pytest.approx(
        sum(x[labels == j].var(axis=0).sum() * (labels == j).sum() for j in range(7))
    )
