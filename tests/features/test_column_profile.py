import datetime
import decimal
from fractions import Fraction

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from clustering.blocks.table import Table
from clustering.errors import InputError
from clustering.features.profile import columns as profiles
from clustering.features.profile.columns import profile_table
from clustering.features.profile.counts import counts_of
from clustering.features.profile.infer import infer_columns
from clustering.features.profile.quantiles import exact_quantiles
from clustering.summaries.quantiles import quantiles


def profile_of(data, weight=None, block_rows=None, **options):
    table = Table.of(pa.table(data), block_rows)
    return profile_table(table, [name for name in table.schema.names if name != weight], weight, **options)


def decide(data, metric="euclidean"):
    return {d.name: d.spec and d.spec.type for d in infer_columns(profile_of(data), metric)}


@given(
    st.lists(st.tuples(st.none() | st.floats(-1e6, 1e6, width=32), st.integers(0, 3)), min_size=1, max_size=40),
    st.integers(1, 20),
)
def test_statistics_are_those_of_the_repeated_values(pairs, block_rows):
    values, weights = zip(*pairs, strict=True)
    column = profile_of({"a": pa.array(values, pa.float32()), "w": weights}, "w", block_rows).columns["a"]
    repeated = np.array([value for value, times in pairs for _ in range(times) if value is not None])
    assert (column.missing, column.weight) == (values.count(None), len(repeated))
    if len(repeated):
        found = column.statistics
        assert (found.low, found.high) == (repeated.min(), repeated.max())
        expected = [repeated.mean(), repeated.std(), *np.quantile(repeated, [0.25, 0.5, 0.75])]
        np.testing.assert_allclose([found.mean, found.std, *found.quartiles], expected, rtol=1e-9, atol=1e-8)


def test_fractional_weights_give_the_plain_median_at_any_scale():
    counted = counts_of(np.array([1.0, 2, 3, 10]), np.full(4, 0.1))
    assert quantiles(counted.values, counted.weights, [0.5]) == 2.5


def test_an_offset_does_not_cancel_the_spread():
    values = np.random.default_rng(0).normal(0, 0.5, 5000)
    found = profile_of({"a": values + 1e8}, block_rows=300).columns["a"].statistics
    assert found.std == pytest.approx(values.std(), rel=1e-7)


def test_every_scalar_type_keeps_its_value_beside_narrower_ones():
    columns = {
        "small": pa.array([1, 2], pa.int8()),
        "half": pa.array(np.float16([0, 1.5])),
        "wide": pa.array([0, 2**24 + 1], pa.int32()),
        "unsigned": pa.array([0, 2**63], pa.uint64()),
        "money": pa.array([decimal.Decimal("0.25"), None]),
        "flag": [True, None],
        "date": [datetime.date(1970, 1, 11), None],
        "stamp": pa.array([43_200_000, None], pa.timestamp("ms")),
        "clock": pa.array([21_600, None], pa.time32("s")),
        "wait": [datetime.timedelta(minutes=2), None],
        "coded": pa.array([5, 7]).dictionary_encode(),
    }
    highs = [column.statistics.high for column in profile_of(columns).columns.values()]
    assert highs == [2, 1.5, 2**24 + 1, 2**63, 0.25, 1, 10, 0.5, 0.25, 120, 7]


def test_nan_is_missing_and_columns_that_go_missing_together_are_named():
    data = {"a": [1, None, 3, None], "b": [1, np.nan, 3, np.nan], "c": [None, 1, None, 2], "d": ["x", None] * 2}
    profile = profile_of(data, block_rows=3)
    assert [column.missing for column in profile.columns.values()] == [2] * 4
    assert profile.missing_together == [["a", "b", "d"]]
    assert profile.only(["a", "c"]).missing_together == []


@pytest.mark.parametrize("column", [[1, 2, 3, 4, -np.inf], [[1, 2]] * 4 + [[1, np.inf]]])
def test_infinity_is_refused_by_row_and_column(column):
    with pytest.raises(InputError, match=r'Row 4, column "b" is -?inf'):
        profile_of({"a": range(5), "b": column}, block_rows=3)


@pytest.mark.parametrize(
    ("weights", "message"),
    [([1, 1, -2], "Row 2.* is -2"), ([1, None, 1], "Row 1.* missing"), (["a"] * 3, "text")],
)
def test_bad_weights_are_refused(weights, message):
    with pytest.raises(InputError, match=message):
        profile_of({"a": [1, 2, 3], "w": weights}, "w", 2)


def test_unknown_and_too_many_columns_are_refused():
    table = Table.of(pa.table({"height": [1]}))
    with pytest.raises(InputError, match='Did you mean "height"'):
        profile_table(table, ["hieght"])
    with pytest.raises(InputError, match="limit is 50,000"):
        profile_table(table, map(str, range(50_001)))


def test_free_text_is_remembered_in_bounded_space():
    texts = ["none" if i % 2 else f"note {i}" for i in range(3 * profiles.TEXT_VALUES)]
    found = profile_of({"a": texts}, block_rows=4000).columns["a"].categories
    assert (found.complete, len(found.values), found.values[0], found.rows[0]) == (False, 1000, "none", 15_000)


@pytest.mark.parametrize("heavy", [1, 10**6])
def test_quantiles_beyond_the_sample_are_exact(heavy):
    random = np.random.default_rng(0)
    values, weights = random.lognormal(size=200_000), random.integers(0, 3, 200_000)
    weights[values.argmax()] = heavy
    table = Table.of(pa.table({"a": values, "w": weights}))
    profile = profile_table(table, ["a"], "w")
    assert not profile.columns["a"].statistics.exact_quartiles
    found = exact_quantiles(table, profile, [("a", 0.25), ("a", 0.5)], "w")
    np.testing.assert_allclose(
        list(found.values()), np.quantile(np.repeat(values, weights), [0.25, 0.5]), 1e-12
    )


def test_inference_drops_keys_and_keeps_measurements():
    random, n = np.random.default_rng(0), 500
    data = {
        "order_id": random.choice(10**9, n, replace=False),
        "serial": random.permutation(n) + 1000,
        "salary": random.choice(10**6, n, replace=False),
        "paid": random.normal(size=n),
        "valid": random.integers(0, 2, n),
        "stars": random.integers(1, 6, n),
        "store_id": random.integers(1, 6, n),
        "email": [f"{i}@example.org" for i in range(n)],
        "colour": random.choice(["red", "green", "blue"], n),
        "constant": [0.1] * n,
        "blank": pa.nulls(n),
        "when": pa.array(range(n), pa.timestamp("s")),
        "embedding": list(random.normal(size=(n, 3))),
        "basket": [[1] * (1 + i % 3) for i in range(n)],
        "nested": [{"a": 1}] * n,
    }
    assert {name: type_ for name, type_ in decide(data).items() if type_} == {
        **dict.fromkeys(["salary", "paid", "stars"], "interval"),
        "valid": "binary",
        "colour": "nominal",
        "embedding": "vector",
    }


def test_inference_leaves_a_lone_column_or_row_usable():
    assert decide({"x": range(100)}) == {"x": "interval"}
    assert decide({"x": [1.5], "name": ["a"]}) == {"x": "interval", "name": None}


def test_inference_in_a_short_table_tells_labels_and_keys_from_values():
    data = {"point": list("ABCD"), "user_id": [7, 7, 8, 9], "price_index": [98, 98, 103, 110]}
    assert decide(data) == {"point": None, "user_id": None, "price_index": "interval"}


def test_inference_follows_the_metric():
    places = {"pickup_lon": [1.5, 2.5], "fare": [3.5, 9.5], "pickupLat": [50.5, 51.5]}
    assert decide(places, "haversine") == {"pickup_lon": "interval", "fare": None, "pickupLat": "interval"}
    baskets = {"milk": [0, 1], "eggs": ["yes", "no"], "total": [3.5, 9.5]}
    assert decide(baskets, "jaccard") == {
        "milk": "asymmetric_binary",
        "eggs": "asymmetric_binary",
        "total": None,
    }


@pytest.mark.parametrize(
    ("name", "kept"),
    [
        *((name, False) for name in ("geonameid", "userid", "zip", "flight", "storeNo", "area_code", "type")),
        *((name, True) for name in ("amountpaid", "lipid", "sales_by_store", "number_of_rooms", "rooms_num")),
    ],
)
def test_whole_numbers_that_repeat_are_codes_only_by_name(name, kept):
    random = np.random.default_rng(0)
    assert bool(decide({name: random.integers(100, 160, 500), "a": random.normal(size=500)})[name]) == kept


def test_row_numbers_are_left_out_however_filtered_and_amounts_are_not():
    random = np.random.default_rng(0)
    data = {
        "": np.tile(np.arange(250), 2),
        "survivors": np.sort(random.choice(1500, 500, replace=False)),
        "iban": 10**11 + random.choice(10**10, 500, replace=False),
        "sorted_income": np.sort(random.choice(10**6, 500, replace=False)),
        "phone": random.exponential(200, 500).astype(int),
        "residue": random.choice([0.3, 0.1 + 0.2], 500),
    }
    assert [name for name, type_ in decide(data).items() if type_] == ["sorted_income", "phone"]


@pytest.mark.parametrize("encode", [pa.array, lambda texts: pa.array(texts).dictionary_encode()])
def test_long_text_is_neither_counted_nor_kept_unless_declared(encode):
    data = {"a": encode(["short", "long " * 1000, None] * 20), "b": range(60)}
    column = profile_of(data, block_rows=25).columns["a"]
    assert (column.categories.values, column.categories.complete, column.missing) == (["short"], False, 20)
    assert len(profile_of(data, categorical=["a"]).columns["a"].categories.values) == 2


@pytest.mark.parametrize(("offset", "n"), [(0, 1024), (0, 3001), (1e3, 2048), (1e15, 999)])
def test_moments_are_correctly_rounded_for_any_blocks_and_order(offset, n):
    random = np.random.default_rng(n)
    values, w = random.integers(-20, 21, n) / 10 + offset, random.choice([0, 0.3, 1.1], n)
    pairs = [(Fraction(value), Fraction(weight)) for value, weight in zip(values, w, strict=True)]
    weight = sum(weight for _, weight in pairs)
    mean = sum(value * weight for value, weight in pairs) / weight
    squares = sum((value - mean) ** 2 * weight for value, weight in pairs)
    for block_rows in (None, 700, 13):
        order = random.permutation(n)
        found = profile_of({"a": values[order], "w": w[order]}, "w", block_rows).columns["a"].statistics
        assert (found.mean, found.std) == (float(mean), np.sqrt(float(squares) / float(weight)))
