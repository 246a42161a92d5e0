"""The quick search for many centres, and the 16-bit search for the nearest that it brought."""

import os
import subprocess
import sys

import dask
import dask.array as da
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from sklearn.exceptions import ConvergenceWarning

from benchmarks.data import mixture
from benchmarks.kmeans import one_centre_each
from clustering import KMeans, MiniBatchKMeans
from clustering.blocks import Blocks, Rows, Runtime, add
from clustering.kmeans import quick, quick_start
from clustering.kmeans.partition import Partition, Points, shortlists
from clustering.neighbours import nearest, screened, wide
from clustering.neighbours.quantised import Quantised, score_room
from clustering.simd.words import HALF_SUMS, MULTIPLIES_BYTES


@pytest.fixture(params=["whole", "in cells"])
def either_way(request, monkeypatch):
    if request.param == "in cells":
        monkeypatch.setattr(quick_start, "_MOST_CENTRES", 1)
        monkeypatch.setattr(quick_start, "CENTRES_PER_CELL", 12)


def curved(n, d=33, seed=0):
    """Rows without gaps, near a bent surface of six dimensions, as embeddings are."""
    rng = np.random.default_rng(seed)
    return np.tanh(rng.normal(size=(n, 6)) @ rng.normal(size=(6, d)) / 2).astype(np.float32)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(
    st.integers(96, 131),
    st.sampled_from([350, 513]),
    st.sampled_from([(0, 1), (1e6, 1), (0, 1e-60), (0, 1e60)]),
    st.sampled_from(["plain", "ties", "a wild row", "a wild centre", "tight and far apart"]),
)
def test_integers_find_the_very_same_nearest(d, k, frame, kind):
    rng = np.random.default_rng(d)
    x, centres = (rng.normal(size=(n, d)) for n in (200, k))
    if kind == "ties":
        x, centres = (1.0 * (values > 2) for values in (x, centres))
    x[3] *= 1e20 if kind == "a wild row" else 1
    centres[d % 2] *= 1e20 if kind == "a wild centre" else 1
    x[::2] += 1e5 * (kind == "tight and far apart")
    centres[::3] += 1e5 * (kind == "tight and far apart")
    x, centres = (frame[0] + frame[1] * values for values in (x, centres))
    assert wide.is_wide(k, d)
    np.testing.assert_array_equal(wide.nearest(x, centres), nearest.nearest(x, centres))
    np.testing.assert_array_equal(wide.nearest_two(x, centres), nearest.nearest_two(x, centres))


def test_a_shortlist_is_the_nearest_of_the_rounded_rows():
    rows, centres = (Quantised.of(curved(n, seed=n)) for n in (101, 700))
    found, scores = shortlists(rows, np.arange(101)[::-1], centres, 9)
    squares = cdist(rows.points(), centres.points(), "sqeuclidean")[::-1]
    np.testing.assert_allclose(scores, np.sort(squares)[:, :9], atol=1e-4)
    np.testing.assert_allclose(scores, np.take_along_axis(squares, found, 1), atol=1e-4)


@pytest.mark.skipif(not MULTIPLIES_BYTES, reason="this processor doesn't screen")
@settings(max_examples=40, deadline=None, derandomize=True)
@given(
    st.integers(61, 140) | st.integers(250, 262),
    st.integers(1_700, 2_100),
    st.integers(1, 3),
    st.sampled_from([1, 1e-19, 1e13]),
    st.sampled_from(["plain", "twins", "signs", "one large column", "wild", "tight and far apart"]),
)
def test_screening_by_bytes_changes_no_shortlist(d, k, places, unit, kind):
    x, centres = curved(200 + k, d, seed=k)[:200], curved(200 + k, d, seed=k)[200:]
    if kind == "signs":  # the largest sums that bytes can reach
        x, centres = np.sign(x), np.sign(centres)
        x[:, d // 3 :] *= np.arange(200)[:, None] % 2
    if kind in ("twins", "signs"):
        centres[1::2], x[:50] = centres[: k // 2], centres[:50]
    for values in (x, centres):
        values[:, 5] *= 8 if kind == "one large column" else 1
        values[3:5] *= np.array([[0], [1e20]]) if kind == "wild" else 1
        values[::2] += 100 * (kind == "tight and far apart")
    rows, centres = (Quantised.of(values.astype(float) * unit) for values in (x, centres))
    found, scores = np.empty((2, 200, places), np.int32), np.empty((2, 200, places), np.float32)
    ready, order = screened.Centres.of(centres, places), np.arange(200, dtype=np.int32)[::-1].copy()
    for i, screen in enumerate([False, True]):
        paid = screened.fill_screened(*rows, order, ready, screen, score_room(), found[i], scores[i])
    np.testing.assert_array_equal(*found)
    np.testing.assert_array_equal(*scores)
    if unit == 1 and kind in ("plain", "tight and far apart"):
        assert paid == (kind == "plain")


@pytest.mark.slow
@pytest.mark.skipif(not MULTIPLIES_BYTES or HALF_SUMS, reason="needs a processor with more than AVX2")
def test_screening_on_a_processor_with_only_avx2(tmp_path):
    cpu = {
        "NUMBA_CPU_NAME": "haswell",
        "NUMBA_CPU_FEATURES": "+avx,+avx2,+fma",
        "NUMBA_CACHE_DIR": str(tmp_path),
    }
    test = f"{__file__}::{test_screening_by_bytes_changes_no_shortlist.__name__}"
    done = subprocess.run(
        [sys.executable, "-m", "pytest", test],
        env=os.environ | cpu,
        capture_output=True,
        text=True,
        check=False,
    )
    assert "1 passed" in done.stdout, done.stdout


@pytest.mark.parametrize("count", [1, 2, 17, 32, 64])
def test_a_round_finds_the_nearest_two_of_each_list(count):
    rng, rows, centres = (
        np.random.default_rng(count),
        Quantised.of(curved(500)),
        Quantised.of(curved(70, seed=1)),
    )
    nearby = np.array([rng.permutation(70)[:count] for _ in range(3)], np.int32)
    groups, state = (
        rng.integers(-1, 3, 500, np.int32),
        Partition(Points(rows, np.ones(500), np.empty(0)), centres),
    )
    state.search_nearby(nearby, groups)
    squares, kept = cdist(rows.points(), centres.points(), "sqeuclidean"), groups >= 0
    listed = np.column_stack([np.take_along_axis(squares, nearby[groups], 1), np.full(500, np.inf)])
    np.testing.assert_allclose(state.scores[kept], np.sort(listed)[kept, :2], atol=1e-3)
    found = np.take_along_axis(squares, state.found, 1)[kept, :count]
    np.testing.assert_allclose(found, state.scores[kept, :count], atol=1e-3)
    assert (state.found[~kept] == -1).all() and (state.found[kept, :, None] == nearby[groups[kept], None]).any(
        2
    ).all()


def test_auto_is_quick_only_where_breathing_is_slow():
    spec = KMeans.entry.spec
    assert spec(n_clusters=100).is_quick(60_000, 128) and spec(n_clusters=4_096).is_quick(10**6, 3)
    assert not spec(n_clusters=99).is_quick(10**6, 768) and not spec(n_clusters=500).is_quick(10**6, 16)
    assert not spec(n_clusters=100).is_quick(1_000, 128)
    assert not spec(n_clusters=500, init="breathing").is_quick(10**6, 768)


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_as_good_as_plain_lloyd_and_labelled_by_the_nearest(either_way, metric):
    x = curved(6_000)
    fitted = KMeans(48, init="quick", metric=metric).fit(x)
    plain = KMeans(48, metric=metric, init="random", n_init=1, max_iter=25).fit(x)  # as FAISS does
    assert fitted.inertia_ < 1.01 * plain.inertia_
    np.testing.assert_array_equal(fitted.labels_, cdist(x, fitted.cluster_centers_, metric).argmin(axis=1))
    assert len(np.unique(fitted.labels_)) == 48 and fitted.exact_
    assert KMeans(48, init="quick", metric=metric, tol=1e-6).fit(x).inertia_ < fitted.inertia_


@pytest.mark.parametrize("make", [KMeans, MiniBatchKMeans])
def test_blobs_get_a_centre_each(make):
    rng = np.random.default_rng(0)
    means = rng.normal(0, 2, (60, 64))
    x = means[np.arange(6_000) % 60] + rng.normal(size=(6_000, 64))
    assert one_centre_each(make(60, init="quick").fit(x).cluster_centers_, means)


def test_a_few_far_rows_get_a_centre_and_a_wild_one_spoils_nothing():
    x = curved(40_000, 8)
    plain = KMeans(20, init="quick", summary_size=2_000).fit(x).inertia_
    x[100:105] += 300
    x[7] = 1e9
    fitted = KMeans(22, init="quick", summary_size=2_000).fit(x)
    assert np.bincount(fitted.labels_)[fitted.labels_[[7, 100]]].tolist() == [1, 5]
    assert fitted.inertia_ < 1.05 * plain and not fitted.exact_


@pytest.mark.parametrize("summary_size", [None, 1_500])
def test_blocks_threads_and_workers_change_nothing(either_way, summary_size, on_workers):
    x, w = curved(4_000), np.random.default_rng(0).choice([0, 0.3, 1.1], 4_000)
    model = KMeans(36, init="quick", summary_size=summary_size)
    expected = model.fit_predict(x, sample_weight=w)
    for setting in (lambda: dask.config.set(num_workers=1), Runtime(cache_bytes=0).active, on_workers):
        with setting():
            found = model.fit_predict(da.from_array(x, ((0, 5, 2_995, 1_000), -1)), sample_weight=w)
            np.testing.assert_array_equal(found.compute(), expected)


@pytest.mark.parametrize("k", [1, 30, 299, 300])
def test_any_count_up_to_the_rows(either_way, k):
    assert len(np.unique(KMeans(k, init="quick").fit_predict(curved(300)))) == k


def test_too_few_distinct_rows(either_way):
    with pytest.warns(ConvergenceWarning, match="30 clusters"):
        assert KMeans(40, init="quick").fit(np.tile(curved(30), (20, 1))).inertia_ == 0


def test_centres_that_share_a_pile_of_rows_each_end_with_a_row():
    x = curved(40)
    rows = Quantised.of(x)
    for centres in (x[[0, 0, 2]], np.stack([x[0], x[0] + 0.01, x[2]])):
        found = quick.Found(Quantised.of(centres), np.ones(3), 1.0)
        kept = quick.witnessed(found, rows.take(np.array([0, 0, 2])), rows)
        assert set(nearest.nearest(x, kept.centres.points()[:, :33])) == {0, 1, 2}
    found = quick.Found(Quantised.of(x[[0, 0]]), np.ones(2), 1.0)
    assert quick.witnessed(found, rows.take(np.array([0, 0])), rows.take(np.zeros(9, int))) is None


def test_clusters_too_tight_for_sixteen_bits(either_way):
    x = mixture(2_000, 8, 12)[0] + np.arange(2_000)[:, None] % 2 * 1e7
    assert KMeans(24, init="quick").fit(x).inertia_ == KMeans(24).fit(x).inertia_


def test_a_refit_keeps_good_centres_and_drops_bad_ones(either_way):
    x, entry = curved(5_000), KMeans.entry
    before, spec = KMeans(36).fit(x), entry.spec(n_clusters=36, init="quick")
    kept = entry.algorithm.refit(Rows.of(x), spec, 1, before.cluster_centers_)
    assert kept.details["warm_start"] and (kept.model.label(x) == before.labels_).mean() > 0.85
    dropped = entry.algorithm.refit(Rows.of(x), spec, 1, np.full((36, 33), 9.0))
    assert len(np.unique(dropped.model.label(x))) == 36


def test_a_shuffle_keeps_the_order_within_each_part():
    blocks = Blocks.of([[i, i + 1000] for i in range(300)])
    parts = blocks.shuffle(lambda values, part, count: [v for v in values if v % count == part], add, 3, 3)
    every = add(blocks.collect())
    assert parts.collect() == [[v for v in every if v % 3 == part] for part in range(3)]


def test_rows_are_projected_as_a_matrix_product_would():
    rng = np.random.default_rng(0)
    x, axes = rng.normal(size=(2_503, 130)), np.linalg.qr(rng.normal(size=(130, 40))).Q.T
    found = Points(Quantised.of(x), np.ones(len(x)), np.empty(0)).projected(axes)
    np.testing.assert_allclose(found.rows.points(), x @ axes.T, atol=2e-3)


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_a_search_on_the_main_axes_loses_little(metric, monkeypatch):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(8_000, 12)) @ rng.normal(size=(12, 200)) + 2 * rng.normal(size=(8_000, 200))
    taken, by_axes = [], quick._by_axes
    monkeypatch.setattr(quick, "_by_axes", lambda *given: taken.append(1) or by_axes(*given))
    projected = KMeans(100, metric=metric).fit(x).inertia_
    KMeans(100, metric=metric).fit(rng.normal(size=x.shape))
    assert len(taken) == 1  # noise has no main axes
    monkeypatch.setattr(quick, "_HELD", 2)
    assert projected < 1.01 * KMeans(100, metric=metric).fit(x).inertia_
