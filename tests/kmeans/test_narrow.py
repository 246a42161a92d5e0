"""Vectors of float16 and 8-bit integers stay narrow in memory, and cluster as their float32 copies do."""

import tracemalloc
from dataclasses import replace

import dask
import dask.array as da
import numpy as np
import pytest

from benchmarks.data import mixture
from clustering import KMeans
from clustering.blocks import Rows, Runtime
from clustering.blocks.arrays import as_rows
from clustering.blocks.narrow import NARROW, widened


def vectors(dtype, n=600, d=16):
    return (mixture(n, d, 4)[0] * 5 + 60).astype(dtype)


def test_every_half_is_widened_exactly():
    halves = np.arange(2**16, dtype=np.uint16).view(np.float16).reshape(256, 256).T
    np.testing.assert_array_equal(widened(halves, np.dtype(np.float32)), halves.astype(np.float32))


@pytest.mark.parametrize("dtype", NARROW)
@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_the_same_labels_as_float32(dtype, metric):
    x, model = vectors(dtype), KMeans(4, metric=metric)
    expected = model.fit_predict(x.astype(np.float32))
    np.testing.assert_array_equal(model.fit_predict(x), expected)
    np.testing.assert_array_equal(model.fit_predict(da.from_array(x, (250, -1))).compute(), expected)


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_no_wide_copy_is_made(metric):
    x, model = vectors(np.int8, 60_000, 64), KMeans(2, metric=metric, summary_size=300)
    model.fit(x[:2_000])
    tracemalloc.start()
    with dask.config.set(num_workers=1):
        model.fit(x)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2 * x.nbytes


def test_the_cache_is_narrow_and_loses_nothing():
    x = vectors(np.float16)
    with Runtime(cache_bytes=x.nbytes).active():
        assert as_rows(da.from_array(x, (250, -1))).cached().in_memory
    x = x.astype(np.float32)
    x[0, 0] = 0.1
    rows = replace(Rows.of(x, block_rows=250), in_memory=False, narrow=np.dtype(np.float16))
    np.testing.assert_array_equal(rows.cached().collect()[0], x)


def test_a_half_that_is_not_finite_is_refused():
    x = vectors(np.float16)
    x[7, 1] = np.inf
    with pytest.raises(ValueError, match="infinity, at row 7, column 1"):
        KMeans(4).fit(x)
