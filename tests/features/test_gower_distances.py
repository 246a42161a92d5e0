import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from clustering import gower_distances
from clustering.errors import InputError
from clustering.features.encode.gower import gower_rows

COLUMNS = {
    "height": {"type": "interval", "weight": 2},
    "price": "ratio",
    "colour": "nominal",
    "grade": {"type": "ordinal", "order": list("abcd")},
    "smoker": "binary",
    "rare": {"type": "asymmetric_binary", "weight": 0.5},
}


def frame_of(n, seed=0):
    random = np.random.default_rng(seed)
    values = [-random.lognormal(size=n), random.lognormal(size=n), random.choice(list("xyz"), n)]
    values += [random.choice(list("abc"), n), random.integers(0, 2, n), random.integers(0, 2, n)]
    return pd.DataFrame(dict(zip(COLUMNS, values, strict=True))).mask(random.random((n, 6)) < 0.2)


def by_definition(frame):
    total, compared = np.zeros((2, len(frame), len(frame)))
    for name, weight in zip(COLUMNS, [2, 1, 1, 1, 1, 0.5], strict=True):
        values = frame[name].map(ord, na_action="ignore") if name in ("colour", "grade") else frame[name]
        values = np.log(values) if name == "price" else values.astype(float)
        gaps = np.abs(np.subtract.outer(values.to_numpy(), values.to_numpy()))
        counted = ~np.isnan(gaps)
        if name == "rare":
            counted &= np.add.outer(values.to_numpy(), values.to_numpy()) > 0
        terms = gaps / (values.max() - values.min() or 1) if name in ("height", "price", "grade") else gaps > 0
        total += weight * np.where(counted, terms, 0)
        compared += weight * counted
    return np.divide(total, compared, out=np.ones_like(total), where=compared > 0) * (1 - np.eye(len(frame)))


@given(st.integers(1, 25), st.integers(0, 1000))
def test_distances_follow_the_definition(n, seed):
    frame = frame_of(n, seed)
    np.testing.assert_allclose(gower_distances(frame, COLUMNS), by_definition(frame), atol=1e-12)


def test_missing_fields_are_left_out_pair_by_pair():
    assert gower_distances(pd.DataFrame({"a": ["x", "x"], "b": ["p", "q"], "c": [1, None]}))[0, 1] == 0.5
    assert gower_distances(pd.DataFrame({"a": [1, 1], "b": [1, 2], "c": [None, None]}))[0, 1] == 0.5
    assert gower_distances(pd.DataFrame({"a": ["x", None], "b": [None, 2.0]}))[0, 1] == 1


def test_negative_numbers_and_categories_alone_stay_within_0_and_1():
    np.testing.assert_allclose(gower_distances(np.array([[-9.0], [-7], [-1]]))[0], [0, 0.25, 1])
    np.testing.assert_allclose(gower_distances([["a", "x"], ["a", "y"], ["b", "y"]])[0], [0, 0.5, 1])


def test_a_frames_types_are_the_default():
    frame = pd.DataFrame(
        {
            "size": pd.Categorical(["S", "M", "L"], ["S", "M", "L"], ordered=True),
            "shop": pd.Categorical([1, 2, 10]),
            "day": pd.to_datetime(["2024-01-01", "2024-01-02", "2024-01-05"]),
            "count": pd.array([0, 1, 10], "Int64"),
        }
    )
    assert gower_distances(frame)[0, 1] == pytest.approx((0.5 + 1 + 0.25 + 0.1) / 4)


def test_dask_input_and_weights_give_the_same_rows():
    frame, w = frame_of(40), np.arange(40) % 3
    expected = gower_rows(frame, w, COLUMNS, None)[0].collect()
    found = gower_rows(dd.from_pandas(frame, npartitions=3), da.from_array(w, 7), COLUMNS, None)[0].collect()
    np.testing.assert_allclose(found[0], expected[0], atol=1e-12)
    np.testing.assert_array_equal(found[1], w)
    x = np.random.default_rng(0).normal(size=(20, 4))
    np.testing.assert_allclose(
        gower_distances(da.from_array(x, (7, 3)), {1: "interval"}), gower_distances(x[:, 1:2])
    )


def test_new_rows_use_the_training_ranges():
    _, preparation = gower_rows(pd.DataFrame({"a": [0, 10], "b": ["x", "y"]}), None, None, None)
    rows, same = gower_rows(np.array([[5, "y"]], object), None, None, preparation)
    assert same is preparation
    np.testing.assert_array_equal(rows.collect()[0], [[0.5, 1]])


@pytest.mark.parametrize(
    ("frame", "columns", "message"),
    [
        (np.zeros(3), None, "2-D"),
        (np.zeros((50_001, 1)), None, "limit is 50,000 rows"),
        (np.array([[1], [np.inf]]), None, "Row 1.* is inf"),
        (pd.DataFrame({"a": [1, 2, "n.a."]}), None, "holds 'n.a.'"),
        (pd.DataFrame({"a": [1]}), {"b": "interval"}, 'names "b"'),
        (pd.DataFrame({"a": [1]}), {"a": "numeric"}, "interval"),
    ],
)
def test_bad_input_is_refused(frame, columns, message):
    with pytest.raises(InputError, match=message):
        gower_distances(frame, columns)
