"""Descriptions that could mislead: names, rules, circles, digits, the map's frame and exact totals."""

import datetime
import re

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial import KDTree

from clustering.blocks import Block
from clustering.describe.columns import CircleColumn, NumberColumn
from clustering.describe.profiles import describe_clusters
from clustering.describe.projection import cluster_map
from clustering.describe.rules import find_rule
from clustering.describe.totals import figures, gather_totals, merge_totals
from clustering.evaluation.tally import tally
from clustering.metrics.metric import Metric

N = 1200
GROUP = np.arange(N, dtype=np.int32) % 3


def cards(columns, labels=GROUP, **options):
    table, labels = pa.table(columns), labels.astype(np.int32)
    found = tally(Block(labels[:, None] * 1.0, None, 0), labels, labels.max() + 1, 0, Metric(), table)
    return describe_clusters(found, table.column_names, **options).clusters


def test_hours_go_round_the_circle():
    hours = (np.array([22, 6, 14])[GROUP] + np.arange(N) // 3 % 4) % 24
    night = cards({"hour": hours}, periods={"hour": 24})[0]
    assert [night["numbers"]["hour"][key] for key in ("q1", "median", "q3")] == [22.75, 23.5, 0.25]
    assert (night["name"], night["rule"]["text"]) == ("hour around 23.5", "hour from 22 to 1")
    assert (night["rule"]["precision"], night["rule"]["recall"]) == (1, 1)
    start, median, end = night["traits"]["hour"]["bar"]
    assert 0 < median - start < end - start < 0.1


def test_times_of_day_and_longitudes_are_circles_too():
    rng = np.random.default_rng(0)
    minutes = 1440 * rng.integers(300, size=N) + 480 * GROUP + rng.integers(-60, 61, N)
    longitudes = (np.array([180, 0, 90])[GROUP] + rng.normal(0, 3, N) + 180) % 360 - 180
    first = cards({"at": minutes.astype("M8[m]").astype("M8[s]"), "lon": longitudes}, periods={"at": 1})[0]
    assert (first["numbers"]["at"]["q1"][:3], first["numbers"]["at"]["q3"][:3]) == ("23:", "00:")
    assert abs(first["numbers"]["lon"]["median"]) > 179
    assert first["numbers"]["lon"]["q1"] > 170 > -170 > first["numbers"]["lon"]["q3"]


@given(st.lists(st.tuples(st.integers(0, 11), st.booleans()), min_size=2, max_size=40))
def test_a_rule_on_a_circle_is_as_good_as_the_best_arc(cells):
    values, inside = np.array(cells).T
    inside, w = inside.astype(bool), np.ones(len(cells))
    column = CircleColumn(name="v", values=values * 1.0, type=pa.int64(), period=12, origin=0)
    if rule := find_rule(inside, w, [column], w):
        arcs = [(values - start) % 12 <= length for start in range(12) for length in range(12)]
        best = max(2 * (arc & inside).sum() / (arc.sum() + inside.sum()) for arc in arcs)
        assert 2 / (1 / rule["precision"] + 1 / rule["recall"]) >= best - 1e-9


def test_a_name_has_no_trait_that_nearly_all_rows_share_or_that_barely_matters():
    rng, labels = np.random.default_rng(0), np.where(np.arange(N) < 60, 3, GROUP)
    columns = {
        "hour": 6 * (labels % 3) + rng.normal(size=N),
        "minute": rng.normal(size=N) + 0.6 * (labels == 1),
    }
    names = [card["name"] for card in cards(columns | {"vip": labels == 3}, labels)]
    assert names == ["low hour", "mid hour", "high hour", "vip, low hour"]


def test_namesakes_are_told_apart_by_values_and_never_by_another_clusters_number():
    labels = np.arange(N) % 30
    names = [card["name"] for card in cards({"latitude": 40.7 + labels / 1e3}, labels)]
    assert len(set(names)) == 30
    assert names[15] == "latitude near 40.715"
    twins = cards({"x": 1.0 * (GROUP > 0)}, published=[7, 8, 9])
    assert [card["name"] for card in twins] == ["low x", "high x (cluster 8)", "high x (cluster 9)"]


def test_a_ring_and_its_middle_are_told_apart_by_their_widths():
    y = np.array([1.6, 1, 1.3])[GROUP] * np.cos(np.arange(N))
    ring, middle, _ = (card["name"] for card in cards({"x": 40 * (GROUP == 2), "y": y}))
    assert re.fullmatch(r"low x, y mostly -1\.\d+ to 1\.\d+", ring)
    assert re.fullmatch(r"low x, y mostly -0\.\d+ to 0\.\d+", middle)


def test_no_rule_is_given_where_none_is_good():
    rng = np.random.default_rng(0)
    noise = {name: rng.normal(size=N) for name in "abc"}
    assert not any(card["rule"] for card in cards(noise, np.arange(N) % 30))
    assert not any(card["rule"] for card in cards(noise, np.arange(N) % 20 == 0))  # "every row" is 95% right


def test_a_column_that_a_cluster_lacks_is_named_as_missing():
    first = cards({"income": np.where((GROUP == 0) & (np.arange(N) > 30), np.nan, np.arange(N))})[0]
    assert (first["name"], first["rule"]["text"]) == ("income missing", "income is missing")
    assert first["traits"]["income"]["bar"] is None


def test_a_long_tail_does_not_hide_the_column_that_decides():
    table = pa.table({"money": np.exp(10.0 * GROUP) * np.where(np.arange(N) == 2, 1e6, 1)})
    found = tally(Block(GROUP[:, None] * 1.0, None, 0), GROUP, 3, 0, Metric(), table)
    (driver,) = describe_clusters(found, ["money"]).drivers
    assert driver["strength"] < 0.01 < 0.99 < driver["influence"]


def test_a_date_has_no_time():
    days = [datetime.datetime(2020, 1, 1) + datetime.timedelta(days=i % 3 * 10 + i % 2) for i in range(N)]
    card = cards({"joined": days})[0]
    assert card["numbers"]["joined"]["median"] == "2020-01-01"
    assert card["rule"]["text"] == "joined <= 2020-01-02"
    moments = NumberColumn("at", np.array([0.5, 400.25]), pa.timestamp("s"))
    assert (moments.shown(0.5), moments.shown(0.5, exact=True)) == ("1970-01-01", "1970-01-01 12:00:00")


def test_wild_rows_set_neither_the_maps_frame_nor_its_axes():
    x = np.random.default_rng(0).normal(size=(N, 4))
    x[:, 0] += 8 * GROUP
    x[:2, 0], x[:2, 3] = 1e3, 1e5
    table = pa.table(dict(zip("abcd", x.T, strict=True)))
    drawn = cluster_map(tally(Block(x, None, 0), GROUP, 3, 0, Metric(), table), table.column_names)
    assert drawn.frame[1] - drawn.frame[0] < 30
    assert re.match(r"Rightwards: (higher|lower) a\.", drawn.caption)


ROWS = st.tuples(
    st.integers(-1, 2), st.none() | st.integers(0, 9), st.sampled_from(["yes", "no", None]), st.integers(0, 3)
)


@given(st.lists(ROWS, min_size=1, max_size=30), st.integers(0, 30))
def test_totals_are_those_of_the_repeated_rows_however_they_are_split(rows, split):
    labels, amounts, flags, w = zip(*rows, strict=True)
    table = pa.table({"amount": pa.array(amounts, pa.int64()), "flag": pa.array(flags, pa.string())})
    labels, w = np.array(labels), np.array(w, float)
    parts = [
        gather_totals(table[part], labels[part], w[part], 3, ["amount", "flag"], ())
        for part in (slice(split), slice(min(split, len(rows)), None))
    ]
    found = figures(merge_totals(parts), table.schema, {})
    for group in range(4):
        repeated = [row for row in rows for _ in range(row[3]) if row[0] % 4 == group]
        own, known = found["amount"][group], [row[1] for row in repeated if row[1] is not None]
        assert own["total"] == sum(known)
        assert own.get("mean", own.get("rate")) == (pytest.approx(np.mean(known)) if known else None)
        if known := [row[2] == "yes" for row in repeated if row[2]]:
            assert found["flag"][group]["rate"] == pytest.approx(np.mean(known))


def test_wide_rows_are_mapped_by_their_neighbours():
    rng, labels = np.random.default_rng(0), np.arange(N, dtype=np.int32) % 20
    x = rng.normal(size=(20, 96))[labels] + rng.normal(size=(N, 96))
    drawn = cluster_map(tally(Block(x, None, 0), labels, 20, 0, Metric()))
    nearest = KDTree(points := np.column_stack([drawn.x, drawn.y])).query(points, 2)[1][:, 1]
    assert (labels[nearest] == labels).mean() > 0.95  # two main axes give under a half
