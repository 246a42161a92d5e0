import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.data import mixture
from clustering.blocks import Rows
from clustering.metrics.metric import Metric
from clustering.neighbours.nearest import nearest_two
from clustering.summaries.coreset import summarise


def sse(x, w, centres):
    return w @ nearest_two(x, centres)[1] ** 2


def test_rows_that_fit_are_the_summary():
    x, w = np.arange(20.0).reshape(10, 2), np.arange(10.0)
    summary = summarise(Rows.of(x, w), Metric(), 10, 0)
    np.testing.assert_array_equal(summary.x, x[1:])
    np.testing.assert_array_equal(summary.w, w[1:])


@pytest.mark.parametrize("weighted", [False, True])
def test_any_centres_have_nearly_their_true_sse(weighted):
    x, _, means = mixture(100_000, 8, 20)
    rng = np.random.default_rng(0)
    w = rng.integers(0, 5, len(x)) ** 3.0 if weighted else np.ones(len(x))
    summary = summarise(Rows.of(x, w if weighted else None), Metric(), 4_000, 0)
    assert 3_000 < len(summary.x) < 5_000
    np.testing.assert_array_equal(summary.x, x[summary.numbers])
    assert (w[summary.numbers] > 0).all() and (np.diff(summary.numbers) > 0).all()
    assert summary.w.sum() == pytest.approx(w.sum(), rel=1e-3)
    for centres in (means, x[:20], x[:1] + 10):
        assert sse(summary.x, summary.w, centres) == pytest.approx(sse(x, w, centres), rel=0.04)


@given(st.integers(0, 2**32), st.integers(300, 9_000), st.booleans())
def test_the_blocks_change_nothing(seed, block_rows, mostly_equal):
    x = mixture(20_000, 3, 5)[0]
    if mostly_equal:  # the pilot sees no distance at all, so the limit on rows decides
        x[np.arange(len(x)) % 200 > 0] = 0
    whole, split = (summarise(Rows.of(x, block_rows=size), Metric(), 40, seed) for size in (len(x), block_rows))
    np.testing.assert_array_equal(whole.numbers, split.numbers)
    np.testing.assert_allclose(whole.w, split.w)
    assert len(whole.x) < 130


@pytest.mark.parametrize("seed", range(4))
def test_a_rare_far_cluster_survives_with_its_weight(seed):
    x = mixture(300_000, 2, 4)[0]
    x[1_000:1_010] += 2_000
    summary = summarise(Rows.of(x), Metric(), 500, seed, 5)
    assert summary.w[summary.x[:, 0] > 1_000].sum() == pytest.approx(10)


def test_an_offset_changes_nothing():
    x = mixture(30_000, 2, 4)[0].astype(float)
    near, far = (summarise(Rows.of(x + offset), Metric(), 500, 0) for offset in (0, 1e8))
    np.testing.assert_array_equal(near.numbers, far.numbers)
    np.testing.assert_allclose(near.w, far.w, rtol=1e-5)
