"""What every estimator promises: scikit-learn's checks, and the inputs that break other tools."""

import json
import pickle
import warnings

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import adjusted_rand_score as ari
from sklearn.utils.estimator_checks import check_estimator

import clustering
from clustering.blocks import Runtime
from clustering.registry import ALGORITHMS
from clustering.stored import flatten, restore

RANDOMISED = {"auto", "kmeans", "minibatch_kmeans", "bisecting_kmeans", "kmedoids", "gaussian_mixture"}
WITH_K = [name for name, entry in ALGORITHMS.items() if entry.spec.count_field]
DENSITY = {
    "dbscan": {"eps": 0.8},
    "optics": {"cluster_method": "dbscan", "eps": 0.8},
    "hdbscan": {"min_cluster_size": 20},
    "grid": {"cell_size": 1.0, "min_samples": 2},
}
every = pytest.mark.parametrize("name", ALGORITHMS)
with_k = pytest.mark.parametrize("name", WITH_K)


def make(name, k=4, **options):
    entry = ALGORITHMS[name]
    return getattr(clustering, entry.estimator)(**DENSITY.get(name, {entry.spec.count_field: k}) | options)


def summarised(name):
    return make(name, **{} if name == "grid" else {"summary_size": 1_000})


def four_blobs(n=400):
    rng = np.random.default_rng(0)
    truth = rng.integers(4, size=n)
    return np.array([[0, 0], [8, 0], [0, 9], [10, 10]])[truth] + rng.normal(0, 0.5, (n, 2)), truth


@every
@pytest.mark.filterwarnings("ignore")
def test_scikit_learns_checks(name):
    kinds = ("dense", "sparse") if name in RANDOMISED else ()
    excused = {f"check_sample_weight_equivalence_on_{kind}_data": "random starts" for kind in kinds}
    results = check_estimator(
        getattr(clustering, ALGORITHMS[name].estimator)(), expected_failed_checks=excused, on_fail=None
    )
    assert [
        (result["check_name"], result["exception"]) for result in results if result["status"] == "failed"
    ] == []


@every
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_predict_gives_the_training_labels_also_after_storing(name, dtype):
    x, truth = four_blobs()
    x = x.astype(dtype)
    x.flags.writeable = False
    fitted = make(name).fit(x)
    assert ari(fitted.labels_, truth) > 0.9
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(fitted)).predict(x), fitted.labels_)
    arrays = {}
    model = restore(json.loads(json.dumps(flatten(fitted.model_, arrays), allow_nan=False)), arrays)
    assert not any(array.dtype.hasobject for array in arrays.values())
    np.testing.assert_array_equal(model.assign(x).labels, fitted.labels_)
    np.testing.assert_array_equal([model.label(x[i : i + 1])[0] for i in range(20)], fitted.labels_[:20])
    assert model.assign(x[:0]).labels.shape == (0,)


@every
def test_any_blocks_answer_as_one_does_and_dask_with_dask(name):
    x, _ = four_blobs()
    expected, array = make(name).fit_predict(x), da.from_array(x, ((0, 195, 5, 0, 200), (1, 1)))
    for given in (
        array,
        array[array[:, 0] > -99],
        dd.from_pandas(pd.DataFrame(x, columns=["a", "b"]), npartitions=3),
    ):
        fitted = make(name).fit(given)
        assert isinstance(fitted.labels_, da.Array)
        assert ari(fitted.labels_.compute(), expected) == ari(fitted.predict(given).compute(), expected) == 1


@every
def test_summarised_labels_do_not_depend_on_scheduler_or_memory(name, on_workers):
    x, truth = four_blobs(12_000)
    array = da.from_array(x, (1_300, 2))
    expected = summarised(name).fit_predict(array).compute()
    assert ari(expected, truth) > 0.98
    with dask.config.set(num_workers=1), Runtime(cache_bytes=0).active():
        np.testing.assert_array_equal(summarised(name).fit_predict(array).compute(), expected)
    with on_workers():
        np.testing.assert_array_equal(summarised(name).fit_predict(array).compute(), expected)
    assert ari(summarised(name).fit_predict(da.from_array(x, (5_000, 2))).compute(), expected) >= 0.999


@every
def test_rows_sorted_by_cluster_are_as_good_as_shuffled(name):
    x, truth = four_blobs(12_000)
    order = np.argsort(truth)
    assert (
        ari(summarised(name).fit_predict(da.from_array(x[order], (tuple(np.bincount(truth)), 2))), truth[order])
        > 0.98
    )


@every
def test_a_far_origin_changes_nothing(name):
    x = np.round(four_blobs()[0] * 1024) / 1024  # exact after the move too
    assert ari(make(name).fit_predict(x + 1e8), make(name).fit_predict(x)) == 1


@every
def test_weights_count_as_repeats_and_zero_as_absent(name):
    x, _ = four_blobs()
    weights = np.arange(len(x)) % 3
    x[weights == 0] += 3
    weighted, repeated = make(name).fit(x, sample_weight=weights), make(name).fit(x.repeat(weights, 0))
    assert ari(weighted.labels_.repeat(weights), repeated.labels_) == 1


@every
@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_a_value_that_is_not_finite_is_an_error(name, value):
    x, _ = four_blobs()
    x[7, 1] = value
    with pytest.raises(ValueError, match="row 7, column 1"):
        make(name).fit(x)


@every
def test_one_row_one_column_and_equal_rows(name):
    x, truth = four_blobs()
    assert make(name, 1).fit_predict(x[:1]).tolist() in ([0], [-1])
    assert ari(make(name).fit_predict(x @ [[1], [3]] / 2), truth) > 0.75
    assert len(set(make(name, 1).fit_predict(np.ones((50, 2))))) == 1


@with_k
def test_k_from_one_to_n(name):
    x = four_blobs(12)[0]
    assert [len(set(make(name, k).fit_predict(x))) for k in (1, 12)] == [1, 12]


@with_k
def test_too_few_distinct_rows_give_fewer_clusters_and_a_warning(name):
    x = four_blobs(9)[0][np.arange(17) % 9]
    with pytest.warns(ConvergenceWarning, match="9 clusters"):
        assert ari(make(name, 10).fit_predict(x), np.arange(17) % 9) == 1


@with_k
def test_duplicates(name):
    with warnings.catch_warnings(action="error", category=ConvergenceWarning):
        assert ari(make(name, 3).fit_predict(np.eye(3).repeat(10, 0)), np.arange(30) // 10) == 1
        assert len(set(make(name, 5).fit_predict(np.vstack([np.zeros((100, 2)), 1 + four_blobs(10)[0]])))) == 5


@pytest.mark.parametrize("summary_size", [None, 600])
@pytest.mark.parametrize("name", ["KMedoids", "DBSCAN", "OPTICS", "HDBSCAN"])
def test_blocks_decide_no_tie_among_survey_answers(name, summary_size):
    x = np.random.default_rng(0).integers(1, 6, (1500, 4)) / 7
    settings = {"eps": "auto"} if name == "DBSCAN" else {}
    estimator = getattr(clustering, name)(summary_size=summary_size, **settings)
    expected = estimator.fit_predict(x)
    np.testing.assert_array_equal(estimator.fit_predict(da.from_array(x, (170, 4))).compute(), expected)
