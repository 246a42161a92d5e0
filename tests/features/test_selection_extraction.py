import json

import numpy as np
import pyarrow as pa
import pytest
from scipy.spatial.distance import pdist
from sklearn.decomposition import PCA

from benchmarks.data import mixture
from clustering.errors import InputError
from clustering.features.reduce.extraction import fit_extraction
from clustering.features.reduce.selection import fit_selection
from clustering.features.specs import ExtractSpec, SelectSpec
from clustering.stored import flatten, restore


def columns_of(x):
    return {f"x{i}": values for i, values in enumerate(x.T)}


def select(fit, **settings):
    return fit_selection(fit.preparation, fit.rows, SelectSpec(**settings), 0)


def extract(fit, **settings):
    return fit_extraction(fit.preparation, fit.rows, ExtractSpec(**settings), 0)


def decaying(n, d, seed=0, rate=0.8):
    random = np.random.default_rng(seed)
    return (random.normal(size=(n, d)) * rate ** np.arange(d)) @ np.linalg.qr(random.normal(size=(d, d)))[0]


def test_variance_is_judged_before_scaling_and_twins_go(prepared):
    a, b, c = np.random.default_rng(0).normal(size=(3, 500))
    data = {"a": a, "faint": b * 1e-3, "twin": 5 - 2 * a + 0.1 * b, "c": c, "kind": np.where(b > 0, "p", "q")}
    selected = select(prepared(data, block_rows=64), min_variance=1e-4, max_correlation=0.95)
    assert sorted(selected.feature_names) == ["a", "c", "kind=p", "kind=q"]
    assert selected.selection.dropped["twin"] == "correlation -0.999 with a"
    assert selected.selection.dropped["faint"].startswith("variance")


@pytest.mark.parametrize(("n", "k", "seed"), [(400, 3, 0), (3000, 4, 1), (3000, 8, 2)])
def test_relevance_keeps_five_informative_columns_among_noise(prepared, n, k, seed):
    random = np.random.default_rng(seed)
    signal = mixture(n, 5, k, seed, spread=4.0)[0]
    noise = [random.normal(size=(n, 20)), random.uniform(size=(n, 15)), random.lognormal(size=(n, 10))]
    data = columns_of(np.hstack([signal, *noise])) | {"colour": random.choice(list("abc"), n)}
    assert select(prepared(data), relevance="laplacian").feature_names == [f"x{i}" for i in range(5)]


def test_relevance_keeps_a_lone_column_with_modes_and_honours_a_count(prepared):
    x = np.random.default_rng(0).normal(size=(600, 6))
    assert select(prepared(columns_of(np.tile(x, (2, 1)))), relevance="laplacian").n_features == 6
    x[:300, 2] += 8
    fit = prepared(columns_of(x))
    assert select(fit, relevance="laplacian").feature_names == ["x2"]
    assert select(fit, relevance="laplacian", n_features=3).n_features == 3


@pytest.mark.parametrize("n_components", [3, 0.95])
@pytest.mark.parametrize("whiten", [False, True])
def test_weighted_pca_matches_scikit_learn_far_from_the_origin(prepared, n_components, whiten):
    x, w = decaying(400, 12), np.random.default_rng(1).integers(0, 4, 400)
    fit = prepared(columns_of(x + 1e6) | {"w": w}, weight="w", block_rows=30, scale="none")
    extracted = extract(fit, n_components=n_components, whiten=whiten)
    peer = PCA(n_components, whiten=whiten, svd_solver="full").fit(np.repeat(x, w, axis=0))
    np.testing.assert_allclose(extracted.extraction.loadings, peer.components_, atol=1e-7)
    np.testing.assert_allclose(extracted.extraction.explained, peer.explained_variance_ratio_, atol=1e-8)
    ddof = np.sqrt(w.sum() / (w.sum() - 1)) if whiten else 1
    np.testing.assert_allclose(
        extracted.apply_last_step(fit.rows).collect()[0], peer.transform(x) * ddof, atol=1e-6
    )


@pytest.mark.parametrize("n_components", [10, 0.99])
def test_randomised_pca_agrees_with_the_exact_one(prepared, n_components):
    fit = prepared({"v": list(decaying(600, 300, rate=0.97))})
    exact, found = (
        extract(fit, method=m, n_components=n_components).extraction for m in ("pca", "randomized_pca")
    )
    np.testing.assert_allclose(found.explained, exact.explained, rtol=0.01)
    np.testing.assert_allclose(np.abs((found.loadings * exact.loadings).sum(axis=1)[:5]), 1, atol=1e-3)


def test_thousands_of_features_are_randomised_and_projection_keeps_distances(prepared):
    fit = prepared({"v": list(np.random.default_rng(0).normal(size=(30, 3000)))})
    assert extract(fit, n_components=2).extraction.method == "randomized_pca"
    projected = (
        extract(fit, method="random_projection", n_components=500).apply_last_step(fit.rows).collect()[0]
    )
    np.testing.assert_allclose(pdist(projected), pdist(fit.x), rtol=0.15)


def test_both_steps_are_stored_and_apply_alike_to_cached_and_new_rows(prepared):
    x = decaying(200, 6)
    data = columns_of(np.column_stack([x, x[:, 0]]))
    fit = prepared(data)
    selected = select(fit, max_correlation=0.99)
    rows = selected.apply_last_step(fit.rows)
    extracted, arrays = fit_extraction(selected, rows, ExtractSpec(n_components=2), 0), {}
    loaded = restore(json.loads(json.dumps(flatten(extracted, arrays))), arrays)
    np.testing.assert_array_equal(
        loaded.transform(pa.table(data))[0], extracted.apply_last_step(rows).collect()[0]
    )
    assert (loaded.feature_names, loaded.extraction.inputs) == (["pc1", "pc2"], list(data)[:6])


def test_steps_that_make_no_sense_are_refused(prepared):
    data = {"a": [1.5, 2, 4], "b": [3.0, 4, 8]}
    for step, options, settings, message in [
        (extract, {"metric": "gower"}, {}, "one by one"),
        (select, {"metric": "haversine"}, {"min_variance": 0}, "both coordinates"),
        (select, {}, {"min_variance": 100}, "leaves no feature"),
        (extract, {}, {"n_components": 3}, "only 2 features"),
        (extract, {}, {"n_components": 2, "whiten": True}, "span only 1"),
    ]:
        with pytest.raises(InputError, match=message):
            step(prepared(data, **options), **settings)


@pytest.mark.parametrize(("stretch", "unit"), [(1, 1), (1e4, 1), (1, 1e25)])
def test_float32_rows_keep_their_weak_components(prepared, stretch, unit):
    x = decaying(70_000, 16)
    x = ((x + stretch * x[:, :1]) * unit).astype(np.float32)
    fit = prepared(columns_of(x), scale="none")
    assert fit.rows.dtype == np.float32
    peer = PCA(6, svd_solver="full").fit(x.astype(np.float64))
    np.testing.assert_allclose(
        np.abs(extract(fit, n_components=6).extraction.loadings), np.abs(peer.components_), atol=1e-4
    )
