import dask.array as da
import numpy as np
import pytest
from sklearn import cluster, datasets

from benchmarks.data import mixture, wide_mixture
from benchmarks.kmeans import LAYOUTS, blobs, one_centre_each, sse
from clustering import KMeans, MiniBatchKMeans
from clustering.blocks import Rows, Runtime
from clustering.errors import InputError
from clustering.kmeans import solution
from clustering.kmeans.centres import unit_rows
from clustering.kmeans.solution import Problem
from clustering.summaries.summary import Summary


@pytest.mark.parametrize(("n", "d", "k"), [(20_000, 2, 8), (9_000, 32, 64), (2_000, 128, 160)])
@pytest.mark.parametrize("max_iter", [1, 7, 300])
@pytest.mark.filterwarnings("ignore:Number of distinct clusters")
def test_lloyd_equals_scikit_learns(n, d, k, max_iter):
    x = mixture(n, d, k)[0].astype(np.float64)
    w = np.random.default_rng(0).uniform(0.5, 2, n)
    options = {"n_clusters": k, "init": x[:k], "max_iter": max_iter, "tol": 0}
    ours, theirs = (make(**options).fit(x, sample_weight=w) for make in (KMeans, cluster.KMeans))
    np.testing.assert_allclose(ours.cluster_centers_, theirs.cluster_centers_, atol=1e-9)
    np.testing.assert_array_equal(ours.labels_, theirs.labels_)
    assert (ours.n_iter_, ours.inertia_) == (theirs.n_iter_, pytest.approx(theirs.inertia_))


@pytest.mark.parametrize(("n", "d", "k"), [(20_000, 16, 64), (3_000, 128, 160)])
def test_losing_the_bounds_changes_no_bit(n, d, k, on_workers):
    rows = mixture(n, d, k)[0]
    x, results = da.from_array(rows, chunks=(n // 2, d)), []
    for setting in (Runtime().active, Runtime(cache_bytes=0).active, on_workers):
        with setting():
            model = KMeans(k, init=rows[:k], max_iter=12, tol=0).fit(x)
            results.append((model.cluster_centers_.tobytes(), model.labels_.compute().tobytes()))
    assert results[0] == results[1] == results[2]


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(("k", "seed"), [(15, 0), (50, 1), (100, 2)])
def test_one_centre_on_every_blob(layout, k, seed):
    x, means = blobs(layout, k, 200, seed)
    assert one_centre_each(KMeans(k, random_state=seed).fit(x).cluster_centers_, means)


@pytest.mark.parametrize("seed", range(3))
def test_the_default_is_as_good_as_the_true_means(seed):
    x, _, means = mixture(100_000, 16, 64, seed)
    assert KMeans(64).fit(x).inertia_ < 1.005 * sse(x, means)


def test_the_known_optimum_of_iris():
    assert KMeans(3).fit(datasets.load_iris().data).inertia_ == pytest.approx(78.85144, abs=1e-5)


@pytest.mark.parametrize("init", ["random", "k-means++"])
def test_restarts_keep_the_best(init):
    x = blobs("grid", 25, 30, 0)[0]
    inertias = [KMeans(25, init=init, n_init=count).fit(x).inertia_ for count in (1, 3, 12)]
    assert inertias[0] >= inertias[1] >= inertias[2] < inertias[0]


def test_a_looser_tolerance_stops_sooner():
    x = np.random.default_rng(0).random((5_000, 2))
    passes = [KMeans(20, init=x[:20], tol=tol).fit(x).n_iter_ for tol in (1e-2, 1e-4, 0)]
    assert passes[0] < passes[1] < passes[2]


@pytest.mark.parametrize("make", [KMeans, MiniBatchKMeans])
@pytest.mark.parametrize("start", [[[0.0], [500], [600]], [[0.0], [0], [0]], [[1e9], [2e9], [3e9]]])
def test_empty_clusters_are_refilled(make, start):
    x = np.repeat([[0.0], [10], [20]], 10, axis=0)
    model = make(3, init=start).fit(x)
    assert sorted(model.cluster_centers_.ravel()) == [0, 10, 20]
    assert model.inertia_ == 0


def test_a_row_of_no_weight_refills_nothing():
    model = KMeans(2, init=[[0.0], [-50]]).fit([[0.0], [1], [99]], sample_weight=[1, 1, 0])
    assert sorted(model.cluster_centers_.ravel()) == [0, 1]


def test_more_rows_than_float32_can_count():
    x = np.full((2**24 + 2**20, 1), 0.1, np.float32)
    x[::2] = 0.3
    centre = KMeans(1, init=[[5.0]]).fit(x).cluster_centers_
    assert centre[0, 0] == pytest.approx(x[:2].mean(dtype=np.float64), rel=1e-9)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"init": np.zeros((3, 2))}, "n_clusters=2 centres"),
        ({"init": np.eye(2, 3)}, "3 features, but the rows have 2"),
        ({"init": np.eye(2), "n_init": 4}, "n_init and summary_size don't apply"),
        ({"init": [[1.0, 0], [np.nan, 0]]}, "init"),
        ({"init": [[1.0, 0], [0, 0]], "metric": "cosine"}, "no direction"),
    ],
)
def test_bad_starts_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        KMeans(2, **options).fit(np.eye(4, 2))


@pytest.mark.parametrize("spherical", [False, True])
@pytest.mark.parametrize("seed", range(4))
def test_sweeps_settle_where_the_search_by_movers_does(seed, spherical, monkeypatch):
    rng = np.random.default_rng(seed)
    x, w = rng.normal(size=(301, 1 + 2 * seed + spherical)), 10.0 ** rng.uniform(-6, 6, 301)
    problem = Problem.of(Summary.whole(unit_rows(x) if spherical else x, w), spherical)
    start = problem.at(problem.x[:7].copy())
    swept = problem.settled(start, tol=0.0)
    monkeypatch.setattr(solution, "_SWEPT_WORK", 0)
    plain = problem.settled(start, tol=0.0)
    np.testing.assert_array_equal(swept.labels, plain.labels)
    np.testing.assert_allclose(swept.centres, plain.centres, atol=1e-9)
    np.testing.assert_allclose(swept.squares, plain.squares, atol=1e-9)


def test_a_search_of_a_sample_finds_a_few_far_rows():
    x = np.random.default_rng(0).normal(size=(15_000, 3))
    x[:5_000] += 8
    x[-6:] -= 300
    assert sorted(np.bincount(KMeans(3).fit_predict(x))) == [6, 5_000, 9_994]


@pytest.mark.parametrize("make", [KMeans, MiniBatchKMeans])
class TestRefit:
    def refit(self, make, x, centres, k=None):
        spec = make.entry.spec(n_clusters=k or len(centres), summary_size=4_000)
        return make.entry.algorithm.refit(Rows.of(x), spec, 1, centres)

    def test_keeps_one_of_many_equal_solutions(self, make):
        rng = np.random.default_rng(0)
        yesterday, today = rng.normal(size=(2, 30_000, 2))
        centres = make(5).fit(yesterday).cluster_centers_
        fit = self.refit(make, today, centres)
        assert fit.details["warm_start"]
        np.testing.assert_allclose(fit.model.centres, centres, atol=0.12)

    def test_leaves_a_start_that_is_clearly_worse(self, make):
        x, means = blobs("unequal", 15, 200, 0)
        stale = means.copy()
        stale[1] = means[0] + 0.5
        fit = self.refit(make, x, stale)
        assert not fit.details["warm_start"] and one_centre_each(fit.model.centres, means)

    @pytest.mark.parametrize("given", [12, 20])
    def test_takes_another_count(self, make, given):
        x, _, means = wide_mixture(5_000)
        assert one_centre_each(self.refit(make, x, np.resize(means, (given, 8)), 16).model.centres, means)
