"""What inference does about skew, far values, places, shared units and categories."""

import json
from types import SimpleNamespace

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import adjusted_rand_score
from sklearn.metrics.pairwise import haversine_distances

from clustering import KMeans
from clustering.blocks.table import Table
from clustering.errors import InputError
from clustering.features.encode.fitting import fit_preparation
from clustering.features.evidence.categories import Tolerance
from clustering.features.evidence.decide import Aim, Previous, decide_columns
from clustering.features.evidence.values import Survey
from clustering.features.profile.columns import survey_table
from clustering.features.specs import PrepareSpec
from clustering.stored import flatten, restore


def infer(data, previous=None, block_rows=None, weight=None, **aim):
    table = Table.of(pa.table(data), block_rows)
    profile, sample = survey_table(table, [name for name in data if name != weight], weight)
    previous = previous and Previous(previous.preparation, previous.profile)
    decisions = {
        d.name: d for d in decide_columns(Survey(table, profile, sample, weight), Aim(**aim), previous)
    }
    columns, arrays = {name: d.spec for name, d in decisions.items() if d.spec}, {}
    fitted = fit_preparation(table, profile, columns, PrepareSpec(), weight=weight)
    stored = restore(json.loads(json.dumps(flatten(fitted, arrays), allow_nan=False)), arrays)
    x = stored.rows(table).collect()[0]
    return SimpleNamespace(decisions=decisions, columns=columns, preparation=stored, profile=profile, x=x)


def groups(n=600, seed=0):
    """Three, which column a tells apart, and b only in part."""
    random, truth = np.random.default_rng(seed), np.arange(n) % 3
    return {"a": random.normal(100 + 10 * truth), "b": random.normal(50 + 10 * (truth == 1))}, truth


def agreement(found, truth):
    return adjusted_rand_score(truth, KMeans(len(set(truth))).fit_predict(found.x))


RANDOM = np.random.default_rng(0)


@pytest.mark.parametrize(
    ("values", "logged"),
    [
        (RANDOM.lognormal(5, 1, 2000), True),
        (RANDOM.lognormal(5, 1.5, 2000) * (RANDOM.random(2000) < 0.4), True),
        (-RANDOM.lognormal(5, 1.5, 2000), True),
        (RANDOM.standard_cauchy(2000), True),
        (RANDOM.zipf(2, 2000), True),
        (RANDOM.normal(50, 10, 2000), False),
        (RANDOM.poisson(0.5, 2000), False),
        (RANDOM.normal(RANDOM.choice([4, 12, 30], 2000, p=[0.8, 0.15, 0.05])), False),
        (RANDOM.normal(*np.repeat([[2, 14, 40], [0.6, 1, 2]], [1500, 300, 200], axis=1)), False),
        (RANDOM.lognormal(2 * RANDOM.integers(0, 3, 2000), 0.3), True),
        (np.append(RANDOM.normal(5, 1, 1950), RANDOM.normal(900, 30, 50)), False),
    ],
)
def test_a_long_tail_is_logged_and_a_small_cluster_is_not(values, logged):
    assert (infer({"a": values}).columns["a"].type == "ratio") == logged


def among_others(values):
    random = np.random.default_rng(1)
    return {"a": values} | {name: random.normal(size=len(values)) for name in ("bb", "cc", "dd", "ee", "ff")}


@pytest.mark.parametrize(
    ("values", "weight"),
    [
        (RANDOM.normal(5 * (np.arange(2000) % 2)), 1 + 2.5**2),
        (RANDOM.normal(30 * (np.arange(2000) % 3)).round(), 9),
        (RANDOM.lognormal(5 * (np.arange(2000) % 2)), 1 + 2.5**2),
        (RANDOM.normal(2.5 * (np.arange(2000) % 2)), 1),
        (np.append(RANDOM.normal(0, 1, 1950), RANDOM.normal(9, 1, 50)), 1),
        (RANDOM.random(60), 1),
        (RANDOM.zipf(2, 2000), 1),
        (RANDOM.integers(1, 6, 2000), 1),
        (RANDOM.choice([19.5, 49.5, 199.5], 2000), 1),
        (RANDOM.normal(40, 12, 2000).round(-1), 1),
        (np.append(RANDOM.choice([35, 60, 75], 1700), RANDOM.integers(30, 90, 300)), 1),
        (RANDOM.lognormal(7, 1, 2000) * (np.arange(2000) % 5 == 0), 9),
    ],
)
def test_a_column_in_humps_is_weighted_by_its_spread_within_them(values, weight):
    assert infer(among_others(values)).columns["a"].weight == pytest.approx(weight, rel=0.15)


def test_other_columns_no_longer_drown_the_one_with_gaps():
    random, truth = np.random.default_rng(0), np.arange(900) % 3
    data = among_others(random.normal(7 * truth))
    first = infer(data)
    assert agreement(first, truth) > 0.95
    assert infer(among_others(random.normal(3 * truth)), first).columns["a"] == first.columns["a"]
    for aim in ({"reshape": False}, {"clip": False}):
        for previous in (None, first):
            assert agreement(infer(data, previous, **aim), truth) < 0.6


@pytest.mark.parametrize("pair", [("x", "y"), ("lat", "lon")])
def test_a_place_with_gaps_is_not_drowned_by_a_weighted_column(pair):
    random, rows = np.random.default_rng(0), np.arange(900)
    data = among_others(random.normal(9 * (rows % 2)))
    found = infer(data | dict(zip(pair, random.normal([45 + rows % 3, np.full(900, 5)], 0.1), strict=True)))
    assert [found.columns[name].weight for name in ("a", *pair, "bb")] == [9, 9, 9, 1]
    assert agreement(found, rows % 6) > 0.99


def test_each_of_two_places_has_one_weight():
    random, rows = np.random.default_rng(0), np.arange(900)
    centres = {"lat": 45 + rows % 3, "latitude": 45, "lon": 5, "longitude": 5}
    found = infer({name: random.normal(centre, 0.1, 900) for name, centre in centres.items()})
    assert [spec.weight for spec in found.columns.values()] == [9, 1, 9, 1]


def test_a_logged_column_takes_tomorrows_zero_and_negative_in_order():
    preparation = infer({"a": np.random.default_rng(0).lognormal(5, 1, 500)}).preparation
    x = preparation.transform(pa.table({"a": [-1e4, -3.0, 0, 3, 1e4]}))[0][:, 0]
    assert (np.diff(x) > 0).all()
    assert x[2] - x[1] == pytest.approx(x[3] - x[2])
    assert preparation.describe_range(0, x[1], x[3]) == "-3 < a <= 3"


@pytest.mark.parametrize("n", [90, 40_000])
@pytest.mark.parametrize("code", [-999, 9999, -1, np.float32(999.9)])
def test_a_sentinel_is_filled_from_similar_rows(code, n):
    data, truth = groups(n)
    data["b"][::10] = code
    found = infer(data)
    assert found.columns["b"].sentinels == [code]
    assert f"in {n // 10:,} rows" in found.decisions["b"].remark
    assert agreement(found, truth) > 0.99
    assert found.preparation.cleaned(pa.table(data))["b"].null_count == n // 10


@pytest.mark.parametrize(
    "values", [[19, 49, 199, 999], [-1, 0, 1, 2, 3], [*range(90, 100)], [*range(0, 2000, 37), 999], [0, 99]]
)
def test_nines_among_their_like_are_measurements(values):
    assert infer({"a": values * 20}).columns["a"].sentinels is None


@pytest.mark.parametrize(("n", "wild"), [(300, 1), (600, 8), (60_000, 3), (60_000, 70)])
def test_wild_rows_are_counted_and_take_neither_cluster_nor_scale(n, wild):
    data, truth = groups(n)
    data["a"][:wild] = np.geomspace(1e3, 1e7, wild) * (-1) ** np.arange(wild)
    found = infer(data)
    assert f"in {wild} row" in found.decisions["a"].remark
    assert agreement(found, truth) > 0.95
    np.testing.assert_array_equal(found.x, infer(data, block_rows=n // 7).x)


@pytest.mark.parametrize("n", [1000, 60_000])
def test_a_far_group_is_left_alone_and_hides_no_other(n):
    random, truth = np.random.default_rng(0), np.where(np.arange(n) < 50, 3, np.arange(n) % 3)
    found = infer({"a": random.normal(np.array([10, 30, 50, 9000])[truth])})
    assert found.columns["a"].clip is None
    assert agreement(found, truth) == 1
    assert found.x[truth < 3].std() > 0.2


def test_a_far_row_that_stands_for_many_is_a_group():
    data, _ = groups()
    data["a"][0], weights = 1e5, np.append(50, np.ones(599))
    assert infer(data | {"w": weights}, weight="w").columns["a"].clip is None
    assert infer(data | {"w": np.full(600, 1 / 600)}, weight="w").columns["a"].clip


@pytest.mark.parametrize(("centre", "width"), [((65, 20), 2), ((-17, 180), 3), ((10, 0), 3), ((88, 0), 3)])
def test_a_place_keeps_distances_along_the_earth(centre, width):
    random = np.random.default_rng(0)
    north = centre[0] + random.uniform(-1, 1, 200)
    east = (centre[1] + random.uniform(-1, 1, 200) * (180 if centre[0] > 80 else 3) + 180) % 360 - 180
    found = infer({"pickup_lon": east, "pickup_lat": north})
    assert found.preparation.places == [("pickup_lat", "pickup_lon")]
    ratios = np.linalg.norm(found.x[1:] - found.x[0], axis=1)
    ratios /= haversine_distances(np.radians(np.column_stack([north, east])))[0, 1:]
    assert ratios.max() < 1.1 * ratios.min()
    assert found.x.var(axis=0).sum() == pytest.approx(2, rel=0.1)


def test_a_place_at_zero_is_unknown_and_other_numbers_are_no_place():
    north, east = np.random.default_rng(0).normal([[40.7], [-74]], 0.05, (2, 500))
    north[:40] = east[:40] = 0
    assert infer({"lat": north, "lon": east}).columns["lat"].sentinels == [0]
    assert infer({"lat": north * 1e5, "lon": east * 1e5}).preparation.places == []


def test_a_stated_place_needs_both_columns_and_degrees(prepared):
    with pytest.raises(InputError, match="partner"):
        prepared({"a": [1.0, 2]}, {"a": "latitude"})
    with pytest.raises(InputError, match='"a" reaches 120'):
        prepared({"a": [1.0, 120], "b": [1.0, 2]}, {"a": "latitude", "b": "longitude"})


@pytest.mark.parametrize(
    ("names", "stretch", "shared"),
    [("xy", 4, True), (["v1", "v2"], 4, True), ("xy", 1000, False), ("ab", 4, False)],
)
def test_axes_share_a_scale_unless_their_spreads_deny_it(names, stretch, shared):
    columns = np.random.default_rng(0).normal(size=(2, 500)) * [[stretch], [1]]
    spreads = infer(dict(zip(names, columns, strict=True))).x.std(axis=0)
    assert spreads[0] / spreads[1] == pytest.approx(stretch if shared else 1, rel=0.1)


def test_pixels_are_taken_as_they_are():
    random = np.random.default_rng(0)
    pixels = random.integers(0, 256, (300, 64)) * (random.random((300, 64)) < np.linspace(0.01, 0.9, 64))
    pixels[0] = 255
    np.testing.assert_array_equal(infer({f"pixel{i}": column for i, column in enumerate(pixels.T)}).x, pixels)


def test_a_wide_table_keeps_its_unit_and_loses_its_sentinels_and_wild_row():
    random, truth = np.random.default_rng(0), np.arange(300) % 3
    x = random.normal(random.normal(0, 1, (3, 40))[truth])
    x[random.random(x.shape) < 0.02], x[0] = -999, 1e6
    found = infer({f"band{i}": column for i, column in enumerate(x.T)})
    assert {spec.scale for spec in found.columns.values()} == {"none"}
    assert agreement(found, truth) > 0.95


ODD = st.sampled_from([0.0, -1, 1, 2, 9, 99, -999, 1e-300, 1e6, -1e12, 3e38, np.nan])


@settings(max_examples=30)
@given(
    st.lists(st.tuples(st.sampled_from("nlzc"), ODD, st.sampled_from([1, 3, 20, 55])), min_size=2, max_size=2),
    st.data(),
)
def test_any_columns_give_finite_rows_and_a_refit_gives_the_same(columns, drawn):
    random, data = np.random.default_rng(0), {}
    names = drawn.draw(st.sampled_from(["ab", "xy", ("lat", "lon")]))
    for name, (shape, odd, count) in zip(names, columns, strict=True):
        plain = random.normal(size=60)
        data[name] = {
            "n": plain + 40,
            "l": np.exp(2 * plain),
            "z": np.maximum(plain - 1, 0),
            "c": plain.round(),
        }[shape]
        data[name][:count] = odd
    first = infer(data)
    assert np.isfinite(first.x).all()
    np.testing.assert_array_equal(infer(data, first).x, first.x)


def test_categories_stay_where_other_columns_partly_bear_them_out():
    (data, truth), random = groups(), np.random.default_rng(1)
    letters = np.array(list("ABC"))
    data |= {
        "colour": random.choice(letters, 600),
        "flag": random.random(600) < 0.5,
        "plan": letters[np.where(random.random(600) < 0.7, truth, random.integers(0, 3, 600))],
        "label": letters[truth],
        "band": [f"band {value:.0f}" for value in data["a"] // 2],
    }
    kept = {tolerance: list(infer(data, tolerance=tolerance).columns)[2:] for tolerance in Tolerance}
    assert kept == {
        Tolerance.NONE: [],
        Tolerance.SOME: ["plan"],
        Tolerance.ANY: ["colour", "flag", "plan", "label"],
    }


def test_categories_that_bear_each_other_out_stay_beside_noise():
    random, truth = np.random.default_rng(0), np.arange(600) % 3
    answers = np.array(list("ABC"))[
        np.where(random.random((4, 600)) < 0.8, truth, random.integers(0, 3, (4, 600)))
    ]
    data = dict(zip("abcd", answers, strict=True)) | dict(zip("ef", random.normal(size=(2, 600)), strict=True))
    assert list(infer(data).columns) == list("abcdef")


def test_a_refit_keeps_its_types_and_meets_tonights_wild_row():
    random = np.random.default_rng(0)
    first = infer({"a": random.lognormal(5, 1, 900), "b": random.normal(50, 5, 900)})
    tonight = {"a": random.lognormal(5, 0.2, 900), "b": np.append(random.lognormal(3.5, 0.6, 899), 1e9)}
    second = infer(tonight, first)
    assert second.columns["a"] == first.columns["a"]
    assert (second.columns["b"].type, second.columns["b"].clip[0]) == ("interval", None)
    assert second.columns["b"].clip[1] < 1e4


def test_a_refit_follows_a_change_of_unit():
    random = np.random.default_rng(0)
    data = {"money": random.lognormal(3, 1, 900), "x": random.normal(size=900), "y": random.normal(size=900)}
    first = infer(data)
    second = infer(data | {"money": data["money"] * 100, "y": data["y"] * 1000}, first)
    np.testing.assert_allclose(second.x, first.x, rtol=0.1, atol=1e-9)


def test_a_refit_leaves_what_the_previous_run_took_as_it_was(prepared):
    data, _ = groups()
    data["a"][0], data["b"][::10] = 1e6, -999
    data |= {"store_id": np.arange(600) % 7, "spend": np.random.default_rng(0).lognormal(0, 1.5, 600)}
    before = prepared(data, dict.fromkeys(data, "interval"))
    np.testing.assert_array_equal(infer(data, before).x, before.x)


@pytest.mark.parametrize("pile", [[0.3, 0.1 + 0.2], [0.0, 1e-17, -3e-17], [0.1, float(np.float32(0.1))]])
def test_robust_scaling_never_divides_by_rounding_residue(prepared, pile):
    values = np.append(np.resize(pile, 90), np.arange(10.0))
    assert prepared({"a": values}, {"a": "interval"}, scale="robust").x.std() == pytest.approx(1)


def test_spellings_of_a_category_are_one(prepared):
    data = {"a": ["Paris", "paris ", "Paris", "PARIS", "Rome", "Rome"]}
    fit = prepared(data)
    assert fit.preparation.feature_names == ["a=Paris", "a=Rome"]
    assert (fit.x[:4] == fit.x[0]).all()
    assert fit.preparation.cleaned(pa.table(data))["a"].to_pylist() == ["Paris"] * 4 + ["Rome"] * 2
    ranks = prepared(data, {"a": {"type": "ordinal", "order": ["rome", "paris"]}}).x[:, 0]
    assert ranks.tolist() == [1, 1, 1, 1, 0, 0]


def test_yes_and_no_that_arrive_as_text_are_read(prepared):
    preparation, new = (
        prepared({"a": [True, False, False]}).preparation,
        pa.table({"a": ["Yes", "no", "maybe"]}),
    )
    preparation.check(new.schema)
    assert preparation.transform(new)[0][:, 0].tolist() == [1, 0, -1]
