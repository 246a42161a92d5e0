import dask
import dask.array as da
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from clustering.blocks import Runtime, add, parallel_map
from clustering.blocks.arrays import answer, as_rows
from clustering.errors import InputError
from clustering.summaries.distinct import count_distinct
from clustering.summaries.poisson import sample

X = np.random.default_rng(0).normal(size=(1000, 3))
chunkings = st.lists(st.integers(0, 1000), max_size=12).map(
    lambda cuts: tuple(np.diff([0, *sorted(cuts), 1000]))
)


def column_sums():
    def sums(block):
        return block.weights @ block.x, len(block.x)

    return sums


@given(chunkings)
def test_a_pass_equals_numpy_for_any_chunking(chunks):
    total, n = as_rows(da.from_array(X, (chunks, (2, 1))), np.arange(1000)).reduce(column_sums(), add)
    assert n == 1000
    np.testing.assert_allclose(total, np.arange(1000) @ X)


@given(chunkings)
def test_a_sample_does_not_depend_on_the_blocks(chunks):
    drawn = sample(as_rows(da.from_array(X, (chunks, 3))), 100, seed=3)
    np.testing.assert_array_equal(drawn.numbers, sample(as_rows(X), 100, seed=3).numbers)
    np.testing.assert_array_equal(drawn.x, X[drawn.numbers])
    assert drawn.w.sum() == pytest.approx(1000, rel=0.3)


def test_sums_are_bitwise_equal_on_every_scheduler(on_workers):
    rows = as_rows(da.from_array(X, (13, 3)))
    expected = rows.reduce(column_sums(), add)[0]
    with dask.config.set(num_workers=1):
        np.testing.assert_array_equal(rows.reduce(column_sums(), add)[0], expected)
    seen = []
    with on_workers(), Runtime(progress=lambda *done: seen.append(done)).active():
        np.testing.assert_array_equal(rows.cached().reduce(column_sums(), add)[0], expected)
    assert seen[-1] == (77, 77)


def test_state_stays_on_the_workers_between_passes(on_workers):
    def step(block, state):
        state = block.x[:, 0] if state is None else state * 2
        return state.sum(), state

    array = da.from_array(X, (300, 3))
    with on_workers():
        rows, state = as_rows(array), None
        for _ in range(3):
            total, state = rows.blocks.scan(step, add, state)
        np.testing.assert_allclose(answer(state, rows, array, float).compute(), 4 * X[:, 0])
    assert total == pytest.approx(4 * X[:, 0].sum())


def test_rows_are_cached_only_within_the_budget():
    rows = as_rows(da.from_array(X, (100, 3)))
    with Runtime(cache_bytes=X.nbytes).active() as active:
        kept = rows.cached()
        assert kept.in_memory
        assert not rows.cached().in_memory
        del kept
        assert (active.cache_bytes, active.passes) == (X.nbytes, 1)


def test_unknown_chunk_sizes():
    array = da.from_array(X, (100, 3))
    np.testing.assert_array_equal(as_rows(array[array[:, 0] > 0]).collect()[0], X[X[:, 0] > 0])


def test_nested_work_runs_on_its_own_thread():
    assert parallel_map(lambda i: sum(parallel_map(abs, range(i))), range(6)) == [0, 0, 1, 3, 6, 10]


@pytest.mark.parametrize(("value", "name"), [(np.nan, "NaN"), (-np.inf, "infinity")])
def test_values_that_are_not_finite_are_named(value, name):
    x = X.copy()
    x[712, 1] = value
    with pytest.raises(InputError, match=f"{name}, at row 712, column 1"):
        as_rows(da.from_array(x, (100, 3))).collect()


def test_equal_rows_merge():
    rows = as_rows(np.array([[2.0], [0.0], [2.0], [-0.0], [7.0], [9.0]]), [1, 2, 3, 4, 5, 0])
    merged, place = sample(rows, 10, 0).distinct()
    assert (merged.w.tolist(), merged.numbers.tolist(), place.tolist()) == (
        [4, 6, 5],
        [0, 1, 4],
        [0, 1, 0, 1, 2],
    )
    assert (count_distinct(rows, 10), count_distinct(rows, 2)) == (3, 2)
