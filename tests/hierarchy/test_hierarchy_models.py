"""What all the hierarchies promise: cuts, storage, summaries, blocks and hard inputs."""

import json

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.cluster.hierarchy import is_valid_linkage
from scipy.spatial.distance import cdist
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import adjusted_rand_score as ari

from benchmarks.data import mixture, shapes, wide_mixture
from clustering import CURE, AgglomerativeClustering, Birch, DivisiveClustering
from clustering.blocks import Geometry, Rows, Runtime
from clustering.errors import InputError
from clustering.metrics.distance import ASYMMETRIC, NOMINAL, NUMERIC
from clustering.metrics.metric import Metric
from clustering.neighbours import anchors
from clustering.neighbours.references import References
from clustering.stored import flatten, restore

LINKAGES = ("ward", "single", "complete", "average", "centroid", "genie")
OTHERS = {"divisive": DivisiveClustering, "cure": CURE, "birch": Birch}
every_method = pytest.mark.parametrize("method", [*LINKAGES, *OTHERS])


def build(method, *args, **options):
    if method in OTHERS:
        return OTHERS[method](*args, **options)
    return AgglomerativeClustering(*args, linkage=method, **options)


def blobs(n, seed=0):
    truth = np.arange(n) % 4
    return np.random.default_rng(seed).normal(0, 0.5, (n, 4)) + 12 * np.eye(4)[truth], truth


@every_method
def test_a_stored_tree_is_cut_again_as_a_new_fit_would_be(method):
    x = wide_mixture(1_500)[0]
    fitted, arrays = build(method, 3, summary_size=400).fit(x), {}
    model = restore(json.loads(json.dumps(flatten(fitted.model_, arrays))), arrays)
    assert is_valid_linkage(model.linkage) and not fitted.exact_
    np.testing.assert_array_equal(model.label(x), fitted.labels_)
    finer = model.cut(9).label(x)
    np.testing.assert_array_equal(finer, build(method, 9, summary_size=400).fit_predict(x))
    assert len(set(zip(finer, fitted.labels_, strict=True))) == 9
    with pytest.raises(InputError, match=f"{len(model.leaves)} distinct leaves"):
        model.cut(5_000)


@every_method
def test_an_exact_fit_labels_its_rows_as_its_tree_does(method):
    x = np.random.default_rng(0).normal(size=(400, 10))
    model = build(method, 12).fit(x).model_
    for nudge in (0, 1e-6):
        np.testing.assert_array_equal(model.label(model.leaves + nudge), model.leaf_labels)


@pytest.mark.parametrize(("method", "size"), [("ward", None), ("ward", 600), ("birch", 600)])
def test_a_tight_cluster_does_not_capture_wide_rows(method, size):
    rng, truth = np.random.default_rng(0), np.arange(2_000) % 4
    x = rng.normal(size=(2_000, 128)) * np.array([0.5, 1, 1.5, 1.5])[truth, None] + 9 * np.eye(4, 128)[truth]
    assert ari(truth[1_500:], build(method, 4, summary_size=size).fit(x[:1_500]).predict(x[1_500:])) > 0.97


@every_method
def test_sweep_equals_separate_fits(method):
    x, estimator = wide_mixture(300)[0], build(method)
    models = estimator.entry.algorithm.sweep(Rows.of(x), estimator._spec(), 0, [1, 2, 7])
    for k, model in zip([1, 2, 7], models, strict=True):
        np.testing.assert_array_equal(model.label(x), build(method, k).fit_predict(x))


@every_method
def test_sorted_rows_far_from_the_origin_on_a_summary(method):
    x, truth = blobs(4_000)
    order = np.argsort(truth)
    labels = build(method, 4, summary_size=300).fit_predict(da.from_array(x[order] + 1e8, chunks=(1_000, 2)))
    assert ari(truth[order], labels.compute()) == 1


@every_method
def test_same_labels_on_workers_and_without_a_cache(method, on_workers):
    x = da.from_array(wide_mixture(2_000)[0], chunks=((0, 900, 5, 0, 1_095), 8))
    model = build(method, 8, summary_size=300)
    expected = model.fit_predict(x).compute()
    with on_workers(), Runtime(cache_bytes=0).active():
        np.testing.assert_array_equal(model.fit_predict(x).compute(), expected)
    if method != "birch":
        assert ari(model.fit_predict(x.compute()), expected) >= 0.999


@every_method
def test_zero_weights_have_no_influence(method):
    x, w = wide_mixture(200)[0], np.arange(200) % 3
    weighted = build(method, 5).fit(x, sample_weight=w)
    repeated = build(method, 5).fit(np.repeat(x, w, axis=0)[::-1])
    np.testing.assert_array_equal(weighted.labels_, repeated.predict(x))


@every_method
def test_extreme_shapes(method):
    x = np.random.default_rng(0).normal(size=(60, 1))
    assert build(method, 1).fit_predict(x[:1]).tolist() == [0]
    assert build(method, 1).fit_predict(x).tolist() == [0] * 60
    assert build(method, 60).fit_predict(x).tolist() == x[:, 0].argsort().argsort().tolist()
    assert build(method, 2).fit_predict(np.float32([[100_000], [100_001]])).tolist() == [0, 1]


@every_method
@pytest.mark.parametrize("copies", [2, 200])
def test_too_few_distinct_rows(method, copies):
    x = np.tile(np.arange(9.0) ** 2, copies)[:, None]
    with pytest.warns(ConvergenceWarning, match="Found 9 clusters"):
        labels = build(method, 10, summary_size=300).fit_predict(x)
    assert ari(labels, x[:, 0]) == 1


@every_method
def test_values_too_large_to_square(method):
    with pytest.raises(InputError, match="too large"):
        build(method).fit(blobs(20)[0] * 1e200)


@pytest.mark.parametrize("method", ["ward", "birch"])
def test_light_rows_do_not_take_a_cluster(method):
    labels = build(method, 2).fit_predict(np.c_[[1, 1, 5, 5, 100, 100]], sample_weight=[1e8] * 4 + [1e-8] * 2)
    assert ari(labels, [0, 0, 1, 1, 1, 1]) == 1


@pytest.mark.parametrize("method", ["ward", "single", "complete", "average", "centroid", "divisive", "birch"])
def test_a_rare_far_cluster_survives_the_summary(method):
    x, truth = blobs(100_000)
    x[-5:], truth[-5:] = x[-5:] / 10 + 1_000, 4
    labels = build(method, 5, summary_size=300).fit_predict(x)
    assert ari(truth, labels) == 1


def test_a_rare_direction_survives_the_summary():
    x, truth = blobs(100_000)
    x[-20:], truth[-20:] = -np.abs(x[-20:, :1]) - 1, 4
    assert ari(truth, build("average", 5, metric="cosine", summary_size=300).fit_predict(x)) == 1


@pytest.mark.parametrize(
    ("method", "height"), [("ward", 300), ("average", 8), ("complete", 10), ("divisive", 10)]
)
def test_a_cut_by_distance_keeps_its_meaning_on_a_sample(method, height):
    x, truth = blobs(20_000)
    model = build(method, distance_threshold=height, summary_size=400).fit(x)
    assert ari(truth, model.labels_) == 1
    if method == "ward":  # equal, equidistant blobs all meet at sqrt(rows of one) x their distance
        np.testing.assert_allclose(model.distances_[-3:], np.sqrt(5_000 * 2 * 12**2), rtol=0.15)


@pytest.mark.parametrize("metric", ["euclidean", "manhattan"])
def test_single_linkage_is_cut_at_the_full_datas_gaps(metric):
    truth = np.arange(24_000) % 3
    x = np.random.default_rng(0).uniform(size=(len(truth), 2))
    x[:, 0] += np.array([0, 1.15, 2.6])[truth]
    model = build("single", metric=metric, distance_threshold=0.06, summary_size=600)
    assert ari(truth, model.fit_predict(x)) == 1
    np.testing.assert_allclose(model.distances_[-2:], [0.15, 0.45], rtol=0.15)


def test_a_cut_finer_than_the_sample_is_refused():
    x = blobs(2_000)[0]
    with pytest.raises(InputError, match="too fine"):
        build("average", distance_threshold=0.1, summary_size=100).fit(x)
    with pytest.raises(InputError, match="Raise summary_size"):
        build("average", 500, summary_size=100).fit(x)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_clusters": 3, "distance_threshold": 1}, "only one"),
        ({"metric": "cosine"}, "needs the euclidean metric"),
        ({"gini_threshold": 0.5}, "applies to genie"),
        ({"linkage": "average", "summary_size": 100_000}, "40,000 or fewer"),
    ],
)
def test_settings_that_conflict(options, message):
    with pytest.raises(InputError, match=message):
        AgglomerativeClustering(**options).fit(np.eye(4))


def test_genie_sees_through_noise_that_defeats_single_linkage():
    x, truth = shapes(20_000)
    x, truth = (
        x[(truth >= 0) | (np.arange(len(x)) % 20 == 0)],
        truth[(truth >= 0) | (np.arange(len(x)) % 20 == 0)],
    )
    labels = build("genie", 4, summary_size=3_000).fit_predict(x)
    assert ari(truth[truth >= 0], labels[truth >= 0]) > 0.99
    assert ari(truth, build("single", 4).fit_predict(x)) < 0.9


@pytest.mark.parametrize(
    "name", ["euclidean", "manhattan", "cosine", "haversine", "hamming", "jaccard", "gower"]
)
@given(seed=st.integers(0, 2**32), holes=st.sampled_from(["none", "rows", "leaves", "absences"]))
def test_pruned_labelling_equals_a_full_search(name, seed, holes):
    x, truth, _ = mixture(1_500, 2 if name == "haversine" else 3, 6, seed)
    x, kinds = x.astype(float) / 10, [NUMERIC, NUMERIC, ASYMMETRIC if holes == "absences" else NOMINAL]
    if name in ("hamming", "jaccard", "gower"):
        x[:, 2 * (name == "gower") :] = np.round(5 * x[:, 2 * (name == "gower") :])
    if name == "gower" and holes in ("rows", "leaves"):
        x[400 * (holes == "rows") :: 7, 0] = np.nan
    metric = Metric(name, geometry=Geometry(np.array(kinds)))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(anchors, "_FEWEST_PAIRS", 1)
        labels = References(metric, x[:400]).labeller(truth[:400], np.arange(0, 400, 16))(x)
    np.testing.assert_array_equal(
        labels, truth[References(metric, x[:400]).nearest_two(x, as_pairwise=True)[0]]
    )


@pytest.mark.parametrize("method", ["single", "average", "divisive"])
@pytest.mark.parametrize(("metric", "height"), [("precomputed", 8), ("gower", 0.25), ("haversine", 0.08)])
def test_samples_under_metrics_without_means(method, metric, height):
    x, truth = blobs(1_200)
    data = {
        "precomputed": da.from_array(cdist(x, x), chunks=((500, 0, 700), 1_200)),
        "gower": pd.DataFrame(x).add_prefix("x"),
        "haversine": (x[:, :2] - x[:, 2:]) / 100,
    }[metric]
    model = build(method, metric=metric, distance_threshold=height, summary_size=300).fit(data)
    assert not model.exact_ and ari(truth, np.asarray(model.labels_)) == 1
