import datetime
import json

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError
from scipy.spatial.distance import cdist
from sklearn.preprocessing import FunctionTransformer, MinMaxScaler, RobustScaler, StandardScaler

from clustering.blocks import Blocks, Runtime
from clustering.blocks.table import Table
from clustering.errors import InputError
from clustering.features.profile.columns import profile_table
from clustering.features.specs import ColumnSpec
from clustering.metrics.metric import Metric
from clustering.stored import flatten, restore

MIXED = {
    "size": "interval",
    "price": {"type": "ratio", "weight": 2},
    "colour": "nominal",
    "grade": {"type": "ordinal", "order": ["low", "mid", "high"]},
    "flag": "binary",
    "hour": {"type": "cyclic", "period": 24},
    "embedding": "vector",
}


def mixed(n=300, seed=0):
    random = np.random.default_rng(seed)

    def gappy(values):
        return pa.array(values, mask=random.random(n) < 0.05)

    return pa.table(
        {
            "size": gappy(random.normal(size=n)),
            "price": gappy(random.lognormal(size=n) * (random.random(n) > 0.1)),
            "colour": gappy(random.choice(["red", "green", "blue"], n)).dictionary_encode(),
            "grade": gappy(random.choice(["low", "mid", "high"], n)),
            "flag": gappy(random.random(n) < 0.3),
            "hour": gappy(random.integers(0, 24, n)),
            "embedding": gappy(random.normal(size=(n, 3)).tolist()),
        }
    )


def transform(fit, data):
    return fit.preparation.transform(pa.table(data))[0]


@pytest.mark.parametrize("n", [50, 40_000])
@pytest.mark.parametrize(
    ("scale", "peer"),
    [(None, StandardScaler), ("robust", RobustScaler), ("minmax", MinMaxScaler), ("none", FunctionTransformer)],
)
def test_scaling_matches_scikit_learn(prepared, scale, peer, n):
    x = np.random.default_rng(0).lognormal(size=(n, 3))
    fit = prepared(dict(zip("abc", x.T, strict=True)), scale=scale)
    np.testing.assert_allclose(fit.x, peer().fit_transform(x), atol=1e-11)
    assert fit.preparation.scale == (scale or "zscore")


def test_a_constant_adds_nothing_and_a_tiny_column_is_scaled_as_usual(prepared):
    values = np.random.default_rng(0).normal(size=99)
    x = prepared({"a": [0.1] * 99, "b": values * 1e-12}, {"a": "interval", "b": "interval"}, block_rows=7).x
    assert not x[:, 0].any()
    np.testing.assert_allclose(x[:, 1], (values - values.mean()) / values.std())


def test_each_type_gives_its_features(prepared):
    data = {"r": [0, 9, 99], "o": ["S", "L", "S"], "n": [7, 3, 7], "b": ["no", "yes", "no"], "c": [0, 6, 24]}
    columns = {
        "r": {"type": "ratio", "scale": "none"},
        "o": {"type": "ordinal", "order": ["S", "M", "L", "XL"], "weight": 9},
        "n": "nominal",
        "b": {"type": "asymmetric_binary", "positive": False},
        "c": {"type": "cyclic", "period": 24},
    }
    fit, h = prepared(data, columns), 0.5**0.5
    expected = [[0, 0, h, 0, 1, 1, 0], [np.log(10), 2, 0, h, 0, 0, 1], [np.log(100), 0, h, 0, 1, 1, 0]]
    np.testing.assert_allclose(fit.x, expected, atol=1e-12)
    assert fit.preparation.feature_names == ["log(r)", "o", "n=7", "n=3", "b", "cos(c)", "sin(c)"]
    assert fit.preparation.sources == list("ronnbcc")


def test_a_ratio_column_does_not_depend_on_its_unit(prepared):
    values = np.append(np.random.default_rng(0).lognormal(size=200), 0)
    one, other = (prepared({"a": values * unit}, {"a": "ratio"}).x for unit in (1, 1e-6))
    np.testing.assert_allclose(one, other, atol=1e-9)


def test_dates_are_elapsed_days_or_local_time_of_day(prepared):
    noons = [datetime.datetime(2024, month, 1, hour, tzinfo=datetime.UTC) for month, hour in ((1, 17), (7, 16))]
    stamps = pa.array(noons, pa.timestamp("us", "America/New_York"))
    columns = {"a": "elapsed", "b": {"type": "cyclic", "period": "day"}}
    x = prepared({"a": stamps, "b": stamps}, columns, scale="none").x
    np.testing.assert_allclose(x[1] - x[0], [182 - 1 / 24, 0, 0], atol=1e-9)


def test_vectors_are_scaled_only_when_asked(prepared):
    data = {"v": [[1.0, 10], None, [3, 30], [8, None]], "a": [1.5, 2, 3, 4]}
    np.testing.assert_array_equal(prepared(data).x[:, :2], [[1, 10], [3, 20], [3, 30], [8, 20]])
    np.testing.assert_array_equal(prepared(data, scale="zscore").x[:, 1], [-1, 0, 1, 0])


def test_imputation_is_the_exact_median_or_the_mode(prepared):
    values = np.random.default_rng(0).lognormal(size=50_000)
    data = {"a": [*values, None], "b": ["x", "y", "y", "z"] * 12_500 + [None]}
    fit = prepared(data, scale="none")
    np.testing.assert_array_equal(fit.x[-1], [np.median(values), *fit.x[1, 1:]])
    assert fit.preparation.counts(fit.profile, fit.rows)["imputed"] == {"a": 1, "b": 1}


def test_dropped_rows_are_marked_and_have_no_influence(prepared):
    table = mixed()
    fit = prepared(table, MIXED, missing="drop", block_rows=7)
    complete = table.drop_null()
    np.testing.assert_allclose(fit.x, prepared(complete, MIXED).x, atol=1e-12)
    assert table.filter(fit.preparation.transform(table)[1]).equals(complete)
    assert [block.start for block in fit.rows.blocks.collect()] == [0, *np.cumsum(fit.rows.sizes)[:-1]]
    assert fit.preparation.counts(fit.profile, fit.rows)["dropped"] == len(table) - len(complete)


@pytest.mark.parametrize("metric", ["euclidean", "gower"])
@given(seed=st.integers(0, 1000), block_rows=st.integers(10, 60))
def test_weights_count_as_repeats_in_any_blocks(prepared, metric, seed, block_rows):
    table, w = mixed(60, seed), np.random.default_rng(seed).integers(0, 4, 60)
    index = np.repeat(np.arange(60), w)
    weighted = prepared(table.append_column("w", pa.array(w)), MIXED, metric, "w", block_rows)
    np.testing.assert_allclose(weighted.x[index], prepared(table.take(index), MIXED, metric).x, atol=1e-9)
    np.testing.assert_array_equal(weighted.w, w)


def test_empty_blocks_and_worker_processes_change_nothing(prepared, on_workers):
    table = mixed()
    parts = [table.slice(0, 0), table.slice(0, 100), table.slice(0, 0), table.slice(100)]
    split = Table(Blocks.of(parts, local=False), (0, 100, 0, 200), table.schema)
    local = prepared(split, MIXED).x
    np.testing.assert_allclose(local, prepared(table, MIXED).x, atol=1e-12)
    with on_workers():
        np.testing.assert_array_equal(prepared(split, MIXED).x, local)


def test_a_plain_table_is_fitted_by_the_profile_alone(prepared):
    table = pa.table({"a": np.arange(50_000) / 7, "b": np.arange(50_000) % 5})
    with Runtime().active() as runtime:
        prepared(
            Table(Blocks.of([table], local=False), (50_000,), table.schema), {"a": "interval", "b": "nominal"}
        )
    assert runtime.passes == 2  # the profile, and collecting the rows


@pytest.mark.parametrize("metric", ["euclidean", "gower"])
def test_stored_and_resolved_forms_give_the_same_matrix(prepared, metric):
    fit, arrays = prepared(mixed(), MIXED, metric), {}
    form = json.loads(json.dumps(flatten([fit.preparation, fit.profile], arrays), allow_nan=False))
    assert not any(array.dtype.hasobject for array in arrays.values())
    loaded, _ = restore(form, arrays)
    np.testing.assert_array_equal(loaded.transform(mixed())[0], fit.x)
    again = prepared(mixed(), loaded.columns, metric, **loaded.prepare.model_dump())
    np.testing.assert_array_equal(again.x, fit.x)


def test_rare_categories_are_pooled_and_unseen_ones_counted(prepared):
    fit = prepared({"c": list("aaaabbbcde")}, max_categories=3)
    assert fit.preparation.feature_names == ["c=a", "c=b", "c=(rare)"]
    new = Table.of(pa.table({"c": list("adzzy")}))
    counts = fit.preparation.counts(profile_table(new, ["c"]), fit.preparation.rows(new))
    assert (counts["pooled"], counts["unseen"]) == ({"c": 1}, {"c": 3})


@pytest.mark.parametrize(
    ("metric", "p"), [("euclidean", 2), ("manhattan", 1), ("minkowski", 1.5), ("minkowski", 4), ("gower", 2)]
)
@pytest.mark.parametrize(
    ("spec", "values"),
    [
        ("nominal", "abcdefg"),
        ("nominal", "ab"),
        ("binary", "ab"),
        ({"type": "ordinal", "order": list("ab")}, "ab"),
    ],
)
def test_an_unseen_category_is_no_nearer_than_a_mismatch(prepared, metric, p, spec, values):
    fit = prepared({"c": list(values)}, {"c": spec}, metric)
    measure = Metric(metric, p, fit.rows.geometry).pairwise
    assert measure(transform(fit, {"c": ["new"]}), fit.x).min() >= measure(fit.x, fit.x)[0, 1] - 1e-12


def test_an_unseen_category_is_exactly_a_mismatch_to_a_mixed_centre(prepared):
    fit = prepared({"c": list("aabcd")})
    distances = cdist([fit.x[4], *transform(fit, {"c": ["new"]})], [fit.x[:4].mean(axis=0)])
    assert distances[0] == pytest.approx(distances[1])


@pytest.mark.parametrize(
    "encode", [lambda text: text, pa.Array.dictionary_encode, lambda text: text.cast("string_view")]
)
def test_text_may_come_in_any_layout_and_in_chunks_with_no_value(prepared, encode):
    chunks = [encode(pa.array(values, pa.string())) for values in ([None, None], ["b", "a"], ["a", None, "c"])]
    x = prepared({"c": pa.chunked_array(chunks)}, {"c": "nominal"}, block_rows=2).x
    assert x.argmax(axis=1).tolist() == [0, 0, 1, 0, 0, 0, 2]


def test_categories_keep_their_identity(prepared):
    data = {"big": [2**53, 2**53 + 1, None], "zip": ["02134", "2134", "NA"]}
    names = prepared(data, dict.fromkeys(data, "nominal")).preparation.feature_names
    assert names == ["big=9007199254740992", "big=9007199254740993", "zip=02134", "zip=2134", "zip=NA"]


def test_float32_is_used_only_where_it_loses_nothing(prepared):
    random, n = np.random.default_rng(0), 2**20 + 1
    values = random.normal(size=n)
    assert prepared({"a": values + 1e8}).x.dtype == np.float32
    assert prepared({"a": values + 1e8 * (random.random(n) < 0.5)}).x.dtype == np.float64
    np.testing.assert_array_equal(prepared({"a": values}, scale="none").x[:, 0], values)
    narrow = prepared({"a": values.astype(np.float32)}, scale="none")
    assert narrow.x.dtype == np.float32
    assert transform(narrow, {"a": [0.1]}).item() == 0.1


def test_haversine_is_in_metres_whichever_coordinate_comes_first(prepared):
    fit = prepared({"lon": [-0.1278, 2.3522], "lat": [51.5074, 48.8566]}, metric="haversine")
    distances = Metric("haversine", geometry=fit.rows.geometry).pairwise(fit.x, fit.x)
    assert distances[0, 1] == pytest.approx(343_560, abs=100)


@pytest.mark.parametrize(("metric", "expected"), [("jaccard", 3 / 4), ("hamming", 3 / 5)])
def test_matching_metrics_weigh_each_term(prepared, metric, expected):
    columns = {"a": {"type": "binary", "weight": 3}, "b": "binary", "c": "binary"}
    fit = prepared({"a": [1, 0], "b": [True, True], "c": [0, 0]}, columns, metric)
    assert Metric(metric, geometry=fit.rows.geometry).pairwise(fit.x, fit.x)[0, 1] == pytest.approx(expected)


def test_ranges_read_in_the_datas_own_units(prepared):
    data = {"a": [1000, 3000], "r": [1, 100], "c": ["x", "y"], "d": pa.array([0, 2], pa.date32())}
    describe = prepared(data, {"a": "interval", "r": "ratio", "c": "nominal", "d": "elapsed"}).preparation
    ranges = [(0, -0.5, 0.5), (1, 0, np.inf), (2, 0.3, np.inf), (2, -np.inf, 0.3), (4, -np.inf, 0)]
    expected = ["1,500 < a <= 2,500", "r > 10", "c is x", "c is y", "d <= 1970-01-02"]
    assert [describe.describe_range(*arguments) for arguments in ranges] == expected


def test_new_data_may_change_width_of_type_but_not_kind(prepared):
    fit = prepared({"a": [1, 3], "c": [1, 2]}, {"a": "interval", "c": "nominal"})
    new = pa.table({"c": [2.0], "a": pa.array([3], pa.float32())})
    np.testing.assert_array_equal(fit.preparation.rows(Table.of(new)).collect()[0], fit.x[1:])
    assert np.isfinite(transform(fit, {"a": pa.nulls(1), "c": pa.nulls(1)})).all()
    with pytest.raises(InputError, match='"a" holds text, but the model was trained on numbers'):
        fit.preparation.check(pa.schema({"a": pa.string(), "c": pa.int8()}))
    with pytest.raises(InputError, match='no column "c"'):
        fit.preparation.check(pa.schema({"a": pa.int8()}))
    with pytest.raises(InputError, match='Row 1, column "a" is infinite'):
        transform(fit, {"a": [1, np.inf], "c": [1, 1]})


@pytest.mark.parametrize(
    ("values", "spec", "options", "message"),
    [
        ([1, 2, -3], "ratio", {}, 'Row 2, column "a" is -3'),
        ([1, 2, None], "interval", {"missing": "error"}, 'Row 2, column "a" is missing'),
        ([None, None], "interval", {}, "has no values"),
        ([1e200, -1e200], "interval", {}, "too large"),
        (["x", "y"], "interval", {}, "holds text"),
        (["x", "y"], "ordinal", {}, "Give its order"),
        (["x", "z"], {"type": "ordinal", "order": ["x", "y"]}, {}, '"z", which its order lacks'),
        (["x", "y", "z"], "binary", {}, "holds 3 values"),
        (["x", "y"], "asymmetric_binary", {}, "positive"),
        (["x", "y"], {"type": "binary", "positive": "z"}, {}, 'never "z"'),
        ([[1, 2], [1, 2], [1]], "vector", {}, "differ in length"),
        ([1, 2], {"type": "cyclic", "period": "day"}, {}, "a number"),
        ([1, 2], "interval", {"metric": "gower", "scale": "robust"}, "Use none"),
        (["x", "y"], "nominal", {"metric": "gower", "max_categories": 5}, "pools none"),
        ([1, 2], "ratio", {"metric": "jaccard"}, "jaccard takes only"),
        ([1, 2], "interval", {"metric": "haversine"}, "latitude and longitude"),
        ([[10, 10], [120, 10]], "vector", {"metric": "haversine"}, "Row 1.* is 120, but a latitude"),
        (range(100_001), "nominal", {"metric": "gower", "block_rows": 10**6}, "over 100,000 values"),
    ],
)
def test_bad_columns_are_refused(prepared, values, spec, options, message):
    with pytest.raises(InputError, match=message):
        prepared({"a": values}, {"a": spec}, **{"block_rows": 2} | options)


def test_dropping_every_row_is_refused(prepared):
    with pytest.raises(InputError, match="no row is left"):
        prepared({"a": [1, None], "b": [None, 2]}, {"a": "interval", "b": "interval"}, missing="drop")


@pytest.mark.parametrize("spec", ["intreval", "cyclic", {"type": "nominal", "scale": "zscore"}])
def test_settings_that_would_be_ignored_are_refused(spec):
    with pytest.raises(ValidationError):
        ColumnSpec.model_validate(spec)


def test_flights_get_a_small_feature_space(prepared, flights):
    fit = prepared(flights)
    assert set(flights.column_names) - set(fit.preparation.columns) == {
        "year",
        "flight",
        "tailnum",
        "time_hour",
    }
    assert len(fit.x) == len(flights)
    assert fit.x.shape[1] < 100
    assert fit.profile.missing_together == [["dep_time", "dep_delay"], ["arr_delay", "air_time"]]
