import dataclasses
import json
from itertools import combinations

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse.csgraph import minimum_spanning_tree
from scipy.spatial.distance import cdist, pdist
from sklearn import datasets, metrics

from benchmarks.data import mixture
from clustering import evaluation, gower_distances
from clustering.blocks import Runtime
from clustering.errors import InputError
from clustering.evaluation.scores.catalogue import INTERNAL
from clustering.evaluation.scores.evaluate import evaluate
from clustering.evaluation.scores.inputs import Labelled

SCORES = ["silhouette", "squared_silhouette", "davies_bouldin", "calinski_harabasz", "dunn"]


def blobs(n=300, d=6, k=4, seed=0):
    x, labels, _ = mixture(n, d, k, seed)
    return x.astype(float), labels


def score(name, *args, **options):
    return getattr(evaluation, f"{name}_score")(*args, **options)


def evaluated(x, labels, sample_rows=None, seed=0, density=False, **options):
    data = Labelled.of(x, labels, **options)
    result = evaluate(data.rows, data.labels, data.tally(seed, sample_rows), density)
    json.dumps(dataclasses.asdict(result), allow_nan=False)
    return result


@given(st.integers(8, 700), st.sampled_from([1, 2, 7, 40]), st.integers(2, 6), st.integers(0, 99))
def test_scores_equal_scikit_learns(n, d, k, seed):
    x, labels = blobs(n, d, k, seed)
    labels[:2] = 0, 1
    for name in ("silhouette", "davies_bouldin", "calinski_harabasz"):
        assert score(name, x, labels) == pytest.approx(getattr(metrics, f"{name}_score")(x, labels), 1e-6, 1e-7)
    expected = metrics.silhouette_score(x, labels, metric="sqeuclidean")
    assert score("squared_silhouette", x, labels) == pytest.approx(expected)


@pytest.mark.parametrize(
    "metric", ["manhattan", "chebyshev", "cosine", "minkowski", "haversine", "hamming", "jaccard"]
)
def test_silhouette_in_each_metric(metric):
    x, labels = blobs()
    x = {"haversine": x[:, :2] / 10, "hamming": x.round(), "jaccard": x > -1}.get(metric, x)
    options = {"metric": metric} | ({"p": 3} if metric == "minkowski" else {})
    expected = metrics.silhouette_samples(x, labels, **options)
    assert evaluation.silhouette_samples(x, labels, **options) == pytest.approx(expected, abs=1e-7)
    assert evaluated(x, labels, density=True, **options).internal["silhouette"] == pytest.approx(
        expected.mean()
    )


def test_gower_and_its_matrix_agree_and_have_no_means():
    x, labels = blobs(120, 2)
    frame = pd.DataFrame(
        {"a": x[:, 0], "b": np.where(x[:, 1] > 2, np.nan, x[:, 1]), "c": (labels % 3).astype(str)}
    )
    matrix = gower_distances(frame)
    expected = metrics.silhouette_score(matrix, labels, metric="precomputed")
    assert score("silhouette", matrix, labels, metric="precomputed") == pytest.approx(expected, abs=1e-6)
    for result in evaluated(frame, labels, metric="gower"), evaluated(matrix, labels, 20, metric="precomputed"):
        assert result.internal["silhouette"] == pytest.approx(expected, abs=1e-6)
        assert result.internal["sse"] is None
        assert "means" in result.undefined["sse"]
        assert "silhouette" not in result.estimates


def test_criterion_functions_and_dunn_follow_their_definitions():
    x, labels = blobs()
    groups = [x[labels == j] for j in range(4)]
    shares = np.array([len(group) / len(x) for group in groups])
    offsets = np.array([np.square(group.mean(axis=0) - x.mean(axis=0)).sum() for group in groups])
    assert evaluation.criterion_functions(x, labels) == pytest.approx(
        {
            "sse": sum(len(group) * group.var(axis=0).sum() for group in groups),
            "mean_squared_distance": shares @ [pdist(group, "sqeuclidean").mean() for group in groups],
            "between": offsets.sum(),
            "between_weighted": shares @ offsets,
        }
    )
    separation = min(cdist(a, b).min() for a, b in combinations(groups, 2))
    assert score("dunn", x, labels) == pytest.approx(separation / max(pdist(group).max() for group in groups))


@given(st.integers(0, 99))
def test_weights_count_as_repeats(seed):
    x, labels = blobs(60, seed=seed)
    w = np.random.default_rng(seed).integers(0, 4, len(x))
    repeated = evaluated(x.repeat(w, axis=0), labels.repeat(w)).internal
    assert evaluated(x, labels, sample_weight=w).internal == pytest.approx(repeated, abs=1e-6)


def test_weights_that_sum_to_one_change_no_score():
    x, labels = blobs()
    for name in SCORES:
        assert score(name, x, labels, sample_weight=np.full(300, 1 / 300)) == pytest.approx(
            score(name, x, labels)
        )


def test_noise_is_left_out_unless_it_is_declared_a_cluster():
    x, labels = blobs()
    labels[::5] = -1
    result = evaluated(x, labels)
    assert result.internal == pytest.approx(evaluated(x[labels >= 0], labels[labels >= 0]).internal)
    assert (result.noise_rows, result.noise_share) == (60, 0.2)
    assert score("silhouette", x, labels, noise=None) == pytest.approx(metrics.silhouette_score(x, labels))


def test_a_row_alone_scores_zero():
    values = evaluation.silhouette_samples([[0.0], [1], [9], [50]], [0, 0, 1, -1])
    np.testing.assert_allclose(values, [8 / 9, 7 / 8, 0, np.nan])


def test_far_offsets_cancel_nothing():
    x, labels = blobs()
    assert evaluated(x + 1e8, labels).internal == pytest.approx(evaluated(x, labels).internal, rel=1e-6)
    x[labels == 0] += 1e8
    expected = metrics.silhouette_score(cdist(x, x), labels, metric="precomputed")
    assert score("silhouette", x, labels) == pytest.approx(expected, abs=1e-9)
    close = np.float32([[-1.0001], [-0.9999], [0.9999], [1.0001]])
    assert evaluation.criterion_functions(close, [0, 0, 1, 1])["sse"] == pytest.approx(4e-8, rel=0.01)


@pytest.mark.parametrize(
    ("x", "labels", "defined"),
    [
        ([[0.0], [1], [2]], [0, 0, 0], {"sse", "mean_squared_distance", "between", "between_weighted"}),
        ([[0.0], [1], [2]], [-1, -1, -1], set()),
        ([[0.0], [1], [2]], [0, 1, 2], set(INTERNAL) - {"calinski_harabasz", "dunn"}),
        ([[-1.0], [1], [-2], [2]], [0, 0, 1, 1], set(INTERNAL) - {"davies_bouldin"}),
    ],
)
def test_an_undefined_score_is_null_with_its_reason(x, labels, defined):
    result = evaluated(x, labels, density=True)
    assert {name for name, value in result.internal.items() if value is not None} == defined
    assert set(result.undefined) == set(INTERNAL) - defined


def test_any_input_and_any_labels(on_workers):
    x, labels = blobs()
    words = np.array(["d", "a", "c", "b"], object)[labels]
    lazy = da.from_array(x, ((0, 100, 200), 3)), da.from_array(labels * 2.5, 70)
    for name in SCORES:
        expected = pytest.approx(score(name, x, labels))
        assert score(name, pd.DataFrame(x), pd.Series(words, dtype="category")) == expected
        assert score(name, *lazy) == expected
    on_threads = evaluated(*lazy, 50)
    with on_workers():
        assert evaluated(*lazy, 50) == on_threads


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"labels": [0, 1]}, "labels has shape"),
        ({"labels": np.zeros(300)}, "two clusters"),
        ({"metric": "mahalanobis"}, "manhattan"),
        ({"metric": "precomputed"}, "square"),
        ({"p": 3}, "minkowski"),
        ({"columns": {}}, "gower"),
        ({"sample_size": 1}, "sample_size"),
    ],
)
def test_bad_input_is_refused(options, message):
    x, labels = blobs()
    with pytest.raises(InputError, match=message):
        evaluation.silhouette_score(x, **{"labels": labels} | options)


def test_a_similarity_matrix_is_refused():
    with pytest.raises(InputError, match="similarities"):
        score("silhouette", np.eye(4), [0, 0, 1, 1], metric="precomputed")


def test_the_interval_covers_the_exact_silhouette():
    x, labels = blobs(4000, 3, 5)
    exact, covered = evaluated(x, labels), 0
    assert (exact.estimates, exact.silhouette_interval) == ([], None)
    for seed in range(20):
        result = evaluated(x, labels, 1000, seed)
        low, high = result.silhouette_interval
        covered += low <= exact.internal["silhouette"] <= high
        assert high - low < 0.2
    assert covered >= 18
    assert result.estimates == ["silhouette", "dunn"]
    for name in set(exact.internal) - set(result.estimates):
        assert result.internal[name] == pytest.approx(exact.internal[name])


def test_evaluation_takes_one_further_pass():
    x, labels = blobs(2000)
    data = Labelled.of(da.from_array(x, (500, -1)), labels)
    found = data.tally(sample_rows=200)
    with Runtime().active() as runtime:
        evaluate(data.rows, data.labels, found, density=True)
    assert runtime.passes == 1


def test_dbcv_prefers_the_true_shapes():
    x, labels = datasets.make_circles(400, factor=0.4, noise=0.03, random_state=0)
    assert score("dbcv", x, labels) > 0.5
    assert score("dbcv", x, x[:, 0] > 0) < -0.3
    assert score("silhouette", x, labels) < score("silhouette", x, x[:, 0] > 0)


def test_dbcv_follows_the_paper():
    # Along a line, with gaps that only widen, the spanning trees have no ties to break.
    line = np.cumsum(1.5 ** np.arange(6))
    groups = [line[:, None], 100 + 2 * line[:5, None]]
    cores, inner, sparseness = [], [], []
    for group in groups:
        gaps = cdist(group, group)
        core = (len(group) - 1) / (1 / np.where(gaps > 0, gaps, np.inf)).sum(axis=1)
        tree = minimum_spanning_tree(np.maximum(gaps, np.maximum.outer(core, core)) * (gaps > 0)).toarray()
        kept = ((tree + tree.T) > 0).sum(axis=1) > 1
        cores.append(core[kept]), inner.append(group[kept]), sparseness.append(tree[kept][:, kept].max())
    separation = np.maximum(cdist(*inner), np.maximum.outer(*cores)).min()
    expected = np.average(1 - np.array(sparseness) / separation, weights=[6, 5])
    assert score("dbcv", np.vstack(groups), [0] * 6 + [1] * 5) == pytest.approx(expected)


def test_a_precomputed_diagonal_does_not_count():
    x, labels = np.random.default_rng(0).normal(size=(30, 2)), np.arange(30) % 3
    raised = cdist(x, x) + 1
    for score in (evaluation.silhouette_score, evaluation.silhouette_samples):
        expected = score(raised - np.eye(30), labels, metric="precomputed")
        assert score(raised, labels, metric="precomputed") == pytest.approx(expected)
