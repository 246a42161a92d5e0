import itertools
import json

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest

from clustering.blocks.table import Table
from clustering.describe.drift import column_drift
from clustering.features.profile.columns import profile_table


def drift(fit, data):
    preparation = fit.preparation
    new = profile_table(Table.of(pa.table(data), 10**6), preparation.columns, None, preparation.categorical)
    return json.loads(json.dumps(column_drift(fit.profile, new, preparation), allow_nan=False))


@pytest.fixture(scope="module")
def months(flights):
    return [flights.filter(pc.field("month") == month) for month in range(1, 13)]


@pytest.fixture(scope="module")
def winter(prepared, months):
    return prepared(pa.concat_tables(months[:2]))


def test_no_ordinary_month_is_gross(prepared, months, winter):
    for this, following in itertools.pairwise(months):
        assert drift(prepared(this, block_rows=10**6), following)["gross"] == []
        found = drift(winter, following)
        assert found["gross"] == []
        assert found["max_psi"] < 1 < found["columns"]["month"]["psi"]


@pytest.mark.parametrize("size", [0, 1, 20, 200])
def test_a_small_batch_is_not_gross(months, winter, size):
    random = np.random.default_rng(size)
    for _ in range(10):
        assert drift(winter, months[2].take(random.choice(len(months[2]), size)))["gross"] == []


@pytest.mark.parametrize(
    ("name", "change", "words"),
    [
        ("distance", lambda column: pc.multiply(column, 1.609), "unit"),
        ("distance", lambda column: pc.divide(column, 1.609), "unit"),
        ("dep_delay", lambda column: pc.multiply(column, 60), "unit"),
        ("dep_delay", lambda column: pc.add(column, 1000), "outside its usual range"),
        ("dep_delay", lambda column: pc.multiply(column, 0), "is 0 in 100%"),
        ("air_time", lambda column: pa.nulls(len(column)), "missing in every row"),
        ("month", lambda column: pa.nulls(len(column), pa.int8()), "missing in every row"),
        ("carrier", pc.utf8_lower, "spells known categories differently"),
        ("origin", pc.utf8_reverse, "unseen in training"),
    ],
)
@pytest.mark.parametrize("step", [1, 50])
def test_a_broken_column_is_named(months, winter, name, change, words, step):
    batch = months[2].take(np.arange(0, len(months[2]), step))
    (sentence,) = drift(winter, batch.drop_columns(name).append_column(name, change(batch[name])))["gross"]
    assert sentence.startswith(f'Column "{name}"')
    assert words in sentence


def test_a_batch_of_one_segment_or_the_next_counter_is_not_gross(prepared):
    spend = np.random.default_rng(0).normal(np.repeat([10, 20, 40], 1000))
    fit = prepared({"spend": spend, "batch": np.arange(3000) % 7})
    for segment in np.split(spend, 3):
        assert drift(fit, {"spend": segment, "batch": [7] * 1000})["gross"] == []


def test_only_parts_of_a_date_are_excused_by_name(prepared):
    values = np.arange(400) % 20 + 1
    names = ["day_of_year", "weekNo", "month_spend", "visits_per_day"]
    columns = drift(prepared(dict.fromkeys(names, values)), dict.fromkeys(names, values + 30))["columns"]
    assert [name for name in names if columns[name]["gross"]] == names[2:]


def test_measures_follow_their_definitions(prepared):
    fit = prepared({"a": np.arange(100) + 0.5, "c": ["x"] * 50 + ["y"] * 50})
    columns = drift(fit, {"a": np.arange(100) + 0.5, "c": ["x"] * 60 + ["y"] * 20 + [None] * 20})["columns"]
    assert (columns["a"]["psi"], columns["c"]["null_rate"]) == (0, 0.2)
    assert columns["c"]["psi"] == pytest.approx(0.25 * np.log(1.5) - 0.25 * np.log(0.5))
    assert drift(fit, {"a": [1, 2, 3, 4], "c": list("xyzx")})["max_unseen_share"] == 0.25


def test_vectors_drift_by_length_or_place(prepared):
    old, new = np.random.default_rng(0).normal(size=(2, 500, 8)) + np.repeat([10, 0], 4)
    fit = prepared({"v": list(old)})
    assert [len(drift(fit, {"v": list(v)})["gross"]) for v in (new, 2 * new, new[:, ::-1].copy())] == [0, 1, 1]


@pytest.fixture(scope="module")
def shoppers():
    """Those who buy often spend more, and have bought lately. Distance has nothing to do with either."""
    rng, n = np.random.default_rng(0), 20_000
    rate = rng.lognormal(0, 1, n)
    orders = 1 + rng.poisson(rate)
    return pa.table(
        {
            "recency": np.floor(rng.exponential(200 / rate)),
            "orders": orders,
            "money": orders * rng.lognormal(3, 0.6, n),
            "miles": rng.lognormal(2, 0.8, n),
        }
    )


@pytest.mark.parametrize("size", [30, 108, 2000])
@pytest.mark.parametrize("order", ["ascending", "descending"])
@pytest.mark.parametrize("name", ["recency", "orders", "money", "miles"])
def test_a_selection_of_ordinary_rows_is_not_gross(prepared, shoppers, name, order, size):
    assert drift(prepared(shoppers), shoppers.sort_by([(name, order)])[:size])["gross"] == []


@pytest.mark.parametrize("selected", [False, True])
def test_a_unit_is_caught_in_a_selection_and_in_two_columns(prepared, shoppers, selected):
    batch = (shoppers.sort_by("recency") if selected else shoppers)[:2000]
    for name, factor in (("miles", 1.609), ("money", 100)):
        batch = batch.drop_columns(name).append_column(name, pc.multiply(batch[name], factor))
    columns = drift(prepared(shoppers), batch)["columns"]
    assert [name for name in columns if columns[name]["gross"]] == ["money", "miles"]
