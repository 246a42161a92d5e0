import datetime

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linear_sum_assignment
from sklearn import metrics

from clustering import evaluation
from clustering.errors import InputError

FUNCTIONS = {
    "ari": "adjusted_rand_score",
    "nmi": "normalized_mutual_info_score",
    "ami": "adjusted_mutual_info_score",
    "v_measure": "v_measure_score",
    "fowlkes_mallows": "fowlkes_mallows_score",
    "rand": "rand_score",
    "homogeneity": "homogeneity_score",
    "completeness": "completeness_score",
}
tables = st.lists(st.tuples(st.integers(0, 4), st.integers(-1, 5), st.integers(1, 4)), min_size=1, max_size=60)


def expected_scores(truth, labels):
    table = metrics.cluster.contingency_matrix(truth, labels)
    return {name: getattr(metrics, function)(truth, labels) for name, function in FUNCTIONS.items()} | {
        "purity": table.max(axis=0).sum() / len(truth),
        "matched_accuracy": table[linear_sum_assignment(table, maximize=True)].sum() / len(truth),
    }


@given(tables)
def test_scores_equal_scikit_learns_on_repeated_rows(cells):
    truth, labels, w = np.array(cells).T
    expected = expected_scores(truth.repeat(w), labels.repeat(w))
    assert evaluation.external_scores(truth, labels, sample_weight=w) == pytest.approx(expected, abs=1e-9)


def test_each_function_on_many_rows_and_clusters():
    random = np.random.default_rng(0)
    truth = random.integers(0, 30, 20_000)
    labels = np.where(random.random(20_000) < 0.6, truth, random.integers(0, 100, 20_000))
    functions = FUNCTIONS | {"purity": "purity_score", "matched_accuracy": "matched_accuracy_score"}
    found = {name: getattr(evaluation, function)(truth, labels) for name, function in functions.items()}
    assert found == pytest.approx(expected_scores(truth, labels))
    assert evaluation.external_scores(da.from_array(truth, 3000), labels) == pytest.approx(found)
    assert evaluation.external_scores(truth, labels, sample_weight=np.full(20_000, 1e-6)) == pytest.approx(
        found
    )


def test_huge_weights_leave_no_room_for_chance():
    scores = evaluation.external_scores([0, 0, 1, 1], [0, 1, 1, 1], sample_weight=[1e12] * 4)
    assert scores["ami"] == pytest.approx(scores["nmi"])


@pytest.mark.parametrize(
    "truth",
    [
        ["NA", "NA", "b", None],
        [0.5, 0.5, 2.0, np.nan],
        [True, True, False, None],
        pd.array([2**53, 2**53, 2**53 + 1, None], "Int64").astype(object),
        pd.to_datetime(["2020-01-01", "2020-01-01", "2021-01-01", None]),
        [datetime.date(2020, 1, 1), datetime.date(2020, 1, 1), 7, None],
    ],
)
def test_classes_of_any_type_and_unknown_ones_left_out(truth):
    assert set(evaluation.external_scores(truth, ["x", "x", "y", "x"]).values()) == {1.0}


def test_bad_labels_are_refused():
    with pytest.raises(InputError, match="labels_pred has shape"):
        evaluation.adjusted_rand_score([0, 1], [0, 1, 1])
    with pytest.raises(InputError, match="known class"):
        evaluation.adjusted_rand_score([None, None], [0, 1])


def test_scikit_learns_options():
    truth, labels = np.random.default_rng(0).integers(0, [[3], [9]], (2, 200))
    calls = [
        ("mutual_info_score", {}),
        ("v_measure_score", {"beta": 2}),
        ("homogeneity_completeness_v_measure", {}),
    ]
    for name in ("normalized_mutual_info_score", "adjusted_mutual_info_score"):
        calls += [(name, {"average_method": method}) for method in ("min", "geometric", "max")]
    for name, options in calls:
        ours, theirs = (getattr(home, name)(truth, labels, **options) for home in (evaluation, metrics))
        assert ours == pytest.approx(theirs)
    with pytest.raises(InputError, match="average_method is 'mean'"):
        evaluation.normalized_mutual_info_score(truth, truth, average_method="mean")


@pytest.mark.parametrize("gappy", [[0, 0, 1, 1, np.nan, np.nan], ["a", "a", "b", "b", np.nan, np.nan]])
def test_a_missing_label_is_no_class_on_either_side(gappy):
    whole = [0, 0, 1, 1, 0, 1]
    assert evaluation.adjusted_rand_score(whole, gappy) == evaluation.adjusted_rand_score(gappy, whole) == 1
