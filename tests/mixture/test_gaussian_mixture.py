import json

import dask
import dask.array as da
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.special import logsumexp
from scipy.stats import multivariate_normal
from sklearn import mixture
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import adjusted_rand_score

from benchmarks.data import wide_mixture
from clustering import GaussianMixture
from clustering.blocks import Rows, Runtime
from clustering.blocks.arrays import as_rows
from clustering.errors import InputError
from clustering.mixture.gaussian_mixture import ALGORITHM
from clustering.mixture.model import MixtureModel
from clustering.mixture.specs import GaussianMixtureSpec
from clustering.stored import flatten, restore

TYPES = ["full", "tied", "diag", "spherical"]
EVERY_TYPE = pytest.mark.parametrize("kind", TYPES)
X, TRUTH, MEANS = wide_mixture(3000, 4, 5, seed=3)


def start(x, k, kind):
    d = x.shape[1]
    precisions = {"full": [np.eye(d)] * k, "tied": np.eye(d), "diag": np.ones((k, d)), "spherical": np.ones(k)}
    given_ = {
        "weights_init": np.full(k, 1 / k),
        "means_init": x[:k],
        "precisions_init": np.array(precisions[kind]),
    }
    return {"covariance_type": kind, **given_}


def slanted(n, d, k, seed):
    rng = np.random.default_rng(seed)
    truth, x = rng.integers(0, k, n), rng.normal(size=(n, d))
    for j in range(k):
        axes = np.linalg.qr(rng.normal(size=(d, d)))[0] * np.exp(rng.normal(0, 0.8, (d, 1)))
        x[truth == j] = x[truth == j] @ axes + rng.normal(size=d)
    return x, truth


@EVERY_TYPE
@pytest.mark.parametrize("width", [1, 6, 19])
def test_em_equals_scikit_learns_from_the_same_start(kind, width):
    x, _ = slanted(1500, width, 3, seed=width)
    options = {"reg_covar": 0, **start(x, 3, kind)}
    ours = GaussianMixture(3, **options).fit(x)
    theirs = mixture.GaussianMixture(3, init_params="random", **options).fit(x)
    assert ours.n_iter_ == theirs.n_iter_
    for name in "weights_", "means_", "covariances_", "precisions_", "precisions_cholesky_", "lower_bound_":
        np.testing.assert_allclose(
            getattr(ours, name), getattr(theirs, name), rtol=1e-6, atol=1e-7, strict=True
        )
    for name in ["predict", "predict_proba", "score_samples", "score", "bic", "aic"]:
        np.testing.assert_allclose(getattr(ours, name)(x), getattr(theirs, name)(x), rtol=1e-6, atol=1e-7)


@given(st.integers(1, 40), st.integers(1, 13), st.integers(1, 5), st.integers(0, 100))
def test_densities_equal_scipys_at_any_shape(n, d, k, seed):
    rng = np.random.default_rng(seed)
    x, means, roots = rng.normal(size=(n, d)), rng.normal(size=(k, d)), rng.normal(size=(k, d, d))
    model = MixtureModel("full", rng.dirichlet(np.ones(k)), means, roots @ roots.mT + 0.1 * np.eye(d))
    densities = [multivariate_normal(m, c).logpdf(x) for m, c in zip(means, model.covariances, strict=True)]
    joint = np.reshape(densities, (k, n)).T + np.log(model.weights)
    np.testing.assert_allclose(model.log_density(x), logsumexp(joint, axis=1), atol=1e-9)
    labels, columns = model.assign(x)
    np.testing.assert_array_equal(labels, joint.argmax(axis=1))
    np.testing.assert_allclose(
        np.log(columns["probability"]), joint.max(axis=1) - logsumexp(joint, 1), atol=1e-9
    )
    assert model.log_density(x[-1:]) == model.log_density(x)[-1]


@given(
    arrays(
        float, st.tuples(st.integers(1, 30), st.integers(1, 4)), elements=st.sampled_from([0, 0.1, 1, -3, 1e6])
    ),
    st.integers(1, 6),
    st.sampled_from(TYPES),
    st.sampled_from([None, 0]),
)
def test_any_degenerate_table_gives_a_finite_mixture(x, k, kind, floor):
    fit = ALGORITHM.fit(
        Rows.of(x), GaussianMixtureSpec(n_components=k, covariance_type=kind, reg_covar=floor), 0
    )
    assert fit.model.n_clusters == min(k, len(np.unique(x, axis=0)))
    assert fit.model.weights.sum() == pytest.approx(1)
    assert np.isfinite(fit.details["bic"])


@EVERY_TYPE
@pytest.mark.parametrize("size", [None, 600])
def test_the_default_fit_is_as_likely_as_one_from_the_truth(kind, size):
    x = X[np.argsort(TRUTH)]
    model = GaussianMixture(5, covariance_type=kind, summary_size=size).fit(x)
    assert model.exact_ == (size is None)
    assert model.score(x) >= GaussianMixture(5, covariance_type=kind, means_init=MEANS).fit(x).score(x) - 2e-3
    assert model.lower_bound_ == pytest.approx(model.score(x))


@pytest.mark.parametrize("seed", range(3))
def test_slanted_clusters_that_k_means_mixes_up(seed):
    x, truth = slanted(4000, 12, 8, seed)
    assert adjusted_rand_score(truth, GaussianMixture(8).fit_predict(x)) > 0.93


def test_a_column_of_large_noise_does_not_hide_the_clusters():
    noisy = np.column_stack([X, np.random.default_rng(0).normal(0, 1e4, len(X))])
    assert adjusted_rand_score(GaussianMixture(5).fit_predict(X), GaussianMixture(5).fit_predict(noisy)) > 0.98


@EVERY_TYPE
@pytest.mark.parametrize("size", [None, 1000])
def test_unrelated_categories_do_not_take_over(kind, size):
    rng = np.random.default_rng(0)
    truth = rng.integers(0, 3, 3000)
    numbers = rng.normal(np.array([[0, 0], [6, 0], [0, 6]])[truth]) / 3
    categories = [
        np.eye(len(p))[rng.choice(len(p), 3000, p=p)] / 2**0.5 for p in ([0.5, 0.3, 0.199, 0.001], [0.6, 0.4])
    ]
    model = GaussianMixture(3, covariance_type=kind, summary_size=size)
    assert adjusted_rand_score(truth, model.fit_predict(np.column_stack([numbers, *categories]))) > 0.95


@pytest.mark.parametrize("zeros", [0.2, 0.5, 0.9])
def test_a_column_that_is_often_zero_does_not_take_over(zeros):
    rng = np.random.default_rng(0)
    truth = rng.integers(0, 3, 3000)
    numbers = rng.normal(np.array([[0, 0], [7, 0], [0, 7]])[truth]) / 3
    amounts = rng.exponential(size=3000) * (rng.random(3000) > zeros)
    assert (
        adjusted_rand_score(truth, GaussianMixture(3).fit_predict(np.column_stack([numbers, amounts]))) > 0.95
    )


def test_a_wide_cluster_around_a_narrow_one():
    rng = np.random.default_rng(0)
    truth = rng.integers(0, 3, 3000)
    x = rng.normal(np.array([0, 0, 20])[truth, None], np.array([0.3, 3, 1])[truth, None], (3000, 4))
    assert adjusted_rand_score(truth, GaussianMixture(3).fit_predict(x)) > 0.97


def test_categories_that_do_hold_the_clusters():
    rng = np.random.default_rng(0)
    truth = rng.integers(0, 3, 2000)
    answers = np.where(rng.random((6, 2000)) < 0.7, truth, rng.integers(0, 5, (6, 2000)))
    assert adjusted_rand_score(truth, GaussianMixture(3).fit_predict(np.hstack(np.eye(5)[answers]))) > 0.93


@pytest.mark.parametrize(("n", "size"), [(150, None), (2000, 200)])
def test_more_columns_than_rows_for_a_component(n, size):
    rng = np.random.default_rng(0)
    truth = rng.integers(0, 3, n + 500)
    x = rng.normal(rng.normal(0, 0.8, (3, 80))[truth])
    model = GaussianMixture(3, summary_size=size).fit(x[:n])
    assert adjusted_rand_score(truth, model.predict(x)) > 0.98


@EVERY_TYPE
@pytest.mark.parametrize("change", [lambda x: x + 1e8, lambda x: x * 1e-12, lambda x: x * 1e12])
def test_offset_and_unit_change_nothing(kind, change):
    x = X[:600].astype(float)
    constant = np.full((600, 1), 0.1)
    for n_init in 1, 3:
        model = GaussianMixture(5, covariance_type=kind, n_init=n_init)
        plain, changed = (model.fit_predict(np.hstack([values, constant])) for values in (x, change(x)))
        assert adjusted_rand_score(plain, changed) == 1


@EVERY_TYPE
def test_equal_rows_and_collinear_columns(kind):
    line = np.random.default_rng(0).normal(0, 1e6, 200)
    x = np.vstack([np.column_stack([line, 2 * line]), np.full((50, 2), -3e7)])
    model = GaussianMixture(2, covariance_type=kind).fit(x)
    assert np.isfinite(model.score_samples(x)).all()
    assert adjusted_rand_score(np.arange(250) < 200, model.labels_) == 1


def test_far_rare_rows_get_a_component_and_blur_no_other():
    x, truth, _ = wide_mixture(100_000, 6, 3)
    x[:10] += 1e6
    truth[:10] = 3
    model = GaussianMixture(4, summary_size=2000).fit(x)
    assert adjusted_rand_score(truth, model.labels_) > 0.999
    assert model.covariances_[model.weights_ > 0.01].max() < 3


@pytest.mark.parametrize("kind", ["full", "diag", "spherical"])
def test_far_rows_too_few_for_k_means_get_a_component(kind):
    x, truth, _ = wide_mixture(150_000, 6, 3, seed=2)
    rare = np.arange(5)
    truth[rare], x[rare] = 3, np.random.default_rng(0).normal(15, size=(5, 6))
    labels = GaussianMixture(4, covariance_type=kind, summary_size=5000).fit_predict(x)
    assert adjusted_rand_score(truth, labels) > 0.99
    assert (np.bincount(labels)[labels[rare]] == 5).all()


def test_a_heap_of_equal_rows_blurs_no_other_cluster():
    x = np.vstack([X[:500] + 100, np.zeros((5000, 4))])
    labels = GaussianMixture(6).fit_predict(x)
    assert adjusted_rand_score(GaussianMixture(5).fit_predict(X[:500]), labels[:500]) > 0.99


def test_too_few_distinct_rows():
    x = np.repeat([[0.0, 0], [1, 0], [5, 5]], 10, axis=0)
    with pytest.warns(ConvergenceWarning, match="Found 3 clusters"):
        model = GaussianMixture(4).fit(x)
    np.testing.assert_allclose(model.means_[model.labels_], x, atol=1e-12)


@EVERY_TYPE
def test_weights_are_repeats(kind):
    x, counts = X[:500], np.random.default_rng(0).integers(0, 4, 500)
    weighted = GaussianMixture(3, **start(x, 3, kind)).fit(x, sample_weight=counts)
    repeated = GaussianMixture(3, **start(x, 3, kind)).fit(x.repeat(counts, axis=0))
    np.testing.assert_allclose(weighted.covariances_, repeated.covariances_, atol=1e-9)
    assert weighted.bic(x, sample_weight=counts) == pytest.approx(repeated.bic(x.repeat(counts, axis=0)))


def test_extreme_weights():
    x, w = np.array([[1.0], [1], [5], [5], [100], [100]]), np.repeat([1e8, 1e8, 1e-8], 2)
    np.testing.assert_allclose(np.sort(GaussianMixture(2).fit(x, sample_weight=w).means_.ravel()), [1, 5])


def test_rows_without_weight_have_no_influence():
    x, w = np.vstack([X[:500], np.full((5, 4), 1e9)]), np.arange(505) < 500
    np.testing.assert_allclose(
        GaussianMixture(5).fit(x, sample_weight=w).means_, GaussianMixture(5).fit(x[:500]).means_
    )


@pytest.mark.parametrize("size", [None, 600])
def test_threads_caches_and_workers_change_nothing(size, on_workers):
    chunked, means = da.from_array(X, chunks=((0, 1700, 0, 5, 1295), (3, 1))), []
    for setting in lambda: dask.config.set(num_workers=1), Runtime(cache_bytes=0).active, on_workers:
        with setting():
            model = GaussianMixture(5, summary_size=size).fit(chunked)
            means.append(model.means_.tobytes())
            labels, probabilities = dask.compute(model.labels_, model.predict_proba(chunked))
    assert len(set(means)) == 1
    np.testing.assert_array_equal(labels, GaussianMixture(5, summary_size=size).fit_predict(X))
    np.testing.assert_array_equal(probabilities, model.predict_proba(X))


def test_four_passes_and_a_model_that_can_be_stored():
    x, spec, stored = wide_mixture(20_000, 8, 5)[0], GaussianMixtureSpec(n_components=5, summary_size=2000), {}
    with Runtime(cache_bytes=0).active() as counters:
        fit = ALGORITHM.fit(as_rows(da.from_array(x, chunks=(5000, 8))), spec, 0)
    assert counters.passes == spec.cost(*x.shape).passes == 4
    model = restore(json.loads(json.dumps(flatten(fit.model, stored))), stored)
    total = model.log_density(x).sum()
    assert json.loads(json.dumps(fit.details))["log_likelihood"] == pytest.approx(total)
    assert fit.details["bic"] == pytest.approx((4 + 5 * 8 + 5 * 36) * np.log(20_000) - 2 * total)
    assert len(model.assign(x[:0]).columns["probability"]) == 0


def test_a_warm_start_keeps_its_order_unless_it_is_clearly_worse():
    rows, spec = Rows.of(X), GaussianMixtureSpec(n_components=5)
    cold = ALGORITHM.fit(rows, spec, 0)
    warm = ALGORITHM.refit(rows, spec, 1, cold.model.means[::-1] + 0.01)
    assert warm.model.label(cold.model.means).tolist() == [4, 3, 2, 1, 0]
    assert ALGORITHM.refit(rows, spec, 1, np.zeros((5, 4))).details["bic"] == pytest.approx(
        cold.details["bic"], 1e-4
    )


@pytest.mark.parametrize(("kind", "width"), [("full", 6), ("diag", 6), ("spherical", 6), ("full", 70)])
def test_bic_over_a_sweep_finds_k(kind, width):
    x, ks = wide_mixture(1500, width, 5, seed=3)[0], [1, 2, 3, 4, 5, 6, 7, 10]
    models = ALGORITHM.sweep(Rows.of(x), GaussianMixtureSpec(covariance_type=kind), 0, ks)
    assert [model.n_clusters for model in models] == ks
    assert ks[np.argmin([model.criteria(model.log_density(x).sum(), len(x))["bic"] for model in models])] == 5


@EVERY_TYPE
def test_samples_follow_the_mixture(kind):
    x = slanted(1000, 3, 2, seed=0)[0]
    model = GaussianMixture(2, covariance_type=kind).fit(x)
    drawn, labels = model.sample(40_000)
    spread = model.model_.spreads[0]
    expected = spread if spread.ndim == 2 else np.diag(spread)
    np.testing.assert_allclose(np.cov(drawn[labels == 0].T), expected, atol=0.05 * expected.max())
    np.testing.assert_allclose(drawn.mean(axis=0), x.mean(axis=0), atol=0.05)


def test_stopping_early_warns():
    with pytest.warns(ConvergenceWarning, match="did not converge in 2 passes"):
        assert not GaussianMixture(3, max_iter=2, **start(X, 3, "full")).fit(X).converged_


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"means_init": X[:3]}, r"shape \(3, 4\).*need \(2, 4\)"),
        ({"means_init": [[0, 1], [2]]}, "unequal length"),
        ({"weights_init": [0.5, 0.5]}, "need means_init"),
        ({"means_init": X[:2], "weights_init": [0.5, 0.6]}, "add up to 1, not 1.1"),
        ({"means_init": X[:2], "n_init": 5}, "only start"),
        ({"means_init": X[:2], "precisions_init": -np.array([np.eye(4)] * 2)}, "positive definite"),
        ({"summary_size": 1}, "below the 2 components"),
    ],
)
def test_an_unusable_start_is_refused(options, message):
    with pytest.raises(InputError, match=message):
        GaussianMixture(2, **options).fit(X)


def test_limits_of_size_and_magnitude():
    with pytest.raises(InputError, match="Use covariance_type diag"):
        GaussianMixture(3).fit(np.zeros((3, 4000)))
    with pytest.raises(InputError, match="too large to square"):
        GaussianMixture(2).fit(X).predict(X.astype(float) * 1e200)
